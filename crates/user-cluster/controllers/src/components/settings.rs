use std::net::IpAddr;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use crate::components::Input;

/// The tag of the platform's own images.
pub(crate) const PLATFORM_RELEASE: &str = match option_env!("KUBERMATIC_RELEASE") {
    Some(tag) => tag,
    None => "v2.23.0",
};

/// What is fixed while the manager runs. The options of `resources` and `flatcar` say what each means.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub cluster_name: String,
    pub namespace: String,
    pub cluster_url: String,
    pub version: String,
    pub dns_cluster_ip: String,
    pub ca_bundle: String,
    pub cloud_provider: String,
    pub nutanix_csi: bool,
    pub ccm_migration: bool,
    pub overwrite_registry: String,
    pub node_local_dns: bool,
    pub ssh_key_agent: bool,
    pub network_policies: bool,
    pub tunnel: Tunnel,
    pub konnectivity_keepalive: String,
    pub tunneling_agent_ip: Option<IpAddr>,
    pub kas_secure_port: u16,
    pub gatekeeper: bool,
    pub gatekeeper_mutation: bool,
    pub gatekeeper_webhook_timeout: i32,
    pub monitoring: bool,
    pub logging: bool,
    pub mla_gateway_url: String,
    pub scrape_config_prefix: String,
    pub update_window_start: String,
    pub update_window_length: String,
    pub crds: Vec<CustomResourceDefinition>,
}

/// How the control plane reaches the nodes.
#[derive(Clone, Debug, Default)]
pub enum Tunnel {
    /// It has not been said, so the components that need to know fail.
    #[default]
    Unset,
    /// Through an OpenVPN server on this port.
    OpenVpn(u16),
    /// Through a Konnectivity server at this host and port.
    Konnectivity(String, u16),
}

impl Settings {
    /// With every switch off.
    pub fn new(cluster_name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self {
            cluster_name: cluster_name.into(),
            namespace: namespace.into(),
            konnectivity_keepalive: "1m".into(),
            kas_secure_port: 6443,
            gatekeeper_webhook_timeout: 1,
            scrape_config_prefix: "monitoring-scraping".into(),
            ..Self::default()
        }
    }

    /// An image, which must name its registry, in the registry to use.
    pub(crate) fn image(&self, image: &str) -> String {
        match (self.overwrite_registry.trim().trim_end_matches('/'), image.split_once('/')) {
            ("", _) | (_, None) => image.to_owned(),
            (registry, Some((_, path))) => format!("{registry}/{path}"),
        }
    }

    pub(crate) fn has_konnectivity(&self) -> bool {
        matches!(self.tunnel, Tunnel::Konnectivity(..))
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
