//! What an earlier release stored.

use std::path::Path;

use anyhow::Result;
use corpus::stored::{Stored, recording, released};
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease};
use kube_manager_flux_api::{
    FluxInstance, FluxReport, ResourceSet, ResourceSetInputProvider as Provider, crds,
};
use kube_manager_testkit::{ControlPlane, Objects, eventually, metric};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition, map};

const FLUX: &str = "flux-system/flux";

fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

#[tokio::test]
async fn what_a_release_stored_opens_whole() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds(crds()).await?;
    let world = World { ns: "shop".into(), ..World::on(plane).await? };
    let sample = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?)
        .join("../../crates/flux/controllers/sample");
    let mut command = world.command();
    command.arg("--enable-leader-election=true").arg("--storage-path").arg(sample);
    // Its token is worked out from the namespace's uid.
    let stored = Stored::default().without("Secret flux-system/flux-operator-entitlement");
    let mut stored = stored.cluster("cluster", &world).await?;

    if let Some(release) = recording() {
        let manager = Manager::spawn(&mut released(&release, &command)).await?;
        world.create::<k8s_openapi::api::core::v1::Namespace>("shop", json!({})).await?;
        let spec = json!({"type": "Static", "defaultValues": {"team": "red"}});
        world.create::<Provider>("shop/teams", json!({"spec": spec})).await?;
        let resources = [map("<< inputs.team >>", json!({"a": "1", "b": "2"}))];
        let spec = json!({"inputs": [{"team": "blue"}], "inputsFrom": [{"name": "teams"}], "resources": resources});
        world.add_set("teams", spec).await?;
        let distribution = json!({"version": "2.8.0", "registry": "ghcr.io/fluxcd"});
        let spec = json!({"distribution": distribution, "components": ["source-controller"], "wait": false});
        world.create::<FluxInstance>(FLUX, json!({"spec": spec})).await?;
        world.has_maps(&["blue", "red"]).await?;
        world.ready("teams").await?;
        world.until::<FluxInstance>(FLUX, is_ready).await?;
        manager.stop().await?;
        return stored.record().await;
    }

    stored.load().await?;
    let manager = Manager::spawn(&mut command).await?;
    world
        .until::<Lease>("flux-system/flux-operator", |it| it["spec"]["leaseTransitions"] == 1)
        .await?;
    let [set, instance] =
        [world.read::<ResourceSet>("shop/teams").await?, world.read::<FluxInstance>(FLUX).await?]
            .map(|it| it["status"]["history"][0]["digest"].clone());
    let goes_on = |digest: &Value, it: &Value| {
        let last = &it["status"]["history"][0];
        let since = &it["metadata"]["creationTimestamp"];
        is_ready(it)
            && last["digest"] == *digest
            && last["lastReconciled"].as_str() >= since.as_str()
    };
    // A settled set's first pass writes nothing.
    let shown = async || metric(&manager.metrics().await?, "flux_resourceset_info", &[]);
    eventually("a pass over the set", shown).await?;
    assert_eq!(world.ready("teams").await?["status"]["history"][0]["digest"], set);
    world.until::<FluxInstance>(FLUX, |it| goes_on(&instance, it)).await?;
    world.until::<Provider>("shop/teams", is_ready).await?;
    world.until::<FluxReport>(FLUX, is_ready).await?;
    let each_pass = [
        "FluxInstance /status/conditions",
        "FluxInstance /status/history/0/last",
        "FluxInstance /status/history/0/total",
        "FluxReport /",
        "Lease /spec",
        "ResourceSet /status/conditions",
        "ResourceSet /status/history/0/last",
        "ResourceSet /status/history/0/total",
        "ResourceSetInputProvider /status/conditions",
        // A hash of its uid, which no fixture can keep.
        "ResourceSetInputProvider /status/exportedInputs/0/id",
        "ResourceSetInputProvider /status/lastExportedRevision",
    ];
    stored.assert_whole(&each_pass).await?;

    // A key goes only if the release's field manager is ours, and an object only by its inventory.
    let resources = [map("<< inputs.team >>", json!({"a": "3"}))];
    world.edit_set("teams", json!({"inputs": null, "resources": resources})).await?;
    world.has_maps(&["red"]).await?;
    assert_eq!(world.config_map("red").await?["data"], json!({"a": "3"}));
    world.delete::<ResourceSet>("shop/teams").await?;
    world.delete::<Provider>("shop/teams").await?;
    world.delete::<FluxInstance>(FLUX).await?;
    world.has_maps(&[]).await?;
    world.until::<ResourceSet>("shop/teams", Value::is_null).await?;
    world.until::<Provider>("shop/teams", Value::is_null).await?;
    world.until::<FluxInstance>(FLUX, Value::is_null).await?;
    assert!(world.all::<Deployment>("").await?.is_empty());
    manager.stop().await
}
