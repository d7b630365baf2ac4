// The objects around a resource, and their states.

import * as api from '../../lib/api.js';
import { at, items, text } from '../../lib/format.js';
import { KINDS, isFlux, isWorkload, keyOf, runsPods } from '../../lib/routes.js';

/** @typedef {Ref & { role: string }} Relation */

/** @param {Resource} object @returns {Ref} */
export const refTo = ({ kind, metadata: { namespace, name } }) => ({ kind, namespace, name });

/** @param {Resource} object @returns {Ref | undefined} */
export function ownerOf(object) {
  const [kind, namespace, name] = object.status.reconcilerRef.managedBy.split('/');
  return kind && namespace && name ? { kind, namespace, name } : undefined;
}

/** What a resource is made from or waits for. @param {Resource} object @returns {Relation[]} */
export function upstream(object) {
  /** @param {string} role @param {unknown} to @param {string} [kind] Where the reference has none. */
  const relation = (role, to, kind = '') => ({
    role,
    kind: text(to, 'kind') || kind,
    namespace: text(to, 'namespace') || object.metadata.namespace,
    name: text(to, 'name'),
  });
  const all = [
    relation('Managed by', ownerOf(object)),
    relation('Source', object.status.sourceRef),
    ...['spec.sourceRef', 'spec.chartRef', 'spec.chart.spec.sourceRef'].map((path) =>
      relation('Source', at(object, path)),
    ),
    ...items(object, 'spec.sources').map((to) => relation('Source', to)),
    relation(
      'Chart',
      (([namespace, name]) => ({ namespace, name }))(text(object, 'status.helmChart').split('/')),
      'HelmChart',
    ),
    relation('Images', at(object, 'spec.imageRepositoryRef'), 'ImageRepository'),
    relation('Sends to', at(object, 'spec.providerRef'), 'Provider'),
    ...[...(object.status.inputProviderRefs ?? []), ...items(object, 'spec.inputsFrom')].map((to) =>
      relation('Inputs', to, 'ResourceSetInputProvider'),
    ),
    ...items(object, 'spec.dependsOn').map((to) => relation('Depends on', to, object.kind)),
  ];
  const distinct = new Map(
    all.filter((it) => it.name && KINDS.includes(it.kind)).map((it) => [`${it.role} ${keyOf(it)}`, it]),
  );
  return [...distinct.values()];
}

/** @param {Resource} object @param {AbortSignal} signal */
export async function surroundings(object, signal) {
  const inventory = object.status.inventory ?? [];
  const [rows, workloads] = await Promise.all([
    api.rows([...upstream(object), ...inventory.filter(isFlux)], signal),
    api.workloads(inventory.filter(isWorkload), signal),
  ]);
  /** @type {States} */
  const states = new Map(rows.map((row) => [keyOf(row), row]));
  for (const it of workloads) states.set(keyOf(it), { status: it.status, message: it.statusMessage });
  /** @type {Workload[]} */
  const remote = inventory
    .filter((it) => it.remote && runsPods(it))
    .map((it) => ({ ...it, status: 'Remote', statusMessage: 'In another cluster' }));
  return { states, workloads: [...workloads, ...remote] };
}
