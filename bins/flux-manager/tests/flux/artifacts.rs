//! Providers of the type ExternalArtifact.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube_manager_flux_api::{ResourceSetInputProvider as Provider, crds};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition, message, open_crd};

const GROUP: &str = "source.toolkit.fluxcd.io";

pub(crate) async fn install_crd(world: &World) -> Result<()> {
    world.install_crds([serde_json::from_value(open_crd(GROUP, "v1", "ExternalArtifact"))?]).await
}

pub(crate) async fn put(world: &World, key: &str, labels: Value) -> Result<()> {
    let (namespace, name) = key.split_once('/').unwrap();
    let artifact = json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "ExternalArtifact",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "status": {"artifact": {"revision": "1"}},
    });
    world.apply_yaml(&artifact.to_string()).await
}

#[tokio::test]
async fn selectors_follow_the_artifacts_that_their_account_may_read() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds(crds()).await?;
    let world = World::on(plane).await?;
    let manager = Manager::spawn(world.command().env_remove("TRUSTED_NAMESPACES")).await?;
    let add = async |key, mut spec: Value| {
        spec["type"] = "ExternalArtifact".into();
        world.create::<Provider>(key, json!({"spec": spec})).await
    };
    let exports = async |key, names: &[&str]| {
        let has_them = |it: &Value| {
            let inputs = it["status"]["exportedInputs"].as_array().into_iter().flatten();
            condition(it, "Ready")["status"] == "True" && inputs.map(|it| &it["name"]).eq(names)
        };
        world.until::<Provider>(key, has_them).await
    };
    let fails = async |key, reason: &str| {
        world.until::<Provider>(key, |it| condition(it, "Ready")["reason"] == reason).await
    };
    for namespace in ["apps", "other"] {
        world.create::<Namespace>(namespace, json!({})).await?;
    }

    let selectors = json!([
        {"namespace": "*", "matchLabels": {"team": "a"}},
        {"namespace": "apps", "name": "web"},
        {"name": "absent"},
    ]);
    add(
        "flux-system/all",
        json!({"selectors": selectors, "defaultValues": {"team": "none", "n": 1}}),
    )
    .await?;
    add("apps/named", json!({"selectors": [{"name": "web"}]})).await?;
    fails("flux-system/all", "ReconciliationFailed").await?;
    fails("apps/named", "ReconciliationFailed").await?;
    install_crd(&world).await?;
    exports("flux-system/all", &[]).await?;

    put(&world, "other/api", json!({"team": "a"})).await?;
    put(&world, "apps/web", json!({"team": "a", "name": "beaten", "blank": ""})).await?;
    put(&world, "apps/db", json!({"team": "b"})).await?;
    let all = exports("flux-system/all", &["web", "api"]).await?;
    let web = json!({"id": "239862562", "name": "web", "namespace": "apps", "revision": "1", "team": "a", "blank": "", "n": 1});
    assert_eq!(all["status"]["exportedInputs"][0], web);
    exports("apps/named", &["web"]).await?;
    put(&world, "apps/db", json!({"team": "a"})).await?;
    put(&world, "other/api", json!({"team": "b"})).await?;
    exports("flux-system/all", &["db", "web"]).await?;

    let selectors = json!([{"namespace": "other"}]);
    add("apps/nobody", json!({"selectors": selectors})).await?;
    fails("apps/nobody", "ServiceAccountRequired").await?;
    world.create::<ServiceAccount>("apps/tenant", json!({})).await?;
    add("apps/tenant", json!({"selectors": selectors, "serviceAccountName": "tenant"})).await?;
    assert!(message(&fails("apps/tenant", "ReconciliationFailed").await?).contains("forbidden"));
    let tenant = world.service_account("apps", "tenant").await?;
    tenant.allow_in("other", GROUP, &["externalartifacts"], &["list"]).await?;
    exports("apps/tenant", &["api"]).await?;
    manager.stop().await
}
