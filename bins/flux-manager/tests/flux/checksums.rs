//! `checksumFrom`.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Secret, ServiceAccount},
};
use kube_manager_flux_api::keys::{CHECKSUM, CHECKSUM_FROM};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{deployment, map, message, scenario};

/// What flux-operator stamps for the Secret and the ConfigMap, for both swapped, and for a ConfigMap without keys.
const DIGESTS: [&str; 3] = [
    "sha256:74ccfdc725f2cd4ee089c13d24c59df51a02a03e79a444c989e8c630608ea2a2",
    "sha256:47586760870de2a0a417bd7defe889bcead08f83b0dbf3a9eaa522aa53905d45",
    "sha256:a194411b1f33400f06296b3bdb1817dfe6b91725c7dbc80988e08d13dc76a773",
];

fn rolled_by(name: &str, sources: &str) -> Value {
    let mut deployment = deployment(name);
    deployment["spec"]["template"]["metadata"]["annotations"] = json!({CHECKSUM_FROM: sources});
    deployment
}

fn checksum(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["metadata"]["annotations"][CHECKSUM]
}

#[test]
fn live_and_rendered_sources_give_flux_operators_digests() -> Result<()> {
    scenario(async |world, _| {
        world.create::<Namespace>("apps", json!({})).await?;
        let metadata = json!({"name": "db", "namespace": "apps", "labels": {"reconcile.fluxcd.io/watch": "Enabled"}});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": "hunter2"}});
        let keyless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web", "namespace": "apps"}});
        let mut config = keyless.clone();
        (config["data"], config["binaryData"]) =
            (json!({"mode": "prod", "LOG": "info\n"}), json!({"raw": "Af8="}));
        let both = [
            rolled_by("a", "Secret/apps/db, ConfigMap/apps/web"),
            rolled_by("b", "ConfigMap/apps/web,Secret/apps/db"),
        ];
        let has = async |name, digest: &str| {
            world.until::<Deployment>(&world.key(name), |it| checksum(it) == digest).await
        };

        world.create::<Secret>("apps/db", secret.clone()).await?;
        world.create::<ConfigMap>("apps/web", config.clone()).await?;
        world.add_set("app", json!({"resources": both})).await?;
        let set = world.ready("app").await?;
        assert_eq!(
            set["status"]["externalChecksumRefs"],
            json!(["ConfigMap/apps/web", "Secret/apps/db"])
        );
        has("a", DIGESTS[0]).await?;
        has("b", DIGESTS[1]).await?;

        world.patch::<Secret>("apps/db", json!({"stringData": {"password": "changed"}})).await?;
        world.until::<Deployment>(&world.key("a"), |it| checksum(it) != DIGESTS[0]).await?;

        world.edit_set("app", json!({"resources": [secret, config, both[0], both[1]]})).await?;
        assert_eq!(world.ready("app").await?["status"]["externalChecksumRefs"], Value::Null);
        has("a", DIGESTS[0]).await?;
        has("b", DIGESTS[1]).await?;

        world
            .edit_set("app", json!({"resources": [keyless, rolled_by("a", "ConfigMap/apps/web")]}))
            .await?;
        has("a", DIGESTS[2]).await.map(drop)
    })
}

#[test]
fn a_source_that_is_missing_forbidden_or_misnamed_applies_nothing() -> Result<()> {
    scenario(async |world, _| {
        world.create::<ServiceAccount>(&world.key("tenant"), json!({})).await?;
        let tenant = world.service_account(&world.ns, "tenant").await?;
        tenant.allow_in(&world.ns, "", &["configmaps"], &["*"]).await?;
        world.create::<Secret>(&world.key("db"), json!({})).await?;
        for (name, source, cause) in [
            ("missing", "ConfigMap/$NS/absent", "checksum of ConfigMap/"),
            ("forbidden", "Secret/$NS/db", "forbidden"),
            ("misnamed", "ConfigMap/web", "not ConfigMap/namespace/name"),
        ] {
            let resources = [map(name, json!({})), rolled_by(name, source)];
            world
                .add_set(name, json!({"serviceAccountName": "tenant", "resources": resources}))
                .await?;
            let set = world.verdict(name, "ReconciliationFailed").await?;
            assert!(message(&set).contains(cause), "{}", message(&set));
        }
        world.has_maps(&[]).await
    })
}
