// Builds elements. Every string becomes a text node, so nothing from the cluster is ever markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens to the event of that name.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? '' : String(value));
  }
  append(element, children);
  return element;
}

/** @param {ParentNode} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) child.forEach((each) => append(parent, each));
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(String(child));
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === 'string' ? { class: attributes || undefined } : attributes;
  return build(document.createElement(tag), all, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {Element} element */
function identity(element) {
  const name = element.getAttribute('data-key') ?? element.getAttribute('href') ?? element.textContent;
  return `${element.tagName} ${name}`;
}

/**
 * Replaces an element's content, and leaves the keyboard where it was.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function fill(element, ...children) {
  const active = document.activeElement;
  const focused = active && active !== element && element.contains(active) ? identity(active) : undefined;
  const content = document.createDocumentFragment();
  append(content, children);
  element.replaceChildren(content);
  if (focused === undefined) return;
  const same = [...element.querySelectorAll('a, button, input, summary')].find(
    (it) => identity(it) === focused,
  );
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * Gives a function that says whether its data differs from the last call's. A page that is
 * drawn only then keeps its selected text through a refresh.
 */
export function changes() {
  let last = '';
  return (/** @type {unknown} */ data) => last !== (last = JSON.stringify(data));
}

/**
 * A link if `url` is http(s), and plain text otherwise.
 * @param {string} url @returns {Child}
 */
export function external(url) {
  const parsed = /^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed) return url;
  parsed.username = parsed.password = '';
  const label = parsed.href.replace(/\/$/, '');
  return h('a', { href: parsed.href, rel: 'noopener noreferrer', target: '_blank' }, label);
}
