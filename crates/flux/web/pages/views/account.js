// The profile, and the pages that stand in for others.

import { cookie } from '../lib/api.js';
import { changes, fill, h } from '../lib/dom.js';
import { confirmed, toast } from '../lib/feedback.js';
import { count, text } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { navigate } from '../lib/routes.js';
import * as storage from '../lib/storage.js';
import { button, card, code, empty, facts, loading, when } from '../lib/widgets.js';
import { yamlCard } from '../lib/yaml.js';

async function signOut() {
  const answer = await fetch('/logout', { method: 'POST' }).catch(() => undefined);
  if (answer?.ok) location.assign('/');
  else toast('bad', 'You are still signed in: the server cannot be reached');
}

async function clearData() {
  const consequence = 'Your favorites, recent items and choice of theme are removed from this browser.';
  if (!(await confirmed({ title: 'Clear local data?', consequence, verb: 'Clear' }))) return;
  storage.clear();
  navigate(location.pathname);
  toast('good', 'Local data cleared');
}

/** @param {UserInfo} user @param {string[]} namespaces */
function identity({ impersonation, provider, sessionStart }, namespaces) {
  const tags = (/** @type {string[]} */ names) =>
    names.length > 0 &&
    h(
      'div',
      'tags',
      names.map((name) => code(name)),
    );
  return card(
    'Identity',
    undefined,
    facts([
      [
        'Sign-in',
        provider
          ? 'OpenID Connect'
          : impersonation
            ? 'Anonymous: all visitors share this identity'
            : 'None: the pages are read-only, with the manager’s own access',
      ],
      ['Kubernetes user', code(impersonation?.username ?? '')],
      ['Groups', tags(impersonation?.groups ?? [])],
      ['Session started', when(sessionStart)],
      [
        'Namespaces',
        namespaces.length > 30 ? count(namespaces.length, 'namespace') : tags(namespaces) || 'None',
      ],
    ]),
  );
}

/** @returns {View} */
export function profile() {
  /** @param {string} name */
  const heading = (name) =>
    h(
      'div',
      'heading',
      h('div', {}, h('p', 'quiet', 'Profile'), h('h1', {}, name)),
      // From the cookie, so that it is there in an outage too.
      text(cookie('auth-provider'), 'provider') !== 'Anonymous' && button('Sign out', signOut),
    );
  const [element, changed] = [h('div', 'stack narrow', heading('Your session'), loading()), changes()];
  const key = (/** @type {string} */ name) => h('kbd', {}, name);
  return {
    title: 'Profile',
    element,
    async refresh({ spec: { userInfo: user, namespaces } }) {
      if (!changed([user, namespaces])) return;
      fill(
        element,
        heading(user.username),
        identity(user, namespaces),
        user.provider && yamlCard('Claims', user.provider),
        card(
          'In this browser',
          button('Clear local data', clearData, { style: 'small' }),
          facts([
            ['Favorites', storage.favorites().length],
            ['Recent items', storage.recent().length],
          ]),
        ),
        card(
          'Keyboard',
          undefined,
          facts([
            ['Search', [key('/'), ' or ', key('Ctrl'), ' ', key('K')]],
            ['Next, previous row', [key('J'), ' ', key('K')]],
            ['Open the row', key('Enter')],
          ]),
        ),
      );
    },
  };
}

/** Why the last sign-in failed, told once. */
export function takeSignInProblem() {
  const problem = text(cookie('auth-error'), 'msg');
  if (problem) document.cookie = 'auth-error=; Path=/; Max-Age=0; SameSite=Lax';
  return problem;
}

/** Whether the page starts the login itself. It does so once a minute at most, so that a session that does not last makes no loop. */
function mayStartLogin() {
  if (text(cookie('auth-provider'), 'autoLogin') !== 'true' || cookie('auth-logout')) return false;
  try {
    if (Date.now() - Number(sessionStorage.getItem('flux.login')) < 60_000) return false;
    sessionStorage.setItem('flux.login', String(Date.now()));
    return true;
  } catch {
    return false;
  }
}

/** @returns {View} */
export function signIn() {
  const problem = takeSignInProblem();
  // The login must start at the configured address, to which the issuer returns.
  const told = text(cookie('auth-provider'), 'url');
  const url = new URL(/^https?:\/\//.test(told) ? told : '/oauth2/authorize', location.origin);
  url.search = location.search;
  url.searchParams.set('originalPath', location.pathname);
  if (!problem && mayStartLogin()) location.replace(url);
  const click = () => (document.cookie = 'auth-logout=; Path=/; Max-Age=0; SameSite=Lax');
  return {
    title: 'Sign in',
    element: h(
      'div',
      'card gate',
      h('span', 'brand', icon('logo')),
      h('h1', {}, 'Sign in to Flux'),
      h('p', 'quiet', 'You will see what your Kubernetes roles allow, and return to the page you asked for.'),
      problem && h('p', { class: 'callout bad', role: 'alert' }, icon('bad'), problem),
      h(
        'a',
        { class: 'button primary', href: url.href, target: '_self', click },
        'Sign in with OpenID Connect',
      ),
    ),
  };
}

/** @returns {View} */
export function notFound() {
  const advice = [
    'Nothing is at this address. Go to the ',
    h('a', { href: '/' }, 'overview'),
    ', or press ',
    h('kbd', {}, '/'),
    ' to search.',
  ];
  return { title: 'Not found', element: h('div', 'card', empty('search', 'Page not found', advice)) };
}
