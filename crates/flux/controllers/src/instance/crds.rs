//! Flux's CRDs, and rewriting the metadata of all their objects, a page at a time.

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta},
    core::{PartialObjectMeta, Selector},
};
use kube_manager::{Cluster, ErrorKind, IgnoreNotFound, Key, Kind, Patch};
use kube_manager_apply::Inventory;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PAGE: u32 = 100;
const ATTEMPTS: usize = 5;

/// A CRD without its schemas, which are most of it.
#[derive(Clone, Debug, Deserialize, Resource, Serialize)]
#[resource(inherit = CustomResourceDefinition)]
pub(super) struct Crd {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Spec {
    group: String,
    names: Names,
    versions: Vec<Version>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Names {
    kind: String,
    plural: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    stored_versions: Option<Vec<String>>,
}

/// The names of the CRDs that have these labels.
pub(super) async fn names(cluster: &Cluster, labels: Selector) -> Result<Vec<String>> {
    let crds = cluster.watch::<PartialObjectMeta<CustomResourceDefinition>>().labels(labels);
    let names =
        crds.pages().map_ok(|page| page.keys().map(|it| it.name().into()).collect::<Vec<_>>());
    Ok(names.try_concat().await?)
}

/// Those CRDs among `objects` that would take objects with them if they were deleted.
pub(super) async fn in_use(cluster: &Cluster, objects: &Inventory) -> Result<Inventory> {
    let mut used = Vec::new();
    for (id, version) in objects.iter().filter(|(id, _)| id.kind() == "CustomResourceDefinition") {
        let Some(crd) = cluster.live().get::<Crd>(id.name()).await? else { continue };
        let has_objects = crd.has_objects(cluster).await;
        if has_objects.with_context(|| format!("cannot tell whether {id} has objects"))? {
            used.push((id.clone(), version.to_owned()));
        }
    }
    Ok(used.into_iter().collect())
}

impl Crd {
    pub(super) async fn read(cluster: &Cluster, name: &str) -> Result<Self> {
        cluster.live().get(name).await?.context("it does not exist")
    }

    /// The storage version, or another if that one is not served.
    pub(super) fn served(&self) -> Result<ApiResource> {
        let Spec { group, names, versions } = &self.spec;
        let version = versions.iter().filter(|it| it.served).max_by_key(|it| it.storage);
        let version = &version.context("it serves no version")?.name;
        let kind = GroupVersionKind::gvk(group, version, &names.kind);
        Ok(ApiResource::from_gvk_with_plural(&kind, &names.plural))
    }

    async fn has_objects(&self, cluster: &Cluster) -> Result<bool> {
        let all = Api::<DynamicObject>::all_with(cluster.client(), &self.served()?);
        Ok(!all.list_metadata(&ListParams::default().limit(1)).await?.items.is_empty())
    }

    fn storage_versions(&self) -> Vec<String> {
        self.spec.versions.iter().filter(|it| it.storage).map(|it| it.name.clone()).collect()
    }

    pub(super) fn is_migrated(&self) -> bool {
        self.status.stored_versions.as_ref() == Some(&self.storage_versions())
    }

    /// Fails if the CRD has changed since it was read.
    pub(super) async fn mark_migrated(&self, cluster: &Cluster) -> Result<()> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.resource_version()},
            "status": {"storedVersions": self.storage_versions()},
        }));
        Ok(cluster.patch_status::<Self>(Key::of(self), patch).await.map(drop)?)
    }

    /// Merges into each object's metadata what `change` gives for it, if anything.
    /// It goes on past an object that fails, and then fails itself.
    ///
    /// It reads with a plain client, since `change` needs the `managedFields` of others.
    pub(super) async fn patch_all(
        &self,
        cluster: &Cluster,
        change: impl Fn(&ObjectMeta) -> Option<Value> + Sync,
    ) -> Result<()> {
        let resource = self.served()?;
        let all = Api::<DynamicObject>::all_with(cluster.client(), &resource);
        let (mut params, mut failures) = (ListParams::default().limit(PAGE), 0);
        loop {
            let page = all.list_metadata(&params).await?;
            for object in page.items {
                if let Err(error) = patch(cluster, &resource, object.metadata, &change).await {
                    tracing::error!("{error:#}");
                    failures += 1;
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            match (&params.continue_token, failures) {
                (Some(_), _) => {}
                (None, 0) => return Ok(()),
                (None, _) => bail!("{failures} of its objects could not be patched"),
            }
        }
    }
}

async fn patch(
    cluster: &Cluster,
    resource: &ApiResource,
    mut seen: ObjectMeta,
    change: &(impl Fn(&ObjectMeta) -> Option<Value> + Sync),
) -> Result<()> {
    let key = Key::new(seen.namespace.as_deref().unwrap_or(""), seen.name.as_deref().unwrap_or(""));
    let kind = Kind::new(&resource.api_version, &resource.kind, &resource.plural);
    let (kind, api): (_, Api<DynamicObject>) = match key.namespace() {
        Some(namespace) => (kind, Api::namespaced_with(cluster.client(), namespace, resource)),
        None => (kind.cluster_scoped(), Api::all_with(cluster.client(), resource)),
    };
    let (cluster, mut attempt) = (cluster.of_kind(kind), 1);
    while let Some(mut metadata) = change(&seen) {
        metadata["resourceVersion"] = json!(seen.resource_version);
        let patch = Patch::Merge(json!({"metadata": metadata}));
        match cluster.patch::<PartialObjectMeta<DynamicObject>>(&key, patch).await {
            Err(error) if error.kind() == ErrorKind::Conflict && attempt < ATTEMPTS => attempt += 1,
            patched => return Ok(patched.ignore_not_found().map(drop)?),
        }
        let Some(latest) = api.get_metadata_opt(key.name()).await? else { break };
        seen = latest.metadata;
    }
    Ok(())
}
