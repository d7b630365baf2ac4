//! What the flags must satisfy beyond their syntax. A fault here is exit code 1.

use std::{collections::BTreeMap, net::IpAddr};

use anyhow::{Context, Result, ensure};
use kube_manager::{
    internal::input,
    names::{is_dns_label, is_dns_subdomain},
};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::settings::Settings;

const ENVOY_STATISTICS_PORT: u16 = 8002;
/// What a ConfigMap can hold.
const BUNDLE_LIMIT: usize = 1 << 20;

pub(crate) fn check(settings: &Settings) -> Result<()> {
    let it = &settings.components;
    for (flag, is_set) in [
        ("kyverno-enabled", settings.kyverno_enabled),
        ("kubevirt-accelerator-quota", settings.kubevirt_accelerator_quota),
        ("cluster-backup-storage-location", !settings.cluster_backup_storage_location.is_empty()),
        ("cluster-backup-credential-secret", !settings.cluster_backup_credential_secret.is_empty()),
    ] {
        ensure!(
            !is_set,
            "-{flag} asks for a part of the enterprise edition, which this program lacks"
        );
    }
    let valid = |flag: &str, value: &str, is_valid: fn(&str) -> bool, what: &str| {
        ensure!(!value.is_empty(), "-{flag} is required");
        ensure!(is_valid(value), "-{flag} must be {what}");
        Ok(())
    };
    valid("namespace", &it.namespace, is_dns_label, "the name of a namespace")?;
    valid("cluster-name", &it.cluster_name, is_dns_subdomain, "the name of an object")?;
    valid("cluster-url", &it.cluster_url, is_url, "a URL such as https://host:6443")?;
    valid("version", &settings.version, is_version, "a Kubernetes version such as 1.35.7")?;
    if !settings.kv_infra_namespace.is_empty() {
        let namespace = &settings.kv_infra_namespace;
        valid("kv-infra-namespace", namespace, is_dns_label, "the name of a namespace")?;
    }
    let is_ip = |text: &str| text.parse::<IpAddr>().is_ok();
    valid("dns-cluster-ip", &it.dns_cluster_ip, is_ip, "an IP address")?;
    ensure!(!settings.ca_bundle.is_empty(), "-ca-bundle is required");
    ensure!(!settings.applications.cache.is_empty(), "-application-cache is required");
    ensure!(
        !it.konnectivity_enabled || !it.konnectivity_server_host.is_empty(),
        "-konnectivity-server-host is required with -konnectivity-enabled"
    );
    ensure!(
        it.konnectivity_enabled || it.openvpn_server_port != 0,
        "-openvpn-server-port is required without -konnectivity-enabled"
    );
    ensure!(
        it.kas_secure_port != ENVOY_STATISTICS_PORT,
        "-kas-secure-port cannot be {ENVOY_STATISTICS_PORT}, where envoy serves its statistics"
    );
    ensure!(
        !(it.user_cluster_logging || it.user_cluster_monitoring) || !it.mla_gateway_url.is_empty(),
        "-mla-gateway-url is required with -user-cluster-logging or -user-cluster-monitoring"
    );
    Ok(())
}

fn is_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn is_version(text: &str) -> bool {
    text.strip_prefix('v').unwrap_or(text).parse::<semver::Version>().is_ok()
}

pub(crate) fn node_labels(json: &str) -> Result<BTreeMap<String, String>> {
    if json.is_empty() {
        return Ok(BTreeMap::new());
    }
    // Go writes a map that was never filled as null.
    let labels: Option<_> =
        serde_json::from_str(json).context("it must be a JSON object of strings")?;
    Ok(labels.unwrap_or_default())
}

/// The file's text, if it holds a certificate.
pub(crate) fn ca_bundle(path: &str) -> Result<String> {
    let text =
        input::read_file(path, BUNDLE_LIMIT).with_context(|| format!("cannot read {path}"))?;
    let certificates = CertificateDer::pem_slice_iter(text.as_bytes()).flatten();
    let (usable, _) = RootCertStore::empty().add_parsable_certificates(certificates);
    ensure!(usable > 0, "{path} holds no PEM certificate");
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(content: impl AsRef<[u8]>) -> Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, content)?;
        ca_bundle(&file.path().to_string_lossy())
    }

    #[test]
    fn a_bundle_from_any_editor_is_read_and_one_without_a_certificate_is_not() {
        let pem = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
        let crlf = pem.replace('\n', "\r\n");
        assert_eq!(read(format!("\u{feff}{crlf}")).unwrap(), crlf);
        let loose = format!("# Ours\n\n{}\n", pem.replace('\n', " \n"));
        assert_eq!(read(&loose).unwrap(), loose);

        let hollow = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        for (content, fault) in [
            (&b""[..], "holds no PEM certificate"),
            (hollow.as_bytes(), "holds no PEM certificate"),
            (b"\xff\x00", "is not UTF-8"),
            (pem.repeat(4000).as_bytes(), "is larger than 1 MiB"),
        ] {
            assert!(format!("{:#}", read(content).unwrap_err()).ends_with(fault), "{fault}");
        }
    }

    #[test]
    fn a_url_needs_a_scheme_a_host_and_a_port_that_is_a_number() {
        for url in ["https://a.example", "https://a.example:6443/", "http://[::1]:80"] {
            assert!(is_url(url), "{url}");
        }
        for url in ["a.example:6443", "://a", "https://:1", "https://a:x", "https://a:70000", "/"] {
            assert!(!is_url(url), "{url}");
        }
    }

    #[test]
    fn no_labels_can_be_spelled_in_three_ways() {
        for json in ["", "{}", "null"] {
            assert!(node_labels(json).unwrap().is_empty());
        }
    }
}
