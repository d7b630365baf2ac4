//! Whom to trust, and who to be.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// Certificates beyond the system's authorities, in PEM. Equal values can share a client.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Tls {
    authority: Option<Vec<u8>>,
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    /// Also trusts these authorities. A server's self-signed certificate will do.
    pub fn authority(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.authority = Some(pem.into());
        self
    }

    /// Presents this client certificate.
    pub fn identity(mut self, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.identity = Some((certificate.into(), key.into()));
        self
    }

    /// Without the client certificate, and with it if there is one.
    pub(super) fn configs(&self) -> Result<(ClientConfig, Option<ClientConfig>)> {
        let provider = CryptoProvider::get_default()
            .cloned()
            .unwrap_or_else(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let own = self.authority.as_deref().map(certificates).transpose();
        let own = own.context("cannot read the CA certificate")?.unwrap_or_default();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        for certificate in &own {
            roots.add(certificate.clone()).context("cannot read the CA certificate")?;
        }

        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        // Without any authority, plain HTTP still works.
        let builder = if own.is_empty() {
            builder.with_root_certificates(roots)
        } else {
            let chains =
                WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { chains, own }))
        };
        let identified = self.identity.as_ref().map(|(certificate, key)| -> Result<ClientConfig> {
            let chain = certificates(certificate).context("cannot read the client certificate")?;
            let key = PrivateKeyDer::from_pem_slice(&tidy(key))
                .map_err(|_| anyhow!("the client certificate's key is not a private key in PEM"))?;
            let config = builder.clone().with_client_auth_cert(chain, key);
            config.context("cannot use the client certificate with its key")
        });
        let identified = identified.transpose()?;
        let with_alpn = |mut config: ClientConfig| {
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            config
        };
        Ok((with_alpn(builder.with_no_client_auth()), identified.map(with_alpn)))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(&tidy(pem))
        .collect::<Result<_, _>>()
        .map_err(|_| anyhow!("it is not valid PEM"))?;
    ensure!(!all.is_empty(), "it holds no certificate in PEM");
    Ok(all)
}

/// PEM without the mark and the indentation that editors add.
fn tidy(pem: &[u8]) -> Vec<u8> {
    let lines = super::without_bom(pem).split(|it| *it == b'\n');
    lines.map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b'\n')
}

/// Also accepts a server whose certificate is itself a configured authority, as `openssl req -x509`
/// makes them. Go accepts those, and webpki does not.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    own: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // webpki has checked the dates by the time it raises this.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.to_string().contains("CaUsedAsEndEntity")
                    && self.own.iter().any(|it| it.as_ref() == leaf.as_ref()) =>
            {
                verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
