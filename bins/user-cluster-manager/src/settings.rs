//! Flags.

use std::{any::TypeId, convert::Infallible};

use kube_manager::{
    PlanFlags,
    flags::{Address, KlogFlags, LogFormat, Logging},
};
use kube_manager_user_cluster_controllers::{application_installation, ipam::Network, resources};
use tracing::Level;

/// Sets up and maintains one tenant cluster (the user cluster), from the cluster that
/// hosts its control plane (the seed).
///
/// It installs applications with helm and git from the PATH. klog's other flags are accepted, and
/// have no effect.
///
/// With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = "user-cluster-manager", mut_args = tidy)]
pub(crate) struct Settings {
    /// The user cluster's kubeconfig; else KUBECONFIG, the Pod's account, then ~/.kube/config
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) kubeconfig: String,
    /// The seed's kubeconfig; else the Pod's account
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) seed_kubeconfig: String,
    /// Where to serve /metrics; 0 is off
    #[arg(long, default_value = "127.0.0.1:8085", value_name = "ADDRESS")]
    pub(crate) metrics_listen_address: Address,
    /// Where to serve /healthz and /readyz; 0 is off
    #[arg(long, default_value = "127.0.0.1:8086", value_name = "ADDRESS")]
    pub(crate) health_listen_address: Address,
    /// Where to serve CPU profiles, in a build with the feature pprof
    #[arg(long, default_value = "", value_name = "ADDRESS")]
    #[cfg_attr(not(feature = "pprof"), allow(dead_code))]
    pub(crate) pprof_listen_address: Address,

    #[command(flatten)]
    pub(crate) components: resources::Options,
    /// The user cluster's Kubernetes version (required)
    #[arg(long, default_value = "", value_name = "VERSION")]
    pub(crate) version: String,
    /// PEM certificates for its workloads to trust (required)
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) ca_bundle: String,
    #[command(flatten)]
    pub(crate) applications: application_installation::Options,
    /// CRDs to install in place of the built-in ones
    #[arg(long, default_value = "", value_name = "DIR")]
    pub(crate) crd_dir: String,

    /// Labels for every Node, as an object of strings
    #[arg(long, default_value = "", value_name = "JSON")]
    pub(crate) node_labels: String,
    /// Bind this user to cluster-admin, once
    #[arg(long, default_value = "", value_name = "USER")]
    pub(crate) owner_email: String,
    /// A network to give Machines addresses from; may be repeated
    #[arg(long, value_name = "CIDR,GATEWAY,DNS...")]
    pub(crate) ipam_controller_network: Vec<Network>,
    /// Delete the Machines of KubeVirt VMs that are being evicted
    #[arg(long)]
    pub(crate) kv_vmi_eviction_controller: bool,
    /// The KubeVirt cluster's kubeconfig (required with --kv-vmi-eviction-controller)
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) kv_infra_kubeconfig: String,
    /// The namespace of the VMs there; else that of --namespace
    #[arg(long, default_value = "", value_name = "NAME")]
    pub(crate) kv_infra_namespace: String,

    /// Refused when on: it is part of Kubermatic's enterprise edition
    #[arg(long)]
    pub(crate) kyverno_enabled: bool,
    /// Refused when on, likewise
    #[arg(long)]
    pub(crate) kubevirt_accelerator_quota: bool,
    /// Refused unless empty, likewise
    #[arg(long, default_value = "", value_name = "NAME")]
    pub(crate) cluster_backup_storage_location: String,
    /// Refused unless empty, likewise
    #[arg(long, default_value = "", value_name = "NAME")]
    pub(crate) cluster_backup_credential_secret: String,

    /// Log at level debug
    #[arg(long)]
    log_debug: bool,
    /// JSON or Console
    #[arg(long, default_value = "JSON", value_name = "FORMAT")]
    log_format: LogFormat,
    #[command(flatten)]
    klog: KlogFlags,
    #[command(flatten)]
    pub(crate) plan: PlanFlags,
}

impl Settings {
    pub(crate) fn logging(&self) -> Logging {
        let logging = self.klog.logging().format(self.log_format);
        if self.log_debug { logging.level(Level::DEBUG) } else { logging }
    }
}

/// Text loses the white space around it, and the help shows no empty default.
fn tidy(flag: clap::Arg) -> clap::Arg {
    let trim = |text: &str| Ok::<_, Infallible>(kube_manager::flags::tidy(text).to_owned());
    let is_text = flag.get_value_parser().type_id() == TypeId::of::<String>()
        && flag.get_possible_values().is_empty();
    let is_empty = flag.get_default_values() == [""];
    if is_text { flag.value_parser(trim) } else { flag }.hide_default_value(is_empty)
}

#[cfg(test)]
mod tests {
    use kube_manager::flags::Syntax;

    use super::*;

    fn parse(flags: &[&str]) -> Settings {
        let argv = ["user-cluster-manager"].iter().chain(flags).copied();
        Syntax::Go.try_parse_from(argv, &[]).unwrap().settings
    }

    #[test]
    fn the_defaults_are_those_of_the_go_program() {
        let it = parse(&[]);
        assert_eq!(it.metrics_listen_address.to_string(), "127.0.0.1:8085");
        assert_eq!(it.health_listen_address.to_string(), "127.0.0.1:8086");
        assert!(it.pprof_listen_address.is_off() && it.log_format == LogFormat::Json);
        let it = it.components;
        assert!(it.tunneling_agent_ip.is_none());
        assert_eq!([it.konnectivity_server_port, it.kas_secure_port], [6443; 2]);
        assert_eq!((it.openvpn_server_port, it.opa_webhook_timeout), (0, 1));
        assert_eq!(it.konnectivity_keepalive_time, "1m");
        assert_eq!(it.monitoring_agent_scrape_config_prefix, "monitoring-scraping");
    }

    #[test]
    fn networks_add_up_and_the_last_of_any_other_flag_wins() {
        let network = "-ipam-controller-network=10.9.0.0/28,10.9.0.1,10.9.0.1";
        let it = parse(&[network, "-version", "1.0.0", network, "--version", " v1.27.2\r\n"]);
        assert_eq!((it.ipam_controller_network.len(), &*it.version), (2, "v1.27.2"));
    }
}
