// The first page: what is broken and why, then everything else.

import * as api from '../lib/api.js';
import { changes, external, fill, h } from '../lib/dom.js';
import { bytes, cores, count, number, shorten, toneOf, total } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { FAMILIES, pathOf, withQuery } from '../lib/routes.js';
import { badge, bar, card, code, empty, facts, loading, mark, subject, when } from '../lib/widgets.js';

const PROBLEMS_SHOWN = 6;

/** Each state of a row, and its word in a count. */
const STATES = Object.entries({
  Failed: 'Failing',
  Progressing: 'Waiting',
  Terminating: 'Terminating',
  Suspended: 'Suspended',
  Unknown: 'Unknown',
  Ready: 'Ready',
});
/** Their figures show only where there are some. */
const RARE = ['Terminating', 'Unknown'];

/** @param {Counts} counts */
const split = (counts) => bar(STATES.map(([status]) => [toneOf(status), total(counts, status)]));

/** @param {FluxReport['spec']} spec @param {Counts} counts @returns {[Tone, string]} */
function judge(spec, counts) {
  const down = (spec.components ?? []).filter((it) => !it.ready).length;
  const some = (/** @type {string} */ status, /** @type {string} */ word) =>
    total(counts, status) > 0 && `${count(total(counts, status), 'resource')} ${word}`;
  const troubles = [some('Failed', 'failing'), down > 0 && `${count(down, 'controller')} not ready`].filter(
    Boolean,
  );
  const delays = [some('Progressing', 'waiting'), some('Terminating', 'terminating')].filter(Boolean);
  if (troubles.length) return ['bad', troubles.join(', ')];
  if (spec.namespaces.length === 0) return ['idle', 'No namespace is visible to you'];
  if (delays.length) return ['busy', delays.join(', ')];
  if (spec.distribution.status === 'Not Installed') return ['idle', 'Flux is not installed'];
  if (spec.sync && !spec.sync.ready) return ['busy', 'The cluster has not synced yet'];
  return spec.reconcilers ? ['good', 'Nothing is failing'] : ['idle', 'The state of Flux is unknown'];
}

/** @param {FluxReport['spec']} spec @param {Counts} counts */
function verdict(spec, counts) {
  const [tone, headline] = judge(spec, counts);
  const figures = STATES.filter(([status]) => counts[status] || !RARE.includes(status)).map(
    ([status, label]) =>
      h(
        'a',
        {
          class: `figure ${counts[status] ? toneOf(status) : 'idle'}`,
          href: withQuery('/resources', { status }),
        },
        h('b', {}, number(total(counts, status))),
        label,
      ),
  );
  return h(
    'section',
    `card verdict ${tone}`,
    icon(tone),
    h(
      'div',
      {},
      h('h1', {}, headline),
      h(
        'p',
        'quiet',
        spec.namespaces.length
          ? `${count(total(counts), 'resource')} in ${count(spec.namespaces.length, 'namespace')}`
          : 'Ask an administrator for the verb get on resourcesets.fluxcd.controlplane.io in your namespaces.',
      ),
    ),
    spec.namespaces.length > 0 && [h('div', 'figures', figures), split(counts)],
  );
}

/** @param {Row} row */
function problem(row) {
  /** @param {'events' | 'graph'} tab @param {string} label */
  const shortcut = (tab, label) =>
    h(
      'a',
      { class: 'button small', href: pathOf(row, tab), 'aria-label': `${label} of ${row.name}` },
      icon(tab),
      label,
    );
  return h(
    'li',
    'problem bad',
    mark(row.status),
    subject(row, pathOf(row)),
    h('div', 'shortcuts', when(row.lastReconciled), shortcut('events', 'Events'), shortcut('graph', 'Graph')),
    h('p', 'message', row.message),
  );
}

/** @param {Row[]} failed @param {number} failing How many were counted. */
function problems(failed, failing) {
  if (failing === 0) return undefined;
  const rest = Map.groupBy(failed.slice(PROBLEMS_SHOWN), (row) => row.kind);
  const more = [...rest].map(([kind, rows]) =>
    h('a', { href: withQuery('/resources', { kind, status: 'Failed' }) }, `${number(rows.length)} ${kind}`),
  );
  return card(
    'Needs attention',
    'Latest first',
    failing > failed.length &&
      h(
        'p',
        'note',
        `Not listed: ${number(failing - failed.length)} that have just recovered, or are beyond a list’s limit.`,
      ),
    h('ul', 'rows', failed.slice(0, PROBLEMS_SHOWN).map(problem)),
    more.length > 0 && h('footer', {}, 'Also failing:', more),
  );
}

/** @param {string} kind @param {Counts} counts @param {Reconciler} [reconciler] */
function tile(kind, counts, reconciler) {
  const size = reconciler?.stats.totalSize;
  const notes = STATES.filter(([status]) => status !== 'Ready' && counts[status]).map(([status, label]) =>
    h('span', toneOf(status), `${number(total(counts, status))} ${label.toLowerCase()}`),
  );
  return h(
    'a',
    { class: 'tile', href: withQuery('/resources', { kind }), title: reconciler?.apiVersion },
    h('span', 'kind', kind),
    h('b', {}, number(total(counts))),
    split(counts),
    h('span', 'notes', notes.length ? notes : size ? `${size} stored` : 'None failing'),
  );
}

/** @param {FluxReport['spec']} spec */
function kinds({ counts, reconcilers = [] }) {
  const families = FAMILIES.map(([name, members]) => {
    const tiles = members.flatMap((kind) =>
      counts[kind]
        ? tile(
            kind,
            counts[kind],
            reconcilers.find((it) => it.kind === kind),
          )
        : [],
    );
    return tiles.length > 0 && h('div', 'family', h('h3', {}, name), h('div', 'tiles', tiles));
  });
  return card(
    'Resources',
    h('a', { href: '/resources' }, 'List all'),
    families.some(Boolean) ? families : empty('search', 'No resources yet'),
  );
}

/** @param {FluxReport} report */
function sync({ metadata: { namespace }, spec: { sync } }) {
  if (!sync) return undefined;
  const name = sync.id.split('/')[1] ?? '';
  const state = sync.status.startsWith('Suspended ')
    ? badge('Suspended')
    : sync.ready
      ? badge('Synced', 'good')
      : badge('Not synced', 'bad');
  return card(
    'Cluster sync',
    state,
    facts([
      ['Source', external(sync.source ?? '')],
      ['Path', code(sync.path ?? '')],
      ['Applied by', h('a', { href: pathOf({ kind: 'Kustomization', namespace, name }) }, name)],
      ['State', h('p', `message ${sync.ready ? '' : 'bad'}`, shorten(sync.status))],
    ]),
  );
}

/** @param {string} label @param {number} used @param {number} limit @param {(value: number) => string} unit */
function meter(label, used, limit, unit) {
  const share = limit ? (100 * used) / limit : 0;
  return h(
    'div',
    { class: 'meter', title: limit ? `${unit(used)} of ${unit(limit)}` : 'No limit' },
    h('span', {}, label, h('b', {}, unit(used))),
    bar([
      [share > 90 ? 'bad' : 'busy', share],
      ['idle', 100 - share],
    ]),
  );
}

/** @param {FluxReport['spec']} spec */
function controllers({ components = [], metrics = [] }) {
  if (components.length === 0) return undefined;
  const lines = components
    .toSorted((a, b) => Number(a.ready) - Number(b.ready))
    .map(({ name, ready, status, image }) => {
      // A Deployment's pod has its name and two more words.
      const samples = metrics.filter((it) => it.pod.replace(/-[^-]+-[^-]+$/, '') === name);
      const sum = (/** @type {Exclude<keyof Usage, 'pod'>} */ field) =>
        samples.reduce((all, it) => all + it[field], 0);
      return h(
        'li',
        'controller',
        mark(ready ? 'Ready' : 'Not ready', ready ? 'good' : 'bad'),
        h('span', 'name', name),
        h('span', { class: 'image', title: image }, image.split('@')[0]),
        !ready && h('p', 'message bad', status),
        samples.length > 0 &&
          h(
            'div',
            'meters',
            meter('CPU', sum('cpu'), sum('cpuLimits'), cores),
            meter('Memory', sum('memory'), sum('memoryLimits'), bytes),
          ),
      );
    });
  return card(
    'Controllers',
    `${components.filter((it) => it.ready).length} of ${components.length} ready`,
    h('ul', 'rows', lines),
  );
}

/** @param {FluxReport['spec']} spec */
function installation({ distribution, cluster, operator }) {
  return card(
    'Installation',
    undefined,
    facts([
      ['Flux', distribution.version ?? distribution.status],
      ['Managed by', distribution.managedBy],
      ['Manager', operator && `${operator.version} · ${operator.platform}`],
      ['Kubernetes', cluster && `${cluster.serverVersion} · ${cluster.platform}`],
      ['Nodes', cluster?.nodes],
      ['Entitlement', distribution.entitlement !== 'Unknown' && distribution.entitlement],
    ]),
  );
}

/** @returns {View} */
export function overview() {
  const [element, changed] = [h('div', 'stack', loading()), changes()];
  return {
    title: 'Overview',
    element,
    async refresh(report, signal) {
      const { spec } = report;
      const suspects = Object.keys(spec.counts).filter((kind) => spec.counts[kind]?.['Failed']);
      const lists = await Promise.all(
        suspects.map((kind) => api.resources({ kind, status: 'Failed' }, signal)),
      );
      const failed = lists
        .flatMap((list) => list.items)
        .sort((a, b) => Date.parse(b.lastReconciled ?? '') - Date.parse(a.lastReconciled ?? ''));
      if (!changed([spec, failed])) return;
      const all = Object.values(spec.counts);
      const counts = Object.fromEntries(
        STATES.map(([status]) => [status, all.reduce((sum, it) => sum + total(it, status), 0)]),
      );
      fill(
        element,
        verdict(spec, counts),
        h(
          'div',
          'columns',
          h('div', 'stack', problems(failed, total(counts, 'Failed')), kinds(spec)),
          h('div', 'stack', sync(report), controllers(spec), installation(spec)),
        ),
      );
    },
  };
}
