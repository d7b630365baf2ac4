//! The seed's Constraints, and their copies for Gatekeeper.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use kube_manager::{ClusterConfig, Manager};
use kube_manager_testkit::Objects;
use kube_manager_user_cluster_api::constraints::{Constraint, FINALIZER};
use kube_manager_user_cluster_controllers::constraint_syncer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tenant::{NAMESPACE, Tenant, scenario};

/// Two kinds such as Gatekeeper makes at run time, with plurals that no rule would guess.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "constraints.gatekeeper.sh",
    version = "v1beta1",
    kind = "Labels",
    plural = "labels"
)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct LabelsSpec {}

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "constraints.gatekeeper.sh", version = "v1beta1", kind = "Quota", plural = "quota")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct QuotaSpec {}

pub(crate) async fn install_kinds(tenant: &Tenant) -> Result<()> {
    tenant.user.install_crds([Labels::crd(), Quota::crd()]).await?;
    tenant.user.purge::<Labels>("").await?;
    tenant.user.purge::<Quota>("").await
}

async fn remove_kinds(tenant: &Tenant) -> Result<()> {
    for name in [Labels::crd_name(), Quota::crd_name()] {
        if tenant.user.read::<CustomResourceDefinition>(name).await?.is_object() {
            tenant.user.delete::<CustomResourceDefinition>(name).await?;
            tenant.user.until::<CustomResourceDefinition>(name, Value::is_null).await?;
        }
    }
    Ok(())
}

pub(crate) fn constraint(mut spec: Value) -> Value {
    spec["constraintType"] = "Labels".into();
    json!({"spec": spec})
}

#[test]
fn a_copy_follows_its_constraint_from_before_its_kind_exists_until_after() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user, key) = (&tenant.seed, &tenant.user, &format!("{NAMESPACE}/owned"));
        remove_kinds(tenant).await?;
        let manager = tenant.start_ready(&["-opa-integration"]).await?;
        let edit = async |spec: Value| seed.patch::<Constraint>(key, json!({"spec": spec})).await;
        let until =
            async |spec: Value| user.until::<Labels>("owned", |it| it["spec"] == spec).await;
        let spec = json!({
            "enforcementAction": "dryrun",
            "match": {"kinds": [{"kinds": ["Namespace"]}], "excludedNamespaces": ["kube-system"]},
            "parameters": {"labels": ["owner"], "message": "say whose it is"},
        });
        let bad = constraint(json!({"parameters": {"rawJSON": "[]"}}));
        seed.create::<Constraint>(&format!("{NAMESPACE}/bad"), bad).await?;
        seed.create::<Constraint>("default/foreign", constraint(json!({}))).await?;
        seed.create::<Constraint>(key, constraint(spec.clone())).await?;
        seed.until::<Constraint>(key, |it| it["metadata"]["finalizers"][0] == FINALIZER).await?;
        manager.wait_for_log("cannot find constraints.gatekeeper.sh/v1beta1 Labels").await?;

        user.install_crds([Labels::crd()]).await?;
        until(spec).await?;
        manager.wait_for_log("spec.parameters.rawJSON must be").await?;

        let theirs = json!({"metadata": {"labels": {"theirs": "yes"}}, "spec": {"more": 1}});
        user.patch::<Labels>("owned", theirs).await?;
        edit(json!({
            "enforcementAction": null,
            "match": {"excludedNamespaces": null},
            "parameters": {"rawJSON": r#"{"labels": ["team"], "limit": null}"#},
        }))
        .await?;
        let kinds = json!({"kinds": [{"kinds": ["Namespace"]}]});
        let parameters = json!({"labels": ["team"], "limit": null});
        until(json!({"match": kinds, "parameters": parameters, "more": 1})).await?;
        edit(json!({"match": null, "parameters": null})).await?;
        let copy = until(json!({"more": 1})).await?;
        assert_eq!(copy["metadata"]["labels"]["theirs"], "yes");
        assert_eq!(user.all::<Labels>("").await?.len(), 1);

        edit(json!({"disabled": true})).await?;
        user.until::<Labels>("owned", Value::is_null).await?;
        edit(json!({"disabled": false})).await?;
        until(json!({})).await?;

        remove_kinds(tenant).await?;
        seed.delete::<Constraint>(key).await?;
        seed.until::<Constraint>(key, Value::is_null).await?;
        manager.stop().await
    })
}

/// The controller alone, so that it can look again sooner than in the binary.
#[test]
fn a_copy_is_restored_and_one_of_an_earlier_type_is_removed() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user, key) = (&tenant.seed, &tenant.user, &format!("{NAMESPACE}/moving"));
        install_kinds(tenant).await?;
        let run_until = async |work: std::pin::Pin<&mut dyn Future<Output = Result<()>>>| {
            let on_user = ClusterConfig::from(tenant.on_user.config()).connect().await?;
            let on_seed =
                ClusterConfig::from(tenant.on_seed.config()).name("seed").connect().await?;
            let (seed_namespace, recheck) = (NAMESPACE.into(), Duration::from_millis(300));
            let options = constraint_syncer::Options { seed_namespace, recheck, pause: None };
            let manager =
                constraint_syncer::add(Manager::new("alone"), &on_user, &on_seed, options);
            let mut outcome = Err(anyhow::anyhow!("the manager ended by itself"));
            manager.run_until(async { outcome = work.await }).await?;
            outcome
        };
        let spec = json!({"parameters": {"a": 1}});
        seed.create::<Constraint>(key, constraint(spec.clone())).await?;

        run_until(std::pin::pin!(async {
            let restored = async || user.until::<Labels>("moving", |it| it["spec"] == spec).await;
            restored().await?;
            user.patch::<Labels>("moving", json!({"spec": {"parameters": {"b": 2}}})).await?;
            restored().await?;
            user.delete::<Labels>("moving").await?;
            restored().await.map(drop)
        }))
        .await?;

        seed.patch::<Constraint>(key, json!({"spec": {"constraintType": "Quota"}})).await?;
        run_until(std::pin::pin!(async {
            user.until::<Quota>("moving", Value::is_object).await?;
            assert!(user.read::<Labels>("moving").await?.is_null());
            seed.delete::<Constraint>(key).await?;
            seed.until::<Constraint>(key, Value::is_null).await?;
            assert!(user.read::<Quota>("moving").await?.is_null());
            Ok(())
        }))
        .await
    })
}
