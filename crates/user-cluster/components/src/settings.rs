use std::net::IpAddr;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::Input;

/// The tag of the platform's own images.
pub(crate) const PLATFORM_RELEASE: &str = match option_env!("KUBERMATIC_RELEASE") {
    Some(tag) => tag,
    None => "v2.23.0",
};

/// What is fixed while the manager runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The name of the seed's Cluster.
    pub cluster_name: String,
    /// The control plane's namespace on the seed.
    pub namespace: String,
    /// The public address of the API server.
    pub cluster_url: String,
    /// The Kubernetes version.
    pub version: String,
    /// The address of the DNS Service.
    pub dns_cluster_ip: String,
    /// The authorities that workloads trust, as PEM.
    pub ca_bundle: String,
    /// Selects the objects for a CSI driver.
    pub cloud_provider: String,
    /// Whether provider `nutanix` has a CSI driver.
    pub nutanix_csi: bool,
    /// Whether a migration to the external cloud controller has begun or is complete.
    pub ccm_migration: bool,
    /// Replaces the registry of every image, unless it is empty.
    pub overwrite_registry: String,
    /// Runs a DNS cache on each node.
    pub node_local_dns: bool,
    /// Runs the agent that keeps the nodes' SSH keys.
    pub ssh_key_agent: bool,
    /// Confines the Pods of `kube-system`.
    pub network_policies: bool,
    /// How the control plane reaches the nodes.
    pub tunnel: Tunnel,
    /// How often Konnectivity's agents ping the server. It is passed to them as it is.
    pub konnectivity_keepalive: String,
    /// Runs envoy-agent, through which the nodes reach the control plane at this address.
    pub tunneling_agent_ip: Option<IpAddr>,
    /// The API server's port on that address.
    pub kas_secure_port: u16,
    /// Runs Gatekeeper.
    pub gatekeeper: bool,
    /// Registers Gatekeeper's mutating webhook.
    pub gatekeeper_mutation: bool,
    /// How many seconds Gatekeeper's webhooks may take.
    pub gatekeeper_webhook_timeout: i32,
    /// Runs the monitoring agent.
    pub monitoring: bool,
    /// Runs the logging agent.
    pub logging: bool,
    /// Where those two send their data.
    pub mla_gateway_url: String,
    /// ConfigMaps whose names start like this hold more scrape jobs, unless it is empty.
    pub scrape_config_prefix: String,
    /// When Flatcar nodes may begin to reboot, unless it is empty.
    pub update_window_start: String,
    /// For how long they may, unless it is empty.
    pub update_window_length: String,
    /// CRDs that take the place of the built-in ones of the same names.
    pub crds: Vec<CustomResourceDefinition>,
}

/// How the control plane reaches the nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Tunnel {
    /// Through an OpenVPN server on this port.
    OpenVpn(u16),
    /// Through a Konnectivity server.
    Konnectivity(Konnectivity),
}

/// A Konnectivity server.
#[derive(Clone, Debug, Default)]
pub struct Konnectivity {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Konnectivity {
    /// The server at this address.
    pub fn new(host: String, port: u16) -> Self {
        Self { host, port }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cluster_name: String::new(),
            namespace: String::new(),
            cluster_url: String::new(),
            version: String::new(),
            dns_cluster_ip: String::new(),
            ca_bundle: String::new(),
            cloud_provider: String::new(),
            nutanix_csi: false,
            ccm_migration: false,
            overwrite_registry: String::new(),
            node_local_dns: false,
            ssh_key_agent: false,
            network_policies: false,
            tunnel: Tunnel::OpenVpn(0),
            konnectivity_keepalive: "1m".into(),
            tunneling_agent_ip: None,
            kas_secure_port: 6443,
            gatekeeper: false,
            gatekeeper_mutation: false,
            gatekeeper_webhook_timeout: 1,
            monitoring: false,
            logging: false,
            mla_gateway_url: String::new(),
            scrape_config_prefix: "monitoring-scraping".into(),
            update_window_start: String::new(),
            update_window_length: String::new(),
            crds: Vec::new(),
        }
    }
}

impl Settings {
    /// An image, which must name its registry, in the registry to use.
    pub(crate) fn image(&self, image: &str) -> String {
        match (self.overwrite_registry.trim().trim_end_matches('/'), image.split_once('/')) {
            ("", _) | (_, None) => image.to_owned(),
            (registry, Some((_, path))) => format!("{registry}/{path}"),
        }
    }

    pub(crate) fn has_konnectivity(&self) -> bool {
        matches!(self.tunnel, Tunnel::Konnectivity(_))
    }

    pub(crate) fn openvpn_port(&self) -> Input<u16> {
        match self.tunnel {
            Tunnel::OpenVpn(port @ 1..) => Ok(port),
            _ => Err("the OpenVPN server's port is not set".into()),
        }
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

/// The 27 of `v1.27.2`.
pub(crate) fn minor_version(version: &str) -> Option<u32> {
    let rest = version.trim().trim_start_matches('v').strip_prefix("1.")?;
    rest.split(['.', '-', '+']).next()?.parse().ok()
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
            let settings = Settings { overwrite_registry: registry.into(), ..Settings::default() };
            assert_eq!(settings.image("quay.io/a/b:v1"), expected);
        }
    }

    #[test]
    fn the_host_has_no_port_and_no_brackets() {
        let host =
            |url: &str| Settings { cluster_url: url.into(), ..Settings::default() }.cluster_host();
        assert_eq!(host("https://api.example.test:6443/").unwrap(), "api.example.test");
        assert_eq!(host("https://[2001:db8::1]:6443").unwrap(), "2001:db8::1");
        assert!(host("").is_err());
    }

    #[test]
    fn minor_versions() {
        let versions = ["1.25.3", "v1.27.0-rc.1", "1.26", "2.25.0", "", "1.x"];
        assert_eq!(versions.map(minor_version), [Some(25), Some(27), Some(26), None, None, None]);
    }
}
