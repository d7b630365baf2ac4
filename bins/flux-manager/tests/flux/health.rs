//! `wait`.

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job};
use kube_manager_flux_api::{ResourceSet, keys};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{Manager, alone, condition, deployment, inventory, message, scenario, yaml};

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
fn s15_ready_waits_for_the_deployment_and_a_new_trigger_ends_the_wait() -> Result<()> {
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
fn s15_a_failed_job_ends_the_wait_and_a_timeout_names_the_object() -> Result<()> {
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
        world.add_set("stopped", json!({"wait": true, "resources": [deployment("web")]})).await?;
        world.event("stopped", "ApplySucceeded").await?;
        manager.stop().await?;
        assert_eq!(inventory(&world.verdict("stopped", "Progressing").await?).len(), 1);
        Ok(())
    })
}
