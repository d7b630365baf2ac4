import * as api from '../lib/api.js';
import { urgency } from '../lib/format.js';
import { listView } from '../lib/lists.js';
import { WORKLOAD_KINDS } from '../lib/routes.js';
import { pinned, resourceRow } from '../lib/widgets.js';

export const resources = () => rowsView('Resources', 'resource', api.resources);

/** Their state is that of what has applied them. */
export const workloads = () =>
  rowsView('Workloads', 'workload', api.applied, [['Workloads', WORKLOAD_KINDS]]);

/** @param {string} title @param {string} noun @param {typeof api.resources} list @param {[string, string[]][]} [families] */
function rowsView(title, noun, list, families) {
  let favorites = pinned();
  return listView({
    title,
    noun,
    families,
    facet: 'status',
    states: ['Failed', 'Progressing', 'Terminating', 'Suspended', 'Unknown', 'Ready'],
    load(filter, signal) {
      // Only now is it known whose they are.
      favorites = pinned();
      return list(filter, signal);
    },
    describe: ({ kind, namespace, name, status }) => ({ kind, namespace, name, state: status }),
    draw: (row) => resourceRow(row, favorites),
    orders: {
      status: ['Problems first', (a, b) => urgency(a.status) - urgency(b.status)],
      // As the server sends them.
      newest: ['Newest first', () => 0],
      name: ['By name', (a, b) => a.name.localeCompare(b.name) || a.namespace.localeCompare(b.namespace)],
    },
  });
}
