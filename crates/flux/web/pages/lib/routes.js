// The pages' addresses, and the kinds that have a page.

/** @type {[string, string[]][]} */
export const FAMILIES = [
  ['Appliers', ['Kustomization', 'HelmRelease', 'ResourceSet', 'FluxInstance']],
  [
    'Sources',
    [
      'GitRepository',
      'OCIRepository',
      'HelmRepository',
      'HelmChart',
      'Bucket',
      'ExternalArtifact',
      'ArtifactGenerator',
      'ResourceSetInputProvider',
    ],
  ],
  ['Notifications', ['Alert', 'Provider', 'Receiver']],
  ['Image automation', ['ImageRepository', 'ImagePolicy', 'ImageUpdateAutomation']],
];

export const KINDS = FAMILIES.flatMap(([, kinds]) => kinds);

export const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob'];

/** Whether it has a page here. Other projects have a Bucket or a Provider too. @param {InventoryEntry} entry */
export const isFlux = (entry) =>
  !entry.remote && KINDS.includes(entry.kind) && /(^|\.)fluxcd\.(controlplane\.)?io\//.test(entry.apiVersion);

/** @param {InventoryEntry} entry */
export const runsPods = (entry) =>
  /^(apps\/v1 (Deployment|StatefulSet|DaemonSet)|batch\/v1 CronJob)$/.test(
    `${entry.apiVersion} ${entry.kind}`,
  );

/** Whether it has a state and pods here. @param {InventoryEntry} entry */
export const isWorkload = (entry) => !entry.remote && runsPods(entry);

/** @param {Ref} ref */
export const keyOf = (ref) => `${ref.kind}/${ref.namespace}/${ref.name}`;

/** Only the three names, of anything that has them. @param {Ref} ref @returns {Ref} */
export const refOf = ({ kind, namespace, name }) => ({ kind, namespace, name });

/** @param {string} path @param {object} parameters Those that are empty are left out. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

/** @param {Ref} ref @param {string} [tab] */
export function pathOf(ref, tab) {
  const section = WORKLOAD_KINDS.includes(ref.kind) ? 'workload' : 'resource';
  return withQuery(`/${section}/${[ref.kind, ref.namespace, ref.name].map(encodeURIComponent).join('/')}`, {
    tab,
  });
}

/** Notes the reader's place in the history, for when they come back. */
export function keepPlace() {
  history.replaceState({ top: scrollY, link: document.activeElement?.getAttribute('href') }, '');
}

/** @param {string} url */
export function navigate(url) {
  keepPlace();
  if (url !== location.pathname + location.search) history.pushState(null, '', url);
  dispatchEvent(new Event('flux:navigate'));
}

/** Has the page read the cluster again. @param {boolean} [closely] Whether to go on doing so for a minute. */
export function refresh(closely) {
  dispatchEvent(new Event(closely ? 'flux:acted' : 'flux:refresh'));
}
