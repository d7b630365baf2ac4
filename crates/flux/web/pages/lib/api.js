// The server.

import { refOf, withQuery } from './routes.js';

const TIMEOUT = 65_000;

export class ApiError extends Error {
  /** @param {number} status Zero if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {AbortSignal} [signal] @param {object} [body] */
async function send(path, signal, body) {
  const post = body && {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
  };
  const limit = AbortSignal.any([AbortSignal.timeout(TIMEOUT), ...(signal ? [signal] : [])]);
  const response = await fetch(`/api/v1/${path}`, { ...post, signal: limit }).catch(() => {
    throw new ApiError(0, 'The server cannot be reached');
  });
  if (response.ok) return response;
  // A proxy in between answers with a page of its own.
  const isOurs = response.headers.get('Content-Type')?.startsWith('text/plain');
  throw new ApiError(
    response.status,
    isOurs ? (await response.text()).trim() : `The server responded ${response.status}`,
  );
}

/** @type {(...request: Parameters<typeof send>) => Promise<any>} */
const json = async (...request) => (await send(...request)).json();

/** @type {(signal: AbortSignal) => Promise<FluxReport>} */
export const report = (signal) => json('report', signal);

/** @param {string} route @param {object} filter @param {AbortSignal} signal */
async function list(route, filter, signal) {
  const { [route]: items, counts, forbidden } = await json(withQuery(route, filter), signal);
  return { items, counts, forbidden };
}

/** @type {(filter: object, signal: AbortSignal) => Promise<Listed<Row>>} */
export const resources = (filter, signal) => list('resources', filter, signal);

/** @param {AppliedWorkload} it @returns {Row} */
const rowOf = (it) => ({
  ...refOf(it),
  status: it.reconcilerStatus,
  message: `Applied by ${it.reconcilerKind} ${it.reconcilerName}`,
  lastReconciled: it.lastReconciled,
});

/** @type {(filter: object, signal: AbortSignal) => Promise<Listed<Row>>} */
export async function applied(filter, signal) {
  const found = await list('workloads', filter, signal);
  return { ...found, items: found.items.map(rowOf) };
}

/** Flux's objects, and then workloads. @type {(filter: object, signal: AbortSignal) => Promise<Row[]>} */
export async function search(filter, signal) {
  const [flux, others] = await Promise.all(
    ['search', 'workloads/search'].map((route) => json(withQuery(route, filter), signal)),
  );
  return [...flux.resources, ...others.workloads.map(rowOf)];
}

/** @type {(filter: object, signal: AbortSignal) => Promise<Listed<FluxEvent>>} */
export const events = (filter, signal) => list('events', filter, signal);

/** @type {(ref: Ref, signal: AbortSignal) => Promise<Resource | undefined>} */
export async function resource(ref, signal) {
  const found = await json(withQuery('resource', refOf(ref)), signal);
  return found.kind ? found : undefined;
}

/** @type {(ref: Ref, signal?: AbortSignal) => Promise<{ info: Workload, object: object } | undefined>} */
export async function workload(ref, signal) {
  const { workloadInfo: info, ...object } = await json(withQuery('workload', refOf(ref)), signal);
  return info && { info, object };
}

/** @type {(query: string[][], signal: AbortSignal) => Promise<{ logs: string, errors: string[] }>} */
export const logs = (query, signal) => json(`workload/logs?${new URLSearchParams(query)}`, signal);

/** The first 2,000. @type {(entries: InventoryEntry[], statusOnly: boolean, signal?: AbortSignal) => Promise<Inspected[]>} */
export const objects = async (entries, statusOnly, signal) =>
  entries.length
    ? (await json('inventory/objects', signal, { objects: entries.slice(0, 2000), statusOnly })).objects
    : [];

/** The rows of the first 1,000. @type {(refs: Ref[], signal: AbortSignal) => Promise<Row[]>} */
export const rows = async (refs, signal) =>
  refs.length
    ? (await json('favorites', signal, { favorites: refs.slice(0, 1000).map(refOf) })).resources
    : [];

/** The states of the first 2,000. @type {(refs: Ref[], signal: AbortSignal) => Promise<Workload[]>} */
export const workloads = async (refs, signal) =>
  refs.length
    ? (await json('workloads', signal, { workloads: refs.slice(0, 2000).map(refOf) })).workloads
    : [];

/** @type {(route: 'resource' | 'workload', ref: Ref, action: string) => Promise<string>} */
export const act = async (route, ref, action) =>
  (await json(`${route}/action`, undefined, { ...refOf(ref), action })).message;

/** @type {(ref: Ref) => Promise<Blob>} */
export const artifact = async (ref) => (await send(withQuery('artifact/download', refOf(ref)))).blob();

/** What the server has told the page in a cookie. @param {string} name @returns {unknown} */
export function cookie(name) {
  const pair = document.cookie.split('; ').find((each) => each.startsWith(`${name}=`));
  try {
    const binary = atob(
      (pair ?? '')
        .slice(name.length + 1)
        .replaceAll('-', '+')
        .replaceAll('_', '/'),
    );
    return JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (byte) => byte.charCodeAt(0))));
  } catch {
    return undefined;
  }
}
