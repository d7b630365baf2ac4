//! What an earlier release stored, and what a later one may ask for.

use anyhow::Result;
use corpus::stored::{Stored, recording, released};
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::{
    hub,
    member::{self, ServiceImport},
};
use kube_manager_testkit::{ControlPlane, Objects, Process};
use serde_json::{Value, json};

use crate::{
    fleet::Fleet,
    hub::{Beta, RECORD, entry, order},
    objects::Mcs,
};

const SERVICE: &str = "fleet-system/work-web";

#[tokio::test]
async fn what_a_release_stored_opens_whole() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds([hub::crds(), member::crds()].concat()).await?;
    let fleet = Fleet::new("generated", &plane, &plane).await?;
    let mut stored = Stored::default().cluster("fleet", &plane).await?;

    if let Some(release) = recording() {
        let manager = Process::spawn(&mut released(&release, &fleet.command()))?;
        plane.create::<Beta>(RECORD, order("Join", 600)).await?;
        fleet.imported("work/web", "app").await?;
        fleet.until_joined::<Beta>("True").await?;
        manager.stop().await?;
        return stored.record().await;
    }

    stored.load().await?;
    let (before, manager) = (plane.read::<Beta>(RECORD).await?, fleet.start()?);
    plane.until::<Beta>(RECORD, |now| entry(now) != entry(&before)).await?;
    // One worker takes them in order, so the stored one has had its pass once this one has.
    fleet.ask_for("work-a/late", "late").await?;
    fleet.until_valid("work-a/late", "Unknown").await?;
    plane.delete::<Mcs>("work-a/late").await?;
    plane.until::<Mcs>("work-a/late", Value::is_null).await?;
    let heartbeat = "InternalMemberCluster /status/agentStatus/0/lastReceivedHeartbeat";
    stored.assert_whole(&["Lease /spec", heartbeat]).await?;

    fleet.export("work/app", json!([{"port": 8080}])).await?;
    plane.until::<Service>(SERVICE, |it| it["spec"]["ports"][0]["port"] == 8080).await?;
    plane.patch::<Beta>(RECORD, order("Leave", 600)).await?;
    fleet.until_joined::<Beta>("False").await?;
    assert!(plane.read::<Mcs>("work/web").await?.is_null());
    assert!(plane.read::<Service>(SERVICE).await?.is_null());
    assert!(plane.read::<ServiceImport>("work/app").await?.is_null());
    manager.stop().await
}

#[tokio::test]
async fn an_unknown_field_stalls_an_mcs_and_a_leave() -> Result<()> {
    let plane = ControlPlane::start().await?;
    corpus::install_newer_crds(&plane, [hub::crds(), member::crds()].concat(), None).await?;
    let fleet = Fleet::new("newer", &plane, &plane).await?;
    let manager = fleet.start()?;
    let service = fleet.imported("work/web", "app").await?;

    let newer = json!({"spec": {"serviceImport": {"name": "other", "namespace": "shared"}}});
    let stall = async || {
        plane.patch::<Mcs>("work/web", newer.clone()).await?;
        let is_stalled = |it: &Value| it["status"]["conditions"][0]["reason"] == "UnknownField";
        plane.until::<Mcs>("work/web", is_stalled).await
    };
    let valid = stall().await?["status"]["conditions"][0].take();
    assert_eq!((&valid["type"], &valid["status"]), (&json!("Valid"), &json!("False")));
    let event = plane.event("web", "UnknownField").await?;
    assert!(event["message"].to_string().contains("spec.serviceImport.namespace"), "{event}");
    assert_eq!(plane.read::<Service>(SERVICE).await?, service);
    let known = json!({"spec": {"serviceImport": {"name": "app", "namespace": null}}});
    plane.patch::<Mcs>("work/web", known).await?;
    fleet.until_valid("work/web", "True").await?;

    plane.create::<Beta>(RECORD, order("Join", 600)).await?;
    fleet.until_joined::<Beta>("True").await?;
    for (spec, reason) in [
        (json!({"state": "Drain"}), "UnknownValue"),
        (json!({"state": "Leave", "keepServices": true}), "UnknownField"),
    ] {
        plane.patch::<Beta>(RECORD, json!({"spec": spec})).await?;
        let stalled =
            plane.until::<Beta>(RECORD, |it| entry(it)["conditions"][0]["reason"] == reason);
        assert_eq!(entry(&stalled.await?)["conditions"][0]["status"], "Unknown");
        plane.event("any-name", reason).await?;
    }
    assert_eq!(plane.read::<Service>(SERVICE).await?, service);
    plane.patch::<Beta>(RECORD, json!({"spec": {"state": "Join", "keepServices": null}})).await?;
    fleet.until_joined::<Beta>("True").await?;

    stall().await?;
    plane.delete::<Mcs>("work/web").await?;
    plane.until::<Mcs>("work/web", Value::is_null).await?;
    assert!(plane.read::<Service>(SERVICE).await?.is_null());
    manager.stop().await
}
