//! Flags.

use std::{
    convert::Infallible,
    net::{AddrParseError, IpAddr},
};

use kube_manager::{
    Amount,
    flags::{Address, KlogFlags, LogFormat, Logging},
};
use kube_manager_user_cluster_controllers::ipam::Network;
use tracing::Level;

/// Sets up and maintains one tenant cluster (the user cluster), from the cluster that
/// hosts its control plane (the seed).
///
/// It installs applications with helm and git from the PATH. klog's other flags are accepted, and
/// have no effect.
#[derive(clap::Parser)]
#[command(name = "user-cluster-manager", mut_args = hide_empty_default)]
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

    /// The tenant's namespace on the seed (required)
    #[arg(long, default_value = "", value_name = "NAME", value_parser = tidy)]
    pub(crate) namespace: String,
    /// The name of the seed's Cluster (required)
    #[arg(long, default_value = "", value_name = "NAME", value_parser = tidy)]
    pub(crate) cluster_name: String,
    /// The public address of the user cluster's API server (required)
    #[arg(long, default_value = "", value_name = "URL", value_parser = tidy)]
    pub(crate) cluster_url: String,
    /// The user cluster's Kubernetes version (required)
    #[arg(long, default_value = "", value_name = "VERSION", value_parser = tidy)]
    pub(crate) version: String,
    /// The address of its DNS Service (required)
    #[arg(long, default_value = "", value_name = "IP", value_parser = tidy)]
    pub(crate) dns_cluster_ip: String,
    /// PEM certificates for its workloads to trust (required)
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) ca_bundle: String,
    /// A scratch directory for charts (required)
    #[arg(long, default_value = "", value_name = "DIR")]
    pub(crate) application_cache: String,
    /// The most that one application's source may take there
    #[arg(long, default_value = "256Mi", value_name = "QUANTITY")]
    pub(crate) application_size_limit: Amount,
    /// Uninstall an application when its definition or version is removed from the seed
    #[arg(long)]
    pub(crate) application_uninstall_withdrawn: bool,
    /// CRDs to install in place of the built-in ones
    #[arg(long, default_value = "", value_name = "DIR")]
    pub(crate) crd_dir: String,

    /// The cloud provider, which selects the objects for its CSI driver
    #[arg(long, default_value = "", value_name = "NAME", value_parser = tidy)]
    pub(crate) cloud_provider_name: String,
    /// Replaces the registry of every image
    #[arg(long, default_value = "", value_name = "HOST", value_parser = tidy)]
    pub(crate) overwrite_registry: String,
    /// Run a DNS cache on each node
    #[arg(long)]
    pub(crate) node_local_dns_cache: bool,
    /// Run the agent that keeps the nodes' SSH keys
    #[arg(long)]
    pub(crate) enable_ssh_key_agent: bool,
    /// Confine the Pods of kube-system by NetworkPolicies
    #[arg(long)]
    pub(crate) enable_network_policies: bool,
    /// Provider nutanix has a CSI driver
    #[arg(long)]
    pub(crate) nutanix_csi_enabled: bool,

    /// Reach the nodes through Konnectivity, in place of OpenVPN
    #[arg(long)]
    pub(crate) konnectivity_enabled: bool,
    /// The Konnectivity server (required with Konnectivity)
    #[arg(long, default_value = "", value_name = "HOST", value_parser = tidy)]
    pub(crate) konnectivity_server_host: String,
    /// The Konnectivity server's port
    #[arg(long, default_value = "6443", value_name = "PORT")]
    pub(crate) konnectivity_server_port: u16,
    /// How often Konnectivity's agents ping the server
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = tidy)]
    pub(crate) konnectivity_keepalive_time: String,
    /// The OpenVPN server's port (required without Konnectivity)
    #[arg(long, default_value = "0", value_name = "PORT")]
    pub(crate) openvpn_server_port: u16,
    /// Run envoy-agent, through which nodes reach the control plane at this address
    #[arg(long, default_value = "", value_name = "IP", value_parser = optional_ip)]
    pub(crate) tunneling_agent_ip: OptionalIp,
    /// The API server's port on the tunneling address
    #[arg(long, default_value = "6443", value_name = "PORT")]
    pub(crate) kas_secure_port: u16,

    /// Run Gatekeeper, and copy the seed's Constraints for it
    #[arg(long)]
    pub(crate) opa_integration: bool,
    /// Register Gatekeeper's mutating webhook
    #[arg(long)]
    pub(crate) enable_mutation: bool,
    /// How long Gatekeeper's webhooks may take
    #[arg(long, default_value = "1", value_name = "SECONDS")]
    pub(crate) opa_webhook_timeout: i32,
    /// Run the agent that sends logs to the gateway
    #[arg(long)]
    pub(crate) user_cluster_logging: bool,
    /// Run the agent that sends metrics to the gateway
    #[arg(long)]
    pub(crate) user_cluster_monitoring: bool,
    /// Where the logging and monitoring agents send to (required with either)
    #[arg(long, default_value = "", value_name = "URL", value_parser = tidy)]
    pub(crate) mla_gateway_url: String,
    /// ConfigMaps in mla-system whose names start like this hold more scrape jobs
    #[arg(long, default_value = "monitoring-scraping", value_name = "PREFIX", value_parser = tidy)]
    pub(crate) monitoring_agent_scrape_config_prefix: String,

    /// Report on the migration to the external cloud provider
    #[arg(long)]
    pub(crate) ccm_migration: bool,
    /// The migration to the external cloud provider is complete
    #[arg(long)]
    pub(crate) ccm_migration_completed: bool,
    /// Labels for every Node, as an object of strings
    #[arg(long, default_value = "", value_name = "JSON", value_parser = tidy)]
    pub(crate) node_labels: String,
    /// Bind this user to cluster-admin, once
    #[arg(long, default_value = "", value_name = "USER", value_parser = tidy)]
    pub(crate) owner_email: String,
    /// When Flatcar nodes may start to reboot
    #[arg(long, default_value = "", value_name = "TIME", value_parser = tidy)]
    pub(crate) update_window_start: String,
    /// For how long from that time Flatcar nodes may reboot
    #[arg(long, default_value = "", value_name = "DURATION", value_parser = tidy)]
    pub(crate) update_window_length: String,
    /// A network to give Machines addresses from; may be repeated
    #[arg(long, value_name = "CIDR,GATEWAY,DNS...")]
    pub(crate) ipam_controller_network: Vec<Network>,
    /// Delete the Machines of KubeVirt VMs that are being evicted
    #[arg(long)]
    pub(crate) kv_vmi_eviction_controller: bool,
    /// The KubeVirt cluster's kubeconfig (required with --kv-vmi-eviction-controller)
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) kv_infra_kubeconfig: String,

    /// Log at level debug
    #[arg(long)]
    log_debug: bool,
    /// JSON or Console
    #[arg(long, default_value = "JSON", value_name = "FORMAT")]
    log_format: LogFormat,
    #[command(flatten)]
    klog: KlogFlags,
}

impl Settings {
    pub(crate) fn logging(&self) -> Logging {
        let logging = self.klog.logging().format(self.log_format);
        if self.log_debug { logging.level(Level::DEBUG) } else { logging }
    }
}

/// Under its own name, clap would take an `Option` to mean that the flag may be left out.
type OptionalIp = Option<IpAddr>;

/// An address, or the empty string for none.
fn optional_ip(text: &str) -> Result<OptionalIp, AddrParseError> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

fn hide_empty_default(flag: clap::Arg) -> clap::Arg {
    let is_empty = flag.get_default_values().iter().all(|value| value.is_empty());
    if is_empty && flag.get_action().takes_values() { flag.hide_default_value(true) } else { flag }
}

fn tidy(text: &str) -> Result<String, Infallible> {
    Ok(kube_manager::flags::tidy(text).to_owned())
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
        assert!(it.pprof_listen_address.is_off() && it.tunneling_agent_ip.is_none());
        assert_eq!([it.konnectivity_server_port, it.kas_secure_port], [6443; 2]);
        assert_eq!((it.openvpn_server_port, it.opa_webhook_timeout), (0, 1));
        assert_eq!(it.konnectivity_keepalive_time, "1m");
        assert_eq!(it.monitoring_agent_scrape_config_prefix, "monitoring-scraping");
        assert_eq!(it.log_format, LogFormat::Json);
    }

    #[test]
    fn networks_add_up_and_the_last_of_any_other_flag_wins() {
        let network = "-ipam-controller-network=10.9.0.0/28,10.9.0.1,10.9.0.1";
        let it = parse(&[network, "-version", "1.0.0", network, "--version", " v1.27.2\r\n"]);
        assert_eq!((it.ipam_controller_network.len(), &*it.version), (2, "v1.27.2"));
    }
}
