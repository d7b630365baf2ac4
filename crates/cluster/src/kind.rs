use std::{any::TypeId, borrow::Cow, fmt};

use kube::{
    Resource,
    core::{ApiResource, ClusterResourceScope},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Key, Result};

/// A kind of object and where the server keeps it.
///
/// Typed objects know their kind. One known only at run time comes from
/// [`Cluster::discover`](crate::Cluster::discover) or [`Kind::new`], and is
/// used through [`Cluster::of_kind`](crate::Cluster::of_kind).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    group: Cow<'static, str>,
    version: Cow<'static, str>,
    name: Cow<'static, str>,
    plural: Cow<'static, str>,
    namespaced: bool,
}

impl Kind {
    /// A namespaced kind, such as `Kind::new("apps/v1", "Deployment", "deployments")`.
    pub fn new(api_version: &str, name: &str, plural: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            name: name.to_owned().into(),
            plural: plural.to_owned().into(),
            namespaced: true,
        }
    }

    /// The kind of a typed object.
    pub fn of<K: Resource<DynamicType = (), Scope: 'static>>() -> Self {
        Self {
            group: K::group(&()),
            version: K::version(&()),
            name: K::kind(&()),
            plural: K::plural(&()),
            namespaced: TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>(),
        }
    }

    /// Marks the kind's objects as having no namespace.
    #[must_use]
    pub fn cluster_scoped(mut self) -> Self {
        self.namespaced = false;
        self
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// `group/version`, or the version alone for the core group.
    pub fn api_version(&self) -> String {
        match self.group() {
            "" => self.version.to_string(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The name in an object's `kind` field.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the kind's objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.namespaced
    }

    /// The resource's name in paths and RBAC rules.
    pub fn plural(&self) -> &str {
        &self.plural
    }

    /// Whether both are versions of the same stored objects.
    pub(crate) fn same_resource(&self, other: &Self) -> bool {
        self.plural == other.plural && self.group == other.group
    }

    pub(crate) fn is_core(&self, plural: &str) -> bool {
        self.group.is_empty() && self.plural == plural
    }

    /// Whether a null can be a value in its objects. Go's structs have no room for one.
    pub(crate) fn can_hold_null(&self) -> bool {
        let is_opaque = self.group == "resource.k8s.io" || self.plural == "controllerrevisions";
        is_opaque || !is_built_in(self.group())
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.is_core("secrets")
    }

    pub(crate) fn group_path(&self) -> String {
        match self.group() {
            "" => format!("/api/{}", escape(&self.version)),
            group => format!("/apis/{}/{}", escape(group), escape(&self.version)),
        }
    }

    pub(crate) fn collection_path(&self, namespace: Option<&str>) -> String {
        let (group, plural) = (self.group_path(), escape(&self.plural));
        match namespace {
            Some(namespace) => format!("{group}/namespaces/{}/{plural}", escape(namespace)),
            None => format!("{group}/{plural}"),
        }
    }

    pub(crate) fn object_path(&self, key: &Key) -> Result<String> {
        // Without a name the path would be the collection's, and a DELETE would empty it.
        if key.name().is_empty() {
            return Err(Error::config("it has no name"));
        }
        Ok(format!("{}/{}", self.collection_path(key.namespace()), escape(key.name())))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(&self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

/// Whether kube-apiserver itself defines the group's kinds. CRDs and APIServices do not count.
pub fn is_built_in(group: &str) -> bool {
    match group.strip_suffix(".k8s.io") {
        None => matches!(group, "" | "apps" | "autoscaling" | "batch" | "policy"),
        Some(stem) => matches!(
            stem,
            "admissionregistration"
                | "certificates"
                | "coordination"
                | "discovery"
                | "events"
                | "flowcontrol.apiserver"
                | "networking"
                | "node"
                | "rbac.authorization"
                | "resource"
                | "scheduling"
                | "storage"
        ),
    }
}

/// Refuses the names that no object can have. Escaping does not make them safe: the
/// server decodes a slash before it routes, and a proxy may fold dots into another path.
pub(crate) fn check_segment(name: &str) -> Result<()> {
    if matches!(name, "." | "..") || name.contains(['/', '%']) {
        return Err(Error::config(format!("{name:?} is not a name")));
    }
    Ok(())
}

/// Keeps a [checked](check_segment) name one path segment, and any text one query value.
pub(crate) fn escape(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

/// A Rust view of a Kubernetes object.
///
/// Every k8s-openapi type, every type that derives `kube::CustomResource` or
/// `kube::Resource`, `PartialObjectMeta` and `DynamicObject` is one. A view may
/// leave fields out: the cache keeps them, and `edit` preserves them.
#[diagnostic::on_unimplemented(
    note = "derive `kube::CustomResource` or `kube::Resource`, with `Serialize` and `Deserialize`"
)]
pub trait Object: Resource + Serialize + DeserializeOwned + Send + Sync + 'static {
    #[doc(hidden)]
    fn static_kind() -> Option<Kind>;
}

impl<K> Object for K
where
    K: Resource<DynamicType: Typing<K>> + Serialize + DeserializeOwned + Send + Sync + 'static,
{
    fn static_kind() -> Option<Kind> {
        <K::DynamicType as Typing<K>>::kind()
    }
}

/// Tells typed objects from dynamic ones, which blanket impls on `Resource` cannot. Not exported.
pub trait Typing<K> {
    fn kind() -> Option<Kind>;
}

impl<K: Resource<DynamicType = (), Scope: 'static>> Typing<K> for () {
    fn kind() -> Option<Kind> {
        Some(Kind::of::<K>())
    }
}

impl<K> Typing<K> for ApiResource {
    fn kind() -> Option<Kind> {
        None
    }
}
