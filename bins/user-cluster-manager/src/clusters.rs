//! From settings to the three clusters. Nothing here sends a request.

use anyhow::{Context, Result, ensure};
use kube_manager::{Cluster, ClusterConfig, kube::Config};

use crate::settings::Settings;

pub(crate) async fn user(kubeconfig: &str) -> Result<Cluster> {
    Ok(ClusterConfig::from_kubeconfig_or_infer(kubeconfig)?.name("user").connect().await?)
}

/// Never `KUBECONFIG`, which names the user cluster.
pub(crate) async fn seed(kubeconfig: &str) -> Result<Cluster> {
    let config = match kubeconfig {
        "" => Config::incluster().context("it is required outside a Pod")?.into(),
        path => ClusterConfig::from_kubeconfig(path)?,
    };
    Ok(config.name("seed").connect().await?)
}

pub(crate) async fn infra(settings: &Settings) -> Result<Option<Cluster>> {
    if !settings.kv_vmi_eviction_controller {
        return Ok(None);
    }
    let path = &settings.kv_infra_kubeconfig;
    ensure!(!path.is_empty(), "it is required with -kv-vmi-eviction-controller");
    Ok(Some(Cluster::from_kubeconfig("infra", path).await?))
}
