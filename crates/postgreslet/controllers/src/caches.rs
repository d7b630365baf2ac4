//! The watches that the controllers share, and the ways into them.

use k8s_openapi::api::core::v1::{Namespace, Secret, Service};
use kube::{
    CustomResource, Resource, ResourceExt,
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager::{Change, Cluster, Index, Key, Object, Watch};
use kube_manager_postgreslet_api::{Postgres, keys};
use serde::{Deserialize, Serialize};

use crate::{kinds, names};

/// What we read of the operator's `postgresql`.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(group = "acid.zalan.do", version = "v1", kind = "postgresql", plural = "postgresqls")]
#[kube(root = "Postgresql", namespaced, status = "PostgresqlStatus", schema = "disabled")]
pub(crate) struct PostgresqlSpec {
    pub(crate) clone: Option<CloneSpec>,
    #[serde(default)]
    pub(crate) postgresql: serde_json::Value,
    pub(crate) standby: Option<serde_json::Value>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct CloneSpec {
    pub(crate) timestamp: Option<String>,
    pub(crate) s3_access_key_id: Option<String>,
    pub(crate) s3_secret_access_key: Option<String>,
}

impl std::fmt::Debug for CloneSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CloneSpec").field("timestamp", &self.timestamp).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct PostgresqlStatus {
    #[serde(default, rename = "PostgresClusterStatus")]
    pub(crate) state: String,
}

#[derive(Clone)]
pub(crate) struct Caches {
    pub(crate) orders: Watch<Postgres>,
    /// By the namespace and by the name that their databases have, or would have.
    pub(crate) orders_by_namespace: Index<Postgres>,
    pub(crate) orders_by_database: Index<Postgres>,
    /// Triggers only. The control cluster holds every partition's passwords, and we need few.
    pub(crate) control_secrets: Watch<PartialObjectMeta<Secret>>,

    pub(crate) namespaces: Watch<Namespace>,
    pub(crate) namespaces_by_uid: Index<Namespace>,
    pub(crate) databases: Watch<Postgresql>,
    pub(crate) databases_by_uid: Index<Postgresql>,
    pub(crate) databases_by_name: Index<Postgresql>,
    pub(crate) databases_by_namespace: Index<Postgresql>,
    pub(crate) services: Watch<Service>,
    pub(crate) firewall_rules: Watch<DynamicObject>,
    pub(crate) credentials: Watch<Secret>,
    pub(crate) credentials_by_namespace: Index<Secret>,
}

impl Caches {
    pub(crate) fn new(control: &Cluster, service: &Cluster) -> Self {
        let orders = control.watch::<Postgres>();
        let (namespaces, databases) = (service.watch::<Namespace>(), service.watch::<Postgresql>());
        let credentials =
            service.watch::<Secret>().labels(Expression::Exists(keys::UID_LABEL.into()));
        let firewall = service.in_namespace(names::FIREWALL_NAMESPACE);
        Self {
            orders_by_namespace: orders.index(|order| [names::namespace(order)]),
            orders_by_database: orders.index(|order| [names::database(order)]),
            control_secrets: control.watch(),
            namespaces_by_uid: namespaces.index(|it| owner(it).map(Into::into)),
            databases_by_uid: databases.index(|it| owner(it).map(Into::into)),
            databases_by_name: databases.index(|it| [it.name_any()]),
            databases_by_namespace: databases.index(|it| it.namespace()),
            services: service.watch(),
            firewall_rules: firewall.of_kind(kinds::firewall_rule()).watch(),
            credentials_by_namespace: credentials.index(|it| it.namespace()),
            orders,
            namespaces,
            databases,
            credentials,
        }
    }

    /// Maps a change to the orders whose namespace it happened in.
    pub(crate) fn by_namespace<K: Object>(
        &self,
    ) -> impl Fn(&Change<'_, K>) -> Vec<Key> + Send + Sync + use<K> {
        let index = self.orders_by_namespace.clone();
        move |change| index.known_keys(change.key().namespace().unwrap_or_default())
    }
}

pub(crate) fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str)
}

/// The uid of the order that an object belongs to.
pub(crate) fn owner(object: &impl Resource) -> Option<&str> {
    label(object, keys::UID_LABEL).filter(|uid| !uid.is_empty())
}

pub(crate) fn is_managed(object: &impl Resource) -> bool {
    label(object, keys::MANAGED_BY_LABEL) == Some(keys::MANAGER)
}
