//! What is fixed while the manager runs.

use std::{
    net::{AddrParseError, IpAddr},
    path::Path,
};

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_manager::Pause;

use super::{Input, crd_dir::read_crds};

/// Settings of the components. Each field is the binary's flag of that name, and has its default.
///
/// A program can take them as its own flags, with `#[command(flatten)]`. A component that lacks
/// a setting fails by itself, and names it.
#[derive(Clone, Debug, clap::Parser)]
#[must_use]
#[non_exhaustive]
pub struct Options {
    /// The tenant's namespace on the seed (required)
    #[arg(long, default_value = "", value_name = "NAME")]
    pub namespace: String,
    /// The name of the seed's Cluster (required)
    #[arg(long, default_value = "", value_name = "NAME")]
    pub cluster_name: String,
    /// The public address of the user cluster's API server (required)
    #[arg(long, default_value = "", value_name = "URL")]
    pub cluster_url: String,
    /// The address of its DNS Service (required)
    #[arg(long, default_value = "", value_name = "IP")]
    pub dns_cluster_ip: String,
    /// The tag of the platform's own images; else the seed's release
    #[arg(long, default_value = "", value_name = "TAG")]
    pub kubermatic_release: String,

    /// The cloud provider, which selects the objects for its CSI driver
    #[arg(long, default_value = "", value_name = "NAME")]
    pub cloud_provider_name: String,
    /// Provider nutanix has a CSI driver
    #[arg(long)]
    pub nutanix_csi_enabled: bool,
    /// The migration to the external cloud provider is under way
    #[arg(long)]
    pub ccm_migration: bool,
    /// The migration to the external cloud provider is complete
    #[arg(long)]
    pub ccm_migration_completed: bool,
    /// Replaces the registry of every image
    #[arg(long, default_value = "", value_name = "HOST")]
    pub overwrite_registry: String,
    /// Run a DNS cache on each node
    #[arg(long)]
    pub node_local_dns_cache: bool,
    /// Run the agent that keeps the nodes' SSH keys
    #[arg(long)]
    pub enable_ssh_key_agent: bool,
    /// Confine the Pods of kube-system by NetworkPolicies
    #[arg(long)]
    pub enable_network_policies: bool,
    /// When Flatcar nodes may start to reboot
    #[arg(long, default_value = "", value_name = "TIME")]
    pub update_window_start: String,
    /// For how long from that time Flatcar nodes may reboot
    #[arg(long, default_value = "", value_name = "DURATION")]
    pub update_window_length: String,

    /// Reach the nodes through Konnectivity, in place of OpenVPN
    #[arg(long)]
    pub konnectivity_enabled: bool,
    /// The Konnectivity server (required with Konnectivity)
    #[arg(long, default_value = "", value_name = "HOST")]
    pub konnectivity_server_host: String,
    /// The Konnectivity server's port
    #[arg(long, default_value = "6443", value_name = "PORT")]
    pub konnectivity_server_port: u16,
    /// How often Konnectivity's agents ping the server
    #[arg(long, default_value = "1m", value_name = "DURATION")]
    pub konnectivity_keepalive_time: String,
    /// The OpenVPN server's port (required without Konnectivity)
    #[arg(long, default_value = "0", value_name = "PORT")]
    pub openvpn_server_port: u16,
    /// Run envoy-agent, through which nodes reach the control plane at this address
    // Under its short name, clap would take `Option` to mean that the flag may be left out.
    #[arg(long, default_value = "", value_name = "IP", value_parser = optional_ip)]
    pub tunneling_agent_ip: std::option::Option<IpAddr>,
    /// The API server's port on the tunneling address
    #[arg(long, default_value = "6443", value_name = "PORT")]
    pub kas_secure_port: u16,

    /// Run Gatekeeper
    #[arg(long)]
    pub opa_integration: bool,
    /// Register Gatekeeper's mutating webhook
    #[arg(long)]
    pub enable_mutation: bool,
    /// How long Gatekeeper's webhooks may take
    #[arg(long, default_value = "1", value_name = "SECONDS")]
    pub opa_webhook_timeout: i32,
    /// Run the agent that sends logs to the gateway
    #[arg(long)]
    pub user_cluster_logging: bool,
    /// Run the agent that sends metrics to the gateway
    #[arg(long)]
    pub user_cluster_monitoring: bool,
    /// Where the logging and monitoring agents send to (required with either)
    #[arg(long, default_value = "", value_name = "URL")]
    pub mla_gateway_url: String,
    /// ConfigMaps in mla-system whose names start like this hold more scrape jobs
    #[arg(long, default_value = "monitoring-scraping", value_name = "PREFIX")]
    pub monitoring_agent_scrape_config_prefix: String,

    /// Writes nothing while this holds.
    #[arg(skip)]
    pub pause: Option<Pause>,
    #[arg(skip)]
    pub(crate) ca_bundle: String,
    #[arg(skip)]
    pub(crate) crds: Vec<CustomResourceDefinition>,
}

impl Default for Options {
    fn default() -> Self {
        clap::Parser::parse_from([""])
    }
}

/// An address, or the empty string for none.
fn optional_ip(text: &str) -> Result<Option<IpAddr>, AddrParseError> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

impl Options {
    /// For the seed's Cluster of this name, whose control plane runs in `namespace`.
    pub fn new(cluster_name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self { cluster_name: cluster_name.into(), namespace: namespace.into(), ..Self::default() }
    }

    /// The public address of the user cluster's API server.
    pub fn cluster_url(self, url: impl Into<String>) -> Self {
        Self { cluster_url: url.into(), ..self }
    }

    /// The address of the DNS Service.
    pub fn dns_cluster_ip(self, address: IpAddr) -> Self {
        Self { dns_cluster_ip: address.to_string(), ..self }
    }

    /// The PEM text for ConfigMap `kube-system/ca-bundle`.
    pub fn ca_bundle(self, pem: impl Into<String>) -> Self {
        Self { ca_bundle: pem.into(), ..self }
    }

    /// Lets the control plane reach the nodes through this Konnectivity server, in place of OpenVPN.
    pub fn konnectivity(mut self, host: impl Into<String>, port: u16) -> Self {
        (self.konnectivity_server_host, self.konnectivity_server_port) = (host.into(), port);
        Self { konnectivity_enabled: true, ..self }
    }

    /// Reads CRDs that take the place of the built-in ones of the same names.
    pub fn crd_dir(self, directory: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { crds: read_crds(directory.as_ref())?, ..self })
    }

    /// An image, which must name its registry, in the registry to use.
    pub(crate) fn image(&self, image: &str) -> String {
        match (self.overwrite_registry.trim().trim_end_matches('/'), image.split_once('/')) {
            ("", _) | (_, None) => image.to_owned(),
            (registry, Some((_, path))) => format!("{registry}/{path}"),
        }
    }

    /// One of the platform's own images.
    pub(crate) fn platform_image(&self, name: &str) -> Input<String> {
        match &*self.kubermatic_release {
            "" => Err("the platform's release is not set".into()),
            tag => Ok(self.image(&format!("quay.io/kubermatic/{name}:{tag}"))),
        }
    }

    pub(crate) fn openvpn_port(&self) -> Input<u16> {
        let port = Some(self.openvpn_server_port).filter(|port| *port > 0);
        port.ok_or_else(|| "the OpenVPN server's port is not set".into())
    }

    pub(crate) fn dns_address(&self) -> Input<IpAddr> {
        let text = self.dns_cluster_ip.trim();
        text.parse().map_err(|_| format!("the DNS cluster IP {text:?} is not an IP address"))
    }

    pub(crate) fn cluster_host(&self) -> Input<String> {
        let url = self.cluster_url.trim().parse::<http::Uri>().ok();
        let host = url.as_ref().and_then(http::Uri::host).filter(|host| !host.is_empty());
        let host = host.ok_or("the cluster URL is not set, or has no host")?;
        Ok(host.trim_matches(['[', ']']).to_owned())
    }

    /// The DNS name of a Service of the control plane.
    pub(crate) fn seed_service(&self, name: &str) -> String {
        format!("{name}.{}.svc.cluster.local", self.namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_registry_of_an_image_is_replaced() {
        for (registry, expected) in [
            ("", "quay.io/a/b:v1"),
            ("mirror.test:5000", "mirror.test:5000/a/b:v1"),
            ("mirror.test/cache/", "mirror.test/cache/a/b:v1"),
        ] {
            let options = Options { overwrite_registry: registry.into(), ..Options::default() };
            assert_eq!(options.image("quay.io/a/b:v1"), expected);
        }
    }

    #[test]
    fn the_host_has_no_port_and_no_brackets() {
        let host =
            |url: &str| Options { cluster_url: url.into(), ..Options::default() }.cluster_host();
        assert_eq!(host("https://api.example.test:6443/").unwrap(), "api.example.test");
        assert_eq!(host("https://[2001:db8::1]:6443").unwrap(), "2001:db8::1");
        assert!(host("").is_err());
    }
}
