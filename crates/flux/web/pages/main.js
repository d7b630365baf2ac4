// Picks the page for an address, and keeps it fresh.

import * as api from './lib/api.js';
import { text } from './lib/format.js';
import { returnTo } from './lib/lists.js';
import { keepPlace, navigate } from './lib/routes.js';
import * as shell from './lib/shell.js';
import { belongTo } from './lib/storage.js';
import { empty, updateTimes } from './lib/widgets.js';
import { notFound, profile, signIn, takeSignInProblem } from './views/account.js';
import { events } from './views/events.js';
import { favorites } from './views/favorites.js';
import { overview } from './views/overview.js';
import { resource } from './views/resource/page.js';
import { resources, workloads } from './views/resources.js';
import { workload } from './views/workload/page.js';

const PERIOD = 30_000;
/** After an action, and while the server is away. */
const SHORT_PERIOD = 5000;
const CLOSE_WATCH = 60_000;

const PAGES = new Map([
  ['', overview],
  ['/resources', resources],
  ['/workloads', workloads],
  ['/events', events],
  ['/favorites', favorites],
  ['/user/profile', profile],
]);

/** @type {View | undefined} */
let view;
/** Where the reader was on this page, until they are there again. @type {Place | null} */
let place = null;
let [pending, timer, actedAt] = [new AbortController(), 0, -Infinity];

/** @returns {View} */
function pick() {
  const path = location.pathname.replace(/\/$/, '');
  try {
    const [, section, kind, namespace, name] =
      /^\/(resource|workload)\/([^/]+)\/([^/]+)\/([^/]+)$/.exec(path)?.map(decodeURIComponent) ?? [];
    if (kind && namespace && name)
      return (section === 'workload' ? workload : resource)({ kind, namespace, name });
  } catch {
    // A stray percent sign names nothing.
  }
  return (PAGES.get(path) ?? notFound)();
}

function askToSignIn() {
  view = undefined;
  shell.warn();
  shell.present(signIn(), true);
}

async function refresh() {
  clearTimeout(timer);
  pending.abort();
  const { signal } = (pending = new AbortController());
  if (!view) return;
  let isSoon = performance.now() - actedAt < CLOSE_WATCH;
  try {
    const report = await api.report(signal);
    // Someone else has signed in, in another tab.
    if (belongTo(report.spec)) return location.replace('/');
    shell.showUser(report.spec.userInfo.username);
    // With a session that works, it is of no more interest.
    takeSignInProblem();
    await view.refresh?.(report, signal);
    if (place) returnTo(place);
    place = null;
    shell.warn(report.status.conditions.find((it) => it.type === 'Incomplete')?.message);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof api.ApiError && error.status === 401) return askToSignIn();
    const cause = error instanceof Error ? error.message : String(error);
    shell.warn(`${cause.charAt(0).toUpperCase()}${cause.slice(1)}. What you see may be out of date.`);
    for (const skeleton of document.querySelectorAll('main .loading'))
      skeleton.replaceWith(empty('bad', 'This cannot be loaded now', 'The page keeps trying.'));
    isSoon = true;
  }
  if (!signal.aborted) timer = setTimeout(() => document.hidden || refresh(), isSoon ? SHORT_PERIOD : PERIOD);
}

function open() {
  place = history.state;
  if (text(api.cookie('auth-provider'), 'authenticated') === 'false') askToSignIn();
  else shell.present((view = pick()));
  refresh();
}

document.addEventListener('click', (event) => {
  const link = event.target instanceof Element ? event.target.closest('a') : null;
  const isPlain = !(
    event.defaultPrevented ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey ||
    event.altKey
  );
  if (!link || !isPlain || link.target || link.download || link.origin !== location.origin) return;
  event.preventDefault();
  navigate(link.pathname + link.search);
});
document.addEventListener('visibilitychange', () => document.hidden || refresh());
history.scrollRestoration = 'manual';
addEventListener('scrollend', () => place || keepPlace());
addEventListener('popstate', open);
// A page that the browser has kept whole may be that of a user who has signed out.
addEventListener('pageshow', (event) => event.persisted && location.reload());
addEventListener('flux:navigate', () => {
  open();
  place = null;
  scrollTo(0, 0);
});
addEventListener('flux:refresh', refresh);
addEventListener('flux:acted', () => {
  actedAt = performance.now();
  refresh();
});
setInterval(updateTimes, 10_000);
shell.mount();
open();
