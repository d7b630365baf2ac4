use std::collections::BTreeMap;

use crate::{Id, Manifest};

/// The objects that a set has applied, each with its API version, in the order of applying.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory(BTreeMap<Id, String>);

impl Inventory {
    /// Adds an object with its version, such as `v1`.
    pub(crate) fn insert(&mut self, id: Id, version: &str) {
        self.0.insert(id, version.to_owned());
    }

    /// This inventory and the objects that are about to be applied.
    ///
    /// Store it before a [`sync`](crate::Applier::sync), and no crash can leave an orphan.
    #[must_use]
    pub fn expecting(&self, manifests: &[Manifest]) -> Self {
        let coming = manifests.iter().map(|it| (it.id().clone(), it.version().to_owned()));
        self.0.clone().into_iter().chain(coming).collect()
    }

    /// The objects that pass a test.
    #[must_use]
    pub fn filtered(&self, test: impl Fn(&Id) -> bool) -> Self {
        self.iter().filter(|(id, _)| test(id)).map(|(id, v)| (id.clone(), v.to_owned())).collect()
    }

    /// Each object and its version.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Id, &str)> {
        self.0.iter().map(|(id, version)| (id, version.as_str()))
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it lists the object.
    pub fn contains(&self, id: &Id) -> bool {
        self.0.contains_key(id)
    }

    pub(crate) fn remove(&mut self, id: &Id) {
        self.0.remove(id);
    }
}

impl FromIterator<(Id, String)> for Inventory {
    fn from_iter<I: IntoIterator<Item = (Id, String)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}
