//! A cluster that flux-manager can run on, for the demo and the benchmark.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use kube_manager_testkit::{ControlPlane, Objects, User, free_port};
use serde_json::json;

pub(crate) const NAMESPACE: &str = "flux-system";

pub(crate) struct Home {
    pub(crate) plane: ControlPlane,
    pub(crate) account: User,
    pub(crate) web_port: u16,
}

impl Home {
    pub(crate) async fn start(plane: ControlPlane, deploy: &Path) -> Result<Self> {
        plane.install_crds_from(deploy.join("crds")).await?;
        plane.create::<Namespace>(NAMESPACE, json!({})).await?;
        plane.apply_yaml(&fs::read_to_string(deploy.join("rbac.yaml"))?).await?;
        let account = plane.service_account(NAMESPACE, "flux-operator").await?;
        Ok(Self { plane, account, web_port: free_port()? })
    }

    /// The manager, with every listener on loopback and no event leaving the cluster.
    pub(crate) fn command(&self, program: &Path, metrics: &str) -> Command {
        let mut command = Command::new(program);
        (command.env_clear())
            .env("KUBECONFIG", self.account.kubeconfig())
            .env("NOTIFICATIONS_DISABLED", "true")
            .env("WEB_SERVER_BIND_HOST", "127.0.0.1")
            .env("WEB_SERVER_PORT", self.web_port.to_string())
            .args(["--health-addr=0", "--metrics-addr", metrics]);
        command
    }
}
