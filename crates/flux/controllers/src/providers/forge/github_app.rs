//! Installation tokens of a GitHub App.

use anyhow::{Context, Result, bail, ensure};
use http::{Method, StatusCode};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::below;
use crate::providers::{
    fetch::{Fetch, SecretData, web_url},
    tokens::Token,
};
use crate::registry::http::{Credential, Request, Retry};

/// Room for 4,096 bits, and none for nesting that would overflow the parser's stack.
const MAX_KEY: usize = 4 << 10;
const ID: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";

#[derive(Debug)]
enum Installation<'a> {
    Id(&'a str),
    Owner(&'a str),
}

pub(super) fn is_in(secret: &SecretData) -> bool {
    secret.bytes("githubAppID").is_some()
}

/// `root` is the repository's API, which the Secret's `githubAppBaseURL` overrides.
pub(super) async fn token(
    fetch: &Fetch<'_>,
    secret: &SecretData,
    root: Url,
) -> Result<SecretString> {
    let (app, key) = (secret.required("githubAppID")?, secret.required("githubAppPrivateKey")?);
    let installation = match (secret.text(ID)?, secret.text(OWNER)?) {
        (Some(id), None) => Installation::Id(id),
        (None, Some(owner)) => Installation::Owner(owner),
        _ => bail!("{secret} must have exactly one of the keys {ID} and {OWNER}"),
    };
    let root = match secret.text("githubAppBaseURL")? {
        Some(text) => {
            web_url(text).with_context(|| format!("githubAppBaseURL in {secret} is not valid"))?
        }
        None => root,
    };
    let parts = ["github", root.as_str(), app, key, &format!("{installation:?}")];
    let token = fetch.token(&parts, exchange(fetch, &root, app, key, &installation)).await;
    token.with_context(|| format!("cannot log in as the GitHub App of {secret}"))
}

async fn exchange(
    fetch: &Fetch<'_>,
    root: &Url,
    app: &str,
    key: &str,
    installation: &Installation<'_>,
) -> Result<Token> {
    #[derive(Deserialize)]
    struct Found {
        id: u64,
    }
    #[derive(Deserialize)]
    struct Grant {
        token: String,
        expires_at: String,
    }

    let (client, credential) = (fetch.client().await?, Credential::bearer(&jwt(app, key)?)?);
    let request = |method, path: &[&str]| -> Result<Request> {
        let request = Request::new(method, below(root, path)?).credential(credential.clone());
        Ok(request.header("accept", "application/vnd.github+json").retry(Retry::Connection))
    };
    let id = match *installation {
        Installation::Id(id) => id.to_owned(),
        Installation::Owner(owner) => {
            let mut response =
                client.send(&request(Method::GET, &["orgs", owner, "installation"])?).await?;
            if response.status == StatusCode::NOT_FOUND {
                response =
                    client.send(&request(Method::GET, &["users", owner, "installation"])?).await?;
            }
            response.success()?.json::<Found>()?.id.to_string()
        }
    };
    let request = request(Method::POST, &["app", "installations", &id, "access_tokens"])?.body([]);
    let grant: Grant = client.send(&request).await?.success()?.json()?;
    Ok(Token::until(grant.token, grant.expires_at.parse().unwrap_or_default()))
}

/// Backdated, since GitHub refuses a token from its future.
fn jwt(app: &str, key: &str) -> Result<String> {
    let pem = key.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    ensure!(pem.len() <= MAX_KEY, "githubAppPrivateKey is larger than 4 KiB");
    let issued = Timestamp::now().as_second() - 30;
    let claims = json!({"iss": app, "iat": issued, "exp": issued + 120});
    let token = EncodingKey::from_rsa_pem(pem.as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key));
    token.ok().context("githubAppPrivateKey is not an RSA private key in PEM")
}
