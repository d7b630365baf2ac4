//! The manifests in `deploy/`. Every other scenario runs under their RBAC.

use std::process::Command;

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Namespace};
use kube_manager_testkit::{Objects, Process, Programs};
use serde_json::json;

use crate::tenant::{Manager, NAMESPACE, deploy_dir, scenario};

#[test]
fn the_kustomization_is_a_restricted_pod_with_arguments_that_work() -> Result<()> {
    scenario(async |tenant| {
        let (seed, cache) = (&tenant.seed, tempfile::tempdir()?);
        let labels = json!({"pod-security.kubernetes.io/warn": "restricted"});
        seed.patch::<Namespace>(NAMESPACE, json!({"metadata": {"labels": labels}})).await?;

        let kubectl = Process::spawn(
            (Command::new(Programs::locate()?.kubectl()).env_clear())
                .env("KUBECONFIG", seed.kubeconfig())
                .args(["apply", "--server-side", "--warnings-as-errors", "--cache-dir"])
                .args([cache.path(), "--kustomize".as_ref(), &deploy_dir()]),
        )?;
        assert!(kubectl.wait_exit().await?.success(), "{}", kubectl.log());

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
