// Charts of what pods use.

import { h, svg } from './dom.js';
import { bytes, cores } from './format.js';
import { card } from './widgets.js';

/** @param {string} label @param {[number, number][]} points Time and value. @param {(value: number) => string} unit */
function chart(label, points, unit) {
  const [[start = 0] = [], [end = 0, last = 0] = []] = [points[0], points.at(-1)];
  const peak = Math.max(...points.map(([, value]) => value));
  const y = (/** @type {number} */ value) => 100 - (90 * value) / (peak || 1);
  // A single sample is a level line.
  const line =
    end === start
      ? `0,${y(last)} 100,${y(last)}`
      : points.map(([time, value]) => `${(100 * (time - start)) / (end - start)},${y(value)}`).join(' ');
  return h(
    'figure',
    'chart busy',
    h('figcaption', {}, label, h('b', {}, unit(last)), h('span', 'quiet', `peak ${unit(peak)}`)),
    svg(
      'svg',
      { viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      svg('polygon', { points: `0,100 ${line} 100,100` }),
      svg('polyline', { points: line }),
    ),
  );
}

/** The sums of the samples of each moment, if there are any. @param {Sample[]} samples */
export function usageCard(samples) {
  const moments = [...Map.groupBy(samples, (it) => Date.parse(it.t))].sort(([a], [b]) => a - b);
  const [first, last] = [moments[0]?.[0], moments.at(-1)?.[0]];
  if (!first || !last) return undefined;
  /** @param {'cpu' | 'memory'} field @returns {[number, number][]} */
  const sums = (field) => moments.map(([time, all]) => [time, all.reduce((sum, it) => sum + it[field], 0)]);
  const clock = (/** @type {number} */ time) => new Date(time).toLocaleTimeString([], { timeStyle: 'short' });
  return card(
    'Usage',
    `${clock(first)} to ${clock(last)}`,
    h('div', 'charts', chart('CPU', sums('cpu'), cores), chart('Memory', sums('memory'), bytes)),
  );
}
