//! Flags and environment variables.

use std::path::PathBuf;

use kube_manager::{
    PlanFlags,
    flags::{Address, KlogFlags, tidy},
    internal::checked::namespace,
};
use kube_manager_mcs_api::hub::NAMESPACE_PREFIX;

/// Imports a fleet's services into a member cluster, and reports to the fleet's hub.
///
/// It has two halves, each with its own Lease and listeners. The member half turns each
/// MultiClusterService into a LoadBalancer Service; the hub half sends heartbeats.
/// klog's other flags are accepted, and have no effect.
///
/// With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = "mcs-manager", version)]
pub(crate) struct Settings {
    /// Where the hub half serves /metrics; 0 is off
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(crate) hub_metrics_bind_address: Address,
    /// Where the hub half serves /healthz and /readyz; 0 is off
    #[arg(long, default_value = ":8081", value_name = "ADDRESS")]
    pub(crate) hub_health_probe_bind_address: Address,
    /// Where the member half serves /metrics; 0 is off
    #[arg(long, default_value = ":8090", value_name = "ADDRESS")]
    pub(crate) metrics_bind_address: Address,
    /// Where the member half serves /healthz and /readyz; 0 is off
    #[arg(long, default_value = ":8091", value_name = "ADDRESS")]
    pub(crate) health_probe_bind_address: Address,
    /// Run each half only while holding its Lease
    #[arg(long, default_value_t = true)]
    pub(crate) leader_elect: bool,
    /// The member's namespace for both Leases; empty is the Pod's own
    #[arg(long, default_value = "fleet-system", value_name = "NAME", value_parser = lease_namespace)]
    pub(crate) leader_election_namespace: String,
    /// The member's namespace for the derived Services
    #[arg(long, default_value = "fleet-system", value_name = "NAME", value_parser = namespace)]
    pub(crate) fleet_system_namespace: String,
    /// Accept any certificate from the hub
    #[arg(long)]
    pub(crate) tls_insecure: bool,
    /// Report through fleet.azure.com/v1alpha1; if unset, while the hub has no record in v1beta1
    #[arg(long)]
    pub(crate) enable_v1alpha1_apis: Option<bool>,
    /// Report through cluster.kubernetes-fleet.io/v1beta1; if unset, unless v1alpha1 is set to true
    #[arg(long)]
    pub(crate) enable_v1beta1_apis: Option<bool>,
    /// Import services, and delete MultiClusterServices on leaving; if false, only report
    #[arg(long, default_value_t = true)]
    pub(crate) enable_networking_features: bool,
    /// The member's kubeconfig; else KUBECONFIG, the Pod's account, then ~/.kube/config
    #[arg(long, value_name = "FILE", value_parser = path_or_empty)]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The URL of the hub's API server
    #[arg(env = "HUB_SERVER_URL", hide_env_values = true)]
    pub(crate) hub_url: String,
    /// A file with the bearer token for the hub; it may appear up to a minute late, and change
    #[arg(env = "CONFIG_PATH")]
    pub(crate) token_file: PathBuf,
    /// The member's name; its namespace on the hub is fleet-member-NAME
    #[arg(env = "MEMBER_CLUSTER_NAME", value_parser = hub_namespace)]
    pub(crate) hub_namespace: String,
    /// The hub's certificate authorities, as base64 of PEM; else the system's roots
    #[arg(env = "HUB_CERTIFICATE_AUTHORITY", hide_env_values = true)]
    pub(crate) hub_authority: Option<String>,
    /// Headers for every request to the hub, one "Name: value" on each line
    #[arg(env = "HUB_KUBE_HEADER", hide_env_values = true)]
    pub(crate) hub_headers: Option<String>,

    #[command(flatten)]
    pub(crate) klog: KlogFlags,
    #[command(flatten)]
    pub(crate) plan: PlanFlags,
}

/// Go reads `--kubeconfig=` as unset, where clap would refuse it.
fn path_or_empty(text: &str) -> Result<PathBuf, String> {
    Ok(text.into())
}

fn lease_namespace(text: &str) -> Result<String, String> {
    if text.is_empty() { Ok(String::new()) } else { namespace(text) }
}

fn hub_namespace(member: &str) -> Result<String, String> {
    namespace(&format!("{NAMESPACE_PREFIX}{}", tidy(member)))
}

#[cfg(test)]
mod tests {
    use kube_manager::flags::Syntax;

    use super::*;

    #[test]
    fn the_defaults_are_as_documented() {
        let env = [
            ("HUB_SERVER_URL", "https://127.0.0.1"),
            ("CONFIG_PATH", "token"),
            ("MEMBER_CLUSTER_NAME", "\u{feff} east\r\n"),
        ];
        let it: Settings = Syntax::Go.try_parse_from(["mcs-manager"], &env).unwrap().settings;

        let listeners = [
            &it.hub_metrics_bind_address,
            &it.hub_health_probe_bind_address,
            &it.metrics_bind_address,
            &it.health_probe_bind_address,
        ];
        assert_eq!(listeners.map(Address::to_string), [":8080", ":8081", ":8090", ":8091"]);
        assert_eq!(
            [&it.leader_election_namespace, &it.fleet_system_namespace],
            ["fleet-system"; 2]
        );
        assert!(it.leader_elect && it.enable_networking_features && !it.tls_insecure);
        assert_eq!((it.enable_v1alpha1_apis, it.enable_v1beta1_apis), (None, None));
        assert_eq!(it.hub_namespace, "fleet-member-east");
    }
}
