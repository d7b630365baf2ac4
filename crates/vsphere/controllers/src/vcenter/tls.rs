//! Which certificates are accepted.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::{Error, ErrorKind, Result};

/// A certificate must have the thumbprint, if there is one, or be trusted by the system.
pub(crate) fn config(thumbprint: &str) -> Result<ClientConfig> {
    let provider = CryptoProvider::get_default().cloned();
    let provider = provider.unwrap_or_else(|| Arc::new(crypto::aws_lc_rs::default_provider()));
    let verifier = Verifier { pin: parse(thumbprint)?, provider: provider.clone() };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::new(ErrorKind::Invalid, error.to_string()))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(builder.with_no_client_auth())
}

/// Upper-case hex digits, without colons.
fn parse(thumbprint: &str) -> Result<Option<String>> {
    let digits = thumbprint.trim().replace(':', "").to_ascii_uppercase();
    if thumbprint.is_empty() {
        Ok(None)
    } else if matches!(digits.len(), 40 | 64) && digits.bytes().all(|it| it.is_ascii_hexdigit()) {
        Ok(Some(digits))
    } else {
        let message = "the thumbprint is not a SHA-1 or SHA-256 fingerprint such as 0A:1B:…";
        Err(Error::new(ErrorKind::Invalid, message))
    }
}

#[derive(Debug)]
struct Verifier {
    pin: Option<String>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> std::result::Result<ServerCertVerified, rustls::Error> {
        let print = |digest: &[u8]| Vec::from_iter(digest.iter().map(|byte| format!("{byte:02X}")));
        let found = match self.pin.as_ref().map(String::len) {
            Some(40) => print(&Sha1::digest(leaf)),
            _ => print(&Sha256::digest(leaf)),
        };
        if Some(found.concat()) == self.pin {
            return Ok(ServerCertVerified::assertion());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let system =
            WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone());
        let trusted = system.build().ok().and_then(|system| {
            system.verify_server_cert(leaf, intermediates, name, ocsp, now).ok()
        });
        trusted.ok_or_else(|| {
            let other = if self.pin.is_some() { "has another thumbprint, and " } else { "" };
            rustls::Error::General(format!(
                "its certificate {other}is not valid for this host under the system's \
                 authorities; if it is your vCenter's, set thumbprint to {}",
                found.join(":")
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thumbprint_is_empty_or_a_fingerprint() {
        assert_eq!(parse("").unwrap(), None);
        assert_eq!(parse(&(["0a"; 20].join(":") + "\r\n")).unwrap(), Some("0A".repeat(20)));
        for bad in [" ", ":", "0A:1B", &"zz".repeat(20)] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
