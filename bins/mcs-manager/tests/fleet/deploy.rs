//! The manifests in `deploy/`. Every other scenario runs under their RBAC.

use std::process::Command;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube_manager_testkit::{Process, Programs};

use crate::{
    fleet::{SYSTEM, deploy_dir, scenario},
    hub::{Beta, RECORD, order},
    objects::Objects,
};

#[test]
fn the_kustomization_is_a_restricted_pod_with_arguments_that_work() -> Result<()> {
    scenario(async |fleet| {
        let (member, cache) = (&fleet.member, tempfile::tempdir()?);
        let labels = "{pod-security.kubernetes.io/warn: restricted}";
        let metadata = format!("{{name: {SYSTEM}, labels: {labels}}}");
        member
            .apply_yaml(&format!("{{apiVersion: v1, kind: Namespace, metadata: {metadata}}}"))
            .await?;

        let kubectl = Process::spawn(
            (Command::new(Programs::locate()?.kubectl()).env_clear())
                .env("KUBECONFIG", member.kubeconfig())
                .args(["apply", "--server-side", "--warnings-as-errors", "--cache-dir"])
                .args([cache.path(), "--kustomize".as_ref(), &deploy_dir()]),
        )?;
        assert!(kubectl.wait_exit().await?.success(), "{}", kubectl.log());

        let deployment = member.wait_for::<Deployment>(SYSTEM, "mcs-manager", |_| true).await?;
        let container = &deployment.spec.unwrap().template.spec.unwrap().containers[0];
        let _manager = Process::spawn(
            fleet.command().arg("--kubeconfig=").args(container.args.iter().flatten()),
        )?;
        fleet.hub.create::<Beta>(RECORD, order("Join", 60)).await?;
        fleet.until_joined::<Beta>("True").await.map(drop)
    })
}
