//! `dependsOn`.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Event, Secret, ServiceAccount},
};
use kube_manager_flux_api::ResourceSet;
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::{
    health::rolled_out,
    world::{Manager, World, alone, condition, deployment, map, message, scenario},
};

async fn held(world: &World, name: &str, because: &str) -> Result<Value> {
    world
        .until::<ResourceSet>(&world.key(name), |set| {
            condition(set, "Ready")["reason"] == "DependencyNotReady"
                && message(set).contains(because)
        })
        .await
}

#[test]
fn existence_health_and_an_expression_each_hold_a_set_back() -> Result<()> {
    alone(async |world| {
        let manager = Manager::spawn(world.command().arg("--requeue-dependency=100ms")).await?;
        let depends_on = json!([
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": "$NS", "readyExpr": "ignored ("},
            {"apiVersion": "apps/v1", "kind": "Deployment", "name": "db", "namespace": "$NS", "ready": true},
            {
                "apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": "$NS", "ready": true,
                "readyExpr": "kind == 'ConfigMap' && data.open.lowerAscii() == 'yes'",
            },
        ]);
        world
            .add_set("app", json!({"dependsOn": depends_on, "resources": [map("made", json!({}))]}))
            .await?;
        held(world, "app", "gate is not ready: it does not exist").await?;

        world.create::<ConfigMap>(&world.key("gate"), json!({})).await?;
        world.create::<Deployment>(&world.key("db"), world.here(&deployment("db"))).await?;
        held(world, "app", "db is not ready: it is InProgress").await?;
        world.set_status::<Deployment>(&world.key("db"), rolled_out(1)).await?;
        held(world, "app", "readyExpr failed").await?;
        world.patch::<ConfigMap>(&world.key("gate"), json!({"data": {"open": "no"}})).await?;
        held(world, "app", "readyExpr is false").await?;
        world.audit().assert_settles(&world.account).await?;
        world.has_maps(&["gate"]).await?;

        world.patch::<ConfigMap>(&world.key("gate"), json!({"data": {"open": "YES"}})).await?;
        world.ready("app").await?;
        let events = world.api::<Event>(&world.ns).list(&Default::default()).await?.items;
        let waits: Vec<_> =
            events.iter().filter(|it| it.data["reason"] == "DependencyNotReady").collect();
        assert_eq!(
            json!([waits.len(), waits[0].data["count"], waits[0].data["type"]]),
            json!([1, 1, "Normal"])
        );
        manager.stop().await
    })
}

#[test]
fn a_set_that_waits_for_another_needs_no_poll() -> Result<()> {
    alone(async |world| {
        let manager = Manager::spawn(world.command().arg("--requeue-dependency=1h")).await?;
        let base = json!({"apiVersion": "fluxcd.controlplane.io/v1", "kind": "ResourceSet", "name": "base", "namespace": "$NS", "ready": true});
        world.add_set("app", json!({"dependsOn": [base]})).await?;
        held(world, "app", "does not exist").await?;
        world.add_set("base", json!({"resourcesTemplate": "<< broken"})).await?;
        held(world, "app", "InProgress").await?;

        world.edit_set("base", json!({"resourcesTemplate": ""})).await?;
        world.ready("app").await?;
        manager.stop().await
    })
}

#[test]
fn a_bad_expression_stalls_and_a_foreign_secret_shows_no_data() -> Result<()> {
    scenario(async |world, _| {
        let vault = world.namespace("vault").await?;
        let applied =
            json!({"kubectl.kubernetes.io/last-applied-configuration": "pin", "other": "x"});
        for namespace in [&vault, &world.ns] {
            let secret =
                json!({"metadata": {"annotations": applied}, "stringData": {"pin": "1234"}});
            world.create::<Secret>(&format!("{namespace}/s"), secret).await?;
        }
        let add = async |name: &str, namespace: &str, expression: &str| {
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "name": "s", "namespace": namespace, "ready": true, "readyExpr": expression});
            world.add_set(name, json!({"dependsOn": [secret]})).await
        };
        let guess = "string(base64.decode(data.pin)) == '1234'";
        add("own", "$NS", guess).await?;
        add("foreign", &vault, guess).await?;
        add("annotations", "$NS", "size(metadata.annotations) == 1").await?;
        add("bad", "$NS", "data.pin ==").await?;

        world.ready("own").await?;
        world.ready("annotations").await?;
        held(world, "foreign", "readyExpr failed").await?;
        let bad = world.verdict("bad", "InvalidCELExpression").await?;
        assert_eq!(condition(&bad, "Stalled")["status"], "True");
        assert_eq!(bad["status"]["conditions"][0]["type"], "Stalled");
        Ok(())
    })
}

#[test]
fn a_dependency_is_read_as_the_sets_account_and_an_expression_sees_managed_fields() -> Result<()> {
    scenario(async |world, _| {
        world.create::<ServiceAccount>(&world.key("tenant"), json!({})).await?;
        let tenant = world.service_account(&world.ns, "tenant").await?;
        world.create::<ConfigMap>(&world.key("gate"), json!({"data": {"a": "1"}})).await?;
        let mut gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gate", "namespace": "$NS", "ready": true});
        world
            .add_set("plain", json!({"serviceAccountName": "tenant", "dependsOn": [gate]}))
            .await?;
        gate["readyExpr"] = "metadata.managedFields.first().hasValue()".into();
        world
            .add_set("curious", json!({"serviceAccountName": "tenant", "dependsOn": [gate]}))
            .await?;

        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "name": "resourcesets.fluxcd.controlplane.io", "ready": true,
        });
        let absent =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "namespace": "$NS"});
        for (name, dependency) in [("public", crd), ("guess", absent)] {
            world
                .add_set(name, json!({"serviceAccountName": "tenant", "dependsOn": [dependency]}))
                .await?;
        }

        world.ready("public").await?;
        for name in ["plain", "curious", "guess"] {
            held(world, name, "forbidden").await?;
        }
        tenant.allow_in(&world.ns, "", &["configmaps"], &["get"]).await?;
        world.ready("plain").await?;
        world.ready("curious").await.map(drop)
    })
}
