import * as api from '../lib/api.js';
import { urgency } from '../lib/format.js';
import { listView } from '../lib/lists.js';
import { pinned, resourceRow } from '../lib/widgets.js';

export function resources() {
  let favorites = pinned();
  return listView({
    title: 'Resources',
    noun: 'resource',
    facet: 'status',
    states: ['Failed', 'Progressing', 'Terminating', 'Suspended', 'Unknown', 'Ready'],
    load(filter, signal) {
      // Only now is it known whose they are.
      favorites = pinned();
      return api.resources(filter, signal);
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
