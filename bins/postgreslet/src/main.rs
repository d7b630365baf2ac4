//! Turns PostgreSQL orders from a control cluster into databases in a service cluster.

mod manifests;
mod settings;

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use kube_manager::{
    Cluster, ClusterConfig, Diagnostics, Error, Lease, Manager, Tls, Webhooks,
    flags::{Logging, Syntax},
};
use kube_manager_postgreslet_controllers::{etcd, postgres, webhook};

use crate::settings::Settings;

const SERVICE_LEASE: &str = "908dd13e.fits.cloud";
const CONTROL_LEASE: &str = "4d69ceab.fits.cloud";
const GRACE_PERIOD: Duration = Duration::from_secs(8);

#[tokio::main]
async fn main() -> ExitCode {
    if kube_manager::manifests::is_asked_for() {
        return kube_manager::manifests::command(manifests::bases).await;
    }
    let settings = Syntax::Env.parse::<Settings>();
    Logging::new().verbosity(settings.postgreslet_verbosity).init();
    Manager::launch_or_plan(&settings.plan, async {
        let control = ClusterConfig::from_kubeconfig(&settings.controlplane_kubeconfig);
        let control = connect("control", control).await.context("CONTROLPLANE_KUBECONFIG")?;
        let service = settings.kubeconfig.clone().unwrap_or_default();
        let service = connect("service", ClusterConfig::from_kubeconfig_or_infer(service)).await?;
        wire(&settings, &control, &service)
    })
    .await
}

fn wire(settings: &Settings, control: &Cluster, service: &Cluster) -> anyhow::Result<Manager> {
    let manager = Manager::new("postgreslet")
        .elect(lease(settings, service, SERVICE_LEASE))
        .elect(lease(settings, control, CONTROL_LEASE))
        .metrics(&settings.metrics_addr_svc_mgr)
        .diagnostics(Diagnostics::new(&settings.metrics_addr_ctrl_mgr))
        .webhooks(webhooks(settings))
        .grace_period(GRACE_PERIOD);
    let installation = &settings.installation;
    let manager = etcd::add(manager, service, etcd::Options::new(installation)?);
    Ok(postgres::add(manager, control, service, postgres::Options::new(installation)?))
}

async fn connect(name: &str, config: Result<ClusterConfig, Error>) -> Result<Cluster, Error> {
    // The file may be called `manager`, which is also the Go program's field manager.
    config?.name(name).field_manager("postgreslet").connect().await
}

fn webhooks(settings: &Settings) -> Webhooks {
    let options = settings.webhook();
    if !options.fs_group_change_policy && options.spread.is_none() {
        return Webhooks::new("0");
    }
    let tls = settings.webhook_cert_dir.iter().fold(Tls::new(), Tls::directory);
    Webhooks::new(&settings.webhook_addr).tls(tls).add(webhook::pods(options))
}

fn lease(settings: &Settings, cluster: &Cluster, name: &str) -> Option<Lease> {
    let namespace = settings.installation.namespace();
    settings.enable_leader_election.then(|| Lease::new(cluster, name).or_in_namespace(namespace))
}
