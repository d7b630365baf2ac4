//! From settings to the two clusters. Nothing here sends a request.

use anyhow::{Context, Result};
use kube_manager::{Cluster, ClusterConfig, Error};

use crate::settings::Settings;

pub(crate) struct Clusters {
    pub(crate) control: Cluster,
    pub(crate) service: Cluster,
}

impl Clusters {
    pub(crate) async fn connect(settings: &Settings) -> Result<Self> {
        let control = ClusterConfig::from_kubeconfig(&settings.controlplane_kubeconfig);
        Ok(Self {
            control: connect("control", control).await.context("CONTROLPLANE_KUBECONFIG")?,
            service: connect("service", ClusterConfig::infer()).await?,
        })
    }
}

async fn connect(name: &str, config: Result<ClusterConfig, Error>) -> Result<Cluster, Error> {
    // The file may be called `manager`, which is also the Go program's field manager.
    config?.name(name).field_manager("postgreslet").connect().await
}
