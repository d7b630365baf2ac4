//! The cluster, and the Lease in it.

use anyhow::Result;
use kube_manager::{Cluster, ClusterConfig, Lease};
use kube_manager_flux_api::keys;

use crate::settings::Settings;

pub(crate) async fn connect() -> Result<Cluster> {
    Ok(ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?)
}

pub(crate) fn lease(settings: &Settings, cluster: &Cluster) -> Option<Lease> {
    let lease = Lease::new(cluster, keys::MANAGER)
        .or_in_namespace(&settings.runtime_namespace)
        .release_on_stop(settings.leader_election_release_on_cancel)
        .timing(
            settings.leader_election_lease_duration.get(),
            settings.leader_election_renew_deadline.get(),
            settings.leader_election_retry_period.get(),
        );
    settings.enable_leader_election.then_some(lease)
}
