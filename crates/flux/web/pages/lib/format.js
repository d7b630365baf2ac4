// Values as people read them.

/** @type {[string, number][]} */
const SPANS = [
  ['d', 86400],
  ['h', 3600],
  ['m', 60],
];

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const span = SPANS.find(([, length]) => Math.abs(seconds) >= length);
  if (!span) return 'just now';
  const text = `${Math.floor(Math.abs(seconds) / span[1])}${span[0]}`;
  return seconds < 0 ? `in ${text}` : `${text} ago`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const value = size / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {number} value */
export const cores = (value) => `${Math.round(value * 1000)}m`;

/** @param {number} value */
export const number = (value) => value.toLocaleString('en');

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

/** How many are in a state, or in all. @param {Counts} counts @param {string} [state] */
export const total = (counts, state) =>
  Object.entries(counts).reduce((sum, [each, value]) => sum + (!state || each === state ? value : 0), 0);

/** Cuts the hashes in a revision to the length that people compare. @param {string} revision */
export const shorten = (revision) => revision.replace(/\b([0-9a-f]{12})[0-9a-f]{28,}\b/g, '$1');

/**
 * What lies at a path such as `spec.ref.tag`, in an object of any shape.
 * @param {unknown} value @param {string} path @returns {unknown}
 */
export function at(value, path) {
  return path
    .split('.')
    .reduce((inner, key) => (inner instanceof Object ? Reflect.get(inner, key) : undefined), value);
}

/**
 * The first of these paths that leads to a plain value, as text.
 * @param {unknown} value @param {string[]} paths
 */
export function text(value, ...paths) {
  const found = paths.map((path) => at(value, path));
  return String(found.find((it) => ['string', 'number', 'boolean'].includes(typeof it) && it !== '') ?? '');
}

/** @param {unknown} value @param {string} path @returns {unknown[]} */
export function items(value, path) {
  const found = at(value, path);
  return Array.isArray(found) ? found : [];
}

/** @type {Record<string, Tone>} */
const TONES = {
  Ready: 'good',
  Current: 'good',
  Running: 'good',
  Succeeded: 'good',
  Idle: 'good',
  Failed: 'bad',
  Warning: 'bad',
  Progressing: 'busy',
  InProgress: 'busy',
  Pending: 'busy',
  Terminating: 'busy',
  Suspended: 'paused',
};

/** @param {string} status @returns {Tone} */
export const toneOf = (status) => (Object.hasOwn(TONES, status) && TONES[status]) || 'idle';

/** Lower for what needs a look sooner. @param {string} status */
export const urgency = (status) => ['bad', 'busy', 'paused', 'idle', 'good'].indexOf(toneOf(status));
