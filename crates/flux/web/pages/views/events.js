import * as api from '../lib/api.js';
import { h } from '../lib/dom.js';
import { toneOf } from '../lib/format.js';
import { listView } from '../lib/lists.js';
import { pathOf } from '../lib/routes.js';
import { badge, eventRef, subject, when } from '../lib/widgets.js';

export function events() {
  return listView({
    title: 'Events',
    noun: 'event',
    facet: 'type',
    states: ['Warning', 'Normal'],
    load: api.events,
    describe: (event) => ({ ...eventRef(event), state: event.type }),
    draw: (event) =>
      h(
        'li',
        `row event ${toneOf(event.type)}`,
        badge(event.type),
        subject(eventRef(event), pathOf(eventRef(event), 'events')),
        h('p', 'message', event.message),
        when(event.lastTimestamp),
      ),
  });
}
