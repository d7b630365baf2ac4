// A resource between what it is made from and what it manages.

import { h, svg } from '../../lib/dom.js';
import { count, number, shorten, text, toneOf, urgency } from '../../lib/format.js';
import { isFlux, isWorkload, keyOf, pathOf } from '../../lib/routes.js';
import { mark } from '../../lib/widgets.js';
import { refTo, upstream } from './relations.js';

/** A node's height and the gap below it, as the style sheet has them. Edges need no measuring. */
const [HEIGHT, GAP] = [72, 10];
const NODES_SHOWN = 24;

/** @typedef {{ label: string, name: string, detail?: string, status?: string, href?: string }} GraphNode */

/** @param {GraphNode} node */
function box({ label, name, detail, status, href }) {
  return h(
    href ? 'a' : 'div',
    { class: `node ${status ? toneOf(status) : 'plain'}`, href, title: detail },
    status && mark(status),
    h('span', 'where', label),
    h('span', 'name', name),
    h('span', 'detail', shorten(detail || status || '')),
  );
}

/** The edges between a column of nodes and the one node beside it. @param {GraphNode[]} nodes @param {boolean} areLeft */
function edges(nodes, areLeft) {
  const [height, middle] = [nodes.length * (HEIGHT + GAP) - GAP, HEIGHT / 2];
  const paths = nodes.map(({ status }, index) => {
    const y = index * (HEIGHT + GAP) + middle;
    const [from, to] = areLeft ? [y, middle] : [middle, y];
    const turn = Math.sign(to - from) * 10;
    const d = turn ? `M0 ${from}h18q10 0 10 ${turn}V${to - turn}q0 ${turn} 10 ${turn}H56` : `M0 ${from}H56`;
    return { isBad: status === 'Failed', d: `${d}m-6-4l6 4-6 4` };
  });
  // Edges share a trunk, on which a failure's colour goes on top.
  const drawn = paths
    .toSorted((a, b) => Number(a.isBad) - Number(b.isBad))
    .map(({ d, isBad }) => svg('path', { d, class: isBad ? 'bad' : undefined }));
  return svg('svg', { class: 'edges', width: 56, height, 'aria-hidden': 'true' }, drawn);
}

/** @param {Resource} object @param {States} states @returns {GraphNode[]} */
function above(object, states) {
  const nodes = upstream(object).map((ref) => {
    const state = states.get(keyOf(ref));
    return {
      label: `${ref.role} · ${ref.kind}`,
      name: ref.name,
      detail: state?.message,
      status: state?.status,
      href: pathOf(ref, 'graph'),
    };
  });
  const url = text(object, 'spec.url', 'spec.endpoint', 'spec.image', 'spec.distribution.artifact');
  const detail = text(
    object,
    'spec.ref.name',
    'spec.ref.semver',
    'spec.ref.tag',
    'spec.ref.branch',
    'spec.bucketName',
  );
  return [
    ...(url ? [{ label: 'Fetched from', name: url.replace(/^\w+:\/\/([^/]*@)?/, ''), detail }] : []),
    ...nodes,
  ];
}

/** Flux objects and workloads one by one, the worst first, and the rest by kind. @param {Resource} object @param {States} states @returns {GraphNode[]} */
function below(object, states) {
  const [self, inventory] = [refTo(object), object.status.inventory ?? []];
  const hasState = (/** @type {InventoryEntry} */ entry) => isFlux(entry) || isWorkload(entry);
  const single = inventory
    .filter(hasState)
    .map((entry) => ({
      label: `${entry.kind} · ${entry.namespace}`,
      name: entry.name,
      detail: states.get(keyOf(entry))?.message,
      status: states.get(keyOf(entry))?.status ?? 'Unknown',
      href: pathOf(entry, isFlux(entry) ? 'graph' : undefined),
    }));
  const href = pathOf(self, 'inventory');
  const grouped = [
    ...Map.groupBy(
      inventory.filter((it) => !hasState(it)),
      (it) => it.kind,
    ),
  ].map(([kind, entries]) => ({
    label: kind,
    name: entries.length === 1 ? (entries[0]?.name ?? '') : count(entries.length, 'object'),
    detail:
      entries.length === 1
        ? entries[0]?.namespace
        : entries
            .slice(0, 8)
            .map((it) => it.name)
            .join(', '),
    href,
  }));
  const all = [...single.sort((a, b) => urgency(a.status) - urgency(b.status)), ...grouped];
  if (all.length <= NODES_SHOWN) return all;
  return [
    ...all.slice(0, NODES_SHOWN - 1),
    { label: 'Inventory', name: `${number(all.length - NODES_SHOWN + 1)} more`, href },
  ];
}

/** @param {Resource} object @param {States} states */
export function graph(object, states) {
  const [inputs, outputs] = [above(object, states), below(object, states)];
  const { status, message } = object.status.reconcilerRef;
  const self = {
    label: `${object.kind} · ${object.metadata.namespace}`,
    name: object.metadata.name,
    detail: message,
    status,
  };
  /** @param {string} title @param {GraphNode[]} nodes @param {string} [style] */
  const column = (title, nodes, style = '') =>
    h(
      'div',
      `tier ${style}`,
      h('h3', {}, title),
      h(
        'ul',
        {},
        nodes.map((node) => h('li', {}, box(node))),
      ),
    );
  return h(
    'div',
    'card graph',
    inputs.length > 0 && [column('Comes from', inputs), edges(inputs, true)],
    column('This resource', [self], 'self'),
    outputs.length > 0 && [
      edges(outputs, false),
      column(object.status.inventory?.[0]?.remote ? 'In another cluster' : 'Manages', outputs),
    ],
  );
}
