//! Which cryptography TLS uses.

/// Installs the process's TLS provider, and logs what the provider itself says about FIPS.
pub(crate) fn install() {
    #[cfg(feature = "fips")]
    let provider = rustls::crypto::default_fips_provider();
    #[cfg(not(feature = "fips"))]
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let provider = match provider.install_default() {
        Ok(()) => rustls::crypto::CryptoProvider::get_default().cloned(),
        Err(_) => None,
    };
    match provider.is_some_and(|provider| provider.fips()) {
        true => tracing::info!(fips = true, "TLS uses AWS-LC's FIPS module, in FIPS mode"),
        false => tracing::info!(fips = false, "TLS does not use a FIPS module"),
    }
}
