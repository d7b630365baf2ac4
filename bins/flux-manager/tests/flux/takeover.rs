//! On what flux-operator really wrote.

use std::process::Command;

use anyhow::Result;
use corpus::{recorded, stored::Stored};
use k8s_openapi::api::core::v1::Namespace;
use kube_manager_flux_api::{FluxInstance, ResourceSet, ResourceSetInputProvider as Provider};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};

use crate::{
    artifacts,
    plans::REPORT,
    world::{Manager, Receiver, World, condition, inventory, message},
};

const RECORDINGS: [&str; 3] = ["flux/integers.json", "flux/copies.json", "flux/instance.json"];

const OF_0_58: [&str; 4] = [
    "flux-0.58/steps.json",
    "flux-0.58/jobs.json",
    "flux-0.58/inputs.json",
    "flux-0.58/checksums.json",
];
/// They take inputs from a provider that has never exported, which flux-operator takes for empty.
const PENDING: [&str; 2] = ["skipped", "emptied"];

async fn world(crds: &str) -> Result<World> {
    let plane = ControlPlane::start().await?;
    plane.install_crds_from(corpus::require().join(crds)).await?;
    World::on(plane).await
}

fn with_distribution(world: &World) -> Command {
    let mut command = world.command();
    command.arg("--storage-path").arg(corpus::require().join("flux/golden/distribution"));
    command
}

/// Runs the binary until it has had a pass of its own over each input.
async fn settle(world: &World) -> Result<()> {
    let manager = Manager::spawn(&mut with_distribution(world)).await?;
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

fn all(recordings: &[&str], lists: &[&str]) -> Result<Vec<Value>> {
    let lists = recordings.iter().map(|name| Ok(recorded::objects(&recorded::read(name)?, lists)));
    Ok(lists.collect::<Result<Vec<_>>>()?.concat())
}

/// Waits for a pass of our own over each recorded set, with the recorded verdict, inventory and counts.
async fn assert_sets_agree(world: &World, recorded: &[Value]) -> Result<()> {
    for theirs in recorded.iter().filter(|it| it["kind"] == "ResourceSet") {
        let [namespace, name] =
            ["namespace", "name"].map(|it| theirs["metadata"][it].as_str().unwrap());
        let here = World { ns: namespace.into(), ..world.clone() };
        let reason = condition(theirs, "Ready")["reason"].as_str().unwrap();
        let reason = if PENDING.contains(&name) { "InputsPending" } else { reason };
        here.verdict(name, reason).await?;
        here.reconcile(name).await?;
        let ours = here.verdict(name, reason).await?;
        assert_eq!(inventory(&ours), inventory(theirs), "{name}");
        assert_eq!(
            ours["status"]["externalChecksumRefs"],
            theirs["status"]["externalChecksumRefs"]
        );
        if reason == "ReconciliationSucceeded" {
            let counts = |set: &Value| set["status"]["history"][0]["metadata"].clone();
            for (key, count) in counts(theirs).as_object().unwrap() {
                assert_eq!(counts(&ours)[key], *count, "{key} of {name}");
            }
        }
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_take_over_writes_only_its_own_status() -> Result<()> {
    let world = world("flux/crds").await?;
    // The recording leaves Flux's CRDs out, so the take-over labels these.
    world.install_crds_from(corpus::require().join("flux/golden/distribution/flux/v2.8.0")).await?;
    let mut objects = all(&RECORDINGS, &["inputsAfter", "objects"])?;
    for object in &mut objects {
        // So that `settle` can tell our pass from the recorded one, whatever the clock says.
        if let Some(last) = object.pointer_mut("/status/history/0/lastReconciled") {
            *last = "2020-01-01T00:00:00Z".into();
        }
    }
    let mut stored = Stored::default().cluster("cluster", &world).await?;
    stored.replay([objects]).await?;

    let plan = world.plan(with_distribution(&world)).await?;
    let audit = world.audit();
    settle(&world).await?;
    plan.assert_made(&[REPORT]).await?;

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
    let world = world("flux/crds").await?;
    world.create::<Namespace>("swap", json!({})).await?;
    for input in all(&RECORDINGS, &["inputs"])? {
        world.apply_yaml(&input.to_string()).await?;
    }

    settle(&world).await?;

    let mut differences = recorded::differences(&world, &all(&RECORDINGS, &["objects"])?).await?;
    // A new installation shards the image controllers too, which that release did not.
    let marks = ["Deployment flux-system/image-", "--watch-label-selector"];
    differences.retain(|line| !marks.iter().all(|mark| line.contains(mark)));
    assert_eq!(differences, [""; 0]);
    Ok(())
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_limit_that_only_older_crds_admit_fails_its_provider() -> Result<()> {
    let world = world("flux/crds").await?;
    let manager = Manager::spawn(&mut world.command()).await?;
    let (url, filter) = ("http://127.0.0.1:1/team/app", json!({"limit": 10_001}));
    let spec = json!({"type": "GitHubBranch", "url": url, "filter": filter});
    world.create::<Provider>("default/many", json!({"spec": spec})).await?;
    world.until::<Provider>("default/many", |it| message(it).contains("10000 at most")).await?;
    manager.stop().await
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn a_take_over_from_0_58_writes_no_object_and_forwards_nothing() -> Result<()> {
    let world = world("flux/crds-0.58").await?;
    let objects = all(&OF_0_58, &["inputsAfter", "objects"])?;
    Stored::default().cluster("cluster", &world).await?.replay([objects.clone()]).await?;
    // A Static provider's `id` is the Adler-32 of its uid, which a replay cannot keep.
    for key in ["steps/release", "inputs/numbers"] {
        let mut provider = world.read::<Provider>(key).await?;
        let uid = provider["metadata"]["uid"].as_str().unwrap().bytes().map(u32::from);
        let (a, b) = uid.fold((1, 0), |(a, b), byte| (a + byte, (a + byte + b) % 65521));
        provider["status"]["exportedInputs"][0]["id"] = (b << 16 | a).to_string().into();
        world.set_status::<Provider>(key, provider["status"].take()).await?;
    }
    // No recording has a provider of this type.
    artifacts::install_crd(&world).await?;
    artifacts::put(&world, "apps/web", json!({})).await?;
    let spec = json!({"type": "ExternalArtifact", "selectors": [{}]});
    world.create::<Provider>("apps/artifacts", json!({"spec": spec})).await?;
    let input = json!({"id": "239862562", "name": "web", "namespace": "apps", "revision": "1"});
    let status = json!({"exportedInputs": [input], "lastExportedRevision": "sha256:theirs"});
    world.set_status::<Provider>("apps/artifacts", status).await?;

    let plan = world.plan(world.command()).await?;
    let (audit, receiver) = (world.audit(), Receiver::start().await?);
    let manager =
        Manager::spawn(world.command().env("NOTIFICATION_CONTROLLER_ADDRESS", &receiver.address))
            .await?;
    assert_sets_agree(&world, &objects).await?;
    let provider = world
        .until::<Provider>("apps/artifacts", |it| condition(it, "Ready")["status"] == "True")
        .await?;
    manager.stop().await?;

    let asked = ("resourcesets *: .metadata.annotations*requestedAt", "this test asks for passes");
    plan.assert_made(&[REPORT, asked]).await?;
    assert_eq!(provider["status"]["lastExportedRevision"], "sha256:theirs");
    let mut writes = audit.writes(&world.account).await?;
    writes.retain(|write| match &*write.resource {
        "resourcesets" | "resourcesetinputproviders" => {
            write.subresource != "status" && write.name != "artifacts"
        }
        "events" | "fluxreports" => false,
        _ => write.name != "flux-operator-entitlement",
    });
    assert!(writes.is_empty(), "{writes:#?}");
    let mut posts = receiver.posts();
    posts.retain(|post| !PENDING.iter().any(|name| post["involvedObject"]["name"] == *name));
    assert!(posts.is_empty(), "{posts:#?}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
async fn the_inputs_of_0_58_give_the_same_objects_and_failures() -> Result<()> {
    let world = world("flux/crds-0.58").await?;
    for namespace in ["steps", "jobs", "inputs", "apps"] {
        world.create::<Namespace>(namespace, json!({})).await?;
    }
    for input in all(&OF_0_58, &["inputs"])? {
        world.apply_yaml(&input.to_string()).await?;
    }
    // The last of the two flags counts: a failing set rests between its passes.
    let manager = Manager::spawn(world.command().arg("--max-retry-delay=1h")).await?;
    World { ns: "steps".into(), ..world.clone() }.end_job("migrate-1", true).await?;

    assert_sets_agree(&world, &all(&OF_0_58, &["inputsAfter"])?).await?;
    assert_eq!(recorded::differences(&world, &all(&OF_0_58, &["objects"])?).await?, [""; 0]);

    for name in OF_0_58 {
        let failures = &recorded::read(name)?["failures"];
        for input in recorded::objects(failures, &["inputs"]) {
            world.apply_yaml(&input.to_string()).await?;
        }
        assert_sets_agree(&world, &recorded::objects(failures, &["inputsAfter"])).await?;
    }
    manager.stop().await
}
