//! `wait`.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    batch::v1::Job,
    core::v1::{ConfigMap, Pod, ServiceAccount},
};
use kube_manager_flux_api::{ResourceSet, keys};
use kube_manager_testkit::{Audit, Objects, eventually};
use serde_json::{Value, json};

use crate::world::{
    Manager, World, alone, condition, deployment, inventory, map, message, scenario, yaml,
};

pub(crate) fn rolled_out(generation: i64) -> Value {
    json!({
        "observedGeneration": generation,
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    })
}

#[test]
fn ready_waits_for_the_deployment_and_a_new_trigger_ends_the_wait() -> Result<()> {
    scenario(async |world, _| {
        world.add_set("patient", json!({"wait": true, "resources": [deployment("web")]})).await?;
        world.event("patient", "ApplySucceeded").await?;
        let set = world.verdict("patient", "Progressing").await?;
        assert_eq!(condition(&set, "Ready")["status"], "Unknown");
        assert_eq!(condition(&set, "Reconciling")["reason"], "Progressing");

        world.annotate_set("patient", keys::REQUESTED_AT, "now").await?;
        assert_eq!(world.event("patient", "HealthCheckCanceled").await?["type"], "Normal");

        world.set_status::<Deployment>(&world.key("web"), rolled_out(1)).await?;
        assert_eq!(world.ready("patient").await?["status"]["lastHandledReconcileAt"], "now");
        Ok(())
    })
}

#[test]
fn a_failed_job_ends_the_wait_and_a_timeout_names_the_object() -> Result<()> {
    scenario(async |world, _| {
        let mut job =
            yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: $NS}}");
        job["spec"]["template"]["spec"] =
            yaml("{restartPolicy: Never, containers: [{name: a, image: a}]}");
        world
            .add_set("early", json!({"wait": true, "resources": [job, deployment("slow")]}))
            .await?;
        world.until::<Job>(&world.key("once"), Value::is_object).await?;
        let failed = ["FailureTarget", "Failed"]
            .map(|it| json!({"type": it, "status": "True", "message": "out of tries"}));
        world
            .set_status::<Job>(
                &world.key("once"),
                json!({"startTime": "2026-01-01T00:00:00Z", "conditions": failed}),
            )
            .await?;
        let set = world.verdict("early", "ReconciliationFailed").await?;
        assert!(
            message(&set).contains(&format!("Job/{}/once is Failed: out of tries", world.ns)),
            "{}",
            message(&set)
        );

        let inner = yaml(
            "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: inner, namespace: $NS}, spec: {resourcesTemplate: '[not yaml'}}",
        );
        let spec = json!({"wait": true, "resources": [deployment("web"), inner]});
        let late =
            json!({"metadata": {"annotations": {keys::RECONCILE_TIMEOUT: "1s"}}, "spec": spec});
        world.create::<ResourceSet>(&world.key("late"), world.here(&late)).await?;
        let set = world
            .until::<ResourceSet>(&world.key("late"), |set| {
                message(set).contains("resourcesTemplate")
            })
            .await?;
        for part in
            ["within 1s", "Deployment/$NS/web is InProgress", "ResourceSet/$NS/inner is InProgress"]
        {
            assert!(message(&set).contains(&part.replace("$NS", &world.ns)), "{}", message(&set));
        }
        assert!(set["status"]["lastAppliedRevision"].is_null());
        assert_eq!(inventory(&set).len(), 2);
        Ok(())
    })
}

#[test]
fn a_stop_does_not_wait_for_health_and_gives_no_verdict() -> Result<()> {
    alone(async |world| {
        let manager = Manager::spawn(&mut world.command()).await?;
        let spec = json!({"wait": true, "resources": [deployment("web")]});
        let set = json!({"metadata": {"annotations": {keys::REQUESTED_AT: "now"}}, "spec": spec});
        world.create::<ResourceSet>(&world.key("stopped"), world.here(&set)).await?;
        world.event("stopped", "ApplySucceeded").await?;
        manager.stop().await?;
        let set = world.verdict("stopped", "Progressing").await?;
        assert_eq!(inventory(&set).len(), 1);
        assert!(set["status"]["lastHandledReconcileAt"].is_null());
        Ok(())
    })
}

#[test]
fn a_set_that_waits_leaves_its_worker_to_the_set_that_it_waits_for() -> Result<()> {
    alone(async |world| {
        let manager = Manager::spawn(world.command().arg("--concurrent=1")).await?;
        let inner = yaml(
            "{apiVersion: fluxcd.controlplane.io/v1, kind: ResourceSet, metadata: {name: inner, namespace: $NS}, spec: {resources: []}}",
        );
        world.add_set("outer", json!({"wait": true, "resources": [inner]})).await?;
        world.ready("outer").await?;
        manager.stop().await
    })
}

#[test]
fn an_object_that_was_being_deleted_comes_back_once_it_is_gone() -> Result<()> {
    scenario(async |world, _| {
        for (name, wait) in [("hasty", false), ("waiting", true)] {
            let (key, audit) = (world.key(name), world.audit());
            let held = json!({"metadata": {"finalizers": ["example.com/slow"]}});
            world.create::<ConfigMap>(&key, held).await?;
            world.delete::<ConfigMap>(&key).await?;
            world.add_set(name, json!({"wait": wait, "resources": [map(name, json!({}))]})).await?;
            looked_at(world, &audit, "configmaps", name, 3).await?;

            world.patch::<ConfigMap>(&key, json!({"metadata": {"finalizers": null}})).await?;

            let is_new =
                |it: &Value| it.is_object() && it["metadata"]["deletionTimestamp"].is_null();
            world.until::<ConfigMap>(&key, is_new).await?;
            world.ready(name).await?;
        }
        Ok(())
    })
}

#[test]
fn a_job_that_is_cleared_away_once_complete_is_not_waited_for() -> Result<()> {
    scenario(async |world, _| {
        let mut job =
            yaml("{apiVersion: batch/v1, kind: Job, metadata: {name: brief, namespace: $NS}}");
        job["spec"] = yaml(
            "{suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}",
        );
        let audit = world.audit();
        world.add_set("app", json!({"wait": true, "resources": [job, deployment("web")]})).await?;
        looked_at(world, &audit, "deployments", "web", 3).await?;

        world.api::<Job>(&world.ns).delete("brief", &kube::api::DeleteParams::background()).await?;
        world.set_status::<Deployment>(&world.key("web"), rolled_out(1)).await?;

        world.ready("app").await.map(drop)
    })
}

/// Waits until the manager has read an object that often.
async fn looked_at(
    world: &World,
    audit: &Audit,
    resource: &str,
    name: &str,
    times: usize,
) -> Result<()> {
    eventually("the manager's reads", async || {
        let mut reads = audit.requests(&world.account).await?;
        reads.retain(|it| {
            it.verb == "get"
                && it.namespace == world.ns
                && it.resource == resource
                && it.name == name
        });
        anyhow::ensure!(reads.len() >= times, "there were {}", reads.len());
        Ok(())
    })
    .await
}

#[test]
fn a_crashing_pod_fails_its_stateful_set() -> Result<()> {
    scenario(async |world, _| {
        let mut database = deployment("db");
        database["kind"] = "StatefulSet".into();
        world.add_set("crashing", json!({"wait": true, "resources": [database]})).await?;
        let owner = world.until::<StatefulSet>(&world.key("db"), Value::is_object).await?;
        world.create::<ServiceAccount>(&world.key("default"), json!({})).await?;
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": owner["metadata"]["uid"]});
        let mut pod = database["spec"]["template"].take();
        (pod["metadata"]["ownerReferences"], pod["spec"]["nodeName"]) =
            (json!([owner]), "node".into());
        world.create::<Pod>(&world.key("db-0"), pod).await?;
        let container = yaml(
            "{name: web, image: web, imageID: '', ready: false, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}",
        );
        world
            .set_status::<Pod>(
                &world.key("db-0"),
                json!({"phase": "Running", "containerStatuses": [container]}),
            )
            .await?;

        let set = world.verdict("crashing", "ReconciliationFailed").await?;
        assert!(message(&set).contains("db has failed: Pod db-0"), "{}", message(&set));
        Ok(())
    })
}
