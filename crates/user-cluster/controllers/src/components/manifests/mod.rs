//! One file for each component: a pure function from the settings and the inputs to its objects.

mod applications;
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

pub(crate) use self::{
    flatcar::{FLATCAR_LABEL, flatcar},
    mla::MLA_NAMESPACE,
};
use crate::components::{Component, Inputs, Options};

/// Every component but [`flatcar()`], whether it is on or off.
///
/// Write all their objects stage by stage, then remove component by component.
pub(crate) fn components(options: &Options, inputs: &Inputs) -> Vec<Component> {
    vec![
        cluster_facts::component(options, inputs),
        coredns::component(options, inputs),
        machine_controller::component(options, inputs),
        applications::component(options, inputs),
        control_plane_access::component(),
        konnectivity::component(options, inputs),
        openvpn::component(options, inputs),
        metrics_server::component(options, inputs),
        node_local_dns::component(options),
        ssh_keys_agent::component(options, inputs),
        envoy_agent::component(options),
        network_policies::component(options, inputs),
        csi::component(options, inputs),
        dashboard::component(options, inputs),
        operating_system_manager::component(options, inputs),
        gatekeeper::component(options, inputs),
        mla::monitoring::component(options, inputs),
        mla::logging::component(options, inputs),
        mla::component(options),
    ]
}
