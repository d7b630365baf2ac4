//! Cluster API's infrastructure provider for vSphere.

mod controllers;
mod listeners;
mod settings;

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use kube_manager::{Cluster, ClusterConfig, Key, Lease, Manager, Pool, flags::Syntax};
use kube_manager_vsphere_controllers::{Modes, Provider};

use crate::settings::Settings;

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::PflagNormalized.parse::<Settings>();
    let level = settings.logs.logging().init();
    Manager::launch(async {
        settings.check()?;
        let (home, namespace) = (connect(&settings).await?, settings.own_namespace());
        let modes = Modes::detect(&home).await?;
        tracing::info!(govmomi = modes.govmomi, supervisor = modes.supervisor, "found the modes");
        let provider = Provider::new(&home, &namespace, modes, pool(&settings, &home)?)
            .watch_filter(settings.watch_filter.trim())
            .sync_period(settings.sync_period.get());

        let manager = Manager::new("vsphere-manager")
            .elect(lease(&settings, &home, &namespace))
            .grace_period(Duration::from_secs(8));
        let manager = listeners::mount(manager, &settings, &home, modes, level);
        controllers::mount(manager, &settings, &provider, modes).await
    })
    .await
}

async fn connect(settings: &Settings) -> Result<Cluster> {
    let mut config =
        ClusterConfig::from_kubeconfig_or_infer(&settings.kubeconfig)?.name("management");
    if let Some((rate, burst)) = settings.home_rate() {
        config = config.rate_limit(rate, burst);
    }
    Ok(config.connect().await?.in_namespace(settings.namespace.trim()))
}

fn pool(settings: &Settings, home: &Cluster) -> Result<Pool> {
    let (rate, burst) = settings.workload_rate();
    let mut pool = Pool::cluster_api(home).configure(move |config| config.rate_limit(rate, burst));
    if let (Some(namespace), Some(name), Some(uid)) =
        (&settings.pod_namespace, &settings.own_pod_name, &settings.pod_uid)
    {
        pool = pool.own_pod(Key::new(namespace, name), uid);
    }
    Ok(pool.start()?)
}

fn lease(settings: &Settings, home: &Cluster, namespace: &str) -> Option<Lease> {
    let lease = Lease::new(home, &settings.leader_election_id).in_namespace(namespace).timing(
        settings.leader_elect_lease_duration.get(),
        settings.leader_elect_renew_deadline.get(),
        settings.leader_elect_retry_period.get(),
    );
    settings.leader_elect.then_some(lease)
}
