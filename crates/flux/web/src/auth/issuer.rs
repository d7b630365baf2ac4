//! The OpenID provider: its endpoints, its keys and its tokens.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use futures::future::BoxFuture;
use openidconnect::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret,
    CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, SignatureVerificationError, TokenResponse,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreIdToken, CoreIdTokenVerifier,
        CoreProviderMetadata, CoreRequestTokenError, CoreTokenResponse,
    },
};
use reqwest::redirect::Policy;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use crate::config::Oidc;

const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_LIMIT: usize = 1 << 20;
/// The least time between two discoveries, whatever tokens arrive.
const DISCOVERY_PAUSE: Duration = Duration::from_secs(2);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub(super) struct Issuer {
    url: IssuerUrl,
    client_id: ClientId,
    client_secret: ClientSecret,
    redirect: RedirectUrl,
    http: Http,
    known: parking_lot::Mutex<Option<Arc<CoreProviderMetadata>>>,
    last_discovery: tokio::sync::Mutex<Option<Instant>>,
}

/// Why there is no user. Neither holds a token or a claim.
#[derive(Clone, Debug)]
pub(super) enum Denial {
    /// The issuer could not be asked, which says nothing against the session.
    Unreachable(String),
    Refused(String),
}

impl Denial {
    pub(super) fn refused(error: anyhow::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }
}

#[derive(Clone)]
pub(super) struct Tokens {
    pub(super) id: String,
    pub(super) refresh: Option<String>,
}

impl Issuer {
    pub(super) fn new(config: &Oidc) -> Result<Self> {
        let http = || reqwest::Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        // Plain HTTP must work on a system that has no certificate authorities.
        let http = http().build().or_else(|error| match config.issuer.url().scheme() {
            "http" => http().tls_certs_only([]).build(),
            _ => Err(error),
        });
        Ok(Self {
            url: config.issuer.clone(),
            client_id: config.client_id.clone(),
            client_secret: config.client_secret.clone(),
            redirect: RedirectUrl::new(format!("{}/oauth2/callback", config.base_url))?,
            http: Http(http.context("cannot make an HTTP client")?),
            known: Default::default(),
            last_discovery: Default::default(),
        })
    }

    /// Reads the endpoints and keys anew. A failure keeps the last ones.
    pub(super) async fn discover(&self) {
        let mut last = self.last_discovery.lock().await;
        if last.is_some_and(|last| last.elapsed() < DISCOVERY_PAUSE) {
            return;
        }
        match CoreProviderMetadata::discover_async(self.url.clone(), &self.http).await {
            Ok(metadata) => *self.known.lock() = Some(Arc::new(metadata)),
            Err(error) => {
                let error = anyhow!(error);
                tracing::warn!(issuer = self.url.as_str(), "OIDC discovery failed: {error:#}");
            }
        }
        *last = Some(Instant::now());
    }

    async fn metadata(&self) -> Result<Arc<CoreProviderMetadata>, Denial> {
        if self.known.lock().is_none() {
            self.discover().await;
        }
        let known = self.known.lock().clone();
        known.ok_or_else(|| Denial::Unreachable("OIDC discovery has not succeeded yet".into()))
    }

    async fn client(&self) -> Result<Client, Denial> {
        let metadata = self.metadata().await?;
        let basic = (metadata.token_endpoint_auth_methods_supported())
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (self.client_id.clone(), self.client_secret.clone());
        Ok(CoreClient::from_provider_metadata((*metadata).clone(), id, Some(secret))
            .set_redirect_uri(self.redirect.clone())
            .set_auth_type(if basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .disable_openid_scope())
    }

    pub(super) async fn login_url(
        &self,
        scopes: &[String],
        state: String,
        nonce: Nonce,
        challenge: PkceCodeChallenge,
    ) -> Result<Url, Denial> {
        let client = self.client().await?;
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let request = client.authorize_url(flow, || CsrfToken::new(state), || nonce);
        let scopes = scopes.iter().cloned().map(Scope::new);
        Ok(request.add_scopes(scopes).set_pkce_challenge(challenge).url().0)
    }

    pub(super) async fn exchange(&self, code: String, verifier: String) -> Result<Tokens, Denial> {
        let client = self.client().await?;
        let request = client.exchange_code(AuthorizationCode::new(code));
        let request = request.map_err(|error| Denial::refused(error.into()))?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(verifier));
        tokens(request.request_async(&self.http).await)
    }

    pub(super) async fn refresh(&self, token: &str) -> Result<Tokens, Denial> {
        let (client, token) = (self.client().await?, RefreshToken::new(token.into()));
        let request = client.exchange_refresh_token(&token);
        let request = request.map_err(|error| Denial::refused(error.into()))?;
        tokens(request.request_async(&self.http).await)
    }

    /// The claims of a token whose signature, issuer, audience, expiry and `nonce` are right.
    pub(super) async fn verify(&self, token: &str, nonce: Option<&str>) -> Result<Value, Denial> {
        use ClaimsVerificationError as Error;
        let malformed = || Denial::Refused("the ID token is malformed".into());
        let parsed: CoreIdToken = token.parse().map_err(|_| malformed())?;
        let mut verdict = self.check(&*self.metadata().await?, &parsed, nonce);
        if let Err(Error::SignatureVerification(SignatureVerificationError::NoMatchingKey)) =
            verdict
        {
            self.discover().await;
            verdict = self.check(&*self.metadata().await?, &parsed, nonce);
        }
        verdict.map_err(|error| {
            let problem = match error {
                Error::Expired(_) => "has expired",
                Error::InvalidAudience(_) => "is for another client",
                Error::InvalidIssuer(_) => "is from another issuer",
                Error::InvalidNonce(_) => "has the wrong nonce",
                Error::SignatureVerification(_) => "is not signed by the issuer",
                _ => "is not valid",
            };
            Denial::Refused(format!("the ID token {problem}"))
        })?;
        let payload = token.split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        payload.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(malformed)
    }

    fn check(
        &self,
        metadata: &CoreProviderMetadata,
        token: &CoreIdToken,
        nonce: Option<&str>,
    ) -> Result<(), ClaimsVerificationError> {
        // As a public client, so that no token signed with the client secret passes.
        let (id, keys) = (self.client_id.clone(), metadata.jwks().clone());
        let verifier = CoreIdTokenVerifier::new_public_client(id, self.url.clone(), keys)
            .set_allowed_algs(metadata.id_token_signing_alg_values_supported().clone())
            .set_other_audience_verifier_fn(|_| true);
        match nonce {
            Some(nonce) => token.claims(&verifier, &Nonce::new(nonce.into())).map(drop),
            None => token.claims(&verifier, |_: Option<&Nonce>| Ok(())).map(drop),
        }
    }
}

fn tokens(
    answer: Result<CoreTokenResponse, CoreRequestTokenError<io::Error>>,
) -> Result<Tokens, Denial> {
    let answer = answer.map_err(|error| match error {
        RequestTokenError::Request(error) => {
            Denial::Unreachable(format!("the token endpoint failed: {error}"))
        }
        RequestTokenError::ServerResponse(answer) => {
            Denial::Refused(format!("the token endpoint answered {:?}", answer.error().as_ref()))
        }
        _ => Denial::Refused("the token endpoint's answer is malformed".into()),
    })?;
    let id = answer.id_token().ok_or_else(|| {
        Denial::Refused("the issuer sent no ID token; is openid among the scopes?".into())
    })?;
    Ok(Tokens { id: id.to_string(), refresh: answer.refresh_token().map(|it| it.secret().clone()) })
}

/// Follows no redirect, so that the client secret goes to the token endpoint alone.
struct Http(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async {
            self.send(request).await.map_err(|error| io::Error::other(format!("{error:#}")))
        })
    }
}

impl Http {
    async fn send(&self, request: HttpRequest) -> Result<HttpResponse> {
        let mut answer = self.0.execute(request.try_into()?).await?;
        let status = answer.status();
        anyhow::ensure!(!status.is_server_error() && status != 429, "it answered {status}");
        let mut response = HttpResponse::default();
        (*response.status_mut(), *response.headers_mut()) = (status, answer.headers().clone());
        while let Some(chunk) = answer.chunk().await? {
            response.body_mut().extend_from_slice(&chunk);
            anyhow::ensure!(response.body().len() <= ANSWER_LIMIT, "its answer is over 1 MiB");
        }
        Ok(response)
    }
}
