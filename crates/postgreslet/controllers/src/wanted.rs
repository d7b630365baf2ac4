//! Our part of an object in the service cluster, and how it is laid over the rest.
//!
//! Most objects have other writers, and may have been made by another program. So each
//! is adopted by name, and only the fields that we list are ever touched.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use kube_manager::{Cluster, Error, ErrorKind, Key, Overlay};
use serde::Serialize;
use serde_json::{Value, json};

use crate::kinds::Sort;

/// The fields that an object should have. It has no `Debug`, since it may hold secrets.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) sort: Sort,
    pub(crate) key: Key,
    /// Everything but the type and the metadata.
    pub(crate) body: Value,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    /// JSON pointers to the parts of the body that hold nothing but what we want, and go if we
    /// want none. [`Overlay::exact`] goes by name, and names such as `spec` recur further down.
    exact: &'static [&'static str],
}

impl Wanted {
    pub(crate) fn new(sort: Sort, key: Key, body: Value) -> Self {
        Self { sort, key, body, labels: BTreeMap::new(), annotations: BTreeMap::new(), exact: &[] }
    }

    pub(crate) fn exact(mut self, pointers: &'static [&'static str]) -> Self {
        self.exact = pointers;
        self
    }

    pub(crate) fn labels<'a>(mut self, new: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.labels.extend(new.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub(crate) fn annotations<'a>(
        mut self,
        new: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        self.annotations.extend(new.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub(crate) fn lay_over(&self, object: &mut DynamicObject) {
        for (ours, theirs) in [
            (&self.labels, &mut object.metadata.labels),
            (&self.annotations, &mut object.metadata.annotations),
        ] {
            if !ours.is_empty() {
                theirs.get_or_insert_default().extend(ours.clone());
            }
        }
        for pointer in self.exact {
            let (parent, name) = pointer.rsplit_once('/').unwrap_or_default();
            if let Some(Value::Object(parent)) = object.data.pointer_mut(parent) {
                parent.remove(name);
            }
        }
        overlay(&mut object.data, &self.body);
    }

    /// The object as it would be created.
    pub(crate) fn object(&self) -> DynamicObject {
        let mut object = named(&self.key);
        self.lay_over(&mut object);
        object
    }

    /// Creates or corrects the object, and says whether that took a write.
    pub(crate) async fn keep(&self, cluster: &Cluster) -> Result<bool, Error> {
        let cluster = cluster.of_kind(self.sort.kind());
        Ok(cluster.ensure(&named(&self.key), |object| self.lay_over(object)).await?.changed())
    }

    /// Corrects the object that has this uid, and fails if it is gone.
    pub(crate) async fn correct(
        &self,
        cluster: &Cluster,
        uid: Option<String>,
    ) -> Result<bool, Error> {
        let (cluster, mut seen) = (cluster.of_kind(self.sort.kind()), named(&self.key));
        seen.metadata.uid = uid;
        Ok(cluster.edit(&seen, |object| self.lay_over(object)).await?.changed())
    }

    /// Creates the object unless one has its name, which is then left as it is.
    pub(crate) async fn create(&self, cluster: &Cluster) -> Result<bool, Error> {
        match cluster.of_kind(self.sort.kind()).create(&self.object()).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            created => created.map(|_| true),
        }
    }
}

/// An object that has nothing but a name.
pub(crate) fn named(key: &Key) -> DynamicObject {
    let mut object = DynamicObject { types: None, metadata: Default::default(), data: json!({}) };
    object.metadata.name = Some(key.name().into());
    object.metadata.namespace = key.namespace().map(Into::into);
    object
}

/// Deletes an object if it exists, and says whether it did.
pub(crate) async fn remove(cluster: &Cluster, sort: Sort, key: &Key) -> Result<bool, Error> {
    cluster.of_kind(sort.kind()).delete(&named(key)).await
}

/// A list, or the null that removes its field.
pub(crate) fn unless_empty(list: &[impl Serialize]) -> Value {
    if list.is_empty() { Value::Null } else { json!(list) }
}

/// Lays `wanted` over `stored`. No value counts as omitted: a custom resource keeps its empty lists.
pub(crate) fn overlay(stored: &mut Value, wanted: &Value) {
    Overlay::new().lay(stored, wanted);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(stored: Value, wanted: Value, expected: Value) {
        let wanted = Wanted::new(Sort::Service, Key::named("a"), wanted).exact(&["/exact"]);
        let mut object = DynamicObject { data: stored, ..named(&wanted.key) };
        for _ in 0..2 {
            wanted.lay_over(&mut object);
            assert_eq!(object.data, expected);
        }
    }

    #[test]
    fn maps_keep_the_fields_of_others_unless_they_are_exact() {
        check(
            json!({"open": {"a": 1, "gone": 1, "theirs": 1}, "exact": {"a": 1, "theirs": 1}}),
            json!({"open": {"a": 2, "gone": null}, "exact": {"a": 2, "none": null}}),
            json!({"open": {"a": 2, "theirs": 1}, "exact": {"a": 2}}),
        );
    }

    #[test]
    fn an_exact_part_that_is_not_wanted_goes() {
        check(json!({"open": 1, "exact": {"theirs": 1}}), json!({}), json!({"open": 1}));
    }
}
