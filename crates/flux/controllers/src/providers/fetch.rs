//! What one fetch can reach: its provider's Secrets and ServiceAccount, clients and tokens.

use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use http::StatusCode;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::ResourceExt;
use kube_manager::{Cluster, Key, Metrics};
use kube_manager_flux_api::{ResourceSetInputProvider, provider::ProviderType};
use secrecy::SecretString;
use url::Url;

use crate::providers::{
    Options,
    artifacts::Artifacts,
    clients::Clients,
    tokens::{Fingerprint, Token, Tokens},
};
use crate::registry::http::{Client, Refusal, Tls};

/// What all fetches share.
pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) artifacts: Artifacts,
    pub(crate) clients: Clients,
    pub(crate) tokens: Tokens,
}

impl Shared {
    pub(crate) fn new(options: Options, artifacts: Artifacts, metrics: &Metrics) -> Self {
        let tokens = Tokens::new(options.token_cache_size, options.token_cache_duration, metrics);
        Self { clients: Clients::new(&options.user_agent), artifacts, tokens, options }
    }
}

pub(crate) struct Fetch<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) cluster: &'a Cluster,
    pub(crate) provider: &'a ResourceSetInputProvider,
    pub(crate) namespace: String,
    token_used: OnceLock<Fingerprint>,
}

impl<'a> Fetch<'a> {
    pub(crate) fn new(
        shared: &'a Shared,
        cluster: &'a Cluster,
        provider: &'a ResourceSetInputProvider,
    ) -> Self {
        let namespace = provider.namespace().unwrap_or_default();
        Self { shared, cluster, provider, namespace, token_used: OnceLock::new() }
    }

    pub(crate) fn url(&self) -> Result<Url> {
        web_url(self.provider.spec.url.as_deref().unwrap_or_default())
            .context("spec.url is not valid")
    }

    /// The Secret of `secretRef`.
    pub(crate) async fn credentials(&self) -> Result<Option<SecretData>> {
        match &self.provider.spec.secret_ref {
            Some(reference) => self.secret(&reference.name).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn secret(&self, name: &str) -> Result<SecretData> {
        let secret = self.secret_if_any(name).await?;
        secret.with_context(|| format!("Secret {}/{name} does not exist", self.namespace))
    }

    pub(crate) async fn secret_if_any(&self, name: &str) -> Result<Option<SecretData>> {
        Ok(self.cluster.get(Key::new(&self.namespace, name)).await?.map(SecretData))
    }

    pub(crate) async fn account(&self, name: &str) -> Result<ServiceAccount> {
        let account = self.cluster.get(Key::new(&self.namespace, name)).await?;
        account.with_context(|| format!("ServiceAccount {}/{name} does not exist", self.namespace))
    }

    /// A client with the certificates of `certSecretRef`.
    pub(crate) async fn client(&self) -> Result<Client> {
        let Some(reference) = &self.provider.spec.cert_secret_ref else {
            let spec = &self.provider.spec;
            let is_unverified =
                spec.insecure == Some(true) && spec.type_ == ProviderType::OciArtifactTag;
            return self.shared.clients.get(&Tls { is_unverified, ..Tls::default() });
        };
        let secret = self.secret(&reference.name).await?;
        let client = secret.tls().and_then(|tls| self.shared.clients.get(&tls));
        client.with_context(|| format!("cannot use {secret}"))
    }

    /// A token from the cache, or else from `obtain`. `parts` is all that `obtain` depends on.
    pub(crate) async fn token(
        &self,
        parts: &[&str],
        obtain: impl Future<Output = Result<Token>>,
    ) -> Result<SecretString> {
        let fingerprint = Fingerprint::of(parts);
        let _ = self.token_used.set(fingerprint);
        self.shared.tokens.get(&Key::of(self.provider), fingerprint, obtain).await
    }

    /// A token can be revoked before it expires.
    pub(crate) fn distrust_token_after(&self, error: &anyhow::Error) {
        let refused =
            error.downcast_ref().is_some_and(|it: &Refusal| it.status == StatusCode::UNAUTHORIZED);
        if let Some(fingerprint) = self.token_used.get().filter(|_| refused) {
            self.shared.tokens.discard(*fingerprint);
        }
    }
}

/// The error does not quote the text, which may hold a password.
pub(crate) fn web_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => bail!("it must start with https:// or http://"),
    }
}

/// A Secret that shows only its name.
pub(crate) struct SecretData(pub(crate) Secret);

impl SecretData {
    /// An empty value counts as none.
    pub(crate) fn bytes(&self, key: &str) -> Option<&[u8]> {
        Some(&*self.0.data.as_ref()?.get(key)?.0).filter(|it| !it.is_empty())
    }

    /// Without the line break or mark that a file brings along.
    pub(crate) fn text(&self, key: &str) -> Result<Option<&str>> {
        let text = str::from_utf8(self.bytes(key).unwrap_or_default())
            .map_err(|_| anyhow!("the key {key} of {self} is not text"))?;
        Ok(Some(kube_manager::flags::tidy(text)).filter(|it| !it.is_empty()))
    }

    pub(crate) fn required(&self, key: &str) -> Result<&str> {
        self.text(key)?.with_context(|| format!("{self} has no key {key}"))
    }

    /// The password, which for a forge is the token.
    pub(crate) fn forge_token(&self) -> Result<&str> {
        // The user name is never sent, so it may be empty.
        let named = self.0.data.as_ref().is_some_and(|data| data.contains_key("username"));
        anyhow::ensure!(named, "{self} has no key username");
        self.required("password")
    }

    fn tls(&self) -> Result<Tls> {
        let either = |key, legacy| self.bytes(key).or_else(|| self.bytes(legacy)).map(Vec::from);
        let tls = Tls { authority: either("ca.crt", "caFile"), ..Tls::default() };
        match (either("tls.crt", "certFile"), either("tls.key", "keyFile")) {
            (Some(certificate), Some(key)) => Ok(Tls { identity: Some((certificate, key)), ..tls }),
            (None, None) if tls.authority.is_some() => Ok(tls),
            (None, None) => bail!("it has neither ca.crt, nor tls.crt and tls.key"),
            _ => bail!("it has only one of tls.crt and tls.key"),
        }
    }
}

impl std::fmt::Display for SecretData {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Secret {}/{}", self.0.namespace().unwrap_or_default(), self.0.name_any())
    }
}
