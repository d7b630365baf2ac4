//! Which release of the platform the manager follows.

use anyhow::Result;
use k8s_openapi::{
    api::apps::v1::DaemonSet,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube_manager_testkit::Objects;
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::{Value, json};

use crate::tenant::{Manager, NAME, fresh_scenario, release};

const FLAGS: &[&str] = &["-enable-ssh-key-agent", "-tunneling-agent-ip=100.64.30.10"];

#[test]
fn the_platforms_images_have_the_seeds_release_and_another_line_gets_no_write() -> Result<()> {
    fresh_scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        let handled_by =
            async |it: Value| seed.set_status::<Cluster>(NAME, json!({"conditions": it})).await;
        let annotate = async |version: Value| {
            let patch =
                json!({"metadata": {"annotations": {"app.kubernetes.io/version": version}}});
            seed.patch::<Crd>("clusters.kubermatic.k8c.io", patch).await
        };
        let assert_ends = async |manager: Manager, cause: &str| {
            assert_eq!(manager.wait_exit().await?.code(), Some(1));
            assert!(manager.log().contains(cause), "{}", manager.log());
            anyhow::Ok(())
        };
        let assert_tags = async |tag: &str| {
            for (name, container) in [("envoy-agent", 1), ("user-ssh-keys-agent", 0)] {
                let set = user.read::<DaemonSet>(&format!("kube-system/{name}")).await?;
                let image = &set["spec"]["template"]["spec"]["containers"][container]["image"];
                assert!(image.as_str().unwrap().ends_with(tag), "{image}");
            }
            anyhow::Ok(())
        };

        let (on_seed, on_user) = (seed.audit(), user.audit());
        for version in ["v2.23.0", "v2.32.0"] {
            handled_by(release(version)).await?;
            assert_ends(tenant.start(FLAGS)?, &format!("{version} is not supported")).await?;
        }
        handled_by(Value::Null).await?;
        assert_ends(tenant.start(FLAGS)?, "set -kubermatic-release").await?;
        assert!(on_seed.writes(&tenant.on_seed).await?.is_empty());
        assert!(on_user.requests(&tenant.on_user).await?.is_empty());

        // No seed controller has handled a new Cluster.
        annotate("v2.31.2".into()).await?;
        let manager = tenant.start_ready(FLAGS).await?;
        annotate(Value::Null).await?;
        assert_tags(":v2.31.2").await?;

        handled_by(release("v2.31.4")).await?;
        assert_ends(manager, "the seed now runs Kubermatic v2.31.4").await?;
        let manager = tenant.start_ready(FLAGS).await?;
        assert_tags(":v2.31.4").await?;
        manager.stop().await
    })
}
