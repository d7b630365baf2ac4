//! The CronJob under the manifests that it prints.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};
use k8s_openapi::api::{batch::v1::Job, core::v1::Secret};
use kube::{CustomResource, ResourceExt, api::PostParams};
use kube_manager_testkit::{ControlPlane, Objects, eventually};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_cronjob");

#[derive(Clone, CustomResource, Debug, Deserialize, Serialize)]
#[kube(group = "batch.example.com", version = "v2", kind = "CronJob", namespaced)]
#[kube(schema = "disabled")]
struct Spec {}

#[derive(Clone, CustomResource, Debug, Deserialize, Serialize)]
#[kube(group = "batch.example.com", version = "v1", kind = "CronJob", namespaced)]
#[kube(schema = "disabled", root = "Old")]
struct OldSpec {}

fn spec(mut spec: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "busybox"}]});
    spec["jobTemplate"] = json!({"spec": {"template": {"spec": pod}}});
    json!({"spec": spec})
}

#[tokio::test]
async fn it_starts_one_job_at_a_time_and_forgets_finished_ones() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let installed = plane.install_operator(PROGRAM, &["--namespaces=default"]).await?;
    let _replica = installed.start().await?;
    let every_second = spec(json!({"schedule": "* * * * * *", "historyLimit": 0}));
    plane.create::<CronJob>("default/tick", every_second).await?;
    plane
        .until::<CronJob>("default/tick", |it| it["status"]["lastScheduleTime"].is_string())
        .await?;
    plane.audit().assert_settles(installed.user()).await?;
    let jobs = plane.all::<Job>("").await?;
    assert_eq!(jobs.len(), 1);
    let delete = "delete jobs in default".to_owned();
    let unused = installed.unused_rules().await?;
    assert!(unused.contains(&delete), "{unused:?}");
    assert!(!unused.contains(&"create jobs in default".into()), "{unused:?}");

    let (first, time) = (format!("default/{}", jobs[0].name_any()), "2026-01-01T00:00:00Z");
    let ends = ["FailureTarget", "Failed"].map(|it| json!({"type": it, "status": "True"}));
    plane.set_status::<Job>(&first, json!({"startTime": time, "conditions": ends})).await?;
    plane.until::<Job>(&first, Value::is_null).await?;
    eventually("the next Job", || async {
        ensure!(plane.all::<Job>("").await?.len() == 1);
        ensure!(!installed.unused_rules().await?.contains(&delete));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn the_api_server_converts_defaults_and_checks_it() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let installed = plane.install_operator(PROGRAM, &[]).await?;
    let _replica = installed.start().await?;

    let disabled = spec(json!({"schedule": "0 0 * * *", "enabled": false}));
    eventually("the conversion's authority", || plane.create::<Old>("default/a", disabled.clone()))
        .await?;
    let stored = plane.until::<CronJob>("default/a", |it| it["status"].is_object()).await?;
    assert_eq!(
        [&stored["spec"]["suspend"], &stored["spec"]["historyLimit"]],
        [&json!(true), &json!(3)]
    );
    assert_eq!(plane.read::<Old>("default/a").await?["spec"]["enabled"], false);

    let refusal = async |name: &str, body| {
        let error = plane.create::<CronJob>(&format!("default/{name}"), body).await.unwrap_err();
        let Ok(kube::Error::Api(status)) = error.downcast() else { unreachable!() };
        let causes = status.details.into_iter().flat_map(|it| it.causes);
        (status.code, BTreeSet::from_iter(causes.map(|it| it.field)))
    };
    let both = refusal(&"a".repeat(53), spec(json!({"schedule": "soon"}))).await;
    assert_eq!(both, (422, ["metadata.name".into(), "spec.schedule".into()].into()));

    let mut greedy = spec(json!({"schedule": "0 0 * * *"}));
    greedy["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"limits": {"cpu": "lots"}});
    let cpu = "spec.jobTemplate.spec.template.spec.containers[0].resources.limits.cpu";
    assert_eq!(refusal("b", greedy).await, (422, [cpu.into()].into()));

    let ready = &stored["status"]["conditions"][0];
    let twice =
        plane.set_status::<CronJob>("default/a", json!({"conditions": [ready, ready]})).await;
    assert!(format!("{twice:?}").contains("Duplicate value"), "{twice:?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_admission_fails_while_two_replicas_rotate_their_certificate() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let installed = plane.install_operator(PROGRAM, &["--certificate-period=4s"]).await?;
    let _replicas = [installed.start().await?, installed.start().await?];
    let mut old = spec(json!({"schedule": "0 0 * * *", "enabled": false}));
    eventually("the conversion's authority", || plane.create::<Old>("default/a", old.clone()))
        .await?;
    old["apiVersion"] = "batch.example.com/v1".into();
    (old["kind"], old["metadata"]) = ("CronJob".into(), json!({"name": "b"}));

    let is_done = AtomicBool::new(false);
    let load = async || {
        let (api, mut calls) = (plane.api::<Old>("default"), 0);
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        while !is_done.load(Ordering::Relaxed) {
            let admitted = api.create(&dry_run, &serde_json::from_value(old.clone())?).await?;
            assert_eq!(admitted.data["spec"]["historyLimit"], 3);
            calls += 1;
        }
        anyhow::Ok(calls)
    };
    // After four, the API server trusts none of the certificates that it began with.
    let rotations = async {
        let key = "operator/cronjobs-webhook";
        for _ in 0..4 {
            let before = plane.read::<Secret>(key).await?["data"].take();
            let after = plane.until::<Secret>(key, |it| it["data"] != before).await?;
            assert_ne!(after["data"]["tls.key"], before["tls.key"]);
        }
        is_done.store(true, Ordering::Relaxed);
        Ok(())
    };
    let (one, other, ()) = tokio::try_join!(load(), load(), rotations)?;
    assert!(one + other > 8, "only {one} and {other} calls");
    Ok(())
}
