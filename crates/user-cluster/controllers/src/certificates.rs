//! Keeps the certificates that are still good, and issues the others.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, RsaKeySize,
};
use serde_json::Value;
use x509_parser::{der_parser::parse_der, extensions::GeneralName, parse_x509_certificate};

const DAY: u64 = 24 * 60 * 60;
const LIFETIME: u64 = 365 * DAY;
const RENEW_WITHIN: u64 = 30 * DAY;
/// Lets a node whose clock is behind accept a new certificate.
const BACKDATE: u64 = 60 * 60;

/// An authority on the seed, or why it cannot be had.
pub(crate) type Authority = Result<Arc<Signer>, String>;

/// A certificate that a Secret must hold.
#[derive(Clone)]
pub(crate) struct Certificate {
    authority: Authority,
    usage: Usage,
    common_name: String,
    dns_names: Vec<String>,
    /// The Secret's keys for the certificate and for its private key. Later pairs are copies.
    files: &'static [(&'static str, &'static str)],
    /// The Secret's key for the authority's certificate, if it holds that too.
    pub(crate) authority_file: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Usage {
    Server,
    Client,
}

impl Certificate {
    /// The first name is also the common name.
    pub(crate) fn serving(
        authority: &Authority,
        dns_names: Vec<String>,
        files: &'static [(&'static str, &'static str)],
    ) -> Self {
        let client = Self::client(authority, dns_names.first().map_or("", String::as_str));
        Self { usage: Usage::Server, dns_names, files, authority_file: None, ..client }
    }

    pub(crate) fn client(authority: &Authority, common_name: &str) -> Self {
        Self {
            authority: authority.clone(),
            usage: Usage::Client,
            common_name: common_name.to_owned(),
            dns_names: Vec::new(),
            files: &[("client.crt", "client.key")],
            authority_file: Some("ca.crt"),
        }
    }

    /// The Secret's `data`, with the certificate that is `stored` there while that is good.
    pub(crate) async fn data(&self, stored: &Value) -> Result<Value> {
        let signer = self.authority.clone().map_err(anyhow::Error::msg)?;
        let now = u64::try_from(Timestamp::now().as_second()).unwrap_or(0);

        let stored = Pair::stored_in(stored, self).context("there is none");
        let pair = match stored.and_then(|pair| signer.check(&pair, self, now).map(|()| pair)) {
            Ok(pair) => pair,
            Err(why) => {
                tracing::info!("issuing a certificate for {}: {why}", self.common_name);
                let (signer, wanted) = (signer.clone(), self.clone());
                // Finding an RSA key can take a second.
                tokio::task::spawn_blocking(move || signer.issue(&wanted, now)).await??
            }
        };
        let pairs =
            self.files.iter().flat_map(|it| [(it.0, &*pair.certificate), (it.1, &pair.key)]);
        let entries = pairs.chain(self.authority_file.map(|file| (file, signer.pem.as_bytes())));
        Ok(entries.map(|(file, pem)| (file, STANDARD.encode(pem))).collect())
    }
}

/// A certificate and its private key, as PEM.
struct Pair {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Pair {
    fn stored_in(data: &Value, wanted: &Certificate) -> Option<Self> {
        let entry = |name: &str| STANDARD.decode(data[name].as_str()?).ok();
        let (certificate, key) = wanted.files.first()?;
        Some(Self { certificate: entry(certificate)?, key: entry(key)? })
    }
}

/// An authority's certificate and key.
pub(crate) struct Signer {
    der: Vec<u8>,
    pub(crate) pem: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Signer {
    /// The key may be PKCS #1, SEC 1 or PKCS #8.
    pub(crate) fn parse(certificate: &[u8], key: &[u8]) -> Result<Self> {
        let mut found = sections(certificate, "CERTIFICATE");
        ensure!(found.len() == 1, "ca.crt must hold one PEM certificate, not {}", found.len());
        let der = found.remove(0);
        let key = private_key(key).context("ca.key is not an RSA or ECDSA private key in PEM")?;
        let (_, parsed) = parse_x509_certificate(&der).ok().context("ca.crt does not parse")?;
        let belongs = *parsed.public_key().subject_public_key.data == *key.der_bytes();
        ensure!(belongs, "ca.key is not the key of ca.crt");
        let issuer = Issuer::from_ca_cert_der(&der.as_slice().into(), key);
        let issuer = issuer.context("ca.crt cannot serve as an issuer")?;
        Ok(Self { pem: encode("CERTIFICATE", &der), der, issuer })
    }

    /// Fails with the reason why `pair` must be replaced. `now` counts seconds from 1970.
    fn check(&self, pair: &Pair, wanted: &Certificate, now: u64) -> Result<()> {
        let der = sections(&pair.certificate, "CERTIFICATE").into_iter().next().unwrap_or_default();
        let (Ok((_, leaf)), Some(key)) = (parse_x509_certificate(&der), private_key(&pair.key))
        else {
            bail!("it does not parse");
        };
        let belongs = *leaf.public_key().subject_public_key.data == *key.der_bytes();
        ensure!(belongs, "its key is another's");

        let (_, authority) = parse_x509_certificate(&self.der)?;
        let signed = leaf.issuer().as_raw() == authority.subject().as_raw()
            && leaf.verify_signature(Some(authority.public_key())).is_ok();
        ensure!(signed, "it does not verify against its authority");

        let common_name = leaf.subject().iter_common_name().next().and_then(|it| it.as_str().ok());
        ensure!(common_name == Some(&wanted.common_name), "its common name is wrong");
        let alternatives = leaf.subject_alternative_name().ok().flatten();
        let names = alternatives.as_ref().map_or(&[][..], |it| &it.value.general_names);
        let named = names.len() == wanted.dns_names.len()
            && wanted.dns_names.iter().all(|name| names.contains(&GeneralName::DNSName(name)));
        ensure!(named, "its DNS names are wrong");
        let usable = leaf.extended_key_usage().ok().flatten().is_none_or(|it| match wanted.usage {
            Usage::Server => it.value.any || it.value.server_auth,
            Usage::Client => it.value.any || it.value.client_auth,
        });
        ensure!(usable, "it is for another use");

        let validity = leaf.validity();
        let [from, until] = [validity.not_before, validity.not_after]
            .map(|time| u64::try_from(time.timestamp()).unwrap_or(0));
        ensure!(from <= now, "it is not valid yet");
        ensure!(until >= now + RENEW_WITHIN, "it has under 30 days left");
        Ok(())
    }

    fn issue(&self, wanted: &Certificate, now: u64) -> Result<Pair> {
        let mut params = CertificateParams::new(wanted.dns_names.clone())?;
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, &wanted.common_name);
        let at = |seconds| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(seconds);
        (params.not_before, params.not_after) =
            (at(now.saturating_sub(BACKDATE)), at(now + LIFETIME));
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];

        let (key, key_pem) = match wanted.usage {
            Usage::Server => {
                params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
                params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
                let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)?;
                let pkcs1 =
                    unwrap_pkcs8(key.serialized_der()).context("the new key is not PKCS #8")?;
                (key, encode("RSA PRIVATE KEY", &pkcs1))
            }
            Usage::Client => {
                params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
                let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
                let pem = key.serialize_pem();
                (key, pem)
            }
        };
        let certificate = params.signed_by(&key, &self.issuer)?.pem();
        let pair = Pair { certificate: certificate.into(), key: key_pem.into() };
        // One that the next reconcile would refuse would be issued again and again.
        self.check(&pair, wanted, now).context("the new certificate is unfit")?;
        Ok(pair)
    }
}

/// The contents of the PEM sections whose label ends like this.
fn sections(text: &[u8], label: &str) -> Vec<Vec<u8>> {
    let all = pem::parse_many(text).unwrap_or_default().into_iter();
    all.filter(|section| section.tag().ends_with(label)).map(Pem::into_contents).collect()
}

fn private_key(text: &[u8]) -> Option<KeyPair> {
    KeyPair::try_from(sections(text, "PRIVATE KEY").into_iter().next()?).ok()
}

/// The key in its algorithm's own form, which is the third field of PKCS #8.
fn unwrap_pkcs8(der: &[u8]) -> Option<Vec<u8>> {
    let (_, info) = parse_der(der).ok()?;
    Some(info.as_sequence().ok()?.get(2)?.as_slice().ok()?.to_vec())
}

fn encode(label: &str, der: &[u8]) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, IsCa, SignatureAlgorithm};

    use super::*;

    const NOW: u64 = 1_800_000_000;

    fn authority(algorithm: &'static SignatureAlgorithm) -> (String, KeyPair) {
        let (key, mut params) =
            (KeyPair::generate_for(algorithm).unwrap(), CertificateParams::default());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (params.self_signed(&key).unwrap().pem(), key)
    }

    fn signer() -> Signer {
        let (certificate, key) = authority(&rcgen::PKCS_ECDSA_P256_SHA256);
        Signer::parse(certificate.as_bytes(), key.serialize_pem().as_bytes()).unwrap()
    }

    #[test]
    fn an_authoritys_key_may_have_any_usual_form() {
        for (algorithm, label) in [
            (&rcgen::PKCS_RSA_SHA256, "RSA PRIVATE KEY"),
            (&rcgen::PKCS_ECDSA_P256_SHA256, "EC PRIVATE KEY"),
            (&rcgen::PKCS_ECDSA_P384_SHA384, "EC PRIVATE KEY"),
        ] {
            let (certificate, key) = authority(algorithm);
            let own_form = encode(label, &unwrap_pkcs8(key.serialized_der()).unwrap());
            let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n"));
            for key in [key.serialize_pem(), from_windows(&own_form), own_form] {
                let signer =
                    Signer::parse(from_windows(&certificate).as_bytes(), key.as_bytes()).unwrap();
                assert_eq!(signer.pem, certificate);
                signer.issue(&Certificate::client(&Err("unused".into()), "client"), NOW).unwrap();
            }
        }
    }

    #[test]
    fn a_bad_authority_is_refused_with_the_cause() {
        let (certificate, key) = authority(&rcgen::PKCS_ECDSA_P256_SHA256);
        let (key, other) = (key.serialize_pem(), KeyPair::generate().unwrap().serialize_pem());
        for (certificate, key, cause) in [
            ("", key.as_str(), "one PEM certificate, not 0"),
            (&certificate.repeat(2), &key, "one PEM certificate, not 2"),
            (&encode("CERTIFICATE", b"junk"), &key, "ca.crt does not parse"),
            (&certificate, "junk", "ca.key is not an RSA or ECDSA private key"),
            (&certificate, &other, "not the key of ca.crt"),
        ] {
            let error = Signer::parse(certificate.as_bytes(), key.as_bytes()).err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }

    #[test]
    fn a_certificate_is_kept_only_while_all_of_it_is_right() {
        let (signer, stranger, names) = (signer(), signer(), vec!["a.b".into(), "a".into()]);
        let wanted = Certificate::serving(&Err("unused".into()), names, &[("cert", "key")]);
        let pair = signer.issue(&wanted, NOW).unwrap();
        assert!(pair.key.starts_with(b"-----BEGIN RSA PRIVATE KEY-----\n"));
        signer.check(&pair, &wanted, NOW + 335 * DAY).unwrap();

        let changed = |change: fn(&mut Certificate)| {
            let mut wanted = wanted.clone();
            change(&mut wanted);
            signer.check(&pair, &wanted, NOW)
        };
        let with_key = |key: &[u8]| {
            let pair = Pair { certificate: pair.certificate.clone(), key: key.to_vec() };
            signer.check(&pair, &wanted, NOW)
        };
        for (outcome, cause) in [
            (signer.check(&pair, &wanted, NOW + 335 * DAY + 1), "under 30 days"),
            (signer.check(&pair, &wanted, NOW - DAY), "not valid yet"),
            (stranger.check(&pair, &wanted, NOW), "does not verify"),
            (changed(|it| it.common_name.push('x')), "common name"),
            (changed(|it| it.dns_names[1].push('x')), "DNS names"),
            (changed(|it| it.dns_names.truncate(1)), "DNS names"),
            (changed(|it| it.usage = Usage::Client), "another use"),
            (with_key(b"junk"), "does not parse"),
            (with_key(KeyPair::generate().unwrap().serialize_pem().as_bytes()), "another's"),
        ] {
            let error = outcome.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
