//! From one minor to the next.

use anyhow::Result;
use k8s_openapi::{
    api::apps::v1::Deployment,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube_manager_flux_api::{FluxInstance, keys};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{FLUX, World, assert_has, sample, storages};

const SUCCEEDED: &str = "ReconciliationSucceeded";
const CRD: &str = "ocirepositories.source.toolkit.fluxcd.io";

#[tokio::test]
async fn an_upgrade_migrates_and_cannot_be_undone() -> Result<()> {
    let world = World::new().await?;
    let plane = &world.plane;
    let stored =
        async || anyhow::Ok(plane.read::<Crd>(CRD).await?["status"]["storedVersions"].take());
    for storage in storages() {
        let manager = world.run(&storage).await?;
        world.create("2.6.x").await?;
        world.succeeded().await?;
        world.event("OutdatedVersion", "v2.8.0 is available").await?;
        let old = json!({
            "apiVersion": "source.toolkit.fluxcd.io/v1beta2",
            "kind": "OCIRepository",
            "metadata": {"name": "app"},
            "spec": {"interval": "1m", "url": "oci://example.com/app"},
        });
        plane.apply_yaml_in("flux-system", &old.to_string()).await?;
        let api = world.api("source.toolkit.fluxcd.io/v1", "OCIRepository").await?;

        if storage == sample() {
            let spec = json!({"distribution": {"version": "2.8.x"}, "migrateResources": false});
            world.change(spec, SUCCEEDED).await?;
            assert_eq!(stored().await?, json!(["v1beta2", "v1"]));
        }
        let spec = json!({"distribution": {"version": "2.8.x"}, "migrateResources": true});
        let status = world.change(spec, SUCCEEDED).await?;
        assert_has(&status["lastAppliedRevision"], "v2.8.0@");
        assert_eq!(stored().await?, json!(["v1"]));
        let entries = json!(api.get("app").await?.metadata.managed_fields);
        assert_eq!(entries[0]["apiVersion"], "source.toolkit.fluxcd.io/v1");
        assert_has(&entries[0]["fieldsV1"], "f:url");
        world.event(SUCCEEDED, "Flux v2.8.0 updated").await?;

        let (audit, force) =
            (plane.audit(), json!({keys::REQUESTED_AT: "now", keys::FORCE_AT: "now"}));
        plane.patch::<FluxInstance>(FLUX, json!({"metadata": {"annotations": force}})).await?;
        world.until(|status| status["lastHandledForceAt"] == "now").await?;
        let writes = audit.writes(&world.user).await?;
        assert!(writes.iter().any(|it| it.to_string().contains("ocirepositories")));

        let before = world.metadata(&status, "resourceVersion").await?;
        let back =
            world.change(json!({"distribution": {"version": "2.6.x"}}), "BuildFailed").await?;
        assert_has(&back["conditions"], "cannot downgrade Flux from v2.8.0 to v2.6.0");
        assert_has(&back["conditions"], "Stalled");
        assert_eq!(world.metadata(&status, "resourceVersion").await?, before);

        // A component's CRD stays for as long as it has objects.
        const RELEASES: &str = "helmreleases.helm.toolkit.fluxcd.io";
        let release =
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: app},
            spec: {interval: 1h, chartRef: {kind: OCIRepository, name: app}}}";
        plane.apply_yaml_in("default", release).await?;
        let components = ["source-controller", "kustomize-controller", "notification-controller"];
        let spec = json!({"distribution": {"version": "2.x"}, "components": components});
        let status = world.change(spec, SUCCEEDED).await?;
        assert!(!status["inventory"].to_string().contains("helm-controller"));
        plane.until::<Deployment>("flux-system/helm-controller", Value::is_null).await?;
        assert_has(&plane.event("flux", "CRDInUse").await?["message"], RELEASES);
        assert!(plane.read::<Crd>(RELEASES).await?["metadata"]["deletionTimestamp"].is_null());
        let path = "/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases";
        let deletion = kube::core::Request::new(path).delete("app", &Default::default())?;
        plane.client().request_text(deletion).await?;
        world.change(json!({"components": components[..2]}), SUCCEEDED).await?;
        plane.until::<Crd>(RELEASES, Value::is_null).await?;
        world.uninstall().await?;
        manager.stop().await?;
    }
    Ok(())
}
