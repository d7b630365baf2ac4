//! Labels on Nodes, and the oldest kubelet.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube_manager_testkit::Objects;
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::{Value, json};

use crate::tenant::{NAME, Tenant, scenario};

const DISTRIBUTION: &str = "x-kubernetes.io/distribution";

pub(crate) fn node(image: &str, kubelet: &str) -> Value {
    json!({"status": {"nodeInfo": {"osImage": image, "kubeletVersion": kubelet}}})
}

pub(crate) async fn until_oldest(tenant: &Tenant, version: Value) -> Result<Value> {
    let says = |it: &Value| it["status"]["versions"]["oldestNodeVersion"] == version;
    tenant.seed.until::<Cluster>(NAME, says).await
}

#[test]
fn every_node_gets_the_labels_and_a_known_image_its_distribution() -> Result<()> {
    scenario(async |tenant| {
        let user = &tenant.user;
        let manager = tenant.start_ready(&[r#"-node-labels={"tier": "gold"}"#]).await?;
        let until = async |name, labels: Value| {
            user.until::<Node>(name, |it| it["metadata"]["labels"] == labels).await
        };
        for (name, image) in
            [("a", "Ubuntu 22.04.2 LTS"), ("b", "Rocky Linux 8.7"), ("c", "Haiku"), ("d", "")]
        {
            user.create::<Node>(name, node(image, "v1.27.2")).await?;
        }
        until("a", json!({"tier": "gold", DISTRIBUTION: "ubuntu"})).await?;
        until("b", json!({"tier": "gold", DISTRIBUTION: "rockylinux"})).await?;
        until("c", json!({"tier": "gold"})).await?;
        until("d", json!({"tier": "gold"})).await?;

        let edit = json!({"metadata": {"labels": {"tier": null, DISTRIBUTION: "x", "own": "1"}}});
        user.patch::<Node>("a", edit.clone()).await?;
        user.patch::<Node>("c", edit).await?;
        user.set_status::<Node>(
            "d",
            json!({"nodeInfo": {"osImage": "Red Hat Enterprise Linux 9"}}),
        )
        .await?;

        until("a", json!({"tier": "gold", DISTRIBUTION: "ubuntu", "own": "1"})).await?;
        until("c", json!({"tier": "gold", DISTRIBUTION: "x", "own": "1"})).await?;
        until("d", json!({"tier": "gold", DISTRIBUTION: "rhel"})).await?;
        tenant.assert_settles().await?;
        let event = user.event("c", "ApplyingLabelsFailed").await?;
        assert_eq!(event["source"]["component"], "kkp-node-labeler");
        assert_eq!((&event["type"], &event["count"]), (&json!("Warning"), &json!(1)));
        manager.stop().await
    })
}

#[test]
fn the_oldest_kubelet_is_reported_and_the_rest_of_the_cluster_survives() -> Result<()> {
    scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let condition = json!({"status": "True", "kubermaticVersion": "v2", "lastHeartbeatTime": "9999-12-31T23:59:59Z"});
        let theirs =
            json!({"userName": "someone", "conditions": {"EtcdClusterInitialized": condition}});
        seed.set_status::<Cluster>(NAME, theirs).await?;
        let before = seed.read::<Cluster>(NAME).await?;
        let manager = tenant.start_ready(&["-ccm-migration"]).await?;

        for (name, kubelet) in [("a", "v1.25.11"), ("b", "v1.25.3"), ("c", "junk")] {
            user.create::<Node>(name, node("Ubuntu", kubelet)).await?;
        }
        until_oldest(tenant, "1.25.3".into()).await?;
        user.set_status::<Node>("b", json!({"nodeInfo": {"kubeletVersion": "v1.26.0"}})).await?;
        until_oldest(tenant, "1.25.11".into()).await?;
        user.purge::<Node>("").await?;
        let after = until_oldest(tenant, Value::Null).await?;

        for part in ["/spec", "/status/userName", "/status/versions", "/status/address"] {
            assert_eq!(after.pointer(part), before.pointer(part));
        }
        assert_eq!(after["status"]["conditions"]["EtcdClusterInitialized"], condition);

        // The CRD requires the other versions beside ours.
        user.create::<Node>("a", node("Ubuntu", "v1.27.0")).await?;
        until_oldest(tenant, "1.27.0".into()).await?;
        seed.set_status::<Cluster>(NAME, json!({"versions": null})).await?;
        until_oldest(tenant, "1.27.0".into()).await?;
        manager.stop().await
    })
}
