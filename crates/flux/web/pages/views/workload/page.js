// One workload: its state, pods and usage, its logs, and its YAML.

import * as api from '../../lib/api.js';
import { changes, fill, h } from '../../lib/dom.js';
import { toneOf } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { pathOf } from '../../lib/routes.js';
import { visit } from '../../lib/storage.js';
import { usageCard } from '../../lib/usage.js';
import { badge, card, empty, facts, heading, link, loading, when } from '../../lib/widgets.js';
import { yamlCard } from '../../lib/yaml.js';
import { refTo } from '../resource/relations.js';
import { images, podList, restart } from '../resource/workloads.js';
import { logsTab } from './logs.js';

/** @param {Workload} workload */
function overview(workload) {
  const { reconciler } = workload;
  const details = facts([
    [
      'Managed by',
      reconciler && [link(refTo(reconciler)), ' ', badge(reconciler.status.reconcilerRef.status)],
    ],
    ['Images', images(workload)],
    ['Created', when(workload.createdAt)],
    ['Rolled out', when(workload.rolledOutAt)],
    ['Restarted', when(workload.restartedAt)],
  ]);
  return h(
    'div',
    'columns even',
    h('div', 'stack', card('Details', undefined, details), usageCard(workload.metrics ?? [])),
    card('Pods', undefined, podList(workload)),
  );
}

/** @param {Ref} ref @returns {View} */
export function workload(ref) {
  const [top, content, logs, changed] = [h('div', 'stack', loading()), h('div'), logsTab(), changes()];
  const tab = new URLSearchParams(location.search).get('tab') ?? '';

  /** @param {Workload} info */
  function drawTop(info) {
    const tabs = [
      ['', 'Overview'],
      ...(info.userActions?.includes('logs') ? [['logs', 'Logs']] : []),
      ['yaml', 'YAML'],
    ];
    const tone = toneOf(info.status);
    fill(
      top,
      heading('/workloads', info, info.status, restart(info)),
      info.statusMessage &&
        h('section', `callout state ${tone}`, icon(tone), h('p', 'message', info.statusMessage)),
      h(
        'nav',
        { class: 'tabs', 'aria-label': 'Views' },
        tabs.map(([id, label]) =>
          h('a', { href: pathOf(ref, id), 'aria-current': id === tab && 'page' }, label),
        ),
      ),
    );
  }

  /** @param {string} title @param {string} advice */
  function refuse(title, advice) {
    if (!changed(title)) return;
    fill(
      top,
      h(
        'div',
        'card',
        empty('search', title, advice, ' ', h('a', { href: '/workloads' }, 'List the workloads')),
      ),
    );
    fill(content);
  }

  return {
    title: ref.name,
    element: h('div', 'stack', top, content),
    async refresh(_, signal) {
      let found;
      try {
        found = await api.workload(ref, signal);
      } catch (error) {
        if (!(error instanceof api.ApiError && [400, 403].includes(error.status))) throw error;
        return refuse(
          error.status === 403 ? 'You may not read this workload' : 'Workload not found',
          `${error.message}.`,
        );
      }
      if (!found)
        return refuse(
          'Workload not found',
          `There is no ${ref.kind} ${ref.name} in the namespace ${ref.namespace}.`,
        );
      const { info, object } = found;
      const hasLogs = tab === 'logs' && info.userActions?.includes('logs');
      if (!content.firstChild) visit(info);
      if (changed(found)) {
        drawTop(info);
        if (!hasLogs) fill(content, tab === 'yaml' ? yamlCard(info.kind, object) : overview(info));
        else if (!content.contains(logs.element)) fill(content, logs.element);
      }
      if (hasLogs) await logs.load(info, object, signal);
    },
  };
}
