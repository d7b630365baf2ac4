// The objects that a resource has applied.

import * as api from '../../lib/api.js';
import { fill, h } from '../../lib/dom.js';
import { toast } from '../../lib/feedback.js';
import { count, urgency } from '../../lib/format.js';
import { Feed } from '../../lib/lists.js';
import { isFlux, isWorkload, keyOf, pathOf } from '../../lib/routes.js';
import { badge, button, card, empty } from '../../lib/widgets.js';
import { yamlCard } from '../../lib/yaml.js';

/** @param {InventoryEntry} entry */
const hasPage = (entry) => isFlux(entry) || isWorkload(entry);

/** Other groups have kinds of the same names. @param {InventoryEntry} entry */
const fullKey = (entry) => `${entry.apiVersion} ${keyOf(entry)}`;

/** Adds the states of the objects that have no page. @param {Resource} object @param {States} states @param {AbortSignal} signal */
export async function inspect({ status: { inventory = [] } }, states, signal) {
  const others = inventory.filter((it) => !it.remote && !hasPage(it));
  for (const it of await api.objects(others, true, signal))
    states.set(fullKey(it), { status: it.error ?? it.status ?? '', message: it.statusMessage ?? '' });
}

/** @param {InventoryEntry} entry */
async function showManifest(entry) {
  const [found] = await api.objects([entry], false).catch(() => []);
  if (!found?.object) return toast('bad', `${entry.kind} ${entry.name} cannot be read`);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    'dialog',
    { class: 'manifest', 'aria-label': entry.name, close: () => dialog.remove() },
    yamlCard(`${entry.kind} ${entry.name}`, found.object),
  );
  dialog.append(
    h(
      'footer',
      {},
      button('Close', () => dialog.close()),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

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
      !href && status && !['NotFound', 'Forbidden', 'Error'].includes(status)
        ? h(
            'button',
            { class: 'name', type: 'button', 'data-key': fullKey(entry), click: () => showManifest(entry) },
            entry.name,
          )
        : h(href ? 'a' : 'span', { class: 'name', href }, entry.name),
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
      const href = hasPage(entry) ? pathOf(entry) : undefined;
      return { entry, href, status: states.get(href ? keyOf(entry) : fullKey(entry))?.status };
    });
    const rank = (/** @type {string | undefined} */ status) => (status ? urgency(status) : 9);
    all.sort((a, b) => rank(a.status) - rank(b.status));
    show(false);
    return element;
  };
}
