//! What a manager's wiring needs of RBAC.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube_manager_cluster::{Cluster, Kind, Object, Pool, Watch, internal};

pub(crate) const READ: &[&str] = &["get", "list", "watch"];

/// A right in one cluster.
#[derive(Clone)]
pub(crate) struct Need {
    pub(crate) cluster: Cluster,
    pub(crate) right: Right,
}

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Right {
    /// `None` is every namespace, or a kind that has none.
    pub(crate) namespace: Option<String>,
    pub(crate) group: String,
    /// The plural, with any subresource after a slash.
    pub(crate) resource: String,
    /// `None` is every object.
    pub(crate) name: Option<String>,
    pub(crate) verb: String,
}

impl Right {
    pub(crate) fn covers(&self, it: &Self) -> bool {
        (&self.group, &self.resource, &self.verb) == (&it.group, &it.resource, &it.verb)
            && (self.namespace.is_none() || self.namespace == it.namespace)
            && (self.name.is_none() || self.name == it.name)
    }
}

/// For the watch by which a pool finds its members.
pub(crate) fn of_pool(pool: &Pool) -> Vec<Need> {
    let members = match internal::pool_namespaces(pool) {
        None => Some(Kind::of::<Secret>()),
        Some(listed) => listed.is_empty().then(Kind::of::<Namespace>),
    };
    members.map_or_else(Vec::new, |kind| Reach::new(internal::pool_home(pool), kind).needs(READ))
}

/// The objects that a source covers.
#[derive(Clone)]
pub(crate) struct Reach {
    cluster: Cluster,
    kind: Kind,
    namespaces: Vec<Option<String>>,
    name: Option<String>,
}

impl Reach {
    /// All of a kind within the handle's scope.
    pub(crate) fn new(cluster: &Cluster, kind: Kind) -> Self {
        let namespaces = vec![cluster.namespace().map(Into::into)];
        Self { cluster: cluster.clone(), kind, namespaces, name: None }
    }

    /// `None` for a watch that is badly wired, or in the clusters of a pool.
    pub(crate) fn of<K: Object>(watch: &Watch<K>, pool: Option<&Pool>) -> Option<Self> {
        let mut reach = Self::new(watch.cluster(), internal::kind_of(watch).ok()?);
        reach.name = internal::selected_name(watch);
        if let Some(pool) = pool {
            let listed = internal::pool_namespaces(pool)?;
            if !listed.is_empty() {
                reach.namespaces = listed.into_iter().map(Some).collect();
            }
        }
        Some(reach)
    }

    /// All of another kind, in the same places.
    pub(crate) fn beside(&self, kind: Kind) -> Self {
        Self { kind, name: None, ..self.clone() }
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Each verb may be followed by a space and a subresource.
    pub(crate) fn needs(&self, verbs: &[&str]) -> Vec<Need> {
        let each = self.namespaces.iter().flat_map(|it| verbs.iter().map(move |verb| (it, verb)));
        let needs = each.map(|(namespace, verb)| {
            let (verb, resource) = match verb.split_once(' ') {
                Some((verb, part)) => (verb, format!("{}/{part}", self.kind.plural())),
                None => (*verb, self.kind.plural().to_owned()),
            };
            let right = Right {
                namespace: namespace.clone().filter(|_| self.kind.is_namespaced()),
                group: self.kind.group().into(),
                // RBAC cannot limit the creation of an object to a name.
                name: self.name.clone().filter(|_| verb != "create" || resource.contains('/')),
                verb: verb.into(),
                resource,
            };
            Need { cluster: self.cluster.clone(), right }
        });
        needs.collect()
    }
}
