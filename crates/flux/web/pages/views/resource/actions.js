// The buttons for the actions that the user holds on a resource.

import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { performing } from '../../lib/feedback.js';
import { at } from '../../lib/format.js';
import { button } from '../../lib/widgets.js';
import { refTo } from './relations.js';

/** Fetched first, so that a refusal is a message and not a saved error page. @param {Ref} ref */
async function download(ref) {
  const href = URL.createObjectURL(await api.artifact(ref));
  const name = `${ref.kind}-${ref.namespace}-${ref.name}.tar.gz`;
  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Downloaded ${name}`;
}

/** @param {Resource} object @returns {Child} */
export function actions(object) {
  const ref = refTo(object);
  const holds = (/** @type {string} */ verb) => object.status.userActions.includes(verb);
  const act = (/** @type {string} */ verb) => () => api.act('resource', ref, verb);
  const question = {
    title: `Suspend ${ref.name}?`,
    consequence: `Flux will not reconcile this ${ref.kind}, so it gets no updates and its drift is not corrected, until someone resumes it.`,
    verb: 'Suspend',
  };
  return [
    holds('download') &&
      Boolean(at(object, 'status.artifact')) &&
      button(
        'Download',
        performing(() => download(ref)),
        { icon: 'download' },
      ),
    object.status.reconcilerRef.status === 'Suspended'
      ? holds('resume') &&
        button('Resume', performing(act('resume')), { icon: 'play', style: 'primary', key: 'suspension' })
      : [
          holds('suspend') &&
            button('Suspend', performing(act('suspend'), question), { icon: 'pause', key: 'suspension' }),
          holds('reconcile') &&
            button('Reconcile', performing(act('reconcile')), { icon: 'logo', style: 'primary' }),
        ],
  ];
}
