use std::{hash::BuildHasher, sync::Arc};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::{HashTable, hash_table::Entry};

use super::Stored;
use crate::Key;

/// Objects by namespace and name, at one pointer each.
#[derive(Default)]
pub(super) struct Objects {
    namespaces: HashMap<Box<str>, HashTable<Arc<Stored>>>,
    hasher: RandomState,
    len: usize,
}

impl Objects {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Stored>> {
        let names = self.namespaces.get(key.namespace().unwrap_or(""))?;
        names.find(self.hasher.hash_one(key.name()), |object| object.key == *key)
    }

    pub(super) fn insert(&mut self, object: Arc<Stored>) -> Option<Arc<Stored>> {
        let namespace = object.key.namespace().unwrap_or("");
        let names = match self.namespaces.get_mut(namespace) {
            Some(names) => names,
            None => self.namespaces.entry(namespace.into()).or_default(),
        };
        let hash = |object: &Arc<Stored>| self.hasher.hash_one(object.key.name());
        match names.entry(hash(&object), |other| other.key == object.key, hash) {
            Entry::Occupied(mut old) => Some(std::mem::replace(old.get_mut(), object)),
            Entry::Vacant(slot) => {
                slot.insert(object);
                self.len += 1;
                None
            }
        }
    }

    pub(super) fn remove(&mut self, key: &Key) -> Option<Arc<Stored>> {
        let namespace = key.namespace().unwrap_or("");
        let names = self.namespaces.get_mut(namespace)?;
        let hash = self.hasher.hash_one(key.name());
        let (old, _) = names.find_entry(hash, |object| object.key == *key).ok()?.remove();
        if names.is_empty() {
            self.namespaces.remove(namespace);
        }
        self.len -= 1;
        Some(old)
    }

    /// The objects of one namespace, or of all.
    pub(super) fn iter(&self, namespace: Option<&str>) -> impl Iterator<Item = &Arc<Stored>> {
        let one = namespace.and_then(|namespace| self.namespaces.get(namespace));
        let all = namespace.is_none().then(|| self.namespaces.values());
        one.into_iter().chain(all.into_iter().flatten()).flatten()
    }
}
