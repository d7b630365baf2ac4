//! `copyFrom` and `convertKubeConfigFrom`.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager_flux_api::keys::{CONVERT_KUBECONFIG_FROM, COPY_FROM};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{map, message, scenario};

fn taking(kind: &str, name: &str, annotation: &str, source: &str, data: Value) -> Value {
    let mut object = map(name, data);
    object["kind"] = kind.into();
    object["metadata"]["annotations"] = json!({annotation: source});
    object
}

#[test]
fn copies_carry_bytes_and_type_and_follow_a_labelled_source() -> Result<()> {
    scenario(async |world, _| {
        let watched = json!({"labels": {"reconcile.fluxcd.io/watch": "Enabled"}});
        let source = json!({"metadata": watched, "data": {"a": "1"}, "binaryData": {"b": "/wA="}});
        world.create::<ConfigMap>(&world.key("source"), source).await?;
        let source =
            json!({"metadata": watched, "type": "example.com/token", "data": {"a": "/wA="}});
        world.create::<Secret>(&world.key("source"), source).await?;
        let kubeconfig =
            "clusters: [{cluster: {server: 'https://east', certificate-authority-data: UEVN}}]";
        let source = json!({"stringData": {"value": kubeconfig, "other": kubeconfig.replace("east", "west")}});
        world.create::<Secret>(&world.key("access"), source).await?;

        let mut secret =
            taking("Secret", "copy", COPY_FROM, "$NS/source", json!({"a": "eA==", "own": "eA=="}));
        secret["stringData"] = json!({"discarded": "x"});
        let resources = [
            secret,
            taking("ConfigMap", "copy", COPY_FROM, "$NS/source", json!({"replaced": "x"})),
            taking("ConfigMap", "east", CONVERT_KUBECONFIG_FROM, "$NS/access", json!({"own": "x"})),
            taking("ConfigMap", "west", CONVERT_KUBECONFIG_FROM, "$NS/access:other", Value::Null),
        ];
        world.add_set("app", json!({"resources": resources})).await?;
        world.ready("app").await?;

        let (map, secret) =
            (world.config_map("copy").await?, world.read::<Secret>(&world.key("copy")).await?);
        assert_eq!(json!([map["data"], map["binaryData"]]), json!([{"a": "1"}, {"b": "/wA="}]));
        assert_eq!(map["metadata"]["annotations"][COPY_FROM], world.key("source"));
        assert_eq!(
            json!([secret["type"], secret["data"]]),
            json!(["example.com/token", {"a": "/wA=", "own": "eA=="}])
        );
        assert_eq!(
            world.config_map("east").await?["data"],
            json!({"address": "https://east", "ca.crt": "PEM", "own": "x"})
        );
        assert_eq!(world.config_map("west").await?["data"]["address"], "https://west");

        world.patch::<ConfigMap>(&world.key("source"), json!({"data": {"a": "2"}})).await?;
        world.until::<ConfigMap>(&world.key("copy"), |it| it["data"]["a"] == "2").await?;
        world.patch::<Secret>(&world.key("source"), json!({"data": {"a": "Mg=="}})).await?;
        world.until::<Secret>(&world.key("copy"), |it| it["data"]["a"] == "Mg==").await.map(drop)
    })
}

#[test]
fn a_missing_or_malformed_source_fails_before_anything_is_applied() -> Result<()> {
    scenario(async |world, _| {
        for (name, source, problem) in [
            ("missing", "$NS/absent", "does not exist"),
            ("malformed", "absent", "not namespace/name"),
        ] {
            let resources =
                [map("a", json!({})), taking("ConfigMap", "z", COPY_FROM, source, json!({}))];
            world.add_set(name, json!({"resources": resources})).await?;
            let set = world.verdict(name, "ReconciliationFailed").await?;
            assert!(message(&set).contains(problem), "{}", message(&set));
        }
        world.has_maps(&[]).await
    })
}
