//! Certificates, good and bad.
//!
//! `fixtures/` holds what rcgen cannot make, from OpenSSL 3.0 with `-days 36500`: `rsa.key` by
//! `genrsa -traditional`, `ec.key` by `ecparam -genkey`, `self-signed.crt` by `req -x509`, and the
//! rest by `x509 -req`, for `rsa.key` and signed by `v1-authority.crt`, whose key is `ec.key`.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SignatureAlgorithm,
    date_time_ymd,
};

pub(super) type Change = fn(&mut CertificateParams);

/// A certificate, followed by its intermediates, and its key.
#[derive(Clone)]
pub(super) struct Pair {
    pub(super) chain: String,
    pub(super) key: String,
    params: CertificateParams,
    is_root: bool,
}

impl Pair {
    /// A self-signed certificate for loopback. `change` can make it an [`authority`].
    pub(super) fn root(change: impl FnOnce(&mut CertificateParams)) -> Result<Self> {
        Self::with_key(&rcgen::PKCS_ECDSA_P256_SHA256, change)
    }

    pub(super) fn with_key(
        algorithm: &'static SignatureAlgorithm,
        change: impl FnOnce(&mut CertificateParams),
    ) -> Result<Self> {
        let (params, key) = (params("root", change)?, KeyPair::generate_for(algorithm)?);
        let chain = params.self_signed(&key)?.pem();
        Ok(Self { chain, key: key.serialize_pem(), params, is_root: true })
    }

    pub(super) fn sign(
        &self,
        name: &str,
        change: impl FnOnce(&mut CertificateParams),
    ) -> Result<Self> {
        let (params, key) = (params(name, change)?, KeyPair::generate()?);
        let issuer = Issuer::from_params(&self.params, KeyPair::from_pem(&self.key)?);
        let above = if self.is_root { "" } else { &self.chain };
        let chain = params.signed_by(&key, &issuer)?.pem() + above;
        Ok(Self { chain, key: key.serialize_pem(), params, is_root: false })
    }

    pub(super) fn fixture(certificate: &str, key: &str) -> Result<Self> {
        let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/kubectl/fixtures");
        let read = |name| std::fs::read_to_string(format!("{directory}/{name}"));
        let params = CertificateParams::default();
        Ok(Self { chain: read(certificate)?, key: read(key)?, params, is_root: true })
    }

    pub(super) fn with_key_of(&self, other: &Self) -> Self {
        Self { key: other.key.clone(), ..self.clone() }
    }
}

fn params(name: &str, change: impl FnOnce(&mut CertificateParams)) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(["127.0.0.1", "localhost"].map(String::from))?;
    params.distinguished_name.push(DnType::CommonName, name);
    change(&mut params);
    Ok(params)
}

pub(super) fn plain(_: &mut CertificateParams) {}

pub(super) fn authority(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

pub(super) fn authority_but(change: Change) -> impl FnOnce(&mut CertificateParams) {
    move |params| {
        authority(params);
        change(params);
    }
}

pub(super) fn expired(params: &mut CertificateParams) {
    params.not_after = date_time_ymd(2001, 1, 1);
}

pub(super) fn premature(params: &mut CertificateParams) {
    params.not_before = date_time_ymd(3001, 1, 1);
}

pub(super) fn other_name(params: &mut CertificateParams) {
    params.subject_alt_names = CertificateParams::new(["api.test".to_owned()])
        .map_or(Vec::new(), |it| it.subject_alt_names);
}
