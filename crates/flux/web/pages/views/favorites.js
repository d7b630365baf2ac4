import * as api from '../lib/api.js';
import { changes, fill, h } from '../lib/dom.js';
import { urgency } from '../lib/format.js';
import { Feed } from '../lib/lists.js';
import * as storage from '../lib/storage.js';
import { empty, loading, pinned, resourceRow } from '../lib/widgets.js';

/** @returns {View} */
export function favorites() {
  const [results, changed] = [h('div', 'card', loading()), changes()];
  let stars = pinned();
  const feed = new Feed((/** @type {Row} */ row) => resourceRow(row, stars));
  return {
    title: 'Favorites',
    element: h(
      'div',
      'stack',
      h(
        'div',
        {},
        h('h1', {}, 'Favorites'),
        h('p', 'quiet', 'The resources you have starred. They are kept in this browser.'),
      ),
      results,
    ),
    async refresh(_, signal) {
      const rows = await api.rows(storage.favorites(), signal);
      if (!changed(rows)) return;
      stars = pinned();
      feed.show(rows.toSorted((a, b) => urgency(a.status) - urgency(b.status)));
      if (rows.length === 0)
        fill(
          results,
          empty(
            'star',
            'No favorites yet',
            'Star some ',
            h('a', { href: '/resources' }, 'resources'),
            ' to see their states together.',
          ),
        );
      else if (!results.contains(feed.element)) fill(results, feed.element);
    },
  };
}
