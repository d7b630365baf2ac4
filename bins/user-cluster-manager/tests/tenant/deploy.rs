//! The Deployment in `deploy/`. Every scenario runs under the RBAC there.

use std::{fs, process::Command};

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;

use crate::tenant::{Manager, NAMESPACE, deploy_dir, scenario};

#[test]
fn the_deployments_arguments_work() -> Result<()> {
    scenario(async |tenant| {
        let seed = &tenant.seed;
        seed.apply_yaml(&fs::read_to_string(deploy_dir().join("deployment.yaml"))?).await?;
        let found =
            seed.wait_for::<Deployment>(NAMESPACE, "user-cluster-manager", |_| true).await?;
        let container = &found.spec.unwrap().template.spec.unwrap().containers[0];
        // The test's own paths, hosts and listeners come last, and so win.
        let mut command = Command::new(tenant.command().get_program());
        command.env_clear().args(container.args.iter().flatten()).args(tenant.command().get_args());
        let manager = Manager::spawn(&mut command)?;
        manager.until_ready().await?;
        manager.stop().await
    })
}

#[test]
fn the_manifests_need_no_cluster_and_move_to_another_namespace() -> Result<()> {
    deploy_tests::check_manifests(
        env!("CARGO_BIN_EXE_user-cluster-manager"),
        "cluster-demo",
        &["infra", "user"],
    )
}
