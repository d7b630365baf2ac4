// What surrounds every page: navigation, the banner and the keyboard.

import { fill, h } from './dom.js';
import { toasts } from './feedback.js';
import { icon } from './icons.js';
import { refresh } from './routes.js';
import { openSearch } from './search.js';
import { setTheme, theme } from './storage.js';
import { button } from './widgets.js';

const SECTIONS = {
  '/': 'Overview',
  '/resources': 'Resources',
  '/workloads': 'Workloads',
  '/events': 'Events',
  '/favorites': 'Favorites',
};
const NEXT_THEME = { auto: 'light', light: 'dark', dark: 'auto' };

const links = Object.entries(SECTIONS).map(([href, label]) => h('a', { href }, label));
const account = h(
  'a',
  { class: 'tool account', href: '/user/profile', 'aria-label': 'Profile' },
  icon('user'),
);
const themeSwitch = h('button', { class: 'tool theme', type: 'button' });
const banner = h('div', { class: 'banner', role: 'alert' });
const main = h('main', { tabindex: -1 });

function showTheme() {
  themeSwitch.title = themeSwitch.ariaLabel = `Theme: ${theme()}. Switch to ${NEXT_THEME[theme()]}`;
  fill(themeSwitch, icon(theme()));
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const command = event.ctrlKey || event.metaKey;
  const isTyping = event.target instanceof Element && event.target.closest('input, select, dialog');
  if (document.body.classList.contains('bare') || event.altKey) return;
  if (command ? event.key === 'k' : !isTyping && event.key === '/') {
    event.preventDefault();
    openSearch();
  } else if (!command && !isTyping && (event.key === 'j' || event.key === 'k')) {
    const rows = [...main.querySelectorAll('li')].filter((row) => row.querySelector('a.name'));
    const current = rows.findIndex((row) => row.contains(document.activeElement));
    const next = rows[event.key === 'j' ? current + 1 : Math.max(current - 1, 0)]?.querySelector('a.name');
    if (next instanceof HTMLElement) next.focus();
  }
}

export function mount() {
  themeSwitch.addEventListener('click', () => {
    setTheme(NEXT_THEME[theme()]);
    showTheme();
  });
  document.addEventListener('keydown', shortcut);
  const search = h(
    'button',
    { class: 'find', type: 'button', 'aria-label': 'Search', click: openSearch },
    icon('search'),
    h('span', {}, 'Search'),
    h('kbd', {}, '/'),
  );
  fill(
    document.body,
    button('Skip to content', () => main.focus(), { style: 'skip' }),
    h(
      'header',
      'top',
      h(
        'div',
        {},
        h('a', { class: 'brand', href: '/' }, icon('logo'), 'Flux'),
        h('nav', { 'aria-label': 'Sections' }, links),
        search,
        themeSwitch,
        account,
      ),
    ),
    banner,
    main,
    toasts,
  );
}

/** @param {View} view @param {boolean} [isBare] Whether to leave out what needs a session. */
export function present(view, isBare = false) {
  document.title = `${view.title} · Flux`;
  document.body.classList.toggle('bare', isBare);
  const section = location.pathname.replace(/^(\/resource|\/workload)\/.*/, '$1s');
  for (const link of links) link.ariaCurrent = link.pathname === section ? 'page' : null;
  showTheme();
  main.replaceChildren(view.element);
  main.focus({ preventScroll: true });
}

/** @param {string} name */
export function showUser(name) {
  account.title = name;
  fill(account, icon('user'), h('span', {}, name));
}

/** @param {string} [trouble] Nothing takes the banner away. */
export function warn(trouble) {
  fill(
    banner,
    trouble &&
      h(
        'div',
        {},
        icon('bad'),
        h('p', {}, trouble),
        button('Try again', () => refresh(), { style: 'small' }),
      ),
  );
}
