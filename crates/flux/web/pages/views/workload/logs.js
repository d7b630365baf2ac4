// The logs of a workload's pods.

import * as api from '../../lib/api.js';
import { changes, fill, h } from '../../lib/dom.js';
import { at, items, text } from '../../lib/format.js';
import { refresh } from '../../lib/routes.js';
import { button, empty, loading } from '../../lib/widgets.js';

/** The most that the server reads at once. */
const STREAMS = 50;

/** @param {string} label */
const choice = (label) => h('select', { 'aria-label': label, change: () => refresh() });

/** Keeps the choice, while it is among the names. @param {HTMLSelectElement} select @param {string} all @param {string[]} names */
function offer(select, all, names) {
  const chosen = select.value;
  fill(
    select,
    h('option', { value: '' }, all),
    names.map((it) => h('option', { selected: it === chosen }, it)),
  );
}

/** The tab's element outlasts a refresh, with its choices and its scroll position. */
export function logsTab() {
  const [pod, container] = [choice('Pod'), choice('Container')];
  const previous = h('input', { type: 'checkbox', change: () => refresh() });
  const [notes, listing] = [h('div', {}, loading()), h('pre', { class: 'logs', tabindex: 0, hidden: true })];
  const [offersChanged, logsChanged] = [changes(), changes()];
  const controls = h(
    'div',
    'filters',
    pod,
    container,
    h('label', {}, previous, 'Before the last restart'),
    button('Refresh', () => refresh(true), { icon: 'logo' }),
  );

  /** @param {Workload} workload @param {object} object @param {AbortSignal} signal */
  async function read({ namespace, pods = [] }, object, signal) {
    const spec = at(object, 'spec.template.spec') ?? at(object, 'spec.jobTemplate.spec.template.spec');
    const declared = [...items(spec, 'initContainers'), ...items(spec, 'containers')].map((it) =>
      text(it, 'name'),
    );
    const names = pods.map((it) => it.name);
    if (offersChanged([names, declared])) {
      offer(pod, 'Newest pods', names);
      offer(container, 'All containers', declared);
    }
    const containers = container.value ? [container.value] : declared.slice(0, STREAMS);
    const [first, ...others] = pod.value ? [pod.value] : names.slice(0, STREAMS / containers.length);
    if (!first) return { logs: '', errors: [] };
    const query = [
      ['namespace', namespace],
      ['name', first],
      ['previous', String(previous.checked)],
      ...others.map((it) => ['pod', it]),
      ...containers.map((it) => ['container', it]),
    ];
    return api.logs(query, signal).catch((error) => {
      if (error instanceof api.ApiError && [400, 403, 404, 502].includes(error.status))
        return { logs: '', errors: [error.message] };
      throw error;
    });
  }

  return {
    element: h('div', 'stack', controls, h('div', 'card', notes, listing)),
    /** @param {Parameters<typeof read>} request */
    async load(...request) {
      const { logs, errors } = await read(...request);
      if (!logsChanged([logs, errors])) return;
      const isAtEnd = listing.scrollTop + listing.clientHeight >= listing.scrollHeight - 8;
      fill(
        notes,
        errors.map((it) => h('p', 'note', it)),
        !logs && empty('events', 'No logs'),
      );
      [listing.hidden, listing.textContent] = [!logs, logs];
      if (isAtEnd) listing.scrollTop = listing.scrollHeight;
    },
  };
}
