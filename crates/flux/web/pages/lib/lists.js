// Long lists, and the filters above them.

import { changes, fill, h } from './dom.js';
import { number, toneOf, total } from './format.js';
import { FAMILIES, refresh, withQuery } from './routes.js';
import { bar, button, empty, loading, mayNotList } from './widgets.js';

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

/** Draws as much of the page's list as it takes to scroll there. @param {Place} place */
export function returnTo({ top, link }) {
  while (document.documentElement.scrollHeight < top + innerHeight) {
    const more = document.querySelector('main .more button');
    if (!(more instanceof HTMLElement)) break;
    more.click();
  }
  scrollTo(0, top);
  const last = link && document.querySelector(`main a[href="${CSS.escape(link)}"]`);
  if (last instanceof HTMLElement) last.focus({ preventScroll: true });
}

/** As the server matches a pattern that has wildcards. @param {string} pattern @param {string} name @returns {boolean} */
function matches(pattern, name) {
  if (pattern.startsWith('!')) return !matches(pattern.slice(1), name);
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
 * @property {[string, string[]][]} [families] The kinds to choose from, if not Flux's.
 * @property {(filter: object, signal: AbortSignal) => Promise<Listed<T>>} load
 * @property {(item: T) => Ref & { state: string }} describe
 * @property {(item: T) => HTMLElement} draw
 * @property {Record<string, [string, (a: T, b: T) => number]>} [orders] The first is the default.
 */

/**
 * A page of items with filters that are kept in the URL. Name and state are filtered here, at
 * once, unless the server had more than it gave.
 * @template T @param {Listing<T>} listing @returns {View}
 */
export function listView({ title, noun, facet, states, load, describe, draw, orders, families = FAMILIES }) {
  const allKinds = families.flatMap(([, members]) => members);
  const query = new URLSearchParams(location.search);
  /** @param {string} name @param {string[]} [known] */
  const read = (name, known) => {
    const value = query.get(name)?.trim() ?? '';
    return known?.find((it) => it.toLowerCase() === value.toLowerCase()) ?? value;
  };
  const filter = {
    kind: read('kind', allKinds),
    namespace: read('namespace'),
    name: read('name'),
    state: read(facet, states),
    sort: orders && Object.hasOwn(orders, read('sort')) ? read('sort') : '',
  };
  const pattern = () =>
    filter.name.includes('*') ? filter.name : filter.name.replace(/^(!?)(.*)$/s, '$1*$2*');
  /** What the server is asked. @param {boolean} isNarrow Whether it filters by name and state too. */
  const question = (isNarrow) => ({
    kind: filter.kind,
    namespace: filter.namespace,
    ...(isNarrow && { name: pattern(), [facet]: filter.state }),
  });
  /** @type {(Listed<T> & { asked: string, isNarrow: boolean }) | undefined} */
  let answer;
  /** Rows under a filter that they do not answer would be untrue. */
  const current = () =>
    answer?.asked === JSON.stringify(question(answer?.isNarrow ?? false)) ? answer : undefined;
  let [timer, changed] = [0, changes()];
  const [feed, split, results] = [new Feed(draw), h('div', 'split'), h('div', 'card', loading())];

  /** @param {Partial<typeof filter>} change */
  function set(change) {
    const { state, ...rest } = Object.assign(filter, change);
    history.replaceState(null, '', withQuery(location.pathname, { ...rest, [facet]: state }));
    show(true);
    clearTimeout(timer);
    if (!current()) timer = setTimeout(refresh, 'name' in change ? 300 : 0);
  }

  /** @param {boolean} anew */
  function show(anew) {
    const known = current();
    if (!known) {
      changed = changes();
      fill(split);
      return fill(results, loading());
    }
    const named = known.items.filter((item) => matches(pattern(), describe(item).name));
    const tally = Map.groupBy(named, (item) => describe(item).state);
    const counts = known.isNarrow
      ? known.counts
      : Object.fromEntries([...tally].map(([state, items]) => [state, items.length]));
    const chips = [...new Set(['', ...states, filter.state])].map((state) =>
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
        h('b', {}, number(total(counts, state))),
      ),
    );
    fill(split, h('div', 'chips', chips), bar(states.map((state) => [toneOf(state), total(counts, state)])));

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
      items.length < total(counts, filter.state) &&
        h(
          'p',
          'note',
          `Only the newest of each kind are listed: ${number(items.length)} of ${number(total(counts, filter.state))}. Narrow the filters to reach the others.`,
        ),
      items.length > 0 && known.forbidden.length > 0 && h('p', 'note', `${mayNotList(known.forbidden)}.`),
      items.length
        ? feed.element
        : empty(
            'search',
            known.forbidden.length ? mayNotList(known.forbidden) : `No ${noun}s${isFiltered ? ' match' : ''}`,
            known.forbidden.length > 0 && `No other ${noun}s match. `,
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
    // The server takes 253, with the two wildcards.
    maxlength: 251,
    spellcheck: 'false',
  });
  name.addEventListener('input', () => set({ name: name.value.trim() }));
  const kinds = families.map(([label, members]) =>
    h(
      'optgroup',
      { label },
      members.map((kind) => option(kind, filter.kind)),
    ),
  );
  const [namespaces, namespacesChanged] = [
    choice('Namespace', 'namespace', [
      option('', '', 'All namespaces'),
      filter.namespace && option(filter.namespace, filter.namespace),
    ]),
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
        choice('Kind', 'kind', [
          option('', '', 'All kinds'),
          kinds,
          filter.kind && !allKinds.includes(filter.kind) && option(filter.kind, filter.kind),
        ]),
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
      const ask = async (/** @type {boolean} */ isNarrow) => {
        const asked = JSON.stringify(question(isNarrow));
        return { ...(await load(question(isNarrow), signal)), asked, isNarrow };
      };
      // Once a list has been too long for one answer, the server filters and counts it.
      let found = await ask(answer?.isNarrow ?? false);
      if (!found.isNarrow && found.items.length < total(found.counts)) found = await ask(true);
      answer = found;
      if (changed(answer)) show(false);
    },
  };
}
