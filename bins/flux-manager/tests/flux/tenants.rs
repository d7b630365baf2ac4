//! Sets that act as a ServiceAccount.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider as Provider, keys};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::world::{Manager, alone, condition, inventory, map, message, scenario};

#[test]
fn an_account_does_only_what_it_may() -> Result<()> {
    scenario(async |world, _| {
        world.create::<ServiceAccount>(&world.key("tenant"), json!({})).await?;
        let (tenant, vault) =
            (world.service_account(&world.ns, "tenant").await?, world.namespace("vault").await?);
        world
            .create::<Secret>(&format!("{vault}/token"), json!({"stringData": {"a": "b"}}))
            .await?;
        let annotations = json!({keys::COPY_FROM: format!("{vault}/token")});
        let metadata = json!({"name": "copy", "namespace": "$NS", "annotations": annotations});
        let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});

        world
            .add_set(
                "app",
                json!({"serviceAccountName": "tenant", "resources": [map("a", json!({}))]}),
            )
            .await?;
        let set = world.verdict("app", "ReconciliationFailed").await?;
        assert!(message(&set).contains(tenant.name()), "{}", message(&set));
        assert_eq!(inventory(&set), [""; 0]);
        world.has_maps(&[]).await?;

        tenant.allow_in(&world.ns, "", &["configmaps", "secrets"], &["*"]).await?;
        world.ready("app").await?;

        world.edit_set("app", json!({"resources": [copy]})).await?;
        assert!(
            message(&world.verdict("app", "ReconciliationFailed").await?).contains("forbidden")
        );
        assert!(world.read::<Secret>(&world.key("copy")).await?.is_null());
        world.has_maps(&["a"]).await?;

        tenant.allow_in(&vault, "", &["secrets"], &["get"]).await?;
        world.ready("app").await?;

        world.delete::<ServiceAccount>(&world.key("tenant")).await?;
        world.delete::<ResourceSet>(&world.key("app")).await?;
        world.until::<ResourceSet>(&world.key("app"), Value::is_null).await?;
        assert!(world.read::<Secret>(&world.key("copy")).await?.is_object(), "pruned as nobody");
        Ok(())
    })
}

#[test]
fn the_default_account_serves_sets_that_name_none() -> Result<()> {
    alone(async |world| {
        let mut command = world.command();
        command.arg("--default-service-account=beaten").env("DEFAULT_SERVICE_ACCOUNT", "fallback");
        // Were the manager's own identity used after all, nothing would leave the machine.
        command
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .env("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
        let manager = Manager::spawn(&mut command).await?;
        for (name, account, refusal) in [
            ("unnamed", Value::Null, ":fallback"),
            ("blank", json!(""), ":fallback"),
            ("named", json!("own"), ":own"),
            ("odd", json!("a:b"), "no name of a ServiceAccount"),
        ] {
            world
                .add_set(
                    name,
                    json!({"serviceAccountName": account, "resources": [map("a", json!({}))]}),
                )
                .await?;
            let set = world.verdict(name, "ReconciliationFailed").await?;
            assert!(message(&set).contains(refusal), "{}", message(&set));
        }
        world.has_maps(&[]).await?;

        // The account does not exist, so the fetch ends before any cloud or registry is asked.
        let spec = json!({"type": "ECRArtifactTag", "url": "oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/app"});
        world.create::<Provider>(&world.key("cloud"), json!({"spec": spec})).await?;
        let refusal = format!("ServiceAccount {} does not exist", world.key("fallback"));
        let has_failed =
            |it: &Value| message(it).contains(&refusal) || message(it).contains("cargo feature");
        world.until::<Provider>(&world.key("cloud"), has_failed).await?;
        manager.stop().await
    })
}

#[test]
fn only_a_trusted_namespace_lends_the_managers_rights() -> Result<()> {
    alone(async |world| {
        let start = async |flags: &[&str]| {
            let mut command = world.command();
            command.env_remove("TRUSTED_NAMESPACES").args(flags);
            // Were the manager's own identity used after all, nothing would leave the machine.
            command
                .env("AWS_EC2_METADATA_DISABLED", "true")
                .env("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
            Manager::spawn(&mut command).await
        };
        let manager = start(&[&format!("--trusted-namespaces=other, {}", world.ns)]).await?;
        world.add_set("app", json!({"resources": [map("a", json!({}))]})).await?;
        let before = world.ready("app").await?;
        manager.stop().await?;

        let manager = start(&[]).await?;
        let home = json!({"spec": {"resources": [map("from-home", json!({}))]}});
        world.create::<ResourceSet>("flux-system/home", world.here(&home)).await?;
        world.edit_set("app", json!({"resources": [map("b", json!({}))]})).await?;
        let set = world.verdict("app", "ServiceAccountRequired").await?;
        assert_eq!(
            (inventory(&set), &condition(&set, "Stalled")["status"]),
            (inventory(&before), &json!("True"))
        );
        assert!(message(&set).contains(&format!("--trusted-namespaces={}", world.ns)), "{set}");
        world.delete::<ResourceSet>(&world.key("app")).await?;
        world.until::<ResourceSet>(&world.key("app"), Value::is_null).await?;
        world.has_maps(&["a", "from-home"]).await?;

        let spec = json!({"type": "ECRArtifactTag", "url": "oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/app"});
        world.create::<Provider>(&world.key("cloud"), json!({"spec": spec})).await?;
        let is_stalled =
            |it: &Value| condition(it, "Stalled")["reason"] == "ServiceAccountRequired";
        world.until::<Provider>(&world.key("cloud"), is_stalled).await?;
        manager.stop().await
    })
}
