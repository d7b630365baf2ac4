use std::hash::Hash;

use lru::LruCache;

/// A bounded map that forgets the least recently used entry. Unlike a plain
/// `LruCache` it allocates only as it fills, so an idle cluster pays nothing.
pub(crate) struct Recent<K, V> {
    entries: LruCache<K, V>,
    limit: usize,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub(crate) fn new(limit: usize) -> Self {
        Self { entries: LruCache::unbounded(), limit }
    }

    pub(crate) fn get(&mut self, key: &K) -> Option<&V> {
        self.entries.get(key)
    }

    pub(crate) fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.make_room(&key);
        self.entries.put(key, value)
    }

    pub(crate) fn get_or_insert(&mut self, key: K, value: impl FnOnce() -> V) -> &mut V {
        self.make_room(&key);
        self.entries.get_or_insert_mut(key, value)
    }

    fn make_room(&mut self, key: &K) {
        if self.entries.len() >= self.limit && !self.entries.contains(key) {
            self.entries.pop_lru();
        }
    }
}
