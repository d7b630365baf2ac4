// Quick search.

import * as api from './api.js';
import { fill, h } from './dom.js';
import { icon } from './icons.js';
import { KINDS, navigate, pathOf, withQuery } from './routes.js';
import { recent } from './storage.js';
import { mark, subject } from './widgets.js';

/** Reads `ns:apps kind:helmr podinfo`. A kind may be cut short. @param {string} typed */
function parse(typed) {
  const filter = { name: '', namespace: '', kind: '' };
  for (const word of typed.toLowerCase().replace(/:\s+/g, ':').split(/\s+/).filter(Boolean)) {
    const value = word.slice(word.indexOf(':') + 1);
    if (word.startsWith('ns:')) filter.namespace = value;
    else if (word.startsWith('kind:'))
      filter.kind = (value && KINDS.find((kind) => kind.toLowerCase().startsWith(value))) || value;
    else filter.name = filter.name ? `*${filter.name}*${word}*` : word;
  }
  return filter;
}

export function openSearch() {
  if (document.querySelector('dialog[open]')) return;
  const input = h('input', {
    placeholder: 'Search resources',
    'aria-label': 'Search resources',
    maxlength: 200,
    spellcheck: 'false',
    autocomplete: 'off',
    role: 'combobox',
    'aria-expanded': 'true',
    'aria-controls': 'found',
  });
  const [caption, list] = [
    h('p', { class: 'caption', role: 'status' }),
    h('div', { id: 'found', role: 'listbox', 'aria-label': 'Results' }),
  ];
  const hints = h(
    'footer',
    {},
    h('span', {}, 'Narrow with ', h('kbd', {}, 'ns:'), ' and ', h('kbd', {}, 'kind:')),
    h(
      'span',
      {},
      h('kbd', {}, '↑'),
      ' ',
      h('kbd', {}, '↓'),
      ' to choose, ',
      h('kbd', {}, 'Enter'),
      ' to open',
    ),
  );
  const dialog = h(
    'dialog',
    { class: 'finder', 'aria-label': 'Search' },
    h('label', {}, icon('search'), input),
    caption,
    list,
    hints,
  );
  let [chosen, pending, settled] = [0, new AbortController(), Promise.resolve()];

  /** @param {number} index */
  function choose(index) {
    chosen = (index + list.children.length) % (list.children.length || 1);
    [...list.children].forEach((option, each) => (option.ariaSelected = String(each === chosen)));
    input.setAttribute('aria-activedescendant', `found-${chosen}`);
    list.children[chosen]?.scrollIntoView({ block: 'nearest' });
  }

  /** @param {string} heading @param {[string, Child][]} options */
  function offer(heading, options) {
    caption.textContent = heading;
    fill(
      list,
      options.map(([href, label], index) =>
        h('a', { href, id: `found-${index}`, role: 'option', tabindex: -1 }, label),
      ),
    );
    choose(0);
  }

  async function look() {
    pending.abort();
    const { signal } = (pending = new AbortController());
    const filter = parse(input.value);
    if (!Object.values(filter).some(Boolean)) {
      return offer(
        recent().length ? 'Recent' : 'Type a part of a name',
        recent().map((ref) => [pathOf(ref), [icon('next'), subject(ref)]]),
      );
    }
    try {
      const rows = await api.search(filter, signal);
      /** @type {[string, Child][]} */
      const options = rows.map((row) => [pathOf(row), [mark(row.status), subject(row)]]);
      if (rows.length >= 10)
        options.push([withQuery('/resources', filter), [icon('search'), 'Show all matches']]);
      offer(rows.length ? 'Resources' : 'Nothing matches', options);
    } catch (error) {
      if (!signal.aborted) offer(error instanceof Error ? error.message : 'The search failed', []);
    }
  }

  input.addEventListener('input', () => (settled = look()));
  input.addEventListener('keydown', async (event) => {
    if (!['ArrowDown', 'ArrowUp', 'Enter'].includes(event.key)) return;
    event.preventDefault();
    if (event.key !== 'Enter') return choose(chosen + (event.key === 'ArrowDown' ? 1 : -1));
    // A fast typist means the answer to all that was typed.
    await settled;
    const href = list.children[chosen]?.getAttribute('href');
    if (!href) return;
    dialog.close();
    navigate(href);
  });
  dialog.addEventListener('click', ({ target }) => {
    if (target === dialog || (target instanceof Element && target.closest('a'))) dialog.close();
  });
  dialog.addEventListener('close', () => {
    pending.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  look();
}
