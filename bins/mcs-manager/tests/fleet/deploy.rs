//! The Deployment in `deploy/`. Every scenario runs under the RBAC there.

use std::fs;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube_manager_testkit::{Objects, Process};

use crate::{
    fleet::{SYSTEM, deploy_dir, scenario},
    hub::{Beta, RECORD, order},
};

#[test]
fn the_deployments_arguments_work() -> Result<()> {
    scenario(async |fleet| {
        let member = &fleet.member;
        member.apply_yaml(&fs::read_to_string(deploy_dir().join("deployment.yaml"))?).await?;
        let deployment = member.wait_for::<Deployment>(SYSTEM, "mcs-manager", |_| true).await?;
        let container = &deployment.spec.unwrap().template.spec.unwrap().containers[0];
        let _manager = Process::spawn(
            fleet.command().arg("--kubeconfig=").args(container.args.iter().flatten()),
        )?;
        fleet.hub.create::<Beta>(RECORD, order("Join", 60)).await?;
        fleet.until_joined::<Beta>("True").await.map(drop)
    })
}

#[test]
fn the_manifests_need_no_cluster_and_move_to_another_namespace() -> Result<()> {
    deploy_tests::check_manifests(env!("CARGO_BIN_EXE_mcs-manager"), "fleet-system", &["hub"])
}
