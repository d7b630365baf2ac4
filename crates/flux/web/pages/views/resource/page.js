// One resource: its state at the top, and the rest in tabs.

import * as api from '../../lib/api.js';
import { changes, fill, h } from '../../lib/dom.js';
import { number } from '../../lib/format.js';
import { Feed } from '../../lib/lists.js';
import { pathOf, refresh } from '../../lib/routes.js';
import { visit } from '../../lib/storage.js';
import { empty, eventLine, heading, loading } from '../../lib/widgets.js';
import { yamlCard } from '../../lib/yaml.js';
import { actions } from './actions.js';
import { graph } from './graph.js';
import { inspect, inventoryTab } from './inventory.js';
import { refTo, surroundings } from './relations.js';
import { manifest, noEvents, state, summary } from './summary.js';
import { WorkloadsTab } from './workloads.js';

/** @typedef {{ object: Resource, events: Listed<FluxEvent>, states: States, workloads: Workload[] }} Seen */

/** @param {Resource} object */
function values({ status: { helmValues, helmValuesError } }) {
  return helmValues
    ? yamlCard('Values', helmValues)
    : h('div', 'card', empty('bad', 'The values cannot be read', helmValuesError));
}

/** @param {Ref} ref @returns {View} */
export function resource(ref) {
  const [element, changed] = [h('div', 'stack', loading()), changes()];
  const [inventory, workloadsTab, eventFeed] = [inventoryTab(), new WorkloadsTab(), new Feed(eventLine)];
  const chosen = () => new URLSearchParams(location.search).get('tab') ?? '';
  /** @type {Seen | undefined} */
  let seen;

  function draw() {
    if (!seen) return;
    const { object, events, states, workloads } = seen;
    const applied = object.status.inventory?.length ?? 0;
    const overview = { id: '', label: 'Overview', total: 0, draw: () => summary(object, events, workloads) };
    const tabs = [
      overview,
      { id: 'graph', label: 'Graph', total: 0, draw: () => graph(object, states) },
      {
        id: 'events',
        label: 'Events',
        total: events.items.length,
        draw: () => h('div', 'card', events.items.length ? eventFeed.show(events.items) : noEvents(events)),
      },
      ...(applied || object.status.inventoryError
        ? [{ id: 'inventory', label: 'Inventory', total: applied, draw: () => inventory(object, states) }]
        : []),
      ...(workloads.length
        ? [{ id: 'workloads', label: 'Workloads', total: workloads.length, draw: () => workloadsTab.draw() }]
        : []),
      ...(object.status.helmValues || object.status.helmValuesError
        ? [{ id: 'values', label: 'Values', total: 0, draw: () => values(object) }]
        : []),
      { id: 'yaml', label: 'YAML', total: 0, draw: () => manifest(object) },
    ];
    const current = tabs.find((tab) => tab.id === chosen()) ?? overview;
    const links = tabs.map((tab) =>
      h(
        'a',
        { href: pathOf(ref, tab.id), 'aria-current': tab === current && 'page', click: switchTab },
        tab.label,
        tab.total > 0 && h('b', {}, number(tab.total)),
      ),
    );
    fill(
      element,
      heading(
        '/resources',
        refTo(object),
        object.metadata.deletionTimestamp ? 'Terminating' : object.status.reconcilerRef.status,
        actions(object),
      ),
      state(object, states),
      h('nav', { class: 'tabs', 'aria-label': 'Views' }, links),
      current.draw(),
    );
  }

  /** Needs no new page, and keeps the keyboard on the tabs. @param {Event} event */
  function switchTab(event) {
    if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    history.replaceState(null, '', /** @type {HTMLAnchorElement} */ (event.currentTarget).href);
    draw();
    if (['workloads', 'inventory'].includes(chosen())) refresh();
  }

  /** @param {string} title @param {string} advice */
  function refuse(title, advice) {
    seen = undefined;
    if (changed(title))
      fill(
        element,
        h(
          'div',
          'card',
          empty('search', title, advice, ' ', h('a', { href: '/resources' }, 'List the resources')),
        ),
      );
  }

  return {
    title: ref.name,
    element,
    async refresh(report, signal) {
      let object;
      try {
        object = await api.resource(ref, signal);
      } catch (error) {
        if (!(error instanceof api.ApiError && [400, 403].includes(error.status))) throw error;
        return refuse(
          error.status === 403 ? 'You may not read this resource' : 'Resource not found',
          `${error.message}.`,
        );
      }
      if (!object)
        return refuse(
          'Resource not found',
          `There is no ${ref.kind} ${ref.name} in the namespace ${ref.namespace}.`,
        );
      if (!seen) visit(refTo(object));
      const [events, { states, workloads }] = await Promise.all([
        api.events(refTo(object), signal),
        surroundings(object, signal),
      ]);
      const pods = chosen() === 'workloads' && (await workloadsTab.load(workloads, signal));
      // Without a sign-in, the server shows only Flux's objects and workloads.
      if (chosen() === 'inventory' && report.spec.userInfo.impersonation)
        await inspect(object, states, signal);
      seen = { object, events, states, workloads };
      if (changed([object, events, [...states], workloads, pods])) draw();
    },
  };
}
