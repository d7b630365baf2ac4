// The objects that a resource has applied.

import { fill, h } from '../../lib/dom.js';
import { count, urgency } from '../../lib/format.js';
import { Feed } from '../../lib/lists.js';
import { isFlux, isWorkload, keyOf, pathOf } from '../../lib/routes.js';
import { badge, card, empty } from '../../lib/widgets.js';
import { refTo } from './relations.js';

/** Gives the tab's drawing function. What was typed and scrolled to outlasts a refresh. */
export function inventoryTab() {
  const input = h('input', {
    type: 'search',
    placeholder: 'Filter',
    'aria-label': 'Filter the inventory',
    'data-key': 'inventory',
    spellcheck: 'false',
  });
  const [total, results] = [h('span'), h('div')];
  const element = card(total, input, results);
  /** @type {{ entry: InventoryEntry, href?: string, status?: string }[]} */
  let all = [];
  const feed = new Feed((/** @type {typeof all[number]} */ { entry, href, status }) =>
    h(
      'li',
      'entry',
      h('span', { class: 'quiet', title: entry.apiVersion }, entry.kind),
      h(href ? 'a' : 'span', { class: 'name', href }, entry.name),
      h('span', 'quiet', entry.namespace),
      status && badge(status),
    ),
  );

  /** @param {boolean} anew */
  function show(anew) {
    const words = input.value.toLowerCase().split(/\s+/);
    const shown = all.filter(({ entry }) => words.every((word) => keyOf(entry).toLowerCase().includes(word)));
    const where = all.some(({ entry }) => entry.remote) ? ' in another cluster' : '';
    total.textContent = count(shown.length, 'object') + where;
    fill(results, shown.length ? feed.show(shown, anew) : empty('search', 'No objects match'));
  }
  input.addEventListener('input', () => show(true));

  return (/** @type {Resource} */ object, /** @type {States} */ states) => {
    const { inventory = [], inventoryError } = object.status;
    if (inventoryError) return h('div', 'card', empty('bad', 'The inventory cannot be read', inventoryError));
    all = inventory.map((entry) => {
      const href = isFlux(entry)
        ? pathOf(entry)
        : isWorkload(entry)
          ? pathOf(refTo(object), 'workloads')
          : undefined;
      return { entry, href, status: href && states.get(keyOf(entry))?.status };
    });
    const rank = (/** @type {string | undefined} */ status) => (status ? urgency(status) : 9);
    all.sort((a, b) => rank(a.status) - rank(b.status));
    show(false);
    return element;
  };
}
