// What the browser keeps: the theme, and each user's favorites and recent items.

import { text } from './format.js';
import { keyOf, refOf } from './routes.js';

const FAVORITES = 1000;
const RECENT = 8;

/** Stands in where the browser refuses storage. @type {Map<string, unknown>} */
const unsaved = new Map();

/** The end of the user's keys. It is empty where all visitors are one user. @type {string | undefined} */
let owner;

/** @param {string} key @returns {unknown} */
function read(key) {
  try {
    return unsaved.get(key) ?? JSON.parse(localStorage.getItem(`flux.${key}`) ?? 'null');
  } catch {
    return null;
  }
}

/** @param {string} key @param {unknown} value */
function write(key, value) {
  try {
    localStorage.setItem(`flux.${key}`, JSON.stringify(value));
  } catch {
    unsaved.set(key, value);
  }
}

/** @param {string} key @returns {Ref[]} */
function refs(key) {
  const stored = read(key);
  return (Array.isArray(stored) ? stored : [])
    .map((it) => ({ kind: text(it, 'kind'), namespace: text(it, 'namespace'), name: text(it, 'name') }))
    .filter((ref) => ref.kind && ref.namespace && ref.name);
}

/** @param {Ref[]} list @param {Ref} ref */
const without = (list, ref) => list.filter((it) => keyOf(it) !== keyOf(ref));

/** @param {string} name */
const own = (name) => (owner === undefined ? [] : refs(name + owner));

/** @param {string} name @param {Ref[]} list */
const keep = (name, list) => owner !== undefined && write(name + owner, list);

/**
 * Opens a user's lists, and says whether another's were open. Of the lists that were kept
 * without a sign-in, the user takes over what lies in their own namespaces.
 * @param {FluxReport['spec']} spec
 */
export function belongTo({ userInfo: { provider }, namespaces }) {
  const before = owner;
  owner = provider ? `.${text(provider, 'sub')}` : '';
  for (const name of owner ? ['favorites', 'recent'] : []) {
    const { theirs, rest = [] } = Object.groupBy(refs(name), (it) =>
      namespaces.includes(it.namespace) ? 'theirs' : 'rest',
    );
    if (!theirs) continue;
    keep(name, [...theirs.reduce(without, own(name)), ...theirs]);
    write(name, rest);
  }
  return before !== undefined && before !== owner;
}

export const favorites = () => own('favorites');

/** @param {Ref} ref @param {boolean} pinned */
export function pin(ref, pinned) {
  keep('favorites', [...without(favorites(), ref), ...(pinned ? [refOf(ref)] : [])].slice(-FAVORITES));
}

export const recent = () => own('recent');

/** @param {Ref} ref */
export const visit = (ref) => keep('recent', [refOf(ref), ...without(recent(), ref)].slice(0, RECENT));

/** @returns {'auto' | 'light' | 'dark'} */
export function theme() {
  const stored = read('theme');
  return stored === 'light' || stored === 'dark' ? stored : 'auto';
}

/** @param {string} name */
export function setTheme(name) {
  write('theme', name);
  document.documentElement.dataset.theme = name;
}

export function clear() {
  keep('favorites', []);
  keep('recent', []);
  setTheme('auto');
}
