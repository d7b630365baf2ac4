//! The TLS settings of a listener, and its certificate as that changes on disk.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube_manager_flags::{Reloading, WatchedFiles};
use parking_lot::Mutex;
use rustls::{
    CipherSuite, ConfigBuilder, RootCertStore, ServerConfig, SupportedProtocolVersion,
    WantsVerifier,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
    version::{TLS12, TLS13},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// How [`Webhooks`](crate::Webhooks) or [`Diagnostics`](crate::Diagnostics) speak TLS.
///
/// The files are read again every 10 s, and new connections get the new
/// certificate. After a bad read the last good pair stays.
///
/// ```
/// let tls = kube_manager::Tls::new().directory("/etc/certs").min_version("VersionTLS13");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tls {
    directory: Option<PathBuf>,
    names: [PathBuf; 2],
    client_ca: Option<PathBuf>,
    min_version: String,
    cipher_suites: Vec<String>,
    reload_period: Duration,
    handshake_timeout: Duration,
    /// Takes the place of the files.
    supplied: Option<Arc<Supplied>>,
}

impl Default for Tls {
    fn default() -> Self {
        Self {
            directory: None,
            names: ["tls.crt".into(), "tls.key".into()],
            client_ca: None,
            min_version: String::new(),
            cipher_suites: Vec::new(),
            reload_period: Duration::from_secs(10),
            handshake_timeout: Duration::from_secs(10),
            supplied: None,
        }
    }
}

/// What a listener does without certificate files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfAbsent {
    Fail,
    SelfSign,
}

impl Tls {
    /// TLS 1.2 and 1.3, with `tls.crt` and `tls.key` from the listener's default directory.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where the files are. Empty means the listener's default.
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = Some(directory.into()).filter(|path| !path.as_os_str().is_empty());
        self
    }

    /// The PEM files of the certificate chain and its key, absolute or within the directory.
    pub fn files(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.names = [certificate.into(), key.into()];
        self
    }

    /// Serves only clients with a certificate from an authority in this PEM file,
    /// absolute or within the directory. It is reloaded too.
    pub fn client_ca(mut self, file: impl Into<PathBuf>) -> Self {
        self.client_ca = Some(file.into()).filter(|path| !path.as_os_str().is_empty());
        self
    }

    /// `VersionTLS12`, which is the default, or `VersionTLS13`. Older ones mean 1.2, with a warning.
    pub fn min_version(mut self, name: impl Into<String>) -> Self {
        self.min_version = name.into();
        self
    }

    /// The suites to allow for TLS 1.2, by Go's names, such as
    /// `TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256`; none means all. As in Go, those of
    /// TLS 1.3 are always allowed. Suites with CBC, RC4 or RSA key exchange are
    /// skipped with a warning.
    pub fn cipher_suites(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().trim().to_owned());
        self.cipher_suites = names.filter(|name| !name.is_empty()).collect();
        self
    }

    /// For our tests: the time between reads of the files.
    #[doc(hidden)]
    pub fn reload_every(mut self, period: Duration) -> Self {
        self.reload_period = period;
        self
    }

    /// For our tests: how long a client may take over the handshake.
    #[doc(hidden)]
    pub fn handshake_timeout(mut self, limit: Duration) -> Self {
        self.handshake_timeout = limit;
        self
    }

    pub(crate) fn supplied_by(self, supplied: Arc<Supplied>) -> Self {
        Self { supplied: Some(supplied), ..self }
    }

    /// The default directory is `<tmp>/<server>/serving-certs`, as in controller-runtime.
    pub(crate) async fn load(self, server: &str, if_absent: IfAbsent) -> Result<Acceptor> {
        let builder = self.protocols()?;
        let directory = self.directory.clone();
        let directory =
            directory.unwrap_or_else(|| std::env::temp_dir().join(server).join("serving-certs"));
        let [certificate, key] = self.names.each_ref().map(|name| directory.join(name));
        let ca = self.client_ca.as_ref().map(|name| directory.join(name));

        let is_absent = |path: &Path| matches!(path.try_exists(), Ok(false));
        let config = if let Some(supplied) = self.supplied.clone() {
            let mut config = builder.with_no_client_auth().with_cert_resolver(supplied);
            config.alpn_protocols = PROTOCOLS.map(Into::into).into();
            Config::Fixed(Arc::new(config))
        } else if if_absent == IfAbsent::SelfSign && is_absent(&certificate) && is_absent(&key) {
            tracing::info!(
                "there is no {}, so the certificate is self-signed",
                certificate.display()
            );
            let own = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])
                .context("cannot make a certificate")?;
            let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
            let make = move |ca: Option<&[u8]>| {
                configure(builder.clone(), certificate.as_bytes(), key.as_bytes(), ca)
            };
            match ca {
                Some(ca) => self.follow([ca], move |[ca]| make(Some(ca))).await?,
                None => Config::Fixed(Arc::new(make(None).map_err(|cause| anyhow!(cause))?)),
            }
        } else if let Some(ca) = ca {
            let files = [certificate, key, ca];
            self.follow(files, move |[crt, key, ca]| configure(builder.clone(), crt, key, Some(ca)))
                .await?
        } else {
            let files = [certificate, key];
            self.follow(files, move |[crt, key]| configure(builder.clone(), crt, key, None)).await?
        };
        Ok(Acceptor { config, handshake_timeout: self.handshake_timeout })
    }

    async fn follow<const N: usize>(
        &self,
        files: [PathBuf; N],
        parse: impl Fn([&[u8]; N]) -> Result<ServerConfig, &'static str> + Send + Sync + 'static,
    ) -> Result<Config> {
        WatchedFiles::new(files).every(self.reload_period).load(parse).await.map(Config::Files)
    }

    fn protocols(&self) -> Result<Builder> {
        let versions: &[&SupportedProtocolVersion] = match self.min_version.trim() {
            "" | "VersionTLS12" => &[&TLS13, &TLS12],
            "VersionTLS13" => &[&TLS13],
            old @ ("VersionTLS10" | "VersionTLS11") => {
                tracing::warn!("{old} is not spoken; the minimum is VersionTLS12");
                &[&TLS13, &TLS12]
            }
            other => bail!("unknown TLS version {other:?}; use VersionTLS12 or VersionTLS13"),
        };
        let mut provider = provider();
        if !self.cipher_suites.is_empty() {
            let mut allowed = Vec::new();
            for name in &self.cipher_suites {
                allowed.extend(cipher_suite(name)?);
            }
            ensure!(
                !allowed.is_empty() || !versions.contains(&&TLS12),
                "none of the cipher suites is supported; name one with ECDHE and GCM or CHACHA20"
            );
            let suites = &mut provider.cipher_suites;
            suites.retain(|suite| suite.tls13().is_some() || allowed.contains(&suite.suite()));
        }
        Ok(ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(versions)?)
    }
}

const PROTOCOLS: [&str; 2] = ["h2", "http/1.1"];

/// A certificate that a task keeps. Until it has set one, no handshake succeeds.
#[derive(Debug, Default)]
pub(crate) struct Supplied(Mutex<Option<Arc<CertifiedKey>>>);

impl Supplied {
    pub(crate) fn set(&self, certificate: &[u8], key: &[u8]) -> Result<()> {
        let pair = certificates(certificate).zip(PrivateKeyDer::from_pem_slice(key).ok());
        let pair =
            pair.and_then(|(chain, key)| CertifiedKey::from_der(chain, key, &provider()).ok());
        *self.0.lock() =
            Some(pair.context("tls.crt and tls.key are no pair in PEM form; remove both")?.into());
        Ok(())
    }
}

impl ResolvesServerCert for Supplied {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.lock().clone()
    }
}

type Builder = ConfigBuilder<ServerConfig, WantsVerifier>;

/// The provider that the program installed, such as one for FIPS, else aws-lc-rs.
pub(crate) fn provider() -> CryptoProvider {
    CryptoProvider::get_default().map_or_else(aws_lc_rs::default_provider, |own| (**own).clone())
}

/// `None` for one that Go has and rustls does not.
fn cipher_suite(name: &str) -> Result<Option<CipherSuite>> {
    const WEAK: [&str; 16] = [
        "ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
        "ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
        "ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
        "ECDHE_ECDSA_WITH_RC4_128_SHA",
        "ECDHE_RSA_WITH_3DES_EDE_CBC_SHA",
        "ECDHE_RSA_WITH_AES_128_CBC_SHA",
        "ECDHE_RSA_WITH_AES_128_CBC_SHA256",
        "ECDHE_RSA_WITH_AES_256_CBC_SHA",
        "ECDHE_RSA_WITH_RC4_128_SHA",
        "RSA_WITH_3DES_EDE_CBC_SHA",
        "RSA_WITH_AES_128_CBC_SHA",
        "RSA_WITH_AES_128_CBC_SHA256",
        "RSA_WITH_AES_128_GCM_SHA256",
        "RSA_WITH_AES_256_CBC_SHA",
        "RSA_WITH_AES_256_GCM_SHA384",
        "RSA_WITH_RC4_128_SHA",
    ];
    if name.strip_prefix("TLS_").is_some_and(|name| WEAK.contains(&name)) {
        tracing::warn!("skipping the cipher suite {name}, which is not supported");
        return Ok(None);
    }
    let mut suites = aws_lc_rs::ALL_CIPHER_SUITES.iter().map(|suite| suite.suite());
    let found = suites.find(|suite| {
        let ours = suite.as_str().unwrap_or("?").replace("TLS13_", "TLS_");
        // Go has a second, older name for its two ChaCha20 suites.
        ours == name || (name.ends_with("_WITH_CHACHA20_POLY1305") && ours.starts_with(name))
    });
    found.map(Some).with_context(|| format!("unknown cipher suite {name:?}"))
}

fn configure(
    builder: Builder,
    certificate: &[u8],
    key: &[u8],
    client_ca: Option<&[u8]>,
) -> Result<ServerConfig, &'static str> {
    let builder = match client_ca {
        None => builder.with_no_client_auth(),
        Some(pem) => {
            const BAD: &str = "the client CA is not a list of PEM certificates";
            let mut roots = RootCertStore::empty();
            for root in certificates(pem).ok_or(BAD)? {
                roots.add(root).or(Err(BAD))?;
            }
            let provider = builder.crypto_provider().clone();
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
            builder.with_client_cert_verifier(verifier.build().or(Err(BAD))?)
        }
    };
    let chain = certificates(certificate).ok_or("the certificate is not in PEM form")?;
    let key = PrivateKeyDer::from_pem_slice(&tidy(key))
        .or(Err("the key is not an unencrypted private key in PEM form"))?;
    let mut config = builder.with_single_cert(chain, key).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => "the key does not belong to the certificate",
        _ => "the certificate or its key is malformed, or of an unsupported type or size",
    })?;
    config.alpn_protocols = PROTOCOLS.map(Into::into).into();
    Ok(config)
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&tidy(pem)).collect();
    all.ok().filter(|all| !all.is_empty())
}

/// Drops the indentation that a copy out of YAML leaves.
fn tidy(pem: &[u8]) -> Vec<u8> {
    pem.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b'\n')
}

/// Shakes hands with the latest good certificate.
#[derive(Clone)]
pub(crate) struct Acceptor {
    config: Config,
    handshake_timeout: Duration,
}

#[derive(Clone)]
enum Config {
    Fixed(Arc<ServerConfig>),
    Files(Reloading<ServerConfig>),
}

impl Acceptor {
    pub(crate) async fn accept(&self, stream: TcpStream) -> Result<TlsStream<TcpStream>> {
        let config = match &self.config {
            Config::Fixed(config) => config.clone(),
            Config::Files(config) => config.get(),
        };
        let handshake = TlsAcceptor::from(config).accept(stream);
        Ok(tokio::time::timeout(self.handshake_timeout, handshake).await??)
    }

    /// How often the files were read, and how often that failed.
    pub(crate) fn reads(&self) -> (u64, u64) {
        match &self.config {
            Config::Fixed(_) => (0, 0),
            Config::Files(config) => (config.reads(), config.errors()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suites_go_by_the_names_that_go_gives_them() {
        let tls12 = |names: &[&str]| {
            let builder = Tls::new().cipher_suites(names).protocols().map_err(|e| e.to_string())?;
            let suites = builder.crypto_provider().cipher_suites.iter();
            let suites = suites.filter(|suite| suite.tls13().is_none());
            Ok::<Vec<_>, String>(suites.map(|suite| suite.suite()).collect())
        };
        assert_eq!(tls12(&[""]).unwrap().len(), 6);
        assert_eq!(
            tls12(&[" TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305", "TLS_RSA_WITH_AES_128_CBC_SHA"]),
            Ok(vec![CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256])
        );
        assert_eq!(tls12(&["TLS_AES_128_GCM_SHA256"]), Ok(vec![]));
        assert!(tls12(&["TLS_RSA_WITH_RC4_128_SHA"]).unwrap_err().contains("none of"));
        assert!(tls12(&["TLS_FAST"]).unwrap_err().contains("unknown cipher suite \"TLS_FAST\""));
    }

    #[test]
    fn a_pair_may_be_untidy_but_must_match() {
        let [a, b] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".into()]).unwrap());
        let load = |certificate: &str, key: &str| {
            let builder = Tls::new().protocols().unwrap();
            configure(builder, certificate.as_bytes(), key.as_bytes(), None).err()
        };
        let untidy = |pem: String| format!("\r\n  {}", pem.replace('\n', " \r\n  "));
        assert_eq!(load(&untidy(a.cert.pem()), &untidy(a.signing_key.serialize_pem())), None);
        assert!(load(&a.cert.pem(), &b.signing_key.serialize_pem()).unwrap().contains("belong"));
        assert!(load("", &a.signing_key.serialize_pem()).unwrap().contains("certificate"));
        assert!(load(&a.cert.pem(), &a.cert.pem()).unwrap().contains("private key"));
    }
}
