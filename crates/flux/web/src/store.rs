//! The API server under one identity, with objects as plain JSON.

use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch, core::v1 as core};
use kube::{
    Client, Resource,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams},
    core::{ApiResource, DynamicObject, Request},
};
use kube_manager::names::{is_dns_label, is_dns_subdomain};
use kube_manager_flux_controllers::report::internal::for_each;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};

const FIELD_MANAGER: &str = "flux-operator-web";

#[derive(Clone)]
pub(crate) struct Store(Client);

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

    fn request(&self) -> Request {
        Request::new(DynamicObject::url_path(&self.kind, Some(&self.namespace)))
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

impl Store {
    pub(crate) fn new(client: Client) -> Self {
        Self(client)
    }

    pub(crate) async fn get(&self, target: &Target) -> Result<Option<Value>> {
        match self.0.request(target.request().get(&target.name, &GetParams::default())?).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            response => Ok(Some(response?)),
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
        match for_each(&self.0, kind, namespace, params, visit).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            response => Ok(response?),
        }
    }

    pub(crate) async fn merge(&self, target: &Target, patch: Value) -> Result<Value> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..<_>::default() };
        let request = target.request().patch(&target.name, &params, &Patch::Merge(patch))?;
        Ok(self.0.request(request).await?)
    }

    pub(crate) async fn create(
        &self,
        kind: &ApiResource,
        namespace: Option<&str>,
        object: Value,
    ) -> Result<Value> {
        let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false };
        let request = Request::new(DynamicObject::url_path(kind, namespace));
        Ok(self.0.request(request.create(&params, object.to_string().into())?).await?)
    }

    pub(crate) async fn delete(&self, target: &Target) -> Result<()> {
        self.0
            .request_text(target.request().delete(&target.name, &DeleteParams::default())?)
            .await?;
        Ok(())
    }

    /// Whether this identity holds `verb`. An empty namespace or name asks about all of them.
    pub(crate) async fn may(
        &self,
        verb: &str,
        (group, plural): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Result<bool> {
        let kind = builtin::<k8s_openapi::api::authorization::v1::SelfSubjectAccessReview>();
        let about = json!({
            "verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name,
        });
        let review = json!({
            "apiVersion": kind.api_version, "kind": kind.kind, "spec": {"resourceAttributes": about},
        });
        Ok(self.create(&kind, None, review).await?["status"]["allowed"] == true)
    }
}
