//! Objects without a `spec`, which upstream's CRDs allow.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube_manager_flux_api::{
    FluxInstance, FluxReport, ResourceSet, ResourceSetInputProvider, crds, keys,
};
use kube_manager_testkit::{ControlPlane, Objects, eventually};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition, map, message};

const FLUX: &str = "flux-system/flux";

#[tokio::test]
async fn every_kind_gets_a_verdict_and_can_be_deleted() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let lenient = crds().into_iter().map(|mut crd| {
        let schema = crd.spec.versions[0].schema.as_mut().unwrap();
        schema.open_api_v3_schema.as_mut().unwrap().required = None;
        crd
    });
    plane.install_crds(lenient).await?;
    plane.create::<Namespace>("flux-system", json!({})).await?;
    let account = plane.user("flux").allow("*", &["*"], &["*"]).await?;
    let world = World { ns: plane.namespace("case").await?, plane, account };
    let (set, provider) = (world.key("set"), world.key("provider"));

    world.create::<FluxReport>(FLUX, json!({})).await?;
    world.create::<FluxInstance>(FLUX, json!({})).await?;
    world
        .create::<ResourceSetInputProvider>(&provider, json!({"spec": {"type": "Static"}}))
        .await?;
    world.add_set("set", json!({"resources": [map("a", json!({}))]})).await?;
    let manager = Manager::spawn(&mut world.command()).await?;
    let is_ready = |it: &Value| condition(it, "Ready")["status"] == "True";
    let report = world.until::<FluxReport>(FLUX, is_ready).await?;
    assert_eq!(report["spec"]["distribution"]["status"], "Not Installed");
    let exporting = world.until::<ResourceSetInputProvider>(&provider, is_ready).await?;
    world.ready("set").await?;

    world.edit_set("set", Value::Null).await?;
    world.patch::<ResourceSetInputProvider>(&provider, json!({"spec": null})).await?;
    let is_stalled = |it: &Value| condition(it, "Stalled")["status"] == "True";
    let instance = world.until::<FluxInstance>(FLUX, is_stalled).await?;
    let stalled = world.until::<ResourceSetInputProvider>(&provider, is_stalled).await?;
    assert_eq!([&instance, &stalled].map(message), ["it has no spec"; 2]);
    assert_eq!(stalled["status"]["exportedInputs"], exporting["status"]["exportedInputs"]);
    let emptied = world.ready("set").await?;
    world.has_maps(&[]).await?;
    for object in [&instance, &stalled, &emptied] {
        assert_eq!(object["metadata"]["finalizers"], json!([keys::FINALIZER]));
        assert_eq!(object.get("spec"), None);
    }

    let now = Default::default();
    world.api::<FluxInstance>("flux-system").delete("flux", &now).await?;
    world.api::<ResourceSet>(&world.ns).delete("set", &now).await?;
    world.api::<ResourceSetInputProvider>(&world.ns).delete("provider", &now).await?;
    eventually("all three to go", async || {
        let left = [
            world.read::<FluxInstance>(FLUX).await?,
            world.read::<ResourceSet>(&set).await?,
            world.read::<ResourceSetInputProvider>(&provider).await?,
        ];
        ensure!(left.iter().all(Value::is_null), "{left:?}");
        Ok(())
    })
    .await?;
    manager.stop().await
}
