//! The API server under one identity, with objects as plain JSON.

use k8s_openapi::api::{
    apps::v1 as apps, authorization::v1::SelfSubjectAccessReview, batch::v1 as batch,
    core::v1 as core,
};
use kube::{Api, Resource, api::ListParams, core::ApiResource};
use kube_manager::{
    Cluster, Key, Kind,
    names::{is_dns_label, is_dns_subdomain},
};
use kube_manager_cluster::internal::Untyped;
use kube_manager_flux_controllers::report::for_each;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

pub(crate) const SHOWN_KINDS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "CronJob"];

#[derive(Clone)]
pub(crate) struct Store(pub(crate) Cluster);

/// Which object. Its names are safe in a path and in a selector.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) kind: ApiResource,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl Target {
    /// `None` for names that no object of the kinds we serve can have.
    pub(crate) fn new(kind: ApiResource, namespace: &str, name: &str) -> Option<Self> {
        (is_dns_label(namespace) && is_dns_subdomain(name)).then(|| Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}/{}", self.kind.kind, self.namespace, self.name)
    }
}

/// The resource of a built-in kind.
pub(crate) fn builtin<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

/// The kinds between a Flux object and its pods, by name in any letter case.
pub(crate) fn workload_kind(name: &str) -> Option<ApiResource> {
    Some(match name.to_ascii_lowercase().as_str() {
        "deployment" => builtin::<apps::Deployment>(),
        "statefulset" => builtin::<apps::StatefulSet>(),
        "daemonset" => builtin::<apps::DaemonSet>(),
        "replicaset" => builtin::<apps::ReplicaSet>(),
        "cronjob" => builtin::<batch::CronJob>(),
        "job" => builtin::<batch::Job>(),
        "pod" => builtin::<core::Pod>(),
        _ => return None,
    })
}

/// Those of them that have a page, by name in any letter case.
pub(crate) fn shown_kind(name: &str) -> Option<ApiResource> {
    workload_kind(name).filter(|kind| SHOWN_KINDS.contains(&&*kind.kind))
}

impl Store {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        Self(cluster.writing_as("flux-operator-web"))
    }

    /// Requests about one object.
    pub(crate) fn at(&self, Target { kind, namespace, name }: &Target) -> Result<Untyped<'_>> {
        let kind = Kind::new(&kind.api_version, &kind.kind, &kind.plural);
        Ok(Untyped::new(&self.0, kind, Key::new(namespace, name))?)
    }

    pub(crate) async fn get(&self, target: &Target) -> Result<Option<Value>> {
        match self.at(target)?.get().await {
            Err(error) if error.code() == Some(404) => Ok(None),
            response => Ok(response?),
        }
    }

    /// An object that must exist.
    pub(crate) async fn require(&self, target: &Target) -> Result<Value> {
        let missing = || Failure::not_found(format!("{target} does not exist"));
        self.get(target).await?.ok_or_else(missing)
    }

    /// Shows each object to `visit`, a page at a time. A kind that is not served has none.
    pub(crate) async fn list(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
        params: ListParams,
        visit: impl FnMut(Value) + Send,
    ) -> Result<()> {
        if namespace.is_some_and(|namespace| !is_dns_label(namespace)) {
            return Ok(());
        }
        match for_each(&self.0.client(), kind, namespace, params, visit).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            response => Ok(response?),
        }
    }

    /// Whether this identity holds `verb`. An empty namespace or name asks about all of them.
    pub(crate) async fn may(
        &self,
        verb: &str,
        (group, plural): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Result<bool> {
        let (resource, subresource) = plural.split_once('/').unwrap_or((plural, ""));
        let about = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource,
            "namespace": namespace, "name": name,
        });
        let mut review = SelfSubjectAccessReview::default();
        review.spec.resource_attributes = serde_json::from_value(about).ok();
        let review = Api::all(self.0.client()).create(&Default::default(), &review).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
