//! Whom to trust, and who to be.

use anyhow::{Context, Result};
use kube_manager::internal::Trust;
use rustls::ClientConfig;

/// Certificates beyond the system's authorities, in PEM. Equal values can share a client.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tls {
    /// More authorities. A server's self-signed certificate will do.
    pub authority: Option<Vec<u8>>,
    /// A client certificate and its key.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// Whether any server is accepted.
    pub is_unverified: bool,
}

impl Tls {
    /// Without the client certificate, and with it if there is one.
    pub(super) fn configs(&self) -> Result<(ClientConfig, Option<ClientConfig>)> {
        let trust =
            self.authority.iter().try_fold(Trust::system(), |trust, pem| trust.authority(pem));
        let trust = trust.context("cannot read the CA certificate")?;
        let trust = if self.is_unverified { trust.or_else(|_| Ok(())) } else { trust };
        let config = |identity| {
            let mut config = trust.clone().client(identity)?;
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            anyhow::Ok(config)
        };
        let identified =
            self.identity.as_ref().map(|(certificate, key)| config(Some((&**certificate, &**key))));
        Ok((config(None)?, identified.transpose()?))
    }
}
