//! The OpenID provider: its endpoints, its keys and its tokens. Of each response only the
//! fields in use are read, so that no other can fail a sign-in.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use jsonwebtoken::jwk::Jwk;
use kube_manager_flux_controllers::report::{items, text};
use reqwest::{RequestBuilder, StatusCode, header::ACCEPT, redirect::Policy};
use serde_json::Value;
use tokio::time::Instant;
use url::{Url, form_urlencoded::byte_serialize};

use super::{hash, id_token, state::LoginState};
use crate::config::Oidc;

const TIMEOUT: Duration = Duration::from_secs(10);
const RESPONSE_LIMIT: usize = 1 << 20;
/// The least time between two discoveries, whatever tokens arrive.
const DISCOVERY_PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct Issuer {
    config: Arc<Oidc>,
    redirect: String,
    /// Follows no redirect, so that the client secret goes to the provider's endpoints alone.
    http: reqwest::Client,
    known: parking_lot::Mutex<Option<Arc<Discovered>>>,
    last_discovery: tokio::sync::Mutex<Option<Instant>>,
    /// The provider has refused `client_secret_basic`, or does not list it.
    posts_secret: AtomicBool,
}

struct Discovered {
    metadata: Value,
    keys: Vec<Jwk>,
}

/// Why there is no user. None holds a token or a claim.
#[derive(Clone, Debug)]
pub(crate) enum Denial {
    /// Something could not be asked, which says nothing against the session. The first part is
    /// for the user, and the second for the log.
    Unreachable(&'static str, String),
    Refused(String),
}

impl Denial {
    pub(crate) fn refused(error: anyhow::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }

    pub(crate) fn no_provider(cause: impl std::fmt::Display) -> Self {
        Self::Unreachable("The identity provider cannot be reached", format!("{cause:#}"))
    }
}

#[derive(Clone)]
pub(crate) struct Tokens {
    pub(crate) id: String,
    pub(crate) refresh: Option<String>,
}

impl Issuer {
    pub(crate) fn new(config: Arc<Oidc>) -> Result<Self> {
        let http = || reqwest::Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        // Plain HTTP must work on a system that has no certificate authorities.
        let http = http().build().or_else(|error| match config.issuer.starts_with("http:") {
            true => http().tls_certs_only([]).build(),
            false => Err(error),
        });
        Ok(Self {
            redirect: format!("{}/oauth2/callback", config.base_url),
            http: http.context("cannot make an HTTP client")?,
            known: Default::default(),
            last_discovery: Default::default(),
            posts_secret: Default::default(),
            config,
        })
    }

    /// Reads the endpoints and keys anew. A failure keeps the last ones.
    pub(crate) async fn discover(&self) {
        let mut last = self.last_discovery.lock().await;
        if last.is_some_and(|last| last.elapsed() < DISCOVERY_PAUSE) {
            return;
        }
        match self.read_metadata().await {
            Ok(found) => *self.known.lock() = Some(Arc::new(found)),
            Err(error) => {
                tracing::warn!(issuer = self.config.issuer, "OIDC discovery failed: {error:#}")
            }
        }
        *last = Some(Instant::now());
    }

    async fn read_metadata(&self) -> Result<Discovered> {
        let get = async |url: &str| {
            let (status, json) = send(self.http.get(url)).await?;
            ensure!(status.is_success() && json.is_object(), "{url} gave {status} and no metadata");
            Ok(json)
        };
        let (ours, path) = (&self.config.issuer, "/.well-known/openid-configuration");
        let metadata = get(&format!("{}{path}", ours.trim_end_matches('/'))).await?;
        let theirs = text(&metadata, "/issuer");
        ensure!(theirs == ours, "issuerURL must be {theirs:?}, as the provider names itself");
        let keys = get(text(&metadata, "/jwks_uri")).await.context("jwks_uri")?;
        let methods = items(&metadata, "/token_endpoint_auth_methods_supported");
        if !methods.is_empty() && !methods.contains(&"client_secret_basic".into()) {
            self.posts_secret.store(true, Relaxed);
        }
        // A key of a type that we do not know must not hide the others.
        let keys =
            items(&keys, "/keys").iter().filter_map(|it| serde_json::from_value(it.clone()).ok());
        let keys: Vec<Jwk> = keys.collect();
        ensure!(!keys.is_empty(), "jwks_uri has no key");
        Ok(Discovered { keys, metadata })
    }

    async fn discovered(&self) -> Result<Arc<Discovered>, Denial> {
        if self.known.lock().is_none() {
            self.discover().await;
        }
        let known = self.known.lock().clone();
        known.ok_or_else(|| Denial::no_provider("OIDC discovery has not succeeded yet"))
    }

    async fn endpoint(&self, name: &str) -> Result<Url, Denial> {
        let url = self.discovered().await?.metadata[name].as_str().and_then(|it| it.parse().ok());
        url.ok_or_else(|| Denial::Refused(format!("the provider has no {name}")))
    }

    /// With `prompt`, the provider must not silently continue its own session.
    pub(crate) async fn login_url(
        &self,
        state: &LoginState,
        sealed: &str,
        prompt: bool,
    ) -> Result<Url, Denial> {
        let mut url = self.endpoint("authorization_endpoint").await?;
        // Every provider knows `login`. Some refuse `select_account`, and some ignore it.
        let can_select = items(&self.discovered().await?.metadata, "/prompt_values_supported")
            .contains(&"select_account".into());
        let prompt = prompt.then_some(if can_select { "select_account" } else { "login" });
        let (scope, challenge) = (self.config.scopes.join(" "), hash(&state.verifier));
        let mut query = BTreeMap::from([
            ("response_type", "code"),
            ("client_id", &self.config.client_id),
            ("redirect_uri", &self.redirect),
            ("scope", &scope),
            ("state", sealed),
            ("nonce", &state.nonce),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        query.extend(prompt.map(|it| ("prompt", it)));
        query.extend(self.config.parameters.iter().map(|(name, value)| (&**name, &**value)));
        url.query_pairs_mut().extend_pairs(query);
        Ok(url)
    }

    pub(crate) async fn exchange(&self, code: &str, verifier: &str) -> Result<Tokens, Denial> {
        self.grant(&[
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &self.redirect),
        ])
        .await
    }

    pub(crate) async fn refresh(&self, token: &str) -> Result<Tokens, Denial> {
        self.grant(&[("grant_type", "refresh_token"), ("refresh_token", token)]).await
    }

    pub(crate) async fn revoke(&self, token: &str) -> Result<(), Denial> {
        let form = [("token", token), ("token_type_hint", "refresh_token")];
        self.post("revocation_endpoint", &form).await.map(drop)
    }

    async fn grant(&self, form: &[(&str, &str)]) -> Result<Tokens, Denial> {
        let response = self.post("token_endpoint", form).await?;
        let field = |name| response[name].as_str().filter(|it| !it.is_empty()).map(String::from);
        let id = field("id_token").ok_or_else(|| {
            Denial::Refused("the issuer sent no ID token; is openid among the scopes?".into())
        })?;
        Ok(Tokens { id, refresh: field("refresh_token") })
    }

    /// Discovery lists the ways in which the provider takes a secret, but not the one that this
    /// client is registered for. So a refusal is followed by the other, which is kept if it works.
    async fn post(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Value, Denial> {
        let url = self.endpoint(endpoint).await?;
        let (id, secret) = (self.config.client_id.as_str(), self.config.client_secret.as_str());
        let (first, mut errors) = (self.posts_secret.load(Relaxed), Vec::new());
        for posts_secret in [first, !first] {
            let request = self.http.post(url.clone());
            let escape = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            let request = match posts_secret {
                true => {
                    request.form(&[form, &[("client_id", id), ("client_secret", secret)]].concat())
                }
                false => request.form(form).basic_auth(escape(id), Some(escape(secret))),
            };
            let sent = send(request).await.with_context(|| format!("the {endpoint} failed"));
            let (status, response) = sent.map_err(Denial::no_provider)?;
            let error = text(&response, "/error");
            if status.is_success() && error.is_empty() {
                self.posts_secret.store(posts_secret, Relaxed);
                return Ok(response);
            }
            errors.push(format!("{status} {:?}", &error[..error.floor_char_boundary(64)]));
            // The client was accepted, and a code must not be tried twice.
            if error == "invalid_grant" {
                break;
            }
        }
        Err(Denial::Refused(format!("the {endpoint} responded {}", errors.join(", and then "))))
    }

    /// The claims of a token whose signature, issuer, audience, expiry and `nonce` are right.
    pub(crate) async fn verify(&self, token: &str, nonce: Option<&str>) -> Result<Value, Denial> {
        let signed = |known: Arc<Discovered>| {
            id_token::signed_claims(token, &known.keys).map_err(Denial::refused)
        };
        let mut claims = signed(self.discovered().await?)?;
        if claims.is_none() {
            self.discover().await;
            claims = signed(self.discovered().await?)?;
        }
        let claims = claims
            .ok_or_else(|| Denial::Refused("the ID token is not signed by the issuer".into()))?;
        let checked = id_token::check(&claims, &self.config.issuer, &self.config.client_id, nonce);
        checked.map(|()| claims).map_err(Denial::refused)
    }
}

/// Fails if a later try may do better. A body that is no JSON is null.
async fn send(request: RequestBuilder) -> Result<(StatusCode, Value)> {
    let mut response = request.header(ACCEPT, "application/json").send().await?;
    let (status, mut body) = (response.status(), Vec::new());
    ensure!(!status.is_server_error() && status != 429, "it responded {status}");
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= RESPONSE_LIMIT, "its response is over 1 MiB");
    }
    Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
}
