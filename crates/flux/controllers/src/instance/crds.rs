//! Flux's CRDs, and rewriting the metadata of all their objects, a page at a time.

use anyhow::{Context, Result, bail};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Error, ResourceExt,
    api::{
        ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectMeta, Patch, PatchParams,
    },
    core::Object,
};
use kube_manager_apply::Inventory;
use kube_manager_flux_api::keys;
use serde::Deserialize;
use serde_json::{Value, json};

const PAGE: u32 = 100;
const ATTEMPTS: usize = 5;

/// A CRD without its schemas, which are most of it.
pub(super) struct Crd {
    client: Client,
    object: Object<Spec, Status>,
}

#[derive(Clone, Debug, Deserialize)]
struct Spec {
    group: String,
    names: Names,
    versions: Vec<Version>,
}

#[derive(Clone, Debug, Deserialize)]
struct Names {
    kind: String,
    plural: String,
}

#[derive(Clone, Debug, Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    stored_versions: Option<Vec<String>>,
}

fn api(client: &Client) -> Api<Object<Spec, Status>> {
    Api::all_with(client.clone(), &ApiResource::erase::<CustomResourceDefinition>(&()))
}

fn params() -> PatchParams {
    PatchParams { field_manager: Some(keys::MANAGER.into()), ..PatchParams::default() }
}

/// The names of the CRDs that match a label selector, which may be empty.
pub(super) async fn names(client: &Client, labels: &str) -> Result<Vec<String>> {
    let (mut names, mut params) = (Vec::new(), ListParams::default().labels(labels).limit(PAGE));
    loop {
        let page = api(client).list_metadata(&params).await.context("cannot list CRDs")?;
        names.extend(page.items.iter().map(ResourceExt::name_any));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(names);
        }
    }
}

/// Those CRDs among `objects` that would take objects with them if they were deleted.
pub(super) async fn in_use(client: &Client, objects: &Inventory) -> Result<Inventory> {
    let mut used = Vec::new();
    for (id, version) in objects.iter().filter(|(id, _)| id.kind() == "CustomResourceDefinition") {
        let Some(object) = api(client).get_opt(id.name()).await? else { continue };
        let has_objects = Crd { client: client.clone(), object }.has_objects().await;
        if has_objects.with_context(|| format!("cannot tell whether {id} has objects"))? {
            used.push((id.clone(), version.to_owned()));
        }
    }
    Ok(used.into_iter().collect())
}

impl Crd {
    pub(super) async fn read(client: &Client, name: &str) -> Result<Self> {
        Ok(Self { client: client.clone(), object: api(client).get(name).await? })
    }

    /// The storage version, or another if that one is not served.
    fn served(&self) -> Result<ApiResource> {
        let Spec { group, names, versions } = &self.object.spec;
        let version = versions.iter().filter(|it| it.served).max_by_key(|it| it.storage);
        let kind = GroupVersionKind::gvk(
            group,
            &version.context("it serves no version")?.name,
            &names.kind,
        );
        Ok(ApiResource::from_gvk_with_plural(&kind, &names.plural))
    }

    async fn has_objects(&self) -> Result<bool> {
        let all = Api::<DynamicObject>::all_with(self.client.clone(), &self.served()?);
        Ok(!all.list_metadata(&ListParams::default().limit(1)).await?.items.is_empty())
    }

    pub(super) fn api_version(&self) -> Result<String> {
        Ok(self.served()?.api_version)
    }

    fn storage_versions(&self) -> Vec<String> {
        self.object.spec.versions.iter().filter(|it| it.storage).map(|it| it.name.clone()).collect()
    }

    pub(super) fn is_migrated(&self) -> bool {
        let stored = self.object.status.as_ref().and_then(|it| it.stored_versions.as_ref());
        stored == Some(&self.storage_versions())
    }

    /// Fails if the CRD has changed since it was read.
    pub(super) async fn mark_migrated(&self) -> Result<()> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": self.object.resource_version()},
            "status": {"storedVersions": self.storage_versions()},
        }));
        api(&self.client).patch_status(&self.object.name_any(), &params(), &patch).await?;
        Ok(())
    }

    /// Merges into each object's metadata what `change` gives for it, if anything.
    /// It goes on past an object that fails, and then fails itself.
    pub(super) async fn patch_all(
        &self,
        change: impl Fn(&ObjectMeta) -> Option<Value> + Sync,
    ) -> Result<()> {
        let resource = self.served()?;
        let all = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let (mut params, mut failures) = (ListParams::default().limit(PAGE), 0);
        loop {
            let page = all.list_metadata(&params).await?;
            for object in page.items {
                let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
                let api = match &*namespace {
                    "" => all.clone(),
                    _ => Api::namespaced_with(self.client.clone(), &namespace, &resource),
                };
                match patch(&api, &name, object.metadata, &change).await {
                    Err(Error::Api(status)) if status.code == 404 => {}
                    Err(error) => {
                        tracing::error!(
                            "cannot patch {} {namespace}/{name}: {error}",
                            resource.kind
                        );
                        failures += 1;
                    }
                    Ok(()) => {}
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
    api: &Api<DynamicObject>,
    name: &str,
    mut seen: ObjectMeta,
    change: &(impl Fn(&ObjectMeta) -> Option<Value> + Sync),
) -> kube::Result<()> {
    let mut attempt = 1;
    while let Some(mut metadata) = change(&seen) {
        metadata["resourceVersion"] = json!(seen.resource_version);
        match api
            .patch_metadata(name, &params(), &Patch::Merge(json!({"metadata": metadata})))
            .await
        {
            Err(Error::Api(status)) if status.code == 409 && attempt < ATTEMPTS => attempt += 1,
            outcome => return outcome.map(drop),
        }
        seen = api.get_metadata(name).await?.metadata;
    }
    Ok(())
}
