//! The PodMonitors and the exporter for WAL-G.

use anyhow::Result;
use kube_manager_postgreslet_api::crds;
use kube_manager_testkit::ControlPlane;
use serde_json::json;

use crate::{
    objects::at,
    releases::world_on,
    world::{STAND_INS, scenario},
};

#[test]
fn the_exporter_follows_its_setting_and_the_orders_backups() -> Result<()> {
    scenario(async |world| {
        world.backup("s3", json!({})).await?;
        let manager = world.start(&[])?;
        let db = world.order("a", json!({"backupSecretRef": "s3"})).await?;
        let objects = ["Deployment", "PodMonitor"].map(|kind| db.at(kind, "wal-g-exporter"));
        let container = &objects[0].appears().await?["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(container["image"], "ghcr.io/thedatabaseme/wal-g-exporter:0.3.1");
        assert_eq!(container["resources"], json!({"limits": {"cpu": "500m", "memory": "500M"}}));
        assert_eq!(container["env"][5]["value"], format!("s3://s3/{}", db.name));
        objects[1].appears().await?;

        let bare = world.order("b", json!({})).await?;
        bare.at("PodMonitor", "patroni").appears().await?;
        manager.rests().await?;
        bare.at("Deployment", "wal-g-exporter").assert_absent().await?;
        manager.stop().await?;

        let manager = world.start(&[("ENABLE_WALG_EXPORTER", "false")])?;
        tokio::try_join!(objects[0].goes(), objects[1].goes())?;
        manager.rests().await?;
        assert!(db.at("PodMonitor", "patroni").read().await?.is_object());
        Ok(())
    })
}

#[tokio::test]
async fn without_the_crd_of_pod_monitors_the_rest_is_done() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds(crds()).await?;
    let world = world_on(&plane).await?;
    let crd = at(&plane, "CustomResourceDefinition", "", "podmonitors.monitoring.coreos.com");
    crd.delete().await?;
    crd.goes().await?;
    world.backup("s3", json!({})).await?;
    let manager = world.start(&[])?;
    let db = world.order("a", json!({"backupSecretRef": "s3"})).await?;
    db.port().await?;
    db.at("Deployment", "wal-g-exporter").appears().await?;
    manager.wait_for_log("going on without a PodMonitor").await?;
    manager.rests().await?;
    assert!(db.events().await?.iter().all(|it| it["reason"] != "Error"));

    plane.apply_yaml(STAND_INS).await?;
    db.edit(json!({"numberOfInstances": 2})).await?;
    db.at("PodMonitor", "patroni").appears().await.map(drop)
}
