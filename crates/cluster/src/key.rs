use std::{fmt, sync::Arc};

use kube::{Resource, core::ObjectMeta};

/// The name of an object: its namespace if it has one and, under a controller
/// that spans a [`Pool`](crate::Pool), its cluster.
///
/// Wherever a key is wanted, `"name"` and `("namespace", "name")` serve too.
///
/// ```
/// # use kube_manager_cluster::Key;
/// let key = Key::new("shop", "cart").in_cluster("east");
/// assert_eq!(key.to_string(), "east:shop/cart");
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    cluster: Option<Arc<str>>,
    /// `namespace/name`, or `/name`.
    path: Arc<str>,
    slash: usize,
}

impl Key {
    /// The key of a namespaced object.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { cluster: None, path: [namespace, "/", name].concat().into(), slash: namespace.len() }
    }

    /// The key of a cluster-scoped object, or of one in the namespace that a
    /// [`Cluster`](crate::Cluster) is limited to.
    pub fn named(name: &str) -> Self {
        Self::new("", name)
    }

    /// The key of an object.
    pub fn of(object: &impl Resource) -> Self {
        Self::of_metadata(object.meta())
    }

    pub(crate) fn of_metadata(meta: &ObjectMeta) -> Self {
        Self::new(meta.namespace.as_deref().unwrap_or(""), meta.name.as_deref().unwrap_or(""))
    }

    /// The same name in a cluster of a pool.
    #[must_use]
    pub fn in_cluster(mut self, cluster: impl Into<Arc<str>>) -> Self {
        self.cluster = Some(cluster.into());
        self
    }

    /// The cluster's name within its pool.
    pub fn cluster(&self) -> Option<&str> {
        self.cluster.as_deref()
    }

    /// The namespace, unless the object is cluster-scoped.
    pub fn namespace(&self) -> Option<&str> {
        (self.slash > 0).then(|| &self.path[..self.slash])
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.path[self.slash + 1..]
    }

    pub(crate) fn local(mut self) -> Self {
        self.cluster = None;
        self
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cluster) = &self.cluster {
            write!(f, "{cluster}:")?;
        }
        f.write_str(if self.slash > 0 { &self.path } else { self.name() })
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::named(name)
    }
}

impl From<&String> for Key {
    fn from(name: &String) -> Self {
        Self::named(name)
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self::named(&name)
    }
}

impl<A: AsRef<str>, B: AsRef<str>> From<(A, B)> for Key {
    fn from((namespace, name): (A, B)) -> Self {
        Self::new(namespace.as_ref(), name.as_ref())
    }
}
