//! The management cluster with its Lease and modes, and the workload clusters.

use anyhow::{Context, Result, ensure};
use kube_manager::{Cluster, ClusterConfig, Key, Lease, Pool};
use kube_manager_vsphere_controllers::{Modes, Provider};

use crate::settings::{MULTI_NETWORKS, NODE_AUTO_PLACEMENT, Settings};

pub(crate) async fn connect(settings: &Settings) -> Result<Cluster> {
    let mut config =
        ClusterConfig::from_kubeconfig_or_infer(&settings.kubeconfig)?.name("management");
    if let Some((rate, burst)) = settings.home_rate() {
        config = config.rate_limit(rate, burst);
    }
    Ok(config.connect().await?.in_namespace(settings.namespace.trim()))
}

pub(crate) async fn modes(settings: &Settings, home: &Cluster) -> Result<Modes> {
    let modes = Modes::detect(home).await?;
    tracing::info!(govmomi = modes.govmomi, supervisor = modes.supervisor, "found the modes");
    ensure!(
        !(modes.govmomi && modes.supervisor) || settings.allow_both_modes,
        "the CRDs of both govmomi and supervisor mode are installed; to run both, pass --allow-both-modes"
    );
    Ok(modes)
}

pub(crate) fn provider(settings: &Settings, home: &Cluster, modes: Modes) -> Result<Provider> {
    let provider = Provider::new(home, &settings.own_namespace(), modes, pool(settings, home)?)
        .watch_filter(settings.watch_filter.trim())
        .sync_period(settings.sync_period.get());
    if !modes.supervisor {
        return Ok(provider);
    }
    (provider.network_provider(settings.network_provider.trim()).context("--network-provider")?)
        .multi_networks(settings.feature_gates.enabled(MULTI_NETWORKS))
        .auto_placement(settings.feature_gates.enabled(NODE_AUTO_PLACEMENT))
        .vm_operator_version(settings.vm_operator_api_version.trim())
        .context("--vm-operator-api-version")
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

pub(crate) fn lease(settings: &Settings, home: &Cluster) -> Option<Lease> {
    let namespace = settings.own_namespace();
    let lease = Lease::new(home, &settings.leader_election_id).in_namespace(namespace).timing(
        settings.leader_elect_lease_duration.get(),
        settings.leader_elect_renew_deadline.get(),
        settings.leader_elect_retry_period.get(),
    );
    settings.leader_elect.then_some(lease)
}
