//! Installation tokens of a GitHub App.

use anyhow::{Context, Result, anyhow, bail};
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::{Method, StatusCode};
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::below;
use crate::providers::{
    fetch::{Fetch, SecretData, web_url},
    tokens::Token,
};
use crate::registry::internal::http::{Credential, Request, Retry};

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
            if response.status() == StatusCode::NOT_FOUND {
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
    let lines: Vec<&str> = key.lines().map(str::trim).collect();
    let pair = pem::parse(lines.join("\n")).ok().and_then(|pem| {
        RsaKeyPair::from_der(pem.contents())
            .or_else(|_| RsaKeyPair::from_pkcs8(pem.contents()))
            .ok()
    });
    let pair = pair.context("githubAppPrivateKey is not an RSA private key in PEM")?;

    let issued = Timestamp::now().as_second() - 30;
    let parts = [
        json!({"alg": "RS256", "typ": "JWT"}),
        json!({"iss": app, "iat": issued, "exp": issued + 120}),
    ];
    let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; pair.public_modulus_len()];
    pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
        .map_err(|_| anyhow!("cannot sign with githubAppPrivateKey"))?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
