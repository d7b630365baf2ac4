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
    machine_controller::accelerator_webhooks,
    mla::MLA_NAMESPACE,
};
use crate::components::{Component, Inputs, Options};

/// Components that name every object which any inputs lead to.
pub(crate) fn inventory(options: &Options) -> Vec<Component> {
    let mut other = Inputs { has_accelerator_webhook: true, ..Inputs::default() };
    other.cluster.spec.cloud.provider_name = "kubevirt".into();
    other.cluster.spec.disable_csi_driver = true;
    [Inputs::default(), other].iter().flat_map(|inputs| components(options, inputs)).collect()
}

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
        envoy_agent::component(options, inputs),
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
