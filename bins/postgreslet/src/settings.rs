//! Environment variables, and a few flags.

use std::path::PathBuf;

use k8s_openapi::api::core::v1::TopologySpreadConstraint;
use kube_manager::{PlanFlags, flags::Address, internal::checked::word};
use kube_manager_postgreslet_controllers::{self as controllers, webhook};

/// Turns PostgreSQL orders from a control cluster into databases in a service cluster.
///
/// With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = "postgreslet", version)]
pub(crate) struct Settings {
    /// The service cluster's kubeconfig; else KUBECONFIG, the Pod's account, then ~/.kube/config
    #[arg(long, value_name = "FILE", help_heading = "Flags")]
    pub(crate) kubeconfig: Option<String>,
    #[command(flatten)]
    pub(crate) plan: PlanFlags,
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
    enable_fsgroup_change_policy_webhook: bool,
    /// Have the webhook spread each database's pods, in place of their own constraints
    #[arg(long)]
    enable_pod_topology_spread_constraint_webhook: bool,
    /// The nodes' label over whose values they are spread
    #[arg(long, default_value = "machine.metal-stack.io/rack", value_name = "LABEL", value_parser = word)]
    pod_topology_spread_constraint_topology_key: String,
    /// By how many pods two of those domains may differ
    #[arg(long, default_value_t = 1, value_name = "NUMBER", value_parser = clap::value_parser!(i32).range(1..))]
    pod_topology_spread_constraint_max_skew: i32,
    /// Above 0, the least number of domains, and a pod that cannot be spread is not scheduled
    #[arg(long, default_value_t = 0, value_name = "NUMBER")]
    pod_topology_spread_constraint_min_domains: i32,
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

impl Settings {
    pub(crate) fn webhook(&self) -> webhook::Options {
        let min_domains =
            Some(self.pod_topology_spread_constraint_min_domains).filter(|it| *it > 0);
        let spread = TopologySpreadConstraint {
            max_skew: self.pod_topology_spread_constraint_max_skew,
            topology_key: self.pod_topology_spread_constraint_topology_key.clone(),
            when_unsatisfiable: min_domains.map_or("ScheduleAnyway", |_| "DoNotSchedule").into(),
            min_domains,
            ..Default::default()
        };
        webhook::Options {
            fs_group_change_policy: self.enable_fsgroup_change_policy_webhook,
            spread: self.enable_pod_topology_spread_constraint_webhook.then_some(spread),
        }
    }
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
