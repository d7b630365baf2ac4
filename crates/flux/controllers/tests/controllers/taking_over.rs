//! Installations that another program made.

use std::path::Path;

use anyhow::Result;
use k8s_openapi::{
    api::apps::v1::Deployment,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube::api::{Patch, PatchParams};
use kube_manager_apply::Manifest;
use kube_manager_flux_api::{FluxInstance, instance::FluxInstanceSpec, keys};
use kube_manager_flux_controllers::distribution::Distribution;
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{FLUX, World, sample, storages};

/// Applies the default objects as `manager`, and gives a status with their inventory.
async fn preinstall(
    world: &World,
    storage: &Path,
    manager: &str,
    labels: [&str; 2],
) -> Result<Value> {
    let mut objects: Vec<Value> = if storage == sample() {
        let mut spec = FluxInstanceSpec::default();
        spec.distribution.registry = "ghcr.io/fluxcd".into();
        Distribution::at(storage)?.choose("2.x")?.build("flux-system", &spec)?.objects
    } else {
        let golden = std::fs::read_to_string(storage.join("../instance/default.expected.yaml"))?;
        serde_saphyr::from_multiple(&golden)?
    };
    let mut entries = Vec::new();
    for object in &mut objects {
        object["metadata"]["labels"][labels[0]] = "flux".into();
        object["metadata"]["labels"][labels[1]] = "flux-system".into();
        let manifest = Manifest::new(object.clone())?;
        let id = manifest.id();
        let api = world.api(object["apiVersion"].as_str().unwrap(), id.kind()).await?;
        api.patch(id.name(), &PatchParams::apply(manager).force(), &Patch::Apply(&object)).await?;
        entries.push(json!({"id": id.to_stored(), "v": manifest.version()}));
    }
    for crd in objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition") {
        let established = |it: &Value| it["status"].to_string().contains("InitialNamesAccepted");
        world.plane.until::<Crd>(crd["metadata"]["name"].as_str().unwrap(), established).await?;
    }
    world.roll_out().await?;
    Ok(json!({"inventory": {"entries": entries}, "lastAppliedRevision": "v2.8.0@sha256:theirs"}))
}

#[tokio::test]
async fn a_swap_rewrites_nothing() -> Result<()> {
    let world = World::new().await?;
    for storage in storages() {
        let owner = [keys::INSTANCE_NAME, keys::INSTANCE_NAMESPACE];
        let theirs = preinstall(&world, &storage, keys::MANAGER, owner).await?;
        world.create("2.x").await?;
        let held = json!({"metadata": {"finalizers": [keys::FINALIZER]}});
        world.plane.patch::<FluxInstance>(FLUX, held).await?;
        world.plane.set_status::<FluxInstance>(FLUX, theirs.clone()).await?;
        let before = world.metadata(&theirs, "resourceVersion").await?;

        let (audit, manager) = (world.plane.audit(), world.run(&storage).await?);
        let ours = world.succeeded().await?;
        assert_eq!(world.metadata(&ours, "resourceVersion").await?, before);
        for write in audit.writes(&world.user).await?.iter().map(ToString::to_string) {
            assert!(write.contains("fluxinstances") || write.contains("events"), "{write}");
        }
        world.uninstall().await?;
        manager.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_installation_by_flux_itself_is_adopted() -> Result<()> {
    let world = World::new().await?;
    let installers = ["flux", "kustomize-controller"];
    for (storage, installer) in storages().flat_map(|it| installers.map(|by| (it.clone(), by))) {
        let labels = [keys::KUSTOMIZATION_NAME, keys::KUSTOMIZATION_NAMESPACE];
        let theirs = preinstall(&world, &storage, installer, labels).await?;
        let uids = world.metadata(&theirs, "uid").await?;

        let manager = world.run(&storage).await?;
        world.create("2.x").await?;
        let ours = world.succeeded().await?;
        assert_eq!(world.metadata(&ours, "uid").await?, uids);
        for (id, found) in world.metadata(&ours, "labels").await? {
            assert!(labels.iter().all(|it| found[it].is_null()), "{id}: {found}");
            assert_eq!(found[keys::INSTANCE_NAME], "flux");
        }
        for (id, entries) in world.metadata(&ours, "managedFields").await? {
            assert!(
                entries.as_array().unwrap().iter().all(|it| it["manager"] != installer),
                "{id}"
            );
        }
        let deployments = world.plane.all::<Deployment>("").await?;
        assert!(deployments.iter().all(|it| it.metadata.generation == Some(1)));
        world.uninstall().await?;
        manager.stop().await?;
    }
    Ok(())
}
