// The small parts that several pages share.

import { h } from './dom.js';
import { ago, shorten, toneOf } from './format.js';
import { icon } from './icons.js';
import { keyOf, pathOf, withQuery } from './routes.js';
import * as storage from './storage.js';

/** A state, in colour, shape and word. @param {string} status @param {Tone} tone */
export function badge(status, tone = toneOf(status)) {
  return h(
    'span',
    `badge ${tone}`,
    icon(tone),
    status.replace(/([a-z])([A-Z])/, (_, a, b) => `${a} ${b.toLowerCase()}`),
  );
}

/** A state as a shape alone. @param {string} status @param {Tone} tone */
export function mark(status, tone = toneOf(status)) {
  return h('span', { class: `mark ${tone}`, role: 'img', 'aria-label': status, title: status }, icon(tone));
}

/** @param {string | null | undefined} time */
export function when(time) {
  if (!time || Number.isNaN(Date.parse(time))) return undefined;
  return h('time', { datetime: time, title: new Date(time).toLocaleString() }, ago(time));
}

/** Keeps every `when` true. */
export function updateTimes() {
  for (const time of document.querySelectorAll('time')) {
    const now = ago(time.dateTime);
    if (time.textContent !== now) time.textContent = now;
  }
}

/** @param {Child} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
  return h(
    'section',
    'card',
    h('header', {}, h('h2', {}, title), aside && h('div', 'aside', aside)),
    content,
  );
}

/** Names and values. A pair without a value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.length : value || value === 0));
  return h(
    'dl',
    'facts',
    given.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))),
  );
}

/** @param {string} value @param {string} [shown] */
export const code = (value, shown = value) =>
  value && h('code', { title: shown === value ? undefined : value }, shown);

/** @param {import('./icons.js').IconName} name @param {string} title @param {Child[]} advice */
export function empty(name, title, ...advice) {
  return h('div', 'empty', icon(name), h('strong', {}, title), advice.length > 0 && h('p', {}, advice));
}

/** @param {string[]} forbidden */
export const mayNotList = (forbidden) => `You may not list ${forbidden.join(', ')} here`;

export const loading = () =>
  h('div', { class: 'loading', role: 'status', 'aria-label': 'Loading' }, h('i'), h('i'), h('i'));

/** @param {Ref} ref */
export const link = (ref) =>
  h('a', { href: pathOf(ref) }, h('span', 'quiet', `${ref.kind} ${ref.namespace}/`), ref.name);

/**
 * @param {Child} label @param {(event: Event) => unknown} click
 * @param {{ icon?: import('./icons.js').IconName, style?: string, key?: string }} [options]
 */
export function button(label, click, { icon: name, style = '', key } = {}) {
  return h(
    'button',
    { class: `button ${style}`, type: 'button', 'data-key': key, click },
    name && icon(name),
    label,
  );
}

/** The keys of the favorites. */
export const pinned = () => new Set(storage.favorites().map(keyOf));

/** @param {Ref} ref @param {Set<string>} favorites Kept up to date. */
export function star(ref, favorites = pinned()) {
  const key = keyOf(ref);
  const attributes = {
    class: 'tool star',
    type: 'button',
    'aria-label': `Favorite ${ref.name}`,
    'data-key': `star ${key}`,
  };
  const element = h('button', { ...attributes, 'aria-pressed': String(favorites.has(key)) }, icon('star'));
  element.addEventListener('click', () => {
    if (!favorites.delete(key)) favorites.add(key);
    storage.pin(ref, favorites.has(key));
    element.ariaPressed = String(favorites.has(key));
  });
  return element;
}

/** The top of an object's page. @param {string} list The path of its list. @param {Ref} ref @param {string} status @param {Child} actions */
export function heading(list, ref, status, actions) {
  const { kind, namespace, name } = ref;
  return h(
    'div',
    'heading',
    h(
      'div',
      {},
      h(
        'nav',
        { class: 'trail', 'aria-label': 'Breadcrumb' },
        h('a', { href: withQuery(list, { kind }) }, kind),
        ' in ',
        h('a', { href: withQuery(list, { namespace }) }, namespace),
      ),
      h('div', 'title', h('h1', {}, name), badge(status), star(ref)),
    ),
    h('div', 'actions', actions),
  );
}

/** A bar in which each tone has its share. @param {[Tone, number][]} shares */
export function bar(shares) {
  const parts = shares
    .filter(([, share]) => share > 0)
    .map(([tone, share]) => {
      const part = h('i', tone);
      part.style.flexGrow = String(share);
      return part;
    });
  return h('div', { class: 'bar', 'aria-hidden': 'true' }, parts);
}

/** An object's name, which leads to its page from anywhere in its row. @param {Ref} ref @param {string} [href] */
export function subject(ref, href) {
  const name = href ? h('a', { class: 'name', href }, ref.name) : h('span', 'name', ref.name);
  return h('div', 'subject', name, h('span', 'where', [ref.kind, ref.namespace].filter(Boolean).join(' · ')));
}

/** @param {Row} row @param {Set<string>} favorites */
export function resourceRow(row, favorites) {
  return h(
    'li',
    `row ${toneOf(row.status)}`,
    badge(row.status),
    subject(row, pathOf(row)),
    h('p', 'message', shorten(row.message)),
    when(row.lastReconciled) ?? h('span'),
    star(row, favorites),
  );
}

/** @param {FluxEvent} event @returns {Ref} */
export function eventRef(event) {
  const [kind = '', ...name] = event.involvedObject.split('/');
  return { kind, name: name.join('/'), namespace: event.namespace };
}

/** An event on its object's own page. @param {FluxEvent} event */
export function eventLine(event) {
  return h(
    'li',
    `line ${toneOf(event.type)}`,
    mark(event.type),
    h('p', 'message', event.message),
    when(event.lastTimestamp),
  );
}
