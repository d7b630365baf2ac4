// A resource's state, and its first tab.

import { external, h } from '../../lib/dom.js';
import { at, bytes, count, items, shorten, text, toneOf } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { isFlux, isWorkload, keyOf, pathOf } from '../../lib/routes.js';
import { usageCard } from '../../lib/usage.js';
import {
  badge,
  card,
  code,
  empty,
  eventLine,
  facts,
  link,
  mark,
  mayNotList,
  when,
} from '../../lib/widgets.js';
import { yamlCard } from '../../lib/yaml.js';
import { ownerOf, refTo, upstream } from './relations.js';

const OURS = 'fluxcd.controlplane.io';
const LEADS_SHOWN = 4;
/** @type {Record<string, string>} */
const INTERVALS = { FluxInstance: '1h', ResourceSet: '1h', ResourceSetInputProvider: '10m' };

/** @param {string} value */
const revision = (value) => code(value, shorten(value));

/** The objects nearby that are in trouble, and so may be the cause. @param {Resource} object @param {States} states */
function leads(object, states) {
  const above = upstream(object).filter((it) => it.role !== 'Managed by');
  const below = (object.status.inventory ?? []).filter((it) => isFlux(it) || isWorkload(it));
  const all = [
    ...above.map((ref) => ({ ref, role: ref.role, href: pathOf(ref) })),
    ...below.map((ref) => ({ ref, role: 'Manages', href: pathOf(ref) })),
  ];
  const isWell = object.status.reconcilerRef.status === 'Ready';
  return all.flatMap(({ ref, role, href }) => {
    const state = states.get(keyOf(ref));
    if (!state || !(isWell ? state.status === 'Failed' : toneOf(state.status) !== 'good')) return [];
    return h(
      'li',
      {},
      mark(state.status),
      h(
        'p',
        {},
        `${role} `,
        h('a', { href }, `${ref.kind} ${ref.name}`),
        h('span', 'quiet', `: ${shorten(state.message) || state.status}`),
      ),
    );
  });
}

/** What the state is, and why. @param {Resource} object @param {States} states */
export function state(object, states) {
  const { status, message, lastReconciled } = object.status.reconcilerRef;
  const ready = object.status.conditions?.find((it) => it.type === 'Ready');
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  const by = object.metadata.annotations?.[`${OURS}/suspendedBy`];
  const [isSuspended, causes] = [status === 'Suspended', leads(object, states)];
  const reason =
    ready?.reason ??
    (status === 'Ready' ? 'This kind needs no reconciling' : 'No controller has reported on it');
  const said = ready?.message ?? message;
  return h(
    'section',
    `callout state ${toneOf(status)}`,
    icon(toneOf(status)),
    h(
      'div',
      {},
      h(
        'header',
        {},
        h(
          'strong',
          {},
          deletionTimestamp ? 'Terminating' : isSuspended ? `Suspended${by ? ` by ${by}` : ''}` : reason,
        ),
        deletionTimestamp ? when(deletionTimestamp) : !isSuspended && when(lastReconciled),
      ),
      deletionTimestamp &&
        h('p', 'message', `It is deleted, and waits for its finalizers: ${finalizers.join(', ')}`),
      said && h('p', 'message', (isSuspended || deletionTimestamp) && 'Last result: ', said),
      causes.length > 0 &&
        h(
          'ul',
          'leads',
          causes.slice(0, LEADS_SHOWN),
          causes.length > LEADS_SHOWN &&
            h(
              'li',
              {},
              h(
                'a',
                { href: pathOf(refTo(object), 'graph') },
                `${causes.length - LEADS_SHOWN} more in the graph`,
              ),
            ),
        ),
    ),
  );
}

/** @param {Resource} object */
function details(object) {
  const field = (/** @type {string[]} */ ...paths) => text(object, ...paths);
  const [owner, applied] = [
    ownerOf(object),
    field('status.lastAppliedRevision', 'status.lastExportedRevision'),
  ];
  const attempted = field('status.lastAttemptedRevision');
  return card(
    'Details',
    undefined,
    facts([
      [
        'Interval',
        field('spec.interval') ||
          (object.metadata.annotations?.[`${OURS}/reconcileEvery`] ?? INTERVALS[object.kind]),
      ],
      ['Managed by', owner && link(owner)],
      ['Type', field('spec.type')],
      ['URL', external(field('spec.url', 'spec.endpoint', 'spec.image'))],
      [
        'Reference',
        code(field('spec.ref.name', 'spec.ref.semver', 'spec.ref.tag', 'spec.ref.branch', 'spec.bucketName')),
      ],
      ['Path', code(field('spec.path', 'spec.update.path'))],
      [
        'Chart',
        [field('spec.chart.spec.chart', 'spec.chart'), field('spec.chart.spec.version', 'spec.version')]
          .join(' ')
          .trim(),
      ],
      [
        'Distribution',
        [field('spec.distribution.registry'), field('spec.distribution.version')].join(' ').trim(),
      ],
      ['Applies to', Boolean(at(object, 'spec.kubeConfig')) && 'Another cluster'],
      ['Target namespace', field('spec.targetNamespace')],
      ['Service account', field('spec.serviceAccountName')],
      ['Revision', revision(applied)],
      ['Attempted', attempted !== applied && revision(attempted)],
      ['Latest image', code(field('status.latestRef.tag', 'status.latestImage'))],
      ['Next schedule', when(field('status.nextSchedule.when'))],
      ['API version', object.apiVersion],
    ]),
  );
}

/** @param {Resource} object */
function source({ status: { sourceRef: it } }) {
  return (
    it &&
    card(
      'Source',
      badge(it.status),
      facts([
        ['Name', link(it)],
        ['URL', external(it.url)],
        ['Origin', external(it.originURL)],
        ['Origin revision', revision(it.originRevision)],
        ['State', it.message && h('p', 'message', shorten(it.message))],
      ]),
    )
  );
}

/** @param {Resource} object */
function artifact(object) {
  const it = at(object, 'status.artifact');
  const origin = (/** @type {string} */ key) =>
    String(Object(at(it, 'metadata'))[`org.opencontainers.image.${key}`] ?? '');
  return (
    Boolean(it) &&
    card(
      'Artifact',
      when(text(it, 'lastUpdateTime')),
      facts([
        ['Revision', revision(text(it, 'revision'))],
        ['Digest', revision(text(it, 'digest'))],
        ['Size', text(it, 'size') && bytes(Number(text(it, 'size')))],
        ['Origin', external(origin('source'))],
        ['Origin revision', revision(origin('revision'))],
      ]),
    )
  );
}

/** @param {Resource} object @returns {Child} */
function inputs(object) {
  const [given, exported] = [items(object, 'spec.inputs'), items(object, 'status.exportedInputs')];
  const providers = object.status.inputProviderRefs ?? [];
  return [
    providers.length > 0 &&
      card(
        'Input providers',
        undefined,
        facts(
          providers.map((it) => [
            it.type,
            h('a', { href: pathOf({ ...it, kind: 'ResourceSetInputProvider' }) }, it.name),
          ]),
        ),
      ),
    given.length > 0 && yamlCard('Inputs', given),
    exported.length > 0 && yamlCard('Exported inputs', exported),
  ];
}

/** Ours, a Kustomization's and a HelmRelease's have different fields. @param {Resource} object */
function history(object) {
  const lines = items(object, 'status.history').map((entry) => {
    const field = (/** @type {string[]} */ ...paths) => text(entry, ...paths);
    const outcome = field('lastReconciledStatus', 'status');
    const tone = /fail/i.test(outcome) ? 'bad' : /succeeded|deployed/i.test(outcome) ? 'good' : 'idle';
    const what = field('chartName')
      ? `${field('chartName')} ${field('chartVersion')}`
      : field('metadata.revision', 'metadata.flux', 'digest');
    const notes = [
      field('version') && `release ${field('version')}`,
      field('totalReconciliations') && count(Number(field('totalReconciliations')), 'time'),
      field('lastReconciledDuration') && `took ${field('lastReconciledDuration').replace(/(\.\d)\d+/, '$1')}`,
    ];
    return h(
      'li',
      'line',
      mark(outcome, tone),
      h('div', {}, revision(what), h('p', 'quiet', [outcome, ...notes].filter(Boolean).join(' · '))),
      when(field('lastReconciled', 'lastDeployed')),
    );
  });
  return lines.length > 0 && card('History', undefined, h('ul', 'rows', lines));
}

/** @param {Resource} object */
function conditions({ status: { conditions = [] } }) {
  // Ready is at the top of the page already.
  const lines = conditions
    .filter((it) => it.type !== 'Ready')
    .map((it) => {
      const isBad = /Stalled|Failed|Outdated|Unavailable/.test(it.type)
        ? it.status === 'True'
        : it.status === 'False';
      const tone = isBad ? 'bad' : it.type === 'Reconciling' || it.status === 'Unknown' ? 'busy' : 'good';
      return h(
        'li',
        'line',
        mark(it.status, tone),
        h(
          'div',
          {},
          h('strong', {}, it.type),
          h('span', 'quiet', ` ${it.status} · ${it.reason ?? ''}`),
          h('p', 'message', shorten(it.message ?? '')),
        ),
        when(it.lastTransitionTime),
      );
    });
  return lines.length > 0 && card('Conditions', undefined, h('ul', 'rows', lines));
}

/** @param {Resource} object */
function metadata({ metadata: { labels = {}, annotations = {} } }) {
  const tags = (/** @type {Record<string, string>} */ pairs) =>
    Object.keys(pairs).length > 0 &&
    h(
      'div',
      'tags',
      Object.entries(pairs).map(([key, value]) => h('code', {}, h('span', 'quiet', `${key}: `), value)),
    );
  return (
    Object.keys({ ...labels, ...annotations }).length > 0 &&
    card(
      'Metadata',
      undefined,
      facts([
        ['Labels', tags(labels)],
        ['Annotations', tags(annotations)],
      ]),
    )
  );
}

/** @param {Listed<FluxEvent>} events */
export const noEvents = ({ forbidden }) =>
  forbidden.length
    ? empty('events', mayNotList(forbidden))
    : empty('events', 'No recent events', 'Kubernetes keeps events for about an hour.');

/** @param {Resource} object @param {Listed<FluxEvent>} events @param {Workload[]} workloads */
export function summary(object, events, workloads) {
  const lines = events.items.slice(0, 4).map(eventLine);
  const latest = card(
    'Latest events',
    lines.length > 0 && h('a', { href: pathOf(refTo(object), 'events') }, 'Show all'),
    lines.length ? h('ul', 'rows brief', lines) : noEvents(events),
  );
  return h(
    'div',
    'columns even',
    h('div', 'stack', details(object), source(object), artifact(object), inputs(object), metadata(object)),
    h(
      'div',
      'stack',
      latest,
      usageCard(workloads.flatMap((it) => it.samples ?? [])),
      history(object),
      conditions(object),
    ),
  );
}

/** The object as the cluster has it, less what the server added. @param {Resource} object */
export function manifest({ apiVersion, kind, metadata: { name, namespace, ...rest }, spec, status }) {
  const added = [
    'reconcilerRef',
    'userActions',
    'inventory',
    'inventoryError',
    'helmValues',
    'helmValuesError',
    'sourceRef',
    'inputProviderRefs',
  ];
  return h(
    'div',
    'columns even',
    yamlCard('Spec', { apiVersion, kind, metadata: { name, namespace, ...rest }, spec: spec ?? {} }),
    yamlCard('Status', {
      status: Object.fromEntries(Object.entries(status).filter(([key]) => !added.includes(key))),
    }),
  );
}
