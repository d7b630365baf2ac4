//! Flux's CRDs, and rewriting the metadata of all their objects, a page at a time.

use anyhow::{Context, Result, ensure};
use futures::{Stream, TryStreamExt};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
    core::{Expression, PartialObjectMeta},
};
use kube_manager::{Cluster, ErrorKind, IgnoreNotFound, Key, Kind, List, Patch};
use kube_manager_apply::Inventory;
use kube_manager_cluster::internal::Untyped;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const ATTEMPTS: usize = 5;

type Page = Result<List<PartialObjectMeta<DynamicObject>>, kube_manager::Error>;

/// A CRD without its schemas, which are most of it.
#[derive(Clone, Debug, Deserialize, Resource, Serialize)]
#[resource(inherit = CustomResourceDefinition)]
pub(crate) struct Crd {
    metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct Spec {
    group: String,
    scope: String,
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

/// The CRDs that are labelled as Flux's.
pub(crate) async fn of_flux(cluster: &Cluster) -> Result<Vec<Crd>> {
    let labels = Expression::Equal("app.kubernetes.io/part-of".into(), "flux".into());
    Ok(cluster.live().list_matching::<Crd>(labels).await?.all()?)
}

/// Those CRDs among `objects` that would take objects with them if they were deleted.
pub(crate) async fn in_use(cluster: &Cluster, objects: &Inventory) -> Result<Inventory> {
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
    /// The storage version, or another if that one is not served.
    pub(crate) fn served(&self) -> Result<ApiResource> {
        let Spec { group, names, versions, .. } = &self.spec;
        let version = versions.iter().filter(|it| it.served).max_by_key(|it| it.storage);
        let version = &version.context("it serves no version")?.name;
        let kind = GroupVersionKind::gvk(group, version, &names.kind);
        Ok(ApiResource::from_gvk_with_plural(&kind, &names.plural))
    }

    /// The keys of its objects, a page at a time.
    fn pages(&self, cluster: &Cluster) -> Result<(Kind, impl Stream<Item = Page> + Unpin + use<>)> {
        let ApiResource { api_version, kind, plural, .. } = self.served()?;
        let kind = Kind::new(&api_version, &kind, &plural);
        let kind = if self.spec.scope == "Cluster" { kind.cluster_scoped() } else { kind };
        Ok((kind.clone(), cluster.all_namespaces().of_kind(kind).watch().pages()))
    }

    async fn has_objects(&self, cluster: &Cluster) -> Result<bool> {
        Ok(self.pages(cluster)?.1.try_next().await?.is_some_and(|page| !page.is_empty()))
    }

    fn storage_versions(&self) -> Vec<String> {
        self.spec.versions.iter().filter(|it| it.storage).map(|it| it.name.clone()).collect()
    }

    pub(crate) fn is_migrated(&self) -> bool {
        self.status.stored_versions.as_ref() == Some(&self.storage_versions())
    }

    /// Fails if the CRD has changed since it was read.
    pub(crate) async fn mark_migrated(&self, cluster: &Cluster) -> Result<()> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.resource_version()},
            "status": {"storedVersions": self.storage_versions()},
        }));
        Ok(cluster.patch_status::<Self>(Key::of(self), patch).await.map(drop)?)
    }

    /// Merges into each object's metadata what `change` gives for it, if anything.
    /// It goes on past an object that fails, and then fails itself.
    pub(crate) async fn patch_all(
        &self,
        cluster: &Cluster,
        change: impl Fn(&Value) -> Option<Value> + Sync,
    ) -> Result<()> {
        let ((kind, mut pages), mut failures) = (self.pages(cluster)?, 0);
        while let Some(page) = pages.try_next().await? {
            for key in page.keys().cloned().collect::<Vec<_>>() {
                if let Err(error) =
                    patch(Untyped::new(cluster, kind.clone(), key.clone())?, &change).await
                {
                    tracing::error!("cannot patch {kind} {key}: {error}");
                    failures += 1;
                }
            }
        }
        ensure!(failures == 0, "{failures} of its objects could not be patched");
        Ok(())
    }
}

/// Reads the object anew, since `change` needs the `managedFields` that a list leaves out.
async fn patch(
    object: Untyped<'_>,
    change: &(impl Fn(&Value) -> Option<Value> + Sync),
) -> Result<()> {
    let mut attempt = 1;
    while let Some(seen) = object.get().await?
        && let Some(mut metadata) = change(&seen["metadata"])
    {
        metadata["resourceVersion"] = seen["metadata"]["resourceVersion"].clone();
        match object.merge(&json!({"metadata": metadata})).await {
            Err(error) if error.kind() == ErrorKind::Conflict && attempt < ATTEMPTS => attempt += 1,
            patched => return Ok(patched.ignore_not_found().map(drop)?),
        }
    }
    Ok(())
}
