//! The FluxReport controller on a real API server.

mod flux;

use std::time::Duration;

use anyhow::{Result, ensure};
use flux::{api, artifact, deployment, merged, put, ready};
use kube::api::{Patch, PatchParams};
use kube_manager::{Cluster, ClusterConfig, Manager, Metrics};
use kube_manager_flux_api::{FluxReport, keys};
use kube_manager_flux_controllers::lifecycle::Lifecycle;
use kube_manager_flux_controllers::report::{Options, Snapshot, add};
use kube_manager_testkit::{ControlPlane, FaultProxy, eventually, metric};
use serde_json::{Value, json};

const HOME: &str = "flux-system";

async fn start(config: kube::Config, options: Options) -> Result<(Cluster, Metrics)> {
    let cluster = ClusterConfig::from(config).field_manager(keys::MANAGER).connect().await?;
    let metrics = Metrics::default();
    let lifecycle = Lifecycle::new(&cluster, &metrics)
        .backoff(Duration::from_millis(50), Duration::from_secs(1));
    let manager = add(Manager::new("report").registry(&metrics), &lifecycle, options);
    tokio::spawn(manager.run_until(std::future::pending()));
    Ok((cluster, metrics))
}

async fn annotate(plane: &ControlPlane, key: &str, value: &str) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    api(plane, "FluxReport", HOME).patch("flux", &PatchParams::default(), &patch).await?;
    Ok(())
}

/// The spec of a report that was computed after this call.
async fn fresh(plane: &ControlPlane, request: &str) -> Result<Value> {
    annotate(plane, keys::REQUESTED_AT, request).await?;
    let handled = |report: &FluxReport| json!(report.status)["lastHandledReconcileAt"] == request;
    Ok(json!(plane.wait_for(HOME, "flux", handled).await?.spec))
}

fn stats(spec: &Value, kind: &str) -> Value {
    let mut all = spec["reconcilers"].as_array().into_iter().flatten();
    all.find(|it| it["kind"] == kind).map(|it| it["stats"].clone()).unwrap_or_default()
}

#[tokio::test]
async fn the_report_returns_and_counts_and_each_object_has_one_series() -> Result<()> {
    let plane = ControlPlane::start().await?;
    // Neither its CRD nor its namespace is there at the start.
    let (_, metrics) = start(plane.config(), Options::new(HOME, "v9.9.9")).await?;
    flux::install_own_crds(&plane).await?;
    put(&plane, "Namespace//flux-system", json!({})).await?;
    let first = plane.wait_for::<FluxReport>(HOME, "flux", |it| it.status.is_some()).await?;
    let condition = &json!(first.status)["conditions"][0];
    assert_eq!((&condition["status"], &condition["reason"]), (&json!("True"), &json!("Succeeded")));
    assert_eq!(first.metadata.finalizers, None);
    let spec = json!(first.spec);
    assert_eq!(spec["distribution"], json!({"status": "Not Installed", "entitlement": "Unknown"}));
    assert_eq!(spec["operator"]["version"], "v9.9.9");
    assert_eq!(spec.as_object().map(|it| it.len()), Some(3), "{spec}");

    flux::install_flux_crds(&plane).await?;
    let suspended = json!({"spec": {"suspend": true}});
    let ours = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "flux"}}});
    let sync = json!({"kind": "GitRepository", "name": "fleet", "url": "https://x", "ref": "r", "path": "p"});
    let applier = json!({"spec": {"path": "./prod", "sourceRef": {"name": "fleet"}}});
    for (path, fields) in [
        ("Node//one", json!({})),
        ("Node//two", json!({})),
        (
            "Secret/flux-system/flux-operator-entitlement",
            json!({"stringData": {"vendor": "v", "token": "t"}}),
        ),
        (
            "Deployment/flux-system/b-controller",
            merged(deployment("b", "b:1", false), ours.clone()),
        ),
        ("Deployment/flux-system/a-controller", merged(deployment("a", "a:1", true), ours)),
        ("Deployment/flux-system/stranger", deployment("c", "c:1", true)),
        ("FluxInstance/flux-system/flux", json!({"spec": {"sync": sync}})),
        ("Kustomization/flux-system/fleet", merged(ready("True", "Done", "Applied", 1), applier)),
        ("Kustomization/default/broken", ready("False", "BuildFailed", "no", 1)),
        ("Kustomization/default/waiting", ready("False", "DependencyNotReady", "soon", 1)),
        (
            "Kustomization/default/resting",
            merged(ready("False", "BuildFailed", "no", 1), suspended),
        ),
        (
            "GitRepository/flux-system/fleet",
            merged(ready("False", "Failed", "no access", 1), artifact("u", "main@1", 1024)),
        ),
        ("GitRepository/default/app", artifact("u", "main@2", 512)),
        ("Alert/default/chat", json!({})),
        (
            "ResourceSet/default/off",
            json!({"metadata": {"annotations": {keys::RECONCILE: "disabled"}}}),
        ),
    ] {
        put(&plane, path, fields).await?;
    }
    let spec = fresh(&plane, "1").await?;
    assert_eq!(
        spec["distribution"],
        json!({"status": "Installed", "version": "v2.8.0", "managedBy": "flux-operator", "entitlement": "Issued by v"})
    );
    assert_eq!(spec["cluster"]["nodes"], 2);
    assert_eq!(stats(&spec, "Kustomization"), json!({"running": 3, "failing": 1, "suspended": 1}));
    assert_eq!(stats(&spec, "ResourceSet"), json!({"running": 0, "failing": 0, "suspended": 1}));
    assert_eq!(stats(&spec, "GitRepository")["totalSize"], "1.5 KiB");
    let order = spec["reconcilers"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|it| format!("{}{}", it["apiVersion"], it["kind"]).replace('"', ""));
    assert!(order.clone().is_sorted() && order.count() == 18, "{spec}");
    let components = spec["components"].as_array().into_iter().flatten();
    let components: Vec<_> =
        components.map(|it| json!([it["name"], it["ready"], it["image"]])).collect();
    assert_eq!(
        components,
        [json!(["a-controller", true, "a:1"]), json!(["b-controller", false, "b:1"])]
    );
    assert_eq!(
        spec["sync"],
        json!({"id": "kustomization/fleet", "path": "./prod", "source": "https://git.example.com/app",
               "ready": false, "status": "Applied\nno access"})
    );

    let series = || metrics.render().matches("flux_resource_info{").count();
    let info = |labels: &[_]| metric(&metrics.render(), "flux_resource_info", labels);
    assert_eq!(series(), 7);
    assert_eq!(
        info(&[("name", "resting"), ("suspended", "True"), ("reason", "BuildFailed")])?,
        1.0
    );
    assert_eq!(
        info(&[("kind", "Alert"), ("ready", "True"), ("exported_namespace", "default")])?,
        1.0
    );
    assert_eq!(info(&[("name", "app"), ("ready", "Unknown"), ("revision", "main@2")])?, 1.0);
    let healed = Patch::Merge(ready("True", "Done", "", 0));
    api(&plane, "Kustomization", "default")
        .patch_status("broken", &PatchParams::default(), &healed)
        .await?;
    api(&plane, "Kustomization", "default").delete("resting", &Default::default()).await?;
    annotate(&plane, keys::REQUESTED_AT, "2").await?;
    eventually("the series follow their objects", async || {
        ensure!(series() == 6 && info(&[("name", "resting")]).is_err());
        info(&[("name", "broken"), ("ready", "True")])
    })
    .await?;

    api(&plane, "FluxReport", HOME).delete("flux", &Default::default()).await?;
    let again = plane
        .wait_for::<FluxReport>(HOME, "flux", |it| it.metadata.uid != first.metadata.uid)
        .await?;
    assert_eq!(
        stats(&json!(again.spec), "Kustomization"),
        json!({"running": 3, "failing": 0, "suspended": 0})
    );
    Ok(())
}

#[tokio::test]
async fn the_interval_brings_news_without_idle_writes_until_reporting_is_disabled() -> Result<()> {
    let plane = ControlPlane::start().await?;
    flux::install_own_crds(&plane).await?;
    put(&plane, "Namespace//flux-system", json!({})).await?;
    let manager = plane.user("manager").allow("*", &["*"], &["*"]).await?;
    start(
        manager.config(),
        Options { interval: Duration::from_secs(3600), ..Options::new(HOME, "v1") },
    )
    .await?;
    plane.wait_for::<FluxReport>(HOME, "flux", |it| it.status.is_some()).await?;
    annotate(&plane, keys::RECONCILE_EVERY, "200ms").await?;
    fresh(&plane, "1").await?;

    put(&plane, "Node//one", json!({})).await?;
    plane
        .wait_for::<FluxReport>(HOME, "flux", |it| json!(it.spec)["cluster"]["nodes"] == 1)
        .await?;
    plane.audit().assert_settles(&manager).await?;

    annotate(&plane, keys::RECONCILE, "disabled").await?;
    eventually("the passes end", async || {
        let audit = plane.audit();
        tokio::time::sleep(Duration::from_secs(2)).await;
        ensure!(audit.requests(&manager).await?.is_empty());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_snapshot_pages_and_outlives_a_part_that_fails() -> Result<()> {
    let plane = ControlPlane::start().await?;
    flux::install_flux_crds(&plane).await?;
    for i in 0..510 {
        put(&plane, &format!("Bucket/default/b{i}"), json!({})).await?;
    }
    let proxy = FaultProxy::start(&plane)?;
    let faults = ["nodes", "alerts"].map(|it| proxy.when().resource(it).answer(403));
    let cluster = ClusterConfig::from(proxy.config(&plane.admin())).connect().await?;

    let snapshot = Snapshot::take(&cluster, &Options::new(HOME, "v1"), &mut |_| {}).await?;

    assert_eq!(snapshot.unlisted, ["alerts"]);
    let spec = json!(snapshot.report(|_| true));
    assert_eq!((snapshot.rows().count(), &stats(&spec, "Bucket")["running"]), (510, &json!(510)));
    assert!(stats(&spec, "Alert").is_null() && spec["cluster"]["nodes"].is_null(), "{spec}");
    assert_eq!(
        stats(&json!(snapshot.report(|it| it.namespace != "default")), "Bucket")["running"],
        0
    );

    flux::install_own_crds(&plane).await?;
    put(&plane, "Namespace//flux-system", json!({})).await?;
    start(proxy.config(&plane.admin()), Options::new(HOME, "v1")).await?;
    let says = async |status: &str| {
        let ready = |it: &FluxReport| json!(it.status)["conditions"][0].clone();
        plane.wait_for(HOME, "flux", |it| ready(it)["status"] == status).await.map(|it| ready(&it))
    };
    assert_eq!(says("False").await?["message"], "cannot read the nodes, alerts");
    drop(faults);
    says("True").await?;
    Ok(())
}
