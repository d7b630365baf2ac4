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

use super::verifier::{Verifier, public_key};
use crate::{Error, Result};

/// The files that `config` names must have been read into it.
pub(super) fn client_config(config: &kube::Config) -> Result<ClientConfig> {
    let provider = provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = match &config.root_cert {
        _ if config.accept_invalid_certs => Verifier::accepting_all(algorithms),
        Some(roots) => Verifier::new(roots.iter().cloned().map(Into::into).collect(), algorithms),
        None => Verifier::new(rustls_native_certs::load_native_certs().certs, algorithms),
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::config)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));

    let user = &config.auth_info;
    let Some(certificate) = &user.client_certificate_data else {
        return Ok(builder.with_no_client_auth());
    };
    let key = user.client_key_data.as_ref();
    let key = key.ok_or_else(|| Error::config("the client certificate has no client-key"))?;
    let decode = |field: &str, data: &str| {
        STANDARD.decode(data).map_err(|_| Error::config(format!("{field} is not base64")))
    };
    let identity = identity(
        &decode("client-certificate-data", certificate)?,
        &decode("client-key-data", key.expose_secret())?,
    )?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

/// A client certificate and its key, from PEM.
///
/// rustls's own check that they match refuses X.509 v1, which MicroK8s and `openssl x509` issue.
pub(super) fn identity(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate).map_while(Result::ok).collect();
    let certified = chain.first().and_then(public_key);
    let certified =
        certified.ok_or_else(|| Error::config("the client certificate is not in PEM form"))?;
    let key = PrivateKeyDer::from_pem_slice(key)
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
