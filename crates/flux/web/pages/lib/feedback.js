// Questions before an action, and word of how it went.

import { h } from './dom.js';
import { icon } from './icons.js';
import { refresh } from './routes.js';
import { button } from './widgets.js';

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** @param {Tone} tone @param {string} message */
export function toast(tone, message) {
  const element = h('div', `toast ${tone}`, icon(tone), h('p', {}, message));
  toasts.append(element);
  setTimeout(() => element.remove(), tone === 'bad' ? 15_000 : 5000);
}

/** @typedef {{ title: string, consequence: string, verb: string }} Question */

/** @param {Question} question @returns {Promise<boolean>} */
export function confirmed({ title, consequence, verb }) {
  const dialog = h(
    'dialog',
    { class: 'question', 'aria-label': title },
    h('h2', {}, title),
    h('p', {}, consequence),
  );
  dialog.append(
    h(
      'footer',
      {},
      button('Cancel', () => dialog.close()),
      button(verb, () => dialog.close('yes'), { style: 'danger' }),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => {
      dialog.remove();
      resolve(dialog.returnValue === 'yes');
    });
  });
}

/**
 * A click handler that asks if there is a question, acts, says how it went, and refreshes.
 * @param {() => Promise<string>} action @param {Question} [question]
 */
export function performing(action, question) {
  return async (/** @type {Event} */ event) => {
    const source = /** @type {HTMLElement} */ (event.currentTarget);
    if (source.ariaBusy === 'true' || (question && !(await confirmed(question)))) return;
    source.ariaBusy = 'true';
    try {
      toast('good', await action());
    } catch (error) {
      toast('bad', error instanceof Error ? error.message : String(error));
    }
    source.ariaBusy = 'false';
    refresh(true);
  };
}
