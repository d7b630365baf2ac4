use std::{fs, path::Path};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use examples::{Claim, v1, v2};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::{
    CustomResourceExt, ResourceExt,
    api::{Patch, PatchParams},
    core::crd::merge_crds,
};
use kube_manager_testkit::{
    ControlPlane, Objects, Process, eventually, free_port, http_get, metric,
};
use serde_json::json;

use crate::{claim, claims_namespace, run};

async fn serve(program: &str, plane: &ControlPlane, yaml: &str, more: &[&str]) -> Result<Process> {
    let port = free_port()?;
    let directory = plane.install_webhooks(yaml, port).await?;
    let address = format!("--webhook-address=127.0.0.1:{port}");
    let directory = format!("--cert-dir={}", directory.display());
    let args = [&[address.as_str(), &directory], more].concat();
    let operator = run(program, Path::new(""), &args)?;
    operator.wait_for_log("serving webhooks").await?;
    Ok(operator)
}

#[tokio::test]
async fn a_config_map_gets_a_team_that_only_an_administrator_can_change() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let yaml = [("Mutating", "mutate"), ("Validating", "validate")].map(|(kind, verb)| {
        let service = json!({"namespace": "a", "name": "a", "path": format!("/{verb}--v1-configmap")});
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": format!("{kind}WebhookConfiguration"),
            "metadata": {"name": "teams"},
            "webhooks": [{
                "name": "teams.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
                "rules": [rule], "clientConfig": {"service": service},
            }],
        })
        .to_string()
    });
    let program = env!("CARGO_BIN_EXE_webhooks");
    let operator = serve(program, &plane, &yaml.join("\n---\n"), &["--linger=0"]).await?;

    let map = plane.create::<ConfigMap>("default/a", json!({})).await?;
    assert_eq!(map["metadata"]["labels"]["team"], "platform");

    let user = plane.user("someone").allow("", &["configmaps"], &["*"]).await?;
    let change = json!({"metadata": {"labels": {"team": "shop"}}});
    let maps = kube::Api::<ConfigMap>::namespaced(user.client(), "default");
    let refusal = maps.patch("a", &PatchParams::default(), &Patch::Merge(&change)).await;
    assert!(refusal.unwrap_err().to_string().contains("the team must stay platform"));
    plane.patch::<ConfigMap>("default/a", change).await?;
    operator.stop().await
}

#[tokio::test]
async fn a_bolt_reads_in_both_versions() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let mut crd = json!(merge_crds(vec![v1::Bolt::crd(), v2::Bolt::crd()], "v2")?);
    let service = json!({"namespace": "a", "name": "a", "path": "/convert"});
    crd["spec"]["conversion"] = json!({
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}},
    });
    let operator = serve(env!("CARGO_BIN_EXE_conversion"), &plane, &crd.to_string(), &[]).await?;

    plane.create::<v1::Bolt>("a", json!({"spec": {"inches": 2}})).await?;

    assert_eq!(plane.read::<v2::Bolt>("a").await?["spec"], json!({"millimetres": 50.8}));
    assert_eq!(plane.read::<v1::Bolt>("a").await?["spec"]["inches"].as_f64(), Some(2.0));
    operator.stop().await
}

#[tokio::test]
async fn the_census_follows_a_cluster_and_names_one_that_cannot_connect() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.create::<Namespace>("fleet", json!({})).await?;
    let metadata = json!({"labels": {"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}});
    for (key, kubeconfig) in [("fleet/east", fs::read(plane.kubeconfig())?), ("fleet/bad", vec![0])]
    {
        let data = json!({"kubeconfig": STANDARD.encode(kubeconfig)});
        plane.create::<Secret>(key, json!({"metadata": metadata, "data": data})).await?;
    }
    let operator = run(env!("CARGO_BIN_EXE_census"), plane.kubeconfig(), &[])?;

    // Kubernetes has four of its own.
    plane.until::<ConfigMap>("fleet/east", |map| map["data"] == json!({"namespaces": "5"})).await?;
    plane.create::<Namespace>("shop", json!({})).await?;
    plane.until::<ConfigMap>("fleet/east", |map| map["data"] == json!({"namespaces": "6"})).await?;
    plane.until::<ConfigMap>("fleet/bad", |map| map["data"]["problem"].is_string()).await?;
    operator.stop().await
}

#[tokio::test]
async fn own_metrics_routes_and_checks_are_served() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("measured").await?;
    let data = json!({"data": {"a": "123", "b": "45"}});
    plane.create::<ConfigMap>(&format!("{namespace}/a"), data).await?;
    let [metrics, health] = [free_port()?, free_port()?].map(|port| format!("127.0.0.1:{port}"));
    let args = ["--metrics-address", &metrics, "--health-address", &health];
    let operator = run(env!("CARGO_BIN_EXE_measured"), plane.kubeconfig(), &args)?;

    eventually("the map to be measured", async || {
        let page = http_get(&format!("http://{metrics}/metrics")).await?.into_body();
        ensure!(metric(&page, "map_read_bytes_total", &[("namespace", &namespace)])? == 5.0);
        ensure!(metric(&page, "map_keys_bucket", &[("le", "10")])? >= 1.0);
        ensure!(http_get(&format!("http://{health}/readyz/measuring")).await?.status() == 200);
        Ok(())
    })
    .await?;
    let version = http_get(&format!("http://{metrics}/version")).await?;
    assert_eq!(version.body(), env!("CARGO_PKG_VERSION"));
    operator.stop().await
}

#[tokio::test]
async fn the_leader_exports_claims_and_removes_its_marker() -> Result<()> {
    let (plane, directory) = (ControlPlane::shared().await?, tempfile::tempdir()?);
    let (namespace, admin) = claims_namespace(&plane).await?;
    admin.create(&claim("a")).await?;
    let args = ["--namespace", &namespace, "--directory", directory.path().to_str().unwrap()];
    let operator = run(env!("CARGO_BIN_EXE_outside"), plane.kubeconfig(), &args)?;

    plane.wait_for::<Claim>(&namespace, "a", |it| it.labels().contains_key("exported")).await?;
    assert_eq!(fs::read_to_string(directory.path().join("a.txt"))?, "testing");
    let marker = directory.path().join("leading");
    eventually("the marker", async || Ok(marker.metadata()?)).await?;
    operator.stop().await?;
    assert!(!marker.exists());
    Ok(())
}

#[tokio::test]
async fn a_change_drops_the_fields_of_the_earlier_operator() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (namespace, admin) = claims_namespace(&plane).await?;
    admin.create(&claim("a")).await?;
    let old = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"purpose": "old", "go": "1"}});
    let maps = plane.api::<ConfigMap>(&namespace);
    maps.patch("a", &PatchParams::apply("claims-go"), &Patch::Apply(old)).await?;

    let args = ["--namespace", &namespace];
    let operator = run(env!("CARGO_BIN_EXE_takeover"), plane.kubeconfig(), &args)?;

    let key = format!("{namespace}/a");
    plane.until::<Claim>(&key, |claim| claim["status"]["port"] == 443).await?;
    assert_eq!(plane.read::<ConfigMap>(&key).await?["data"], json!({"purpose": "testing"}));
    operator.stop().await
}
