//! The cluster of a web shop on a bad day.

use anyhow::Result;
use kube_manager_flux_api::keys;
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::{
    downloads,
    flux::{self, artifact, deployment, merged, minutes_ago, put, ready},
    server::event,
};

const GOOD: &str = "main@sha1:4f1c9a7be02d58c36a91d7e4b0f2a6c8d3e5b719";
const BAD: &str = "main@sha1:b82e60d41a7f93c5e08b2d6f4a19c7e3d5f0a824";
const STORE: &str = "http://source-controller.flux-system.svc.invalid/artifact.tar.gz";
pub(crate) const UPGRADE_FAILED: &str = "Helm upgrade failed for release shop/checkout with chart checkout@3.4.1: \
    failed early due to stalled resources: [Deployment/shop/checkout status: 'Failed']";
const BUILD_FAILED: &str = "kustomize build failed: accumulating resources from 'ledger/overlay.yaml': \
    open ./teams/payments/ledger/overlay.yaml: no such file or directory";
const NO_ACCESS: &str = "failed to checkout and determine revision: unable to list remote for \
    'https://git.example.com/data/pipelines': authentication required";

fn all<const N: usize>(parts: [Value; N]) -> Value {
    parts.into_iter().fold(json!({}), merged)
}

fn inventory(ids: &[&str]) -> Value {
    json!({"status": {"inventory": {"entries": ids.iter().map(|id| json!({"id": id, "v": "v1"})).collect::<Vec<_>>()}}})
}

fn from(owner: &str) -> Value {
    json!({"metadata": {"labels": {keys::KUSTOMIZATION_NAME: owner, keys::KUSTOMIZATION_NAMESPACE: "flux-system"}}})
}

fn applier(path: &str, minutes: i64) -> Value {
    let run = |revision: &str, outcome: &str, minutes, times| {
        json!({"digest": format!("sha256:{minutes}"), "firstReconciled": minutes_ago(minutes + 60), "lastReconciled": minutes_ago(minutes),
               "lastReconciledDuration": "1.482s", "lastReconciledStatus": outcome, "totalReconciliations": times, "metadata": {"revision": revision}})
    };
    let fields = json!({
        "spec": {"path": path, "sourceRef": {"name": "flux-system", "namespace": "flux-system"}},
        "status": {"lastAppliedRevision": GOOD, "history": [run(GOOD, "ReconciliationSucceeded", minutes, 14), run(BAD, "HealthCheckFailed", 400, 3)]},
    });
    all([
        ready("True", "ReconciliationSucceeded", &format!("Applied revision: {GOOD}"), minutes),
        fields,
    ])
}

fn release(name: &str, version: i32, chart: &str, status: &str, minutes: i64) -> Value {
    json!({"name": name, "namespace": "shop", "version": version, "chartName": name, "chartVersion": chart, "status": status,
           "digest": "d", "configDigest": "d", "firstDeployed": minutes_ago(9000), "lastDeployed": minutes_ago(minutes)})
}

fn pod(app: &str, waiting: Option<&str>) -> Value {
    let state = match waiting {
        Some(message) => json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}}),
        None => json!({"running": {}}),
    };
    let container = json!({"name": "app", "image": "app", "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}});
    let status = json!({"name": "app", "image": "app", "imageID": "", "ready": waiting.is_none(), "restartCount": 0, "state": state});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]}, "status": {"phase": "Running", "containerStatuses": [status]}})
}

fn flux_itself() -> Vec<(String, Value)> {
    let mut objects = Vec::new();
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "flux"}}});
    for (name, version, cpu, memory) in [
        ("source", "1.8.0", 212, 388),
        ("kustomize", "1.8.0", 340, 251),
        ("helm", "1.5.0", 96, 174),
        ("notification", "1.8.0", 8, 41),
    ] {
        let name = format!("{name}-controller");
        let image = format!("ghcr.io/fluxcd/{name}:v{version}");
        let usage = json!({"containers": [{"name": "app", "usage": {"cpu": format!("{cpu}000000n"), "memory": format!("{memory}Mi")}}]});
        objects.push((
            format!("Deployment/flux-system/{name}"),
            all([deployment(&name, &image, true), label.clone()]),
        ));
        objects.push((format!("Pod/flux-system/{name}-6d8f7c-x2k4p"), pod(&name, None)));
        objects.push((format!("PodMetrics/flux-system/{name}-6d8f7c-x2k4p"), usage));
    }
    objects
}

fn healthy_releases() -> Vec<(String, Value)> {
    let mut objects = Vec::new();
    let names = "shop/storefront shop/cart shop/catalog shop/search payments/gateway payments/fraud-check \
                 monitoring/prometheus monitoring/loki monitoring/grafana platform/cert-manager platform/ingress platform/external-dns";
    for (path, i) in names.split_whitespace().zip(1_i64..) {
        let (name, version) =
            (path.split('/').next_back().unwrap_or_default(), format!("{}.{i}.0", i % 4 + 1));
        let message = format!(
            "Helm upgrade succeeded for release {path}.v{} with chart {name}@{version}",
            i + 6
        );
        let chart = json!({"spec": {"chart": {"spec": {"chart": name, "sourceRef": {"name": "charts", "namespace": "flux-system"}}}}});
        objects.push((
            format!("HelmRelease/{path}"),
            all([ready("True", "UpgradeSucceeded", &message, i * i * 23), chart, from("apps")]),
        ));
        let pulled = ready(
            "True",
            "ChartPullSucceeded",
            &format!("pulled '{name}' chart with version '{version}'"),
            i * i * 23 + 1,
        );
        objects.push((
            format!("HelmChart/flux-system/{}", path.replace('/', "-")),
            all([pulled, artifact(STORE, &version, 48_000)]),
        ));
    }
    objects
}

fn the_rest() -> Vec<(&'static str, Value)> {
    let stored = |minutes, size| {
        all([
            ready("True", "Succeeded", &format!("stored artifact for revision '{GOOD}'"), minutes),
            artifact(STORE, GOOD, size),
        ])
    };
    let finished = |minutes| {
        ready("True", "ReconciliationSucceeded", "Reconciliation finished in 412ms", minutes)
    };
    let checkout = json!({
        "metadata": {"labels": {"team": "checkout"}},
        "spec": {
            "chart": {"spec": {"chart": "checkout", "version": "3.x", "sourceRef": {"name": "charts", "namespace": "flux-system"}}},
            "dependsOn": [{"name": "cart"}], "values": {"replicas": 2, "env": [{"name": "QUEUE", "value": "orders"}], "motd": "one\ntwo\n"},
        },
        "status": {"lastAttemptedRevision": "3.4.1", "history": [
            release("checkout", 19, "3.4.1", "failed", 4), release("checkout", 18, "3.4.0", "deployed", 1500), release("checkout", 17, "3.3.2", "superseded", 7000),
        ]},
    });
    let checkout_has = inventory(&[
        "shop_checkout__ServiceAccount",
        "shop_checkout-config__ConfigMap",
        "shop_checkout-flags__ConfigMap",
        "shop_checkout__Service",
        "shop_checkout_apps_Deployment",
        "shop_checkout-worker_apps_Deployment",
        "shop_abandoned-carts_batch_CronJob",
    ]);
    let apps_has = inventory(&[
        "_shop__Namespace",
        "shop_storefront_helm.toolkit.fluxcd.io_HelmRelease",
        "shop_cart_helm.toolkit.fluxcd.io_HelmRelease",
        "shop_checkout_helm.toolkit.fluxcd.io_HelmRelease",
        "shop_catalog_helm.toolkit.fluxcd.io_HelmRelease",
        "shop_previews_fluxcd.controlplane.io_ResourceSet",
    ]);
    let job = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": "registry.example.com/shop/mailer:1.2.0"}]}});
    let pulls =
        json!([{"id": "481", "branch": "faster-search"}, {"id": "477", "branch": "gift-cards"}]);
    let held = json!({"metadata": {"annotations": {keys::SUSPENDED_BY: "dba@example.com"}}, "spec": {"suspend": true}});
    let waits = json!({"spec": {"dependsOn": [{"name": "ledger"}]}});
    vec![
        (
            "FluxInstance/flux-system/flux",
            all([finished(35), inventory(&["flux-system_source-controller_apps_Deployment"])]),
        ),
        (
            "GitRepository/flux-system/flux-system",
            all([
                stored(42, 1_840_000),
                downloads::stored_at("/artifact.tar.gz"),
                json!({"spec": {"url": "https://git.example.com/platform/fleet", "ref": {"branch": "main"}}}),
            ]),
        ),
        (
            "GitRepository/data/pipelines",
            all([
                ready("False", "GitOperationFailed", NO_ACCESS, 130),
                json!({"spec": {"url": "https://git.example.com/data/pipelines"}}),
            ]),
        ),
        (
            "HelmRepository/flux-system/charts",
            all([stored(95, 620_000), json!({"spec": {"url": "https://charts.example.com"}})]),
        ),
        ("OCIRepository/platform/policies", stored(300, 9000)),
        ("Kustomization/flux-system/flux-system", applier("./clusters/production", 3)),
        (
            "Kustomization/flux-system/platform",
            all([applier("./platform", 6), from("flux-system")]),
        ),
        (
            "Kustomization/flux-system/apps",
            all([applier("./apps", 8), from("flux-system"), apps_has]),
        ),
        (
            "Kustomization/payments/ledger",
            all([
                applier("./teams/payments", 70),
                ready("False", "BuildFailed", BUILD_FAILED, 26),
                json!({"status": {"lastAttemptedRevision": BAD}}),
            ]),
        ),
        (
            "Kustomization/payments/settlement",
            all([
                applier("./teams/settlement", 70),
                ready(
                    "False",
                    "DependencyNotReady",
                    "dependency 'payments/ledger' is not ready",
                    25,
                ),
                waits,
            ]),
        ),
        ("Kustomization/data/warehouse", all([applier("./teams/data", 2900), held])),
        (
            "HelmRelease/shop/checkout",
            all([
                ready("False", "UpgradeFailed", UPGRADE_FAILED, 4),
                checkout,
                checkout_has,
                from("apps"),
            ]),
        ),
        (
            "ResourceSet/shop/previews",
            all([
                finished(12),
                json!({"spec": {"inputsFrom": [{"name": "pull-requests"}], "inputs": [{"id": "main"}]}}),
                from("apps"),
            ]),
        ),
        (
            "ResourceSetInputProvider/shop/pull-requests",
            all([finished(13), json!({"status": {"exportedInputs": pulls}})]),
        ),
        ("Alert/flux-system/on-call", json!({})),
        ("Provider/flux-system/chat", json!({"spec": {"type": "generic"}})),
        (
            "Deployment/shop/checkout",
            deployment("checkout", "registry.example.com/shop/checkout:3.4.1", false),
        ),
        (
            "Deployment/shop/checkout-worker",
            deployment("worker", "registry.example.com/shop/worker:3.4.1", true),
        ),
        (
            "CronJob/shop/abandoned-carts",
            json!({"spec": {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": job}}}}),
        ),
        (
            "Pod/shop/checkout-7b9c5d-q8wzn",
            pod("checkout", Some("back-off 2m40s restarting failed container")),
        ),
        ("Pod/shop/checkout-58f6b4-m2vtl", pod("checkout", None)),
        ("Pod/shop/checkout-worker-64d7f9-h5rjc", pod("worker", None)),
    ]
}

/// Stands in for a metrics server.
pub(crate) async fn install_metrics_crd(plane: &ControlPlane) -> Result<()> {
    let unapproved =
        json!({"metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved"}}});
    plane
        .install_crds([serde_json::from_value(merged(
            flux::open_crd(&flux::resource("PodMetrics")),
            unapproved,
        ))?])
        .await
}

pub(crate) async fn populate(plane: &ControlPlane) -> Result<()> {
    flux::install_own_crds(plane).await?;
    flux::install_flux_crds(plane).await?;
    install_metrics_crd(plane).await?;

    let namespaces = ["flux-system", "platform", "monitoring", "shop", "payments", "data"]
        .map(|it| format!("Namespace//{it}"));
    let bare = namespaces
        .into_iter()
        .chain((1..=6).map(|i| format!("Node//node-{i}")))
        .map(|path| (path, json!({})));
    let rest = the_rest().into_iter().map(|(path, fields)| (path.to_owned(), fields));
    for (path, fields) in bare.chain(flux_itself()).chain(healthy_releases()).chain(rest) {
        put(plane, &path, fields).await?;
    }
    let finished = "Reconciliation finished in 1.482s, next run in 10m0s";
    for (path, severity, message, minutes) in [
        ("HelmRelease/shop/checkout", "Warning", UPGRADE_FAILED, 4),
        (
            "HelmRelease/shop/checkout",
            "Normal",
            "Configured HelmChart/flux-system/shop-checkout with SourceRef 'HelmRepository/flux-system/charts'",
            10,
        ),
        ("Kustomization/flux-system/flux-system", "Normal", finished, 3),
        (
            "Kustomization/flux-system/apps",
            "Normal",
            "HelmRelease/shop/checkout configured\nHelmRelease/shop/cart configured",
            11,
        ),
        ("Kustomization/flux-system/platform", "Normal", finished, 6),
        ("Kustomization/payments/ledger", "Warning", BUILD_FAILED, 26),
        ("GitRepository/data/pipelines", "Warning", NO_ACCESS, 2),
        (
            "GitRepository/flux-system/flux-system",
            "Normal",
            "stored artifact for commit 'Raise checkout to 3.4.1'",
            42,
        ),
    ] {
        event(plane, path, severity, message, minutes).await?;
    }
    Ok(())
}
