//! The example operators, as processes against real API servers.

mod answers;
mod cronjob;
mod database;
mod frozen;
mod manifests;
mod plans;
mod smoke;
mod soak;

use std::{path::Path, process::Command};

use anyhow::Result;
use examples::{Claim, ClaimSpec};
use kube::CustomResourceExt;
use kube_manager::{Cluster, ClusterConfig};
use kube_manager_testkit::{ControlPlane, Process};

fn run(program: &str, kubeconfig: &Path, args: &[&str]) -> Result<Process> {
    let mut command = Command::new(program);
    command.args(args).env("KUBECONFIG", kubeconfig);
    Process::spawn(
        command.env("METRICS_ADDRESS", "127.0.0.1:0").env("HEALTH_ADDRESS", "127.0.0.1:0"),
    )
}

/// A fresh namespace that can hold Claims, and the administrator's view of it.
async fn claims_namespace(plane: &ControlPlane) -> Result<(String, Cluster)> {
    plane.install_crds([Claim::crd()]).await?;
    let namespace = plane.namespace("claims").await?;
    let admin = ClusterConfig::from(plane.config()).connect().await?.in_namespace(&namespace);
    Ok((namespace, admin))
}

fn claim(name: &str) -> Claim {
    Claim::new(name, ClaimSpec { purpose: "testing".into() })
}
