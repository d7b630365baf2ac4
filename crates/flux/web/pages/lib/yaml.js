// Shows JSON values as YAML.

import { h } from './dom.js';
import { toast } from './feedback.js';
import { button, card } from './widgets.js';

/** Text that YAML reads back as the same string without quotes. @param {string} value */
function isPlain(value) {
  return (
    /^(?:[A-Za-z_/]|\.+\/|\d+[hms](?=\d|$))[\w ./@:=+,()'-]*$/.test(value) &&
    !/: |[: ]$|^(true|false|null|yes|no|on|off|y|n)$/i.test(value)
  );
}

/** @param {string} value */
const quoted = (value) => (isPlain(value) ? value : JSON.stringify(value));

/** @param {unknown} value @param {string} indent @returns {Child} */
function scalar(value, indent) {
  if (typeof value !== 'string') return h('span', 'literal', JSON.stringify(value));
  if (!/^\S.*\n/.test(value) || /\n\n$|[^\P{Cc}\n\t]/u.test(value)) return quoted(value);
  const lines = value
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => `\n${line && indent}${line}`);
  return (value.endsWith('\n') ? '|' : '|-') + lines.join('');
}

/** @param {unknown} value @returns {value is object} */
const isNested = (value) => value instanceof Object && Object.keys(value).length > 0;

/** The first line has no indent, so that it can follow a dash. @param {unknown} value @param {string} indent @returns {Child} */
function block(value, indent) {
  if (!isNested(value)) return scalar(value, indent || '  ');
  const inner = `${indent}  `;
  const lines = Array.isArray(value)
    ? value.map((item) => ['- ', block(item, inner)])
    : Object.entries(value).map(([key, item]) => [
        h('span', 'key', quoted(key)),
        isNested(item) ? `:\n${inner}` : ': ',
        block(item, inner),
      ]);
  return lines.map((line, index) => [index > 0 && `\n${indent}`, line]);
}

/** @param {string} title @param {unknown} value */
export function yamlCard(title, value) {
  const listing = h('pre', 'yaml', block(value, ''));
  const copy = () =>
    navigator.clipboard.writeText(`${listing.textContent}\n`).then(
      () => toast('good', 'Copied'),
      () => toast('bad', 'The browser does not allow copying'),
    );
  return card(
    title,
    isSecureContext && button('Copy', copy, { icon: 'copy', style: 'small', key: `copy ${title}` }),
    listing,
  );
}
