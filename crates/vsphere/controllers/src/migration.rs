//! Rewrites stored objects in their CRD's storage version, so that older versions can be dropped.

use anyhow::{Context as _, Result};
use futures::future;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::{
    Api, ResourceExt,
    api::ListParams,
    core::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta},
};
use kube_manager::{
    Action, Cluster, Context, Controller, IgnoreNotFound, Key, Kind, Manager, Patch,
};
use kube_manager_vsphere_api::{crds, keys::MIGRATED};
use serde_json::{Value, json};

use crate::Provider;

/// The phases to run. By default both do.
#[derive(Clone, Debug)]
pub struct Options {
    /// Rewrites every object, and then takes the other versions out of `status.storedVersions`.
    pub storage_version: bool,
    /// Removes the `managedFields` of versions that are not served, which fail a server-side apply.
    pub managed_fields: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { storage_version: true, managed_fields: true }
    }
}

/// Mounts the controller `crdmigrator` for the CRDs of the modes that are on. It does nothing for
/// a provider that is limited to one namespace, which cannot speak for the others.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    if provider.watched.namespace().is_some()
        || !(options.storage_version || options.managed_fields)
    {
        return manager;
    }
    let modes = provider.modes();
    let ours = [modes.govmomi.then(crds::govmomi), modes.supervisor.then(crds::supervisor)];
    let (mut controller, mut names) =
        (Controller::<PartialObjectMeta<Crd>>::new(&provider.home), Vec::new());
    for crd in ours.into_iter().flatten().flatten() {
        let own = provider.home.watch::<Crd>().field("metadata.name", &crd.name_any());
        controller = controller.may(own, &["patch", "patch status"]);
        if let Some(Objects { cluster, has_status, .. }) =
            Objects::of(&provider.home, &json!(crd.spec))
        {
            let rewrite = if has_status { "patch status" } else { "patch" };
            controller =
                controller.may::<DynamicObject>(&cluster, &["get", "list", "patch", rewrite]);
        }
        names.push(crd.name_any());
    }
    let controller =
        controller.named("crdmigrator").partial_view().with_state(options).only(move |crd, _| {
            let generation = crd.metadata.generation.map(|it| it.to_string());
            future::ok(
                names.contains(&crd.name_any())
                    && crd.annotations().get(MIGRATED) != generation.as_ref(),
            )
        });
    manager.add(controller.run(reconcile))
}

async fn reconcile(crd: PartialObjectMeta<Crd>, cx: Context<Options>) -> Result<Action> {
    let (crds, key) = (cx.cluster().of_kind(Kind::of::<Crd>()).live(), Key::of(&crd));
    let Some(crd) = crds.get::<DynamicObject>(&key).await? else {
        return Ok(Action::await_change());
    };
    let objects =
        Objects::of(cx.cluster(), &crd.data["spec"]).context("it has no storage version")?;
    let stored = json!([objects.resource.version]);
    if cx.state().storage_version && crd.data["status"]["storedVersions"] != stored {
        for object in objects.list().await? {
            objects.rewrite(&object).await?;
        }
        let metadata = json!({"resourceVersion": crd.resource_version()});
        let patch = json!({"metadata": metadata, "status": {"storedVersions": stored}});
        crds.patch_status::<DynamicObject>(&key, Patch::Merge(patch)).await?;
    }
    if cx.state().managed_fields {
        for object in objects.list().await? {
            objects.clean_up(object).await?;
        }
    }
    let annotations = json!({MIGRATED: crd.metadata.generation.map(|it| it.to_string())});
    crds.patch::<DynamicObject>(
        &key,
        Patch::Merge(json!({"metadata": {"annotations": annotations}})),
    )
    .await?;
    Ok(Action::await_change())
}

/// A CRD's objects, in its storage version.
struct Objects {
    cluster: Cluster,
    resource: ApiResource,
    has_status: bool,
    /// Each as `group/version`.
    served: Vec<String>,
}

impl Objects {
    fn of(home: &Cluster, spec: &Value) -> Option<Self> {
        let (group, versions) = (spec["group"].as_str()?, spec["versions"].as_array()?);
        let storage = versions.iter().find(|it| it["storage"] == true)?;
        let kind = GroupVersionKind::gvk(
            group,
            storage["name"].as_str()?,
            spec["names"]["kind"].as_str()?,
        );
        let resource = ApiResource::from_gvk_with_plural(&kind, spec["names"]["plural"].as_str()?);
        let kind = Kind::new(&resource.api_version, &resource.kind, &resource.plural);
        let served = versions.iter().filter(|it| it["served"] == true);
        Some(Self {
            cluster: home.of_kind(if spec["scope"] == "Cluster" {
                kind.cluster_scoped()
            } else {
                kind
            }),
            resource,
            has_status: storage["subresources"]["status"].is_object(),
            served: served
                .filter_map(|it| Some(format!("{group}/{}", it["name"].as_str()?)))
                .collect(),
        })
    }

    /// Past the cache, which has no `managedFields`.
    async fn list(&self) -> Result<Vec<ObjectMeta>> {
        let api = Api::<DynamicObject>::all_with(self.cluster.client(), &self.resource);
        let (mut all, mut params) = (Vec::new(), ListParams::default().limit(500));
        loop {
            let page = api.list(&params).await?;
            all.extend(page.items.into_iter().map(|it| it.metadata));
            params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// The server stores an object anew for any patch, if its encoding would differ. One of the
    /// status meets no webhook, and no rule that the spec may break by now.
    async fn rewrite(&self, object: &ObjectMeta) -> Result<()> {
        let (key, nothing) = (key(object), Patch::Merge(json!({})));
        let patched = match self.has_status {
            true => self.cluster.patch_status::<DynamicObject>(key, nothing).await,
            false => self.cluster.patch(key, nothing).await,
        };
        Ok(patched.ignore_not_found().map(drop)?)
    }

    async fn clean_up(&self, mut object: ObjectMeta) -> Result<()> {
        let all = object.managed_fields.take().unwrap_or_default();
        let served = all
            .iter()
            .filter(|it| it.api_version.as_ref().is_some_and(|it| self.served.contains(it)));
        let mut kept = Vec::from_iter(served.map(|it| json!(it)));
        let Some(first) = all.first().filter(|_| kept.len() < all.len()) else { return Ok(()) };
        if kept.is_empty() {
            // With no entry at all, the next apply would give every field to `before-first-apply`.
            kept.push(json!({
                "manager": first.manager,
                "operation": first.operation,
                "apiVersion": self.resource.api_version,
                "fieldsType": "FieldsV1",
                "fieldsV1": {"f:metadata": {"f:name": {}}},
            }));
        }
        let patch = json!({"metadata": {"resourceVersion": object.resource_version, "managedFields": kept}});
        let patched = self.cluster.patch::<DynamicObject>(key(&object), Patch::Merge(patch)).await;
        Ok(patched.ignore_not_found().map(drop)?)
    }
}

fn key(object: &ObjectMeta) -> Key {
    let [namespace, name] = [&object.namespace, &object.name].map(|it| it.as_deref().unwrap_or(""));
    Key::new(namespace, name)
}
