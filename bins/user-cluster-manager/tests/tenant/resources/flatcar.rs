use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Node, rbac::v1::ClusterRole};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use super::{created, having, until_all};
use crate::{nodes::node, tenant::scenario};

const OPERATOR: &str = "kube-system/flatcar-linux-update-operator";

pub(super) fn flatcar_node() -> Value {
    node("Flatcar Container Linux by Kinvolk 3510.2.2 (Oklo)", "v1.27.2")
}

fn window(operator: &Value) -> Vec<&Value> {
    let env = operator["spec"]["template"]["spec"]["containers"][0]["env"].as_array();
    let set =
        env.into_iter().flatten().filter(|it| it["name"].to_string().contains("REBOOT_WINDOW"));
    set.map(|variable| &variable["value"]).collect()
}

#[test]
fn the_update_operator_runs_while_there_is_a_flatcar_node() -> Result<()> {
    scenario(async |tenant| {
        let flags = ["-update-window-start=Mon 02:00", "-update-window-length=1h"];
        let (user, manager) = (&tenant.user, tenant.start_ready(&flags).await?);
        tenant.assert_settles().await?;
        let audit = user.audit();
        user.create::<Node>("ubuntu", node("Ubuntu 22.04.2 LTS", "v1.27.2")).await?;
        user.create::<Node>("a", flatcar_node()).await?;
        user.create::<Node>("b", flatcar_node()).await?;
        user.until::<Deployment>(OPERATOR, |it| window(it) == ["Mon 02:00", "1h"]).await?;
        tenant.assert_settles().await?;
        let objects = having(&created(tenant, &audit).await?, &["flatcar"], 11);

        // It repairs its objects, and one node is enough for that.
        user.until::<Node>("b", |it| it["metadata"]["labels"].is_object()).await?;
        user.delete::<Node>("a").await?;
        user.delete::<ClusterRole>("flatcar-linux-update-agent").await?;
        user.patch::<Deployment>(OPERATOR, json!({"spec": {"replicas": 0}})).await?;
        user.until::<Deployment>(OPERATOR, |it| it["spec"]["replicas"] == 1).await?;
        until_all(tenant, &objects, true).await?;

        user.patch::<Node>("b", json!({"metadata": {"finalizers": ["example.test/hold"]}})).await?;
        user.delete::<Node>("b").await?;
        until_all(tenant, &objects, false).await?;
        user.create::<Node>("c", flatcar_node()).await?;
        until_all(tenant, &objects, true).await?;
        manager.stop().await?;

        let manager = tenant.start(&[])?;
        user.until::<Deployment>(OPERATOR, |it| it.is_object() && window(it).is_empty()).await?;
        manager.stop().await?;

        // The last node goes while no manager runs.
        user.delete::<Node>("c").await?;
        let _manager = tenant.start(&[])?;
        until_all(tenant, &objects, false).await
    })
}
