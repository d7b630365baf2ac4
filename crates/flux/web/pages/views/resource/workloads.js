// The workloads that a resource manages, with their images and pods.

import * as api from '../../lib/api.js';
import { h } from '../../lib/dom.js';
import { performing } from '../../lib/feedback.js';
import { bytes, cores, shorten, toneOf, urgency } from '../../lib/format.js';
import { icon } from '../../lib/icons.js';
import { Feed } from '../../lib/lists.js';
import { keyOf, refresh } from '../../lib/routes.js';
import {
  badge,
  button,
  code,
  facts,
  link,
  loading,
  mark,
  mayNotList,
  subject,
  when,
} from '../../lib/widgets.js';

/** So many start unfolded. Each costs a request at every refresh. */
const UNFOLDED = 4;

/** @param {Workload} workload @param {Pod} pod */
function podLine(workload, pod) {
  const ref = { kind: 'Pod', namespace: workload.namespace, name: pod.name };
  const question = {
    title: `Delete ${pod.name}?`,
    consequence: 'Its containers are stopped. Its controller may start another pod in its place.',
    verb: 'Delete',
  };
  const used = pod.status === 'Running' && pod.metrics.at(-1);
  // A pod in a crash loop is Running too.
  const tone = /BackOff|Err|exit code|Unschedulable/.test(pod.statusMessage)
    ? 'bad'
    : pod.statusMessage && pod.status === 'Running'
      ? 'busy'
      : toneOf(pod.status);
  return h(
    'li',
    `line ${tone}`,
    mark(pod.status, tone),
    h(
      'div',
      {},
      code(pod.name),
      h(
        'span',
        'quiet',
        ` ${pod.status}`,
        used && ` · ${cores(used.cpu)} · ${bytes(used.memory)}`,
        pod.createdBy && ` · started by ${pod.createdBy}`,
      ),
      h('p', `message ${tone}`, pod.statusMessage),
    ),
    h(
      'div',
      'shortcuts',
      when(pod.createdAt),
      workload.userActions?.includes('deletePods') &&
        button(
          'Delete',
          performing(() => api.act('workload', ref, 'delete'), question),
          { icon: 'trash', style: 'small', key: keyOf(ref) },
        ),
    ),
  );
}

/** @param {Workload} workload */
export function restart(workload) {
  const [verb, consequence] =
    workload.kind === 'CronJob'
      ? ['Run now', 'A Job is created at once, whatever the schedule says.']
      : ['Restart', 'Its pods are replaced, as by kubectl rollout restart.'];
  const question = { title: `${verb}: ${workload.name}?`, consequence, verb };
  return (
    workload.userActions?.includes('restart') &&
    button(
      verb,
      performing(() => api.act('workload', workload, 'restart'), question),
      { icon: 'logo', style: 'small', key: `restart ${keyOf(workload)}` },
    )
  );
}

/** @param {Workload} workload */
export const images = ({ containerImages: all = [] }) =>
  all.length > 0 &&
  h(
    'div',
    'tags',
    all.map((it) => code(it, shorten(it))),
  );

/** @param {Workload} workload */
export function podList(workload) {
  const { pods = [], forbidden = [] } = workload;
  return pods.length
    ? h(
        'ul',
        'rows',
        pods.map((pod) => podLine(workload, pod)),
      )
    : h('p', 'note', forbidden.length ? mayNotList(forbidden) : 'No pods');
}

/** @param {Workload} workload */
function body(workload) {
  if (!workload.pods) return h('p', 'note', 'Its pods cannot be shown here.');
  return [
    h(
      'div',
      'heading',
      facts([
        ['Images', images(workload)],
        ['Created', when(workload.createdAt)],
        ['Restarted', when(workload.restartedAt)],
        ['Usage and logs', link(workload)],
      ]),
      restart(workload),
    ),
    podList(workload),
  ];
}

export class WorkloadsTab {
  constructor() {
    /** Whether each is unfolded, once that has been decided. @type {Map<string, boolean>} */
    this.unfolded = new Map();
    /** @type {Map<string, Workload>} */
    this.details = new Map();
    /** @type {Workload[]} */
    this.all = [];
    this.feed = new Feed((/** @type {Workload} */ workload) => this.line(workload));
    this.element = h('div', 'card', this.feed.element);
  }

  /** Reads the pods of those that are unfolded. @param {Workload[]} workloads @param {AbortSignal} signal */
  async load(workloads, signal) {
    this.all = workloads.toSorted((a, b) => urgency(a.status) - urgency(b.status));
    if (this.unfolded.size === 0)
      this.all.slice(0, UNFOLDED).forEach((it) => this.unfolded.set(keyOf(it), true));
    const wanted = this.all.filter((it) => this.unfolded.get(keyOf(it)));
    const isHere = (/** @type {Workload} */ it) => !['NotFound', 'Remote'].includes(it.status);
    const found = await Promise.all(
      wanted.map(async (it) => (isHere(it) && (await api.workload(it, signal))?.info) || it),
    );
    this.details = new Map(found.map((it) => [keyOf(it), it]));
    return found;
  }

  draw() {
    this.feed.show(this.all);
    return this.element;
  }

  /** @param {Workload} workload */
  line(workload) {
    const key = keyOf(workload);
    const detail = this.details.get(key);
    const element = h(
      'details',
      { open: this.unfolded.get(key) },
      h(
        'summary',
        { class: `row ${toneOf(workload.status)}`, 'data-key': key },
        badge(workload.status),
        subject(workload),
        h('p', 'message', workload.statusMessage),
        icon('next'),
      ),
      h('div', 'unfolded', detail ? body(detail) : loading()),
    );
    element.addEventListener('toggle', () => {
      if (element.open === Boolean(this.unfolded.get(key))) return;
      this.unfolded.set(key, element.open);
      if (element.open) refresh();
    });
    return h('li', {}, element);
  }
}
