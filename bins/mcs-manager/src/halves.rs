//! The two managers, each with its own Lease, listeners and controllers.

use kube_manager::{Cluster, Lease, Manager};
use kube_manager_mcs_controllers::{
    internal_member_cluster::{
        self, Options,
        Version::{V1Alpha1, V1Beta1},
    },
    multi_cluster_service,
};

use crate::{clusters::Clusters, settings::Settings};

const HUB_LEASE: &str = "2bf2b407.mcs.hub.networking.fleet.azure.com";
const MEMBER_LEASE: &str = "2bf2b407.mcs.member.networking.fleet.azure.com";

/// Reports joining, heartbeats and leaving. Its Lease is in the member too.
pub(crate) fn hub(settings: &Settings, Clusters { hub, member }: &Clusters) -> Manager {
    let manager = Manager::new("hub")
        .elect(lease(settings, member, HUB_LEASE))
        .metrics(&settings.hub_metrics_bind_address)
        .health(&settings.hub_health_probe_bind_address);
    let (alpha, beta) = (settings.enable_v1alpha1_apis, settings.enable_v1beta1_apis);
    let (version, second) = match (alpha, beta.unwrap_or(alpha != Some(true))) {
        (None | Some(true), true) => (V1Beta1, Some(V1Alpha1)),
        (Some(false), true) => (V1Beta1, None),
        (None | Some(true), false) => (V1Alpha1, None),
        (Some(false), false) => return manager,
    };
    let (second_is_fallback, clean_up_on_leave) =
        (alpha.is_none(), settings.enable_networking_features);
    let options =
        Options { version, second, second_is_fallback, clean_up_on_leave, ..Options::default() };
    internal_member_cluster::add(manager, hub, member, options)
}

/// Turns MultiClusterServices into load balancers.
pub(crate) fn member(settings: &Settings, member: &Cluster) -> Manager {
    let manager = Manager::new("member")
        .elect(lease(settings, member, MEMBER_LEASE))
        .metrics(&settings.metrics_bind_address)
        .health(&settings.health_probe_bind_address);
    if !settings.enable_networking_features {
        return manager;
    }
    let options = multi_cluster_service::Options::default()
        .service_namespace(&settings.fleet_system_namespace);
    multi_cluster_service::add(manager, member, options)
}

fn lease(settings: &Settings, member: &Cluster, name: &str) -> Option<Lease> {
    let namespace = &settings.leader_election_namespace;
    settings.leader_elect.then(|| Lease::new(member, name).in_namespace(namespace))
}
