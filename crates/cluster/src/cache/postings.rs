use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Stored, store::Store};
use crate::{Key, Result};

/// The values under which an index files an object.
pub(crate) type Indexer = Arc<dyn Fn(&Stored) -> Result<Vec<String>> + Send + Sync>;

/// One index over the watched objects. Our own newer writes are looked at on each query.
pub(super) struct Postings {
    pub(super) indexer: Indexer,
    keys: HashMap<Box<str>, HashSet<Key>>,
    values: HashMap<Key, Box<[String]>>,
    /// Objects that might belong under any value.
    undecodable: HashSet<Key>,
    /// The values of our newer writes, so that many queries decode each only once.
    written: HashMap<Key, (Arc<Stored>, Option<HashSet<String>>)>,
}

/// The response to a query.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) objects: Vec<Arc<Stored>>,
    pub(crate) undecodable: Vec<Arc<Stored>>,
}

impl Postings {
    pub(super) fn new(indexer: Indexer, store: &Store) -> Self {
        let mut postings = Self {
            indexer,
            keys: HashMap::default(),
            values: HashMap::default(),
            undecodable: HashSet::default(),
            written: HashMap::default(),
        };
        for object in store.watched().iter(None) {
            postings.update(&object.key, Some(object));
        }
        postings
    }

    pub(super) fn update(&mut self, key: &Key, object: Option<&Arc<Stored>>) {
        self.undecodable.remove(key);
        for value in self.values.remove(key).unwrap_or_default() {
            if let Some(keys) = self.keys.get_mut(value.as_str()) {
                keys.remove(key);
                if keys.is_empty() {
                    self.keys.remove(value.as_str());
                }
            }
        }
        match object.map(|object| (self.indexer)(object)) {
            Some(Ok(values)) if !values.is_empty() => {
                for value in &values {
                    self.keys.entry(value.as_str().into()).or_default().insert(key.clone());
                }
                self.values.insert(key.clone(), values.into());
            }
            Some(Err(_)) => drop(self.undecodable.insert(key.clone())),
            _ => {}
        }
    }

    pub(super) fn find(&mut self, value: &str, store: &Store) -> Found {
        let watched = |keys: Option<&HashSet<Key>>| {
            let keys = keys.into_iter().flatten().filter(|key| !store.is_overlaid(key));
            keys.filter_map(|key| store.get(key).cloned()).collect()
        };
        let mut found = Found {
            objects: watched(self.keys.get(value)),
            undecodable: watched(Some(&self.undecodable)),
        };
        self.written.retain(|key, (old, _)| {
            store.is_overlaid(key) && store.get(key).is_some_and(|new| Arc::ptr_eq(old, new))
        });
        for object in store.written() {
            let file = || (object.clone(), (self.indexer)(object).ok().map(HashSet::from_iter));
            match &self.written.entry(object.key.clone()).or_insert_with(file).1 {
                Some(values) if values.contains(value) => found.objects.push(object.clone()),
                Some(_) => {}
                None => found.undecodable.push(object.clone()),
            }
        }
        found
    }
}
