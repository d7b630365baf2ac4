//! Environment variables.

use std::path::PathBuf;

use kube_manager::flags::Address;
use kube_manager_postgreslet_controllers as controllers;

/// Turns PostgreSQL orders from a control cluster into databases in a service cluster.
///
/// It has no flags. The service cluster comes from KUBECONFIG, the Pod's account, then
/// ~/.kube/config.
#[derive(clap::Parser)]
#[command(name = "postgreslet", version)]
pub(crate) struct Settings {
    /// The control cluster's kubeconfig
    #[arg(long, default_value = "/var/run/secrets/postgreslet/kube/config", value_name = "FILE")]
    pub(crate) controlplane_kubeconfig: PathBuf,
    /// Where to serve /metrics; 0 is off
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(crate) metrics_addr_svc_mgr: Address,
    /// A second listener for the same /metrics; 0 is off
    #[arg(long, default_value = "0", value_name = "ADDRESS")]
    pub(crate) metrics_addr_ctrl_mgr: Address,
    /// Write only while holding a Lease in each cluster
    #[arg(long)]
    pub(crate) enable_leader_election: bool,
    /// Serve the webhook that sets fsGroupChangePolicy: OnRootMismatch on pods with an fsGroup
    #[arg(long, default_value_t = true)]
    pub(crate) enable_fsgroup_change_policy_webhook: bool,
    /// Where to serve the webhook
    #[arg(long, default_value = ":9443", value_name = "ADDRESS")]
    pub(crate) webhook_addr: Address,
    /// Holds tls.crt and tls.key; else k8s-webhook-server/serving-certs in the temporary directory
    #[arg(long, value_name = "DIRECTORY")]
    pub(crate) webhook_cert_dir: Option<PathBuf>,
    /// From 4, log each write; from 6, each request
    #[arg(long, default_value_t = 0, value_name = "NUMBER")]
    pub(crate) postgreslet_verbosity: i32,

    #[command(flatten)]
    pub(crate) installation: controllers::Settings,
}

#[cfg(test)]
mod tests {
    use kube_manager::flags::Syntax;

    use super::*;

    #[test]
    fn the_defaults_are_those_of_the_go_program() {
        let it: Settings = Syntax::Env.try_parse_from(["manager"], &[]).unwrap().settings;
        assert_eq!(it.controlplane_kubeconfig, *"/var/run/secrets/postgreslet/kube/config");
        let listeners = [&it.metrics_addr_svc_mgr, &it.webhook_addr];
        assert_eq!(listeners.map(Address::to_string), [":8080", ":9443"]);
        assert!(it.metrics_addr_ctrl_mgr.is_off() && !it.enable_leader_election);
        assert!(it.enable_fsgroup_change_policy_webhook && it.webhook_cert_dir.is_none());
    }
}
