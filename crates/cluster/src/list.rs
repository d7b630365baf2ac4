use std::{fmt, marker::PhantomData, sync::Arc};

use crate::{
    Error, ErrorKind, Key, Kind, Object, Result,
    cache::{Informer, Stored},
};

/// Objects in order of namespace and name, decoded only when asked for.
///
/// One of them may not fit `K`, and the caller chooses what that means. Code
/// that concludes something from an object's absence, such as an allocator or a
/// pruner, wants [`all`](Self::all); the rest can go on with [`readable`](Self::readable).
pub struct List<K> {
    kind: Kind,
    informer: Option<Arc<Informer>>,
    objects: Vec<Arc<Stored>>,
    /// Objects that an index could not file, and that may therefore belong here.
    unfiled: Vec<Arc<Stored>>,
    view: PhantomData<fn() -> K>,
}

impl<K: Object> List<K> {
    pub(crate) fn new(
        kind: Kind,
        informer: Option<Arc<Informer>>,
        mut objects: Vec<Arc<Stored>>,
        unfiled: Vec<Arc<Stored>>,
    ) -> Self {
        objects.sort_unstable_by(|a, b| {
            (a.key.namespace(), a.key.name()).cmp(&(b.key.namespace(), b.key.name()))
        });
        Self { kind, informer, objects, unfiled, view: PhantomData }
    }

    /// How many objects there are, decodable or not.
    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// Whether there is no object.
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// The objects' keys.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.objects.iter().map(|object| &object.key)
    }

    /// Every object, or an error that names the first one that does not decode.
    pub fn all(&self) -> Result<Vec<K>> {
        if let Some(object) = self.unfiled.first() {
            self.decode(object)?;
            // It decodes, so the index function panicked on it.
            let message = format!("{} {} could not be indexed", self.kind, object.key);
            return Err(Error::new(ErrorKind::Undecodable, message));
        }
        self.objects.iter().map(|object| self.decode(object)).collect()
    }

    /// The objects that decode, one at a time. The others are logged and left out.
    pub fn readable(&self) -> impl Iterator<Item = K> {
        self.objects.iter().filter_map(|object| {
            let decoded = self.decode(object);
            // A watch reports it once; a live list has nowhere to remember it.
            if let (Err(error), None) = (&decoded, &self.informer) {
                tracing::error!("{error}");
            }
            decoded.ok()
        })
    }

    fn decode(&self, object: &Stored) -> Result<K> {
        match &self.informer {
            Some(informer) => informer.decode(object),
            None => object.decode(&self.kind),
        }
    }
}

impl<K> fmt::Debug for List<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.objects.iter().map(|object| &object.key)).finish()
    }
}
