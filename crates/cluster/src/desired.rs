//! Our part of an object, as JSON.

use std::{collections::BTreeMap, fmt};

use kube::{
    Resource,
    core::{DynamicObject, ObjectMeta, TypeMeta},
};
use serde_json::{Value, json};

use crate::{Cluster, Key, Kind, Overlay, Result, Written};

/// The fields that an object must have. It is adopted by its name, and its other fields belong to
/// others. That suits objects that come from manifests, or that another program may have made.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Service;
/// # use kube_manager_cluster::{Cluster, Desired, Result};
/// # async fn example(home: Cluster) -> Result<()> {
/// let fields = serde_json::json!({"spec": {"ports": [{"port": 53}]}});
/// let dns = Desired::of::<Service>(("kube-system", "dns"), fields).labels([("app", "dns")]);
/// home.keep(&dns).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
#[non_exhaustive]
pub struct Desired {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace and name.
    pub key: Key,
    /// Everything beside the type and the metadata. A null is a field that must be absent.
    pub fields: Value,
    /// Labels that it must have.
    pub labels: BTreeMap<String, String>,
    /// Annotations that it must have.
    pub annotations: BTreeMap<String, String>,
    overlay: Overlay,
    exact: &'static [&'static str],
}

impl Desired {
    /// An object of a kind that has no Rust type.
    pub fn new(kind: Kind, key: impl Into<Key>, fields: Value) -> Self {
        let (key, labels, annotations) = (key.into(), BTreeMap::new(), BTreeMap::new());
        Self { kind, key, fields, labels, annotations, overlay: Overlay::new(), exact: &[] }
    }

    /// An object of the kind `K`.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>(
        key: impl Into<Key>,
        fields: Value,
    ) -> Self {
        Self::new(Kind::of::<K>(), key, fields)
    }

    /// Adds labels.
    pub fn labels(
        mut self,
        more: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.labels.extend(more.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Adds annotations.
    pub fn annotations(
        mut self,
        more: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.annotations.extend(more.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The rules by which the fields are laid over the stored ones.
    pub fn overlay(self, overlay: Overlay) -> Self {
        Self { overlay, ..self }
    }

    /// JSON pointers to the parts that hold nothing but our fields, and go if we have none there.
    pub fn exact(self, pointers: &'static [&'static str]) -> Self {
        Self { exact: pointers, ..self }
    }

    /// Gives `object` our fields, and says whether that changed it.
    pub fn lay_over(&self, object: &mut DynamicObject) -> bool {
        let mut changed = false;
        let ObjectMeta { labels, annotations, .. } = &mut object.metadata;
        for (ours, theirs) in [(&self.labels, labels), (&self.annotations, annotations)] {
            for (name, value) in ours {
                let old = theirs.get_or_insert_default().insert(name.clone(), value.clone());
                changed |= old.as_ref() != Some(value);
            }
        }
        if self.exact.is_empty() {
            return self.overlay.lay(&mut object.data, &self.fields) || changed;
        }
        let before = object.data.clone();
        for (parent, name) in self.exact.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
            object.data.pointer_mut(parent).and_then(|it| it.as_object_mut()?.remove(name));
        }
        self.overlay.lay(&mut object.data, &self.fields);
        changed || object.data != before
    }

    /// An object that has its kind and name, and nothing else.
    pub fn blank(&self) -> DynamicObject {
        let (api_version, kind) = (self.kind.api_version(), self.kind.name().into());
        let (name, namespace) =
            (Some(self.key.name().into()), self.key.namespace().map(Into::into));
        let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
        DynamicObject { types: Some(TypeMeta { api_version, kind }), metadata, data: json!({}) }
    }

    /// The object as it would be created.
    pub fn object(&self) -> DynamicObject {
        let mut object = self.blank();
        self.lay_over(&mut object);
        object
    }
}

impl Cluster {
    /// Creates an object, or gives the one of its name the desired fields.
    pub async fn keep(&self, desired: &Desired) -> Result<Written<DynamicObject>> {
        let cluster = self.of_kind(desired.kind.clone());
        cluster.ensure(&desired.blank(), |object| _ = desired.lay_over(object)).await
    }

    /// Like [`keep`](Self::keep), but [`NotFound`](crate::ErrorKind::NotFound) if there is none.
    pub async fn keep_existing(&self, desired: &Desired) -> Result<Written<DynamicObject>> {
        let cluster = self.of_kind(desired.kind.clone());
        cluster.edit(&desired.blank(), |object| _ = desired.lay_over(object)).await
    }

    /// Like [`keep`](Self::keep), but one that exists is left as it is.
    pub async fn keep_once(&self, desired: &Desired) -> Result<Written<DynamicObject>> {
        self.of_kind(desired.kind.clone()).create_once(&desired.object()).await
    }
}

impl fmt::Display for Desired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.key)
    }
}

// Its fields may be a Secret's.
impl fmt::Debug for Desired {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
