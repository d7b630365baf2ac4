//! The TLS settings for one server: whom we trust, and the certificate that we show.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::{
    ClientConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use secrecy::ExposeSecret;

use super::verifier::{Otherwise, Verifier, public_key};
use crate::{Error, Result, input};

/// Which servers a TLS client accepts. Certificates are verified as Go verifies them.
#[derive(Clone)]
#[must_use]
pub struct Trust {
    /// `None` accepts any certificate.
    roots: Option<Vec<CertificateDer<'static>>>,
    otherwise: Option<Arc<Otherwise>>,
}

impl Trust {
    /// The system's authorities, or those of `SSL_CERT_FILE` and `SSL_CERT_DIR`. May block.
    pub fn system() -> Self {
        Self { roots: Some(rustls_native_certs::load_native_certs().certs), otherwise: None }
    }

    /// Also these authorities, in PEM. A server's self-signed certificate will do.
    pub fn authority(mut self, pem: &[u8]) -> Result<Self> {
        self.roots.get_or_insert_default().extend(certificates(pem)?.into_iter().map(Into::into));
        Ok(self)
    }

    /// Asked with the DER of a certificate that no authority vouches for. It accepts that one, as
    /// a pin does, or says why not.
    pub fn or_else(
        self,
        ask: impl Fn(&[u8]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { otherwise: Some(Arc::new(ask)), ..self }
    }

    /// The settings of a client, with its certificate and key in PEM if it has them.
    pub fn client(self, certificate_and_key: Option<(&[u8], &[u8])>) -> Result<ClientConfig> {
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { roots: self.roots, otherwise: self.otherwise, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::config)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = certificate_and_key else {
            return Ok(builder.with_no_client_auth());
        };
        let identity = SingleCertAndKey::from(identity(certificate, key)?);
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

/// The files that `config` names must have been read into it.
pub(super) fn client_config(config: &kube::Config) -> Result<ClientConfig> {
    let only = |roots| Trust { roots, otherwise: None };
    let trust = match &config.root_cert {
        _ if config.accept_invalid_certs => only(None),
        Some(roots) => only(Some(roots.iter().cloned().map(Into::into).collect())),
        None => Trust::system(),
    };
    let user = &config.auth_info;
    let Some(certificate) = &user.client_certificate_data else { return trust.client(None) };
    let key = user.client_key_data.as_ref();
    let key = key.ok_or_else(|| Error::config("the client certificate has no client-key"))?;
    let decode = |field: &str, data: &str| {
        STANDARD.decode(data).map_err(|_| Error::config(format!("{field} is not base64")))
    };
    let certificate = decode("client-certificate-data", certificate)?;
    trust.client(Some((&certificate, &decode("client-key-data", key.expose_secret())?)))
}

/// The DER of each certificate in a bundle.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>> {
    let pem = tidy(pem);
    let each = CertificateDer::pem_slice_iter(&pem).map(|it| it.map(|der| der.to_vec()));
    let found = each.collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| Error::config("the certificate authority is not a PEM certificate bundle"))
}

/// PEM without the mark and the indentation that editors add.
fn tidy(pem: &[u8]) -> Vec<u8> {
    let text = input::text(pem).unwrap_or_default();
    Vec::from_iter(text.lines().map(str::trim)).join("\n").into()
}

/// A client certificate and its key, from PEM.
///
/// rustls's own check that they match refuses X.509 v1, which MicroK8s and `openssl x509` issue.
pub(super) fn identity(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let (certificate, key) = (tidy(certificate), tidy(key));
    let chain: Vec<_> =
        CertificateDer::pem_slice_iter(&certificate).map_while(Result::ok).collect();
    let certified = chain.first().and_then(public_key);
    let certified =
        certified.ok_or_else(|| Error::config("the client certificate is not in PEM form"))?;
    let key = PrivateKeyDer::from_pem_slice(&key)
        .map_err(|_| Error::config("the client key is not an unencrypted key in PEM form"))?;
    let key = provider().key_provider.load_private_key(key).map_err(|_| {
        Error::config("the client key is not ECDSA, Ed25519, or RSA of 2048 bits or more")
    })?;
    if key.public_key().is_some_and(|ours| *ours != *certified) {
        return Err(Error::config("the client key does not belong to the client certificate"));
    }
    Ok(CertifiedKey::new(chain, key))
}

/// The process's provider. Without one, other users of rustls panic if two are compiled in. A
/// program's own earlier choice stands.
fn provider() -> Arc<CryptoProvider> {
    let _ = aws_lc_rs::default_provider().install_default();
    CryptoProvider::get_default().cloned().unwrap_or_else(|| aws_lc_rs::default_provider().into())
}
