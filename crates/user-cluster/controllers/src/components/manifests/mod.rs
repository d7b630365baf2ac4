//! One file for each component: a pure function from the settings and the inputs to its objects.

mod applications;
mod cloud_controller;
mod cluster_facts;
mod control_plane_access;
mod coredns;
mod csi;
mod dashboard;
mod envoy_agent;
mod flatcar;
mod gatekeeper;
mod konnectivity;
mod machine_controller;
mod metrics_server;
mod mla;
mod network_policies;
mod node_local_dns;
mod openvpn;
mod operating_system_manager;
mod ssh_keys_agent;

pub use self::{
    flatcar::{FLATCAR_LABEL, flatcar},
    mla::MLA_NAMESPACE,
};
use crate::components::{Component, Inputs, Settings};

/// Every component but [`flatcar()`], whether it is on or off.
///
/// Write all their objects stage by stage, then remove component by component.
pub fn components(settings: &Settings, inputs: &Inputs) -> Vec<Component> {
    vec![
        cluster_facts::component(settings, inputs),
        coredns::component(settings, inputs),
        machine_controller::component(settings, inputs),
        applications::component(settings, inputs),
        cloud_controller::component(),
        control_plane_access::component(),
        konnectivity::component(settings, inputs),
        openvpn::component(settings),
        metrics_server::component(settings, inputs),
        node_local_dns::component(settings),
        ssh_keys_agent::component(settings, inputs),
        envoy_agent::component(settings),
        network_policies::component(settings, inputs),
        csi::component(settings, inputs),
        dashboard::component(settings, inputs),
        operating_system_manager::component(settings, inputs),
        gatekeeper::component(settings, inputs),
        mla::monitoring::component(settings, inputs),
        mla::logging::component(settings, inputs),
        mla::component(settings),
    ]
}
