//! Access tokens of Google Cloud, for Artifact Registry.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use google_cloud_auth::{
    credentials::{
        self, CacheableResource, Credentials,
        external_account::ProgrammaticBuilder,
        subject_token::{self, SubjectToken, SubjectTokenProvider},
    },
    errors::CredentialsError,
};
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::{Account, claim, retold};
use crate::providers::{fetch::Fetch, tokens::Token};
use crate::registry::http::{Credential, Request, Retry};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const PROVIDER: &str = "gcp.auth.fluxcd.io/workload-identity-provider";
const SERVICE_ACCOUNT: &str = "iam.gke.io/gcp-service-account";

// The SDK does not say when its tokens expire, so these are what they have at the least.
/// The metadata server hands out one token until it has a few minutes left.
const OWN_LIFETIME: Duration = Duration::from_secs(3 * 60);
const FEDERATED_LIFETIME: Duration = Duration::from_secs(30 * 60);

pub(super) async fn access_token(fetch: &Fetch<'_>, account: Option<&Account>) -> Result<Token> {
    let Some(account) = account else {
        let token =
            bearer(credentials::Builder::default().with_scopes([SCOPE]).build()?, "").await?;
        return Ok(Token { secret: token.into(), lifetime: OWN_LIFETIME });
    };
    let (for_kubernetes, for_google) = match account.annotation(PROVIDER) {
        Some(provider) => pool_audiences(provider)?,
        // Any token names its issuer. This one is sent nowhere.
        None => {
            let issuer = claim(&account.token("flux-operator").await?, "iss").unwrap_or_default();
            gke_audiences(issuer.as_str().unwrap_or_default())
                .with_context(|| format!("outside GKE it needs the annotation {PROVIDER}"))?
        }
    };
    let subject = account.token(&for_kubernetes).await?;
    let federation = ProgrammaticBuilder::new(Arc::new(Subject(subject.as_str().into())))
        .with_audience(for_google)
        .with_subject_token_type("urn:ietf:params:oauth:token-type:jwt")
        .with_token_url(fetch.shared.options.hosted("https://sts.googleapis.com/v1/token")?)
        .with_scopes([SCOPE]);
    let token = bearer(federation.build()?, &subject).await?;
    match account.annotation(SERVICE_ACCOUNT) {
        Some(email) => impersonate(fetch, &token, email).await,
        None => Ok(Token { secret: token.into(), lifetime: FEDERATED_LIFETIME }),
    }
}

/// The audience of the ServiceAccount's token, and that of the exchange.
fn pool_audiences(provider: &str) -> Result<(String, String)> {
    let ["projects", _, "locations", _, "workloadIdentityPools", _, "providers", _] =
        *provider.split('/').collect::<Vec<_>>()
    else {
        bail!(
            "{PROVIDER} must be projects/<number>/locations/global/workloadIdentityPools/<pool>/providers/<name>"
        );
    };
    let audience = format!("//iam.googleapis.com/{provider}");
    Ok((audience.clone(), audience))
}

/// The same on GKE, where the issuer names the project and the cluster.
fn gke_audiences(issuer: &str) -> Option<(String, String)> {
    let (project, _) =
        issuer.strip_prefix("https://container.googleapis.com/v1/projects/")?.split_once('/')?;
    let pool = format!("{project}.svc.id.goog");
    Some((pool.clone(), format!("identitynamespace:{pool}:{issuer}")))
}

async fn bearer(credentials: Credentials, secret: &str) -> Result<String> {
    let headers =
        credentials.headers(Default::default()).await.map_err(|error| retold(error, secret))?;
    let CacheableResource::New { data, .. } = headers else { bail!("Google gave no token") };
    let header = data.get("authorization").and_then(|it| it.to_str().ok()?.split_once(' '));
    Ok(header.context("Google gave no token")?.1.to_owned())
}

/// Done here, since the SDK would hide the token's expiry and fix the service's address.
async fn impersonate(fetch: &Fetch<'_>, token: &str, email: &str) -> Result<Token> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Grant {
        access_token: String,
        expire_time: String,
    }

    ensure!(
        email.bytes().all(|it| it.is_ascii_alphanumeric() || b"@.-_".contains(&it)),
        "{SERVICE_ACCOUNT} is not the address of a service account"
    );
    let url = format!(
        "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{email}:generateAccessToken"
    );
    let request = Request::new(Method::POST, fetch.shared.options.hosted(&url)?)
        .credential(Credential::bearer(token)?)
        .header("content-type", "application/json")
        .body(json!({"scope": [SCOPE]}).to_string())
        .retry(Retry::Transient);
    let response = fetch.client().await?.send(&request).await?;
    let grant: Grant = response.success()?.json()?;
    Ok(Token::until(grant.access_token, grant.expire_time.parse().unwrap_or_default()))
}

#[derive(Debug)]
struct Subject(SecretString);

impl SubjectTokenProvider for Subject {
    type Error = CredentialsError;

    async fn subject_token(&self) -> Result<SubjectToken, CredentialsError> {
        Ok(subject_token::Builder::new(self.0.expose_secret()).build())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_gke_the_issuer_gives_the_pool() {
        let issuer =
            "https://container.googleapis.com/v1/projects/shop/locations/europe-west1/clusters/a";
        let expected =
            ("shop.svc.id.goog".into(), format!("identitynamespace:shop.svc.id.goog:{issuer}"));
        assert_eq!(gke_audiences(issuer), Some(expected));
        assert_eq!(gke_audiences("https://kubernetes.default.svc"), None);
    }
}
