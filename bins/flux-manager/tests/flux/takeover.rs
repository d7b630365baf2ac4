//! On what flux-operator really wrote.

use anyhow::Result;
use corpus::{recorded, stored::Stored};
use k8s_openapi::api::core::v1::Namespace;
use kube_manager_flux_api::{FluxInstance, ResourceSet};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition};

const RECORDINGS: [&str; 3] = ["flux/integers.json", "flux/copies.json", "flux/instance.json"];

async fn world() -> Result<World> {
    let plane = ControlPlane::start().await?;
    plane.install_crds_from(corpus::require().join("flux/crds")).await?;
    World::on(plane).await
}

/// Runs the binary until it has had a pass of its own over each input.
async fn settle(world: &World) -> Result<()> {
    let storage = corpus::require().join("flux/golden/distribution");
    let manager = Manager::spawn(world.command().arg("--storage-path").arg(storage)).await?;
    let is_done = |it: &Value| {
        let last = it["status"]["history"][0]["lastReconciled"].as_str();
        condition(it, "Ready")["status"] == "True"
            && last >= it["metadata"]["creationTimestamp"].as_str()
    };
    world.until::<ResourceSet>("swap/integers", is_done).await?;
    world.until::<ResourceSet>("swap/copies", is_done).await?;
    world.until::<FluxInstance>("flux-system/flux", is_done).await?;
    manager.stop().await
}

fn all(lists: &[&str]) -> Result<Vec<Value>> {
    let lists = RECORDINGS.map(|name| Ok(recorded::objects(&recorded::read(name)?, lists)));
    Ok(lists.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_take_over_writes_only_its_own_status() -> Result<()> {
    let world = world().await?;
    // The recording leaves Flux's CRDs out, so the take-over labels these.
    world.install_crds_from(corpus::require().join("flux/golden/distribution/flux/v2.8.0")).await?;
    let mut objects = all(&["inputsAfter", "objects"])?;
    for object in &mut objects {
        // So that `settle` can tell our pass from the recorded one, whatever the clock says.
        if let Some(last) = object.pointer_mut("/status/history/0/lastReconciled") {
            *last = "2020-01-01T00:00:00Z".into();
        }
    }
    let mut stored = Stored::default().cluster("cluster", &world).await?;
    stored.replay([objects]).await?;

    let audit = world.audit();
    settle(&world).await?;

    let mut writes = audit.writes(&world.account).await?;
    writes.retain(|write| match &*write.resource {
        // Each pass has its status and its Event. The report and the entitlement were not recorded.
        "resourcesets" | "fluxinstances" => write.subresource != "status",
        "events" | "fluxreports" | "customresourcedefinitions" => false,
        "secrets" => write.name != "flux-operator-entitlement",
        _ => true,
    });
    assert!(writes.is_empty(), "{writes:#?}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn the_same_inputs_give_the_same_objects() -> Result<()> {
    let world = world().await?;
    world.create::<Namespace>("swap", json!({})).await?;
    for input in all(&["inputs"])? {
        world.apply_yaml(&input.to_string()).await?;
    }

    settle(&world).await?;

    let mut differences = recorded::differences(&world, &all(&["objects"])?).await?;
    // A new installation shards the image controllers too, which that release did not.
    let marks = ["Deployment flux-system/image-", "--watch-label-selector"];
    differences.retain(|line| !marks.iter().all(|mark| line.contains(mark)));
    assert_eq!(differences, [""; 0]);
    Ok(())
}
