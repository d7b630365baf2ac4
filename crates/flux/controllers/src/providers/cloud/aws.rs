//! Logins for Elastic Container Registry, and credentials for CodeCommit.

use anyhow::{Context, Result};
use aws_config::{BehaviorVersion, ConfigLoader, Region};
use aws_sdk_ecr::config::{Credentials, ProvideCredentials};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Account, retold};
use crate::providers::{fetch::Fetch, tokens::Token};

pub(super) async fn registry_token(
    fetch: &Fetch<'_>,
    account: Option<&Account>,
    region: &str,
) -> Result<Token> {
    let mut config = config(fetch, region);
    if let Some(account) = account {
        config = config.credentials_provider(assume_role(fetch, account, region).await?);
    }
    let request = aws_sdk_ecr::Client::new(&config.load().await).get_authorization_token();
    let response =
        request.send().await.map_err(|error| retold(error, "")).context("ECR gave no login")?;

    let login = response.authorization_data().first().context("ECR gave no login")?;
    let text = login
        .authorization_token()
        .and_then(|it| String::from_utf8(STANDARD.decode(it).ok()?).ok());
    let (_, password) =
        text.as_deref().and_then(|it| it.split_once(':')).context("ECR's login cannot be read")?;
    let expiry = login.expires_at().and_then(|it| Timestamp::from_second(it.secs()).ok());
    Ok(Token::until(password, expiry.unwrap_or_default()))
}

/// The credentials in one text, as the token cache keeps it.
pub(super) async fn credentials(
    fetch: &Fetch<'_>,
    account: Option<&Account>,
    region: &str,
) -> Result<Token> {
    let it = match account {
        Some(account) => assume_role(fetch, account, region).await?,
        None => {
            let chain = config(fetch, region).load().await.credentials_provider();
            let chain = chain.context("the SDK has no source of credentials")?;
            chain.provide_credentials().await.map_err(|error| retold(error, ""))?
        }
    };
    let packed =
        serde_json::to_string(&(it.access_key_id(), it.secret_access_key(), it.session_token()))?;
    Ok(Token::until(packed, it.expiry().and_then(|it| it.try_into().ok()).unwrap_or_default()))
}

pub(super) fn unpacked(packed: &str) -> Result<Credentials> {
    let (id, secret, session): (String, String, _) = serde_json::from_str(packed)?;
    Ok(Credentials::new(id, secret, session, None, "cache"))
}

async fn assume_role(fetch: &Fetch<'_>, account: &Account, region: &str) -> Result<Credentials> {
    let role = account.required("eks.amazonaws.com/role-arn")?;
    let token = account.token("sts.amazonaws.com").await?;
    // Flux's controllers name their sessions so, and trust policies may ask for it.
    let session = format!("{}.{}.{region}.fluxcd.io", account.object.name_any(), fetch.namespace);

    let request = aws_sdk_sts::Client::new(&config(fetch, region).no_credentials().load().await)
        .assume_role_with_web_identity()
        .role_arn(role)
        .role_session_name(&session[..session.floor_char_boundary(64)])
        .web_identity_token(&token);
    let response = request.send().await.map_err(|error| retold(error, &token));
    let granted = response
        .context("cannot assume its role")?
        .credentials
        .context("STS gave no credentials")?;
    Ok(Credentials::new(
        granted.access_key_id,
        granted.secret_access_key,
        Some(granted.session_token),
        granted.expiration.try_into().ok(),
        "sts",
    ))
}

fn config(fetch: &Fetch<'_>, region: &str) -> ConfigLoader {
    let config =
        aws_config::defaults(BehaviorVersion::latest()).region(Region::new(region.to_owned()));
    match &fetch.shared.options.stand_in {
        Some(origin) => config.endpoint_url(origin),
        None => config,
    }
}
