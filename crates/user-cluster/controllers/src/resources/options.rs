use std::{net::IpAddr, path::Path};

use anyhow::Result;
use kube_manager::Pause;
use kube_manager_user_cluster_components::internal::{Konnectivity, Settings, Tunnel, read_crds};

/// Settings of the controller. Every component that has a switch is off by default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) settings: Settings,
    pub(super) pause: Option<Pause>,
}

impl Options {
    /// For the seed's Cluster of this name, whose control plane runs in `namespace`.
    ///
    /// Also give [`cluster_url`](Self::cluster_url), [`dns_cluster_ip`](Self::dns_cluster_ip),
    /// [`ca_bundle`](Self::ca_bundle), and [`konnectivity`](Self::konnectivity) or
    /// [`openvpn`](Self::openvpn). The components that need them fail without.
    pub fn new(cluster_name: impl Into<String>, namespace: impl Into<String>) -> Self {
        let mut settings = Settings::default();
        (settings.cluster_name, settings.namespace) = (cluster_name.into(), namespace.into());
        Self { settings, pause: None }
    }

    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }

    /// The public address of the user cluster's API server.
    pub fn cluster_url(self, url: impl Into<String>) -> Self {
        self.with(|settings| settings.cluster_url = url.into())
    }

    /// The Kubernetes version, which selects CoreDNS's image.
    pub fn version(self, version: impl Into<String>) -> Self {
        self.with(|settings| settings.version = version.into())
    }

    /// The address of the DNS Service.
    pub fn dns_cluster_ip(self, address: IpAddr) -> Self {
        self.with(|settings| settings.dns_cluster_ip = address.to_string())
    }

    /// The PEM text for ConfigMap `kube-system/ca-bundle`.
    pub fn ca_bundle(self, pem: impl Into<String>) -> Self {
        self.with(|settings| settings.ca_bundle = pem.into())
    }

    /// The cloud provider, which selects the objects for its CSI driver.
    pub fn cloud_provider(self, name: impl Into<String>) -> Self {
        self.with(|settings| settings.cloud_provider = name.into())
    }

    /// Whether provider `nutanix` has a CSI driver.
    pub fn nutanix_csi(self, on: bool) -> Self {
        self.with(|settings| settings.nutanix_csi = on)
    }

    /// Whether a migration to the external cloud controller has begun or is complete.
    pub fn ccm_migration(self, on: bool) -> Self {
        self.with(|settings| settings.ccm_migration = on)
    }

    /// Replaces the registry of every image, unless it is empty.
    pub fn overwrite_registry(self, registry: impl Into<String>) -> Self {
        self.with(|settings| settings.overwrite_registry = registry.into())
    }

    /// Runs a DNS cache on each node.
    pub fn node_local_dns(self, on: bool) -> Self {
        self.with(|settings| settings.node_local_dns = on)
    }

    /// Runs the agent that keeps the nodes' SSH keys.
    pub fn ssh_key_agent(self, on: bool) -> Self {
        self.with(|settings| settings.ssh_key_agent = on)
    }

    /// Confines the Pods of `kube-system` by NetworkPolicies.
    pub fn network_policies(self, on: bool) -> Self {
        self.with(|settings| settings.network_policies = on)
    }

    /// Lets the control plane reach the nodes through this Konnectivity server, in place of OpenVPN.
    pub fn konnectivity(self, host: impl Into<String>, port: u16) -> Self {
        let server = Konnectivity::new(host.into(), port);
        self.with(|settings| settings.tunnel = Tunnel::Konnectivity(server))
    }

    /// How often Konnectivity's agents ping the server, as a Go duration. The default is `1m`.
    pub fn konnectivity_keepalive(self, period: impl Into<String>) -> Self {
        self.with(|settings| settings.konnectivity_keepalive = period.into())
    }

    /// Lets the control plane reach the nodes through OpenVPN, in place of Konnectivity.
    pub fn openvpn(self, port: u16) -> Self {
        self.with(|settings| settings.tunnel = Tunnel::OpenVpn(port))
    }

    /// Runs envoy-agent, through which the nodes reach the control plane at this address.
    pub fn tunneling_agent_ip(self, address: impl Into<Option<IpAddr>>) -> Self {
        self.with(|settings| settings.tunneling_agent_ip = address.into())
    }

    /// The API server's port on the tunneling address. The default is 6443.
    pub fn kas_secure_port(self, port: u16) -> Self {
        self.with(|settings| settings.kas_secure_port = port)
    }

    /// Runs Gatekeeper.
    pub fn gatekeeper(self, on: bool) -> Self {
        self.with(|settings| settings.gatekeeper = on)
    }

    /// Registers Gatekeeper's mutating webhook.
    pub fn gatekeeper_mutation(self, on: bool) -> Self {
        self.with(|settings| settings.gatekeeper_mutation = on)
    }

    /// How many seconds Gatekeeper's webhooks may take. The default is 1.
    pub fn gatekeeper_webhook_timeout(self, seconds: i32) -> Self {
        self.with(|settings| settings.gatekeeper_webhook_timeout = seconds)
    }

    /// Runs the agent that sends metrics to the [gateway](Self::mla_gateway_url).
    pub fn monitoring(self, on: bool) -> Self {
        self.with(|settings| settings.monitoring = on)
    }

    /// Runs the agent that sends logs to the [gateway](Self::mla_gateway_url).
    pub fn logging(self, on: bool) -> Self {
        self.with(|settings| settings.logging = on)
    }

    /// Where the monitoring and logging agents send their data.
    pub fn mla_gateway_url(self, url: impl Into<String>) -> Self {
        self.with(|settings| settings.mla_gateway_url = url.into())
    }

    /// ConfigMaps in `mla-system` whose names start like this hold more scrape jobs.
    /// The default is `monitoring-scraping`; the empty prefix selects none.
    pub fn scrape_config_prefix(self, prefix: impl Into<String>) -> Self {
        self.with(|settings| settings.scrape_config_prefix = prefix.into())
    }

    /// Reads CRDs that take the place of the built-in ones of the same names.
    pub fn crd_dir(self, directory: impl AsRef<Path>) -> Result<Self> {
        let crds = read_crds(directory.as_ref())?;
        Ok(self.with(|settings| settings.crds = crds))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }
}
