//! Objects with fields and values of a newer flux-operator.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, PersistentVolumeClaim};
use kube_manager_flux_api::{
    FluxInstance, ResourceSet, ResourceSetInputProvider as Provider, crds, keys,
};
use kube_manager_testkit::{ControlPlane, Objects, eventually};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition, map, message};

async fn start() -> Result<(World, Manager)> {
    let plane = ControlPlane::start().await?;
    corpus::install_newer_crds(&plane, crds(), None).await?;
    let world = World::on(plane).await?.in_new_namespace().await?;
    let manager = Manager::spawn(&mut world.command()).await?;
    Ok((world, manager))
}

fn is_stalled(object: &Value) -> bool {
    condition(object, "Stalled")["status"] == "True"
        && condition(object, "Ready")["status"] == "False"
}

#[tokio::test]
async fn a_set_with_an_unknown_field_prunes_nothing_and_a_provider_of_another_type_can_go()
-> Result<()> {
    let (world, manager) = start().await?;
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let resources = json!([
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "shop"}, "spec": claim},
        map("settings", json!({})),
    ]);
    let made = async || {
        anyhow::Ok([
            world.read::<Namespace>("shop").await?,
            world.read::<PersistentVolumeClaim>("shop/data").await?,
            world.read::<ConfigMap>(&world.key("settings")).await?,
        ])
    };
    let plain = json!({"resources": resources, "stages": null});
    let staged = json!({"resources": null, "stages": [{"name": "all", "resources": resources}]});
    world.add_set("shop", json!({"resources": resources})).await?;
    let (ready, before) = (world.ready("shop").await?, made().await?);

    world.edit_set("shop", staged.clone()).await?;
    let stalled = world.verdict("shop", "UnknownField").await?;
    assert!(is_stalled(&stalled) && message(&stalled).contains("spec.stages"), "{stalled}");
    assert_eq!(stalled["status"]["inventory"], ready["status"]["inventory"]);
    assert_eq!(world.event("shop", "UnknownField").await?["type"], "Warning");
    eventually("the gauge", async || {
        let page = manager.metrics().await?;
        let series: Vec<_> =
            page.lines().filter(|it| it.starts_with("flux_resourceset_info")).collect();
        ensure!(series.len() == 1 && series[0].contains(r#"ready="False""#), "{series:?}");
        Ok(())
    })
    .await?;
    world.edit_set("shop", plain).await?;
    assert_eq!(condition(&world.ready("shop").await?, "Stalled"), &Value::Null);
    world.edit_set("shop", staged).await?;
    world.verdict("shop", "UnknownField").await?;
    world.delete::<ResourceSet>(&world.key("shop")).await?;
    world.until::<ResourceSet>(&world.key("shop"), Value::is_null).await?;
    assert_eq!(made().await?, before);

    let key = world.key("branches");
    world.create::<Provider>(&key, json!({"spec": {"type": "Static"}})).await?;
    world.until::<Provider>(&key, |it| it["status"]["exportedInputs"].is_array()).await?;
    let spec = json!({"type": "MercurialBranch", "url": "https://127.0.0.1:1/v1/repos/shop"});
    world.patch::<Provider>(&key, json!({"spec": spec})).await?;
    let stalled = world.until::<Provider>(&key, is_stalled).await?;
    assert!(message(&stalled).starts_with("spec.type: expected one of"), "{stalled}");
    assert_eq!(stalled["metadata"]["finalizers"], json!([keys::FINALIZER]));
    assert_eq!(world.event("branches", "UnknownValue").await?["type"], "Warning");
    world.delete::<Provider>(&key).await?;
    world.until::<Provider>(&key, Value::is_null).await?;
    manager.stop().await
}

#[tokio::test]
async fn a_set_waits_for_a_provider_with_an_unknown_field_and_an_instance_stalls_on_a_word()
-> Result<()> {
    let (world, manager) = start().await?;
    let key = world.key("one");
    let provider = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"type": "Static"}});
    world.create::<Provider>(&key, provider).await?;
    let picks = [
        ("named", json!({"name": "one"})),
        ("selecting", json!({"selector": {"matchLabels": {"a": "b"}}})),
    ];
    for (name, pick) in &picks {
        world
            .add_set(name, json!({"inputsFrom": [pick], "resources": [map(name, json!({}))]}))
            .await?;
    }
    world.has_maps(&["named", "selecting"]).await?;

    world.patch::<Provider>(&key, json!({"spec": {"mirrors": [{}]}})).await?;
    for (name, _) in &picks {
        let set = world.verdict(name, "ReconciliationFailed").await?;
        assert!(message(&set).contains(&format!("{key}: unknown field spec.mirrors")), "{set}");
    }
    world.has_maps(&["named", "selecting"]).await?;
    world.patch::<Provider>(&key, json!({"spec": {"mirrors": null}})).await?;
    for (name, _) in &picks {
        world.ready(name).await?;
    }

    let distribution = json!({"version": "2.x", "registry": "registry.example"});
    let instance = json!({"spec": {"distribution": distribution, "cluster": {"type": "talos"}}});
    let elsewhere = world.create::<FluxInstance>(&world.key("flux"), instance.clone()).await?;
    world.create::<FluxInstance>("flux-system/flux", instance).await?;
    let stalled = world.until::<FluxInstance>("flux-system/flux", is_stalled).await?;
    assert!(message(&stalled).starts_with("spec.cluster.type: expected one of"), "{stalled}");
    assert_eq!(world.read::<FluxInstance>(&world.key("flux")).await?, elsewhere);
    manager.stop().await
}
