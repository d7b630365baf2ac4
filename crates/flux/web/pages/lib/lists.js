// Long lists, and the filters above them.

import { changes, fill, h } from './dom.js';
import { count, number, toneOf } from './format.js';
import { FAMILIES, KINDS, refresh, withQuery } from './routes.js';
import { bar, button, empty, loading } from './widgets.js';

const STEP = 100;

/**
 * Draws as many items as have been scrolled to, so that thousands cost no more than a hundred.
 * @template T
 */
export class Feed {
  /** @param {(item: T) => HTMLElement} draw */
  constructor(draw) {
    this.draw = draw;
    /** @type {T[]} */
    this.items = [];
    this.shown = STEP;
    this.list = h('ul', 'rows');
    this.footer = h('div', 'more');
    this.element = h('div', {}, this.list, this.footer);
    this.observer = new IntersectionObserver((seen) => seen.some((it) => it.isIntersecting) && this.more(), {
      rootMargin: '600px',
    });
  }

  /** @param {T[]} items @param {boolean} [anew] Whether these are another question's answer. */
  show(items, anew) {
    this.items = items;
    if (anew) this.shown = STEP;
    fill(this.list, items.slice(0, this.shown).map(this.draw));
    this.offer();
    return this.element;
  }

  more() {
    if (this.shown >= this.items.length) return;
    this.list.append(...this.items.slice(this.shown, (this.shown += STEP)).map(this.draw));
    this.offer();
  }

  offer() {
    const left = this.items.length - this.shown;
    fill(
      this.footer,
      left > 0 && button(`Show more (${number(left)} left)`, () => this.more(), { key: 'more' }),
    );
    // Anew, since an observer says nothing of a footer that stays in view.
    this.observer.disconnect();
    if (left > 0) this.observer.observe(this.footer);
  }
}

/** As the server matches a pattern that has wildcards. @param {string} pattern @param {string} name */
function matches(pattern, name) {
  const [first = '', ...parts] = pattern.toLowerCase().split('*');
  const last = parts.pop() ?? '';
  let from = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return name.startsWith(first) && name.slice(from).endsWith(last);
}

/**
 * @template T
 * @typedef {object} Listing
 * @property {string} title
 * @property {string} noun
 * @property {string} facet The query parameter that picks one of `states`.
 * @property {string[]} states
 * @property {(filter: { kind: string }) => number} limit How many of a kind the server gives.
 * @property {(filter: object, signal: AbortSignal) => Promise<T[]>} load
 * @property {(item: T) => Ref & { state: string }} describe
 * @property {(item: T) => HTMLElement} draw
 * @property {Record<string, [string, (a: T, b: T) => number]>} [orders] The first is the default.
 */

/**
 * A page of items with filters that are kept in the URL. Name and state are filtered here, at
 * once, unless the server had more than it gave.
 * @template T @param {Listing<T>} listing @returns {View}
 */
export function listView({ title, noun, facet, states, limit, load, describe, draw, orders }) {
  const query = new URLSearchParams(location.search);
  /** @param {string} name @param {string[]} [known] */
  const read = (name, known) => {
    const value = query.get(name)?.trim() ?? '';
    return known?.find((it) => it.toLowerCase() === value.toLowerCase()) ?? value;
  };
  const filter = {
    kind: read('kind', KINDS),
    namespace: read('namespace'),
    name: read('name'),
    state: read(facet, states),
    sort: read('sort'),
  };
  const pattern = () => (filter.name.includes('*') ? filter.name : `*${filter.name}*`);
  /** @type {T[]} */
  let all = [];
  let [loaded, isCut, timer] = [false, false, 0];
  const [feed, split, results, changed] = [
    new Feed(draw),
    h('div', 'split'),
    h('div', 'card', loading()),
    changes(),
  ];

  /** @param {Partial<typeof filter>} change */
  function set(change) {
    const { state, ...rest } = Object.assign(filter, change);
    history.replaceState(null, '', withQuery(location.pathname, { ...rest, [facet]: state }));
    if (loaded) show(true);
    clearTimeout(timer);
    if (isCut || 'kind' in change || 'namespace' in change)
      timer = setTimeout(refresh, 'name' in change ? 300 : 0);
  }

  /** @param {boolean} anew */
  function show(anew) {
    const named = all.filter((item) => matches(pattern(), describe(item).name));
    const tally = Map.groupBy(named, (item) => describe(item).state);
    const total = (/** @type {string} */ state) => (state ? (tally.get(state) ?? []) : named).length;
    const chips = ['', ...states].map((state) =>
      h(
        'button',
        {
          class: `chip ${state && toneOf(state)}`,
          type: 'button',
          'data-key': state,
          'aria-pressed': String(filter.state === state),
          click: () => set({ state: filter.state === state ? '' : state }),
        },
        state && h('i'),
        state || 'All',
        h('b', {}, number(total(state))),
      ),
    );
    fill(split, h('div', 'chips', chips), bar(states.map((state) => [toneOf(state), total(state)])));

    const order =
      orders &&
      Object.entries(orders).find(([key], index) => (filter.sort ? key === filter.sort : index === 0));
    const items = (filter.state ? (tally.get(filter.state) ?? []) : named).toSorted(
      order?.[1][1] ?? (() => 0),
    );
    const isFiltered = filter.kind || filter.namespace || filter.name || filter.state;
    feed.show(items, anew);
    fill(
      results,
      isCut &&
        h(
          'p',
          'note',
          `Only the newest ${count(limit(filter), noun)} of a kind are listed. Narrow the filters to reach the others.`,
        ),
      items.length
        ? feed.element
        : empty(
            'search',
            `No ${noun}s${isFiltered ? ' match' : ''}`,
            isFiltered && h('a', { href: location.pathname }, 'Clear the filters'),
          ),
    );
  }

  /** @param {string} label @param {'kind' | 'namespace' | 'sort'} field @param {Child} options */
  function choice(label, field, options) {
    const select = h('select', { 'aria-label': label }, options);
    select.addEventListener('change', () => set({ [field]: select.value }));
    return select;
  }
  /** @param {string} value @param {string} chosen @param {string} [label] */
  const option = (value, chosen, label = value) => h('option', { value, selected: value === chosen }, label);
  const name = h('input', {
    type: 'search',
    value: filter.name,
    placeholder: 'Filter by name',
    'aria-label': 'Name',
    maxlength: 253,
    spellcheck: 'false',
  });
  name.addEventListener('input', () => set({ name: name.value.trim() }));
  const kinds = FAMILIES.map(([label, members]) =>
    h(
      'optgroup',
      { label },
      members.map((kind) => option(kind, filter.kind)),
    ),
  );
  const [namespaces, namespacesChanged] = [
    choice('Namespace', 'namespace', option('', '', 'All namespaces')),
    changes(),
  ];
  const sorting =
    orders &&
    choice(
      'Order',
      'sort',
      Object.entries(orders).map(([key, [label]]) => option(key, filter.sort, label)),
    );

  return {
    title,
    element: h(
      'div',
      'stack',
      h('h1', {}, title),
      h(
        'div',
        { class: 'filters', role: 'search' },
        name,
        choice('Kind', 'kind', [option('', '', 'Appliers and sources'), kinds]),
        namespaces,
        sorting,
      ),
      split,
      results,
    ),
    async refresh(report, signal) {
      const known = [...new Set([...report.spec.namespaces, filter.namespace])].filter(Boolean);
      if (namespacesChanged(known))
        fill(
          namespaces,
          option('', '', 'All namespaces'),
          known.map((it) => option(it, filter.namespace)),
        );
      const scope = { kind: filter.kind, namespace: filter.namespace };
      let items = await load(scope, signal);
      isCut = [...Map.groupBy(items, (item) => describe(item).kind).values()].some(
        (group) => group.length >= limit(scope),
      );
      if (isCut && (filter.name || filter.state)) {
        // Those in other states stay, for their counts.
        const others = items.filter((item) => filter.state && describe(item).state !== filter.state);
        items = [...(await load({ ...scope, name: pattern(), [facet]: filter.state }, signal)), ...others];
      }
      [all, loaded] = [items, true];
      if (changed([items, isCut])) show(false);
    },
  };
}
