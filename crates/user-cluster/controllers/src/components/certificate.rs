use crate::components::{Object, build::secret};

/// A certificate that a Secret must hold. Whoever writes the Secret keeps or issues it.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// Who signs it.
    pub authority: Authority,
    /// What it is for.
    pub usage: Usage,
    /// Its subject.
    pub common_name: String,
    /// The hosts that it is valid for.
    pub dns_names: Vec<String>,
    /// The Secret's keys for the certificate and for its private key. Later pairs are copies.
    pub files: &'static [(&'static str, &'static str)],
    /// The Secret's key for the authority's certificate, if it holds that too.
    pub authority_file: Option<&'static str>,
}

/// A certificate authority on the seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    /// The one that the user cluster's API server trusts.
    Cluster,
    /// The one that the OpenVPN server trusts.
    OpenVpn,
    /// The one that the monitoring and logging gateway trusts.
    MlaGateway,
}

impl Authority {
    /// The name of the seed's Secret that holds it.
    pub fn secret_name(self) -> &'static str {
        match self {
            Self::Cluster => "ca",
            Self::OpenVpn => "openvpn-ca",
            Self::MlaGateway => "mla-gateway-ca",
        }
    }
}

/// The end of a TLS connection that a certificate serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// The one that accepts.
    Server,
    /// The one that connects.
    Client,
}

impl Certificate {
    /// The first name is also the common name.
    pub(crate) fn serving(
        dns_names: Vec<String>,
        files: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self {
            authority: Authority::Cluster,
            usage: Usage::Server,
            common_name: dns_names.first().cloned().unwrap_or_default(),
            dns_names,
            files,
            authority_file: None,
        }
    }

    pub(crate) fn client(common_name: &str, authority: Authority) -> Self {
        Self {
            authority,
            usage: Usage::Client,
            common_name: common_name.to_owned(),
            dns_names: Vec::new(),
            files: &[("client.crt", "client.key")],
            authority_file: Some("ca.crt"),
        }
    }

    pub(crate) fn in_secret(self, namespace: &str, name: &str) -> Object {
        let mut secret = secret(namespace, name);
        secret.certificate = Some(self);
        secret
    }
}
