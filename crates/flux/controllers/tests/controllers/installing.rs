//! Installing and uninstalling.

use anyhow::{Result, ensure};
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Namespace},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube_manager_flux_api::{FluxInstance, FluxReport, keys};
use kube_manager_testkit::{FaultProxy, Objects, eventually, metric};
use serde_json::{Value, json};

use crate::world::{FLUX, World, assert_has, ready, sample, storages};

#[tokio::test]
async fn an_instance_installs_and_reports_with_one_series() -> Result<()> {
    let world = World::new().await?;
    let plane = &world.plane;
    let spec = json!({"distribution": {"version": "2.x", "registry": "fluxcd"}});
    plane.create::<FluxInstance>("default/flux", json!({"spec": spec})).await?;
    let report = json!({"distribution": {"entitlement": "Unknown", "status": "Unknown"}});
    plane.create::<FluxReport>(FLUX, json!({"spec": report})).await?;

    for storage in storages() {
        let manager = world.run(&storage).await?;
        let series = async |count: usize| {
            eventually("the series", async || {
                let page = manager.metrics.render();
                ensure!(page.matches("\nflux_instance_info{").count() == count, "{page}");
                Ok(page)
            })
            .await
        };
        world.create("2.x").await?;
        let waiting = |it: &Value| it["status"]["components"].is_array();
        let instance = plane.until::<FluxInstance>(FLUX, waiting).await?;
        assert_eq!(ready(&instance["status"])["status"], "Unknown");

        let status = world.succeeded().await?;
        let revision = status["lastAppliedRevision"].as_str().unwrap();
        assert!(
            revision.starts_with("v2.8.0@sha256:") && status["lastAttemptedRevision"] == revision
        );
        assert_eq!(status["history"][0]["metadata"], json!({"flux": "v2.8.0"}));
        let components = status["components"].as_array().unwrap();
        let names: Vec<_> = components.iter().map(|it| it["name"].clone()).collect();
        let expected = ["source", "kustomize", "helm", "notification"];
        assert_eq!(names, expected.map(|it| format!("{it}-controller")));
        let [tag, digest] = ["tag", "digest"].map(|it| components[0][it].as_str().unwrap());
        let source = plane.read::<Deployment>("flux-system/source-controller").await?;
        assert_has(&source["spec"], &format!("ghcr.io/fluxcd/source-controller:{tag}@{digest}"));
        assert_eq!(source["metadata"]["labels"][keys::INSTANCE_NAME], "flux");
        world.event("Progressing", revision).await?;
        world.event("ReconciliationSucceeded", "Flux v2.8.0 installed").await?;
        let requested = |it: &Value| it["metadata"]["annotations"][keys::REQUESTED_AT].is_string();
        plane.until::<FluxReport>(FLUX, requested).await?;

        let before = world.metadata(&status, "resourceVersion").await?;
        world.change(json!({}), "ReconciliationSucceeded").await?;
        let patch = json!({"patch": "[{op: remove, path: /none}]", "target": {"kind": "Service"}});
        let stalled =
            world.change(json!({"kustomize": {"patches": [patch]}}), "BuildFailed").await?;
        assert_has(&stalled["conditions"], "Stalled");
        assert_has(&stalled["conditions"], "spec.kustomize.patches[0]: Service/source-controller");
        assert_eq!(world.metadata(&status, "resourceVersion").await?, before);

        let labels = [("registry", "ghcr.io/fluxcd"), ("revision", revision)];
        assert_eq!(metric(&series(1).await?, "flux_instance_info", &labels)?, 1.0);
        world.uninstall().await?;
        series(0).await?;
        manager.stop().await?;
    }
    let stray = plane.read::<FluxInstance>("default/flux").await?;
    assert_eq!([&stray["status"], &stray["metadata"]["finalizers"]], [&Value::Null; 2]);
    Ok(())
}

#[tokio::test]
async fn deleting_removes_flux_despite_finalizers_and_keeps_the_rest() -> Result<()> {
    let world = World::new().await?;
    let plane = &world.plane;
    let labels = json!({keys::KUSTOMIZATION_NAME: "flux-system"});
    plane.create::<ConfigMap>("flux-system/app", json!({"metadata": {"labels": labels}})).await?;
    let sync =
        json!({"kind": "GitRepository", "url": "https://example.com/a", "ref": "a", "path": "a"});

    for storage in storages() {
        let manager = world.run(&storage).await?;
        world.create("2.x").await?;
        world.change(json!({"sync": sync, "wait": false}), "ReconciliationSucceeded").await?;
        for namespace in ["flux-system", "default"] {
            let held = json!({
                "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
                "kind": "Kustomization",
                "metadata": {"name": "apps", "finalizers": ["finalizers.fluxcd.io"]},
                "spec": {"interval": "1m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "a"}},
            });
            plane.apply_yaml_in(namespace, &held.to_string()).await?;
        }

        let audit = plane.audit();
        world.uninstall().await?;
        assert!(plane.all::<Deployment>("").await?.is_empty());
        assert!(plane.all::<Crd>("app.kubernetes.io/instance=flux-system").await?.is_empty());
        for kept in [
            plane.read::<Namespace>("flux-system").await?,
            plane.read::<ConfigMap>("flux-system/app").await?,
        ] {
            assert!(kept.is_object() && kept["metadata"]["deletionTimestamp"].is_null());
        }
        let writes: Vec<_> =
            audit.writes(&world.user).await?.iter().map(|it| it.to_string()).collect();
        let last_controller = writes.iter().rposition(|it| it.contains("deployments")).unwrap();
        let first_object = writes.iter().position(|it| it.contains("kustomizations")).unwrap();
        assert!(last_controller < first_object, "{writes:#?}");
        manager.stop().await?;
    }

    let proxy = FaultProxy::start(plane)?;
    let _manager = World::run_with(proxy.config(&world.user), &sample()).await?;
    world.create("2.x").await?;
    world.succeeded().await?;
    let suspend = json!({"metadata": {"annotations": {keys::RECONCILE: "disabled"}}});
    plane.patch::<FluxInstance>(FLUX, suspend).await?;
    world.uninstall().await?;
    assert_eq!(plane.all::<Deployment>("").await?.len(), 4, "a suspended instance leaves all");

    world.create("2.x").await?;
    world.succeeded().await?;
    let _fault = proxy.when().verb("delete").resource("deployments").answer(403);
    world.uninstall().await?;
    let crds = plane.all::<Crd>("app.kubernetes.io/instance=flux-system").await?;
    assert_eq!(crds.len(), 10, "no CRD goes from under a running controller");
    Ok(())
}
