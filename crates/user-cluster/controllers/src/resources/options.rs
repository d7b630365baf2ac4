use std::{net::IpAddr, path::Path};

use anyhow::Result;
use kube_manager::Pause;

use crate::components::{Settings, Tunnel, read_crds};

/// Settings of the controller. Every component that has a switch is off by default.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) settings: Settings,
    pub(super) pause: Option<Pause>,
}

/// Methods that each set the setting of their name.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, value: $type) -> Self {
            self.with(|settings| settings.$name = value.into())
        }
    )*};
}

impl Options {
    /// For the seed's Cluster of this name, whose control plane runs in `namespace`.
    ///
    /// Also give [`cluster_url`](Self::cluster_url), [`dns_cluster_ip`](Self::dns_cluster_ip),
    /// [`ca_bundle`](Self::ca_bundle), and [`konnectivity`](Self::konnectivity) or
    /// [`openvpn`](Self::openvpn). The components that need them fail without.
    pub fn new(cluster_name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self { settings: Settings::new(cluster_name, namespace), pause: None }
    }

    setters! {
        /// The public address of the user cluster's API server.
        cluster_url: impl Into<String>,
        /// The Kubernetes version, which selects CoreDNS's image.
        version: impl Into<String>,
        /// The PEM text for ConfigMap `kube-system/ca-bundle`.
        ca_bundle: impl Into<String>,
        /// The cloud provider, which selects the objects for its CSI driver.
        cloud_provider: impl Into<String>,
        /// Whether provider `nutanix` has a CSI driver.
        nutanix_csi: bool,
        /// Whether a migration to the external cloud controller has begun or is complete.
        ccm_migration: bool,
        /// Replaces the registry of every image, unless it is empty.
        overwrite_registry: impl Into<String>,
        /// Runs a DNS cache on each node.
        node_local_dns: bool,
        /// Runs the agent that keeps the nodes' SSH keys.
        ssh_key_agent: bool,
        /// Confines the Pods of `kube-system` by NetworkPolicies.
        network_policies: bool,
        /// How often Konnectivity's agents ping the server, as a Go duration. The default is `1m`.
        konnectivity_keepalive: impl Into<String>,
        /// Runs envoy-agent, through which the nodes reach the control plane at this address.
        tunneling_agent_ip: impl Into<Option<IpAddr>>,
        /// The API server's port on the tunneling address. The default is 6443.
        kas_secure_port: u16,
        /// Runs Gatekeeper.
        gatekeeper: bool,
        /// Registers Gatekeeper's mutating webhook.
        gatekeeper_mutation: bool,
        /// How many seconds Gatekeeper's webhooks may take. The default is 1.
        gatekeeper_webhook_timeout: i32,
        /// Runs the agent that sends metrics to the [gateway](Self::mla_gateway_url).
        monitoring: bool,
        /// Runs the agent that sends logs to the [gateway](Self::mla_gateway_url).
        logging: bool,
        /// Where the monitoring and logging agents send their data.
        mla_gateway_url: impl Into<String>,
        /// ConfigMaps in `mla-system` whose names start like this hold more scrape jobs.
        /// The default is `monitoring-scraping`; the empty prefix selects none.
        scrape_config_prefix: impl Into<String>,
    }

    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }

    /// The address of the DNS Service.
    pub fn dns_cluster_ip(self, address: IpAddr) -> Self {
        self.with(|settings| settings.dns_cluster_ip = address.to_string())
    }

    /// Lets the control plane reach the nodes through this Konnectivity server, in place of OpenVPN.
    pub fn konnectivity(self, host: impl Into<String>, port: u16) -> Self {
        self.with(|settings| settings.tunnel = Tunnel::Konnectivity(host.into(), port))
    }

    /// Lets the control plane reach the nodes through OpenVPN, in place of Konnectivity.
    pub fn openvpn(self, port: u16) -> Self {
        self.with(|settings| settings.tunnel = Tunnel::OpenVpn(port))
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
