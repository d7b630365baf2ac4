//! What an earlier release stored, and what a later one may ask for.

use anyhow::Result;
use corpus::stored::{Stored, recording, released};
use kube_manager_postgreslet_api::crds;
use kube_manager_testkit::{ControlPlane, Process};
use serde_json::{Value, json};

use crate::{
    database::standby_of,
    objects::{FIREWALL, at, merged},
    replication::passwords,
    takeover::APPLIED_LIVE,
    world::{STAND_INS, World},
};

/// One server is both clusters.
pub(crate) async fn world_on(plane: &ControlPlane) -> Result<World> {
    plane.apply_yaml(STAND_INS).await?;
    let mut world = World::new(None, plane, plane).await?;
    world.id = "east".into();
    world.prepare().await?;
    Ok(world)
}

#[tokio::test]
async fn what_a_release_stored_opens_whole() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds(crds()).await?;
    let world = world_on(&plane).await?;
    let mut stored = Stored::default().cluster("partition", &plane).await?;
    let settings = [("ENABLE_LEADER_ELECTION", "true"), ("ENABLE_NETPOL", "true")];

    if let Some(release) = recording() {
        let manager = Process::spawn(&mut released(&release, &world.command(&settings)))?;
        let db =
            world.order("a", json!({"accessList": {"sourceRanges": ["192.0.2.0/24"]}})).await?;
        db.port().await?;
        db.add_user("postgres", "made-up").await?;
        world.beside("Secret", "a-passwords").appears().await?;
        db.postgresql().set_status(json!({"PostgresClusterStatus": "Creating"})).await?;
        db.order.shows("/status/description", "Creating").await?;
        manager.stop().await?;
        return stored.record().await;
    }

    stored.load().await?;
    let new = [
        "NetworkPolicy east-a/patroni",
        "PodMonitor east-a/patroni",
        "Secret east-a/storage-encryption-key",
    ];
    let stored = new.into_iter().fold(stored, Stored::without);
    let manager = world.start(&settings)?;
    manager.rests().await?;
    let operator = at(&plane, "ConfigMap", "east-a", "postgres-operator").read().await?;
    let keys = operator["data"].as_object().unwrap().keys();
    let added = Vec::from_iter(keys.map(|key| format!("ConfigMap /data/{key} from null")));
    let mut may_change = Vec::from(APPLIED_LIVE);
    may_change.extend(added.iter().map(String::as_str).chain(["Lease /spec"]));
    stored.assert_whole(&may_change).await?;

    let order = world.beside("Postgres", "a");
    let database = at(&plane, "postgresql", "east-a", "pgeast-a");
    order.patch(json!({"spec": {"numberOfInstances": 2}})).await?;
    database.shows("/spec/numberOfInstances", 2).await?;
    order.delete().await?;
    order.goes().await?;
    database.assert_absent().await?;
    at(&plane, FIREWALL, "firewall", "pgeast-a").assert_absent().await?;
    world.beside("Secret", "a-passwords").assert_absent().await?;
    at(&plane, "Namespace", "", "east-a").shows("/status/phase", "Terminating").await?;
    manager.stop().await.map(drop)
}

#[tokio::test]
async fn an_order_with_fields_of_a_newer_release_changes_nothing() -> Result<()> {
    let plane = ControlPlane::start().await?;
    corpus::install_newer_crds(&plane, crds(), None).await?;
    let world = world_on(&plane).await?;
    let manager = world.start(&[])?;
    let db = world.order("a", json!({})).await?;
    db.port().await?;
    db.postgresql().set_status(json!({"PostgresClusterStatus": "Creating"})).await?;
    db.order.shows("/status/description", "Creating").await?;
    let newer = json!({"hibernate": true, "size": {"iops": 3000}});
    let foreign = world.order("b", json!({"partitionID": "west", "hibernate": true})).await?;
    manager.stop().await?;

    // As a newer program could leave it.
    db.edit(newer.clone()).await?;
    db.shared().delete().await?;
    db.postgresql().patch(json!({"spec": {"numberOfInstances": 0}})).await?;
    let (mark, manager) = (world.mark(), world.start(&[])?);
    let is_stalled =
        |it: &Value| it["status"]["description"].to_string().starts_with("\"Stalled: ");
    db.order.until(is_stalled).await?;
    db.told("UnknownField", "spec.hibernate; unknown field spec.size.iops").await?;
    let mut writes = mark.service_writes().await?;
    writes.retain(|write| write.contains("east-a"));
    assert_eq!(writes, [""; 0]);
    db.shared().assert_absent().await?;

    db.edit(json!({"hibernate": null, "size": {"iops": null}})).await?;
    db.shared().appears().await?;
    db.order.shows("/status/description", "Creating").await?;
    db.edit(newer).await?;
    db.order.until(is_stalled).await?;
    db.order.delete().await?;
    db.order.goes().await?;
    assert!(db.postgresql().read().await?.is_object());
    assert_eq!(
        (&foreign.order.read().await?["status"], foreign.events().await?.len()),
        (&Value::Null, 0)
    );
    manager.stop().await.map(drop)
}

#[tokio::test]
async fn a_peer_or_a_source_that_is_not_understood_holds_an_order_back() -> Result<()> {
    let plane = ControlPlane::start().await?;
    corpus::install_newer_crds(&plane, crds(), None).await?;
    let world = world_on(&plane).await?;
    let _manager = world.start(&[])?;
    world.backup("s3", json!({})).await?;
    world.secret("far-passwords", passwords()).await?;
    let backed_up = |spec| merged(spec, json!({"backupSecretRef": "s3"}));
    let far = json!({"partitionID": "west", "storageClass": "fast", "backupPrefix": "elsewhere"});
    let far = world.order("far", backed_up(far)).await?;
    let dependants = [
        world.order("standby", backed_up(standby_of("far"))).await?,
        world.order("clone", json!({"restore": {"postgresID": "far"}})).await?,
    ];
    for db in &dependants {
        db.told("Error", "Postgres east/far: unknown field spec.backupPrefix").await?;
        db.postgresql().assert_absent().await?;
    }
    far.edit(json!({"backupPrefix": null})).await?;
    for db in &dependants {
        db.port().await?;
    }

    let primary = json!({"postgresID": "far", "localSideIsPrimary": true, "synchronous": true});
    far.edit(json!({"backupPrefix": "elsewhere"})).await?;
    world
        .order("primary", json!({"connection": primary}))
        .await?
        .told("Error", "spec.backupPrefix")
        .await?;
    dependants[1].edit(json!({"numberOfInstances": 2})).await?;
    let clone = dependants[1].postgresql().shows("/spec/numberOfInstances", 2).await?;
    assert_eq!(clone["spec"]["clone"]["cluster"], far.name);
    Ok(())
}
