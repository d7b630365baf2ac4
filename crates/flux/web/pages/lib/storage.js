// What the browser keeps: favorites, recent items and the theme.

import { text } from './format.js';
import { keyOf, refOf } from './routes.js';

const FAVORITES = 1000;
const RECENT = 8;

/** Stands in where the browser refuses storage. @type {Map<string, unknown>} */
const unsaved = new Map();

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

export const favorites = () => refs('favorites');

/** @param {Ref} ref @param {boolean} pinned */
export function pin(ref, pinned) {
  write('favorites', [...without(favorites(), ref), ...(pinned ? [refOf(ref)] : [])].slice(-FAVORITES));
}

export const recent = () => refs('recent');

/** @param {Ref} ref */
export const visit = (ref) => write('recent', [refOf(ref), ...without(recent(), ref)].slice(0, RECENT));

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
  write('favorites', []);
  write('recent', []);
  setTheme('auto');
}
