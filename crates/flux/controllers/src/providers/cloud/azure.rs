//! Tokens of Microsoft Entra, for Azure Container Registry and Azure DevOps.

use std::sync::Arc;

use anyhow::{Context, Result};
use azure_core::{
    cloud::CloudConfiguration,
    credentials::{AccessToken, Secret, TokenCredential},
    error::ErrorKind,
    http::{
        self as sdk, AsyncRawResponse, ClientMethodOptions, ClientOptions, HttpClient,
        RetryOptions, Transport,
    },
};
use azure_identity::{
    ClientAssertion, ClientAssertionCredential, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Account, claim, retold};
use crate::providers::{Options, fetch::Fetch, tokens::Token};
use crate::registry::http::{Request, Retry};

const DEVOPS: &str = "499b84ac-1321-427f-aa17-267ca6975798/.default";
/// Narrower than Resource Manager's scope, which a registry can be set to refuse.
const REGISTRY: &str = "https://containerregistry.azure.net/.default";

pub(super) async fn devops_token(fetch: &Fetch<'_>, account: Option<&Account>) -> Result<Token> {
    let AccessToken { token, expires_on } = entra_token(fetch, account, None, DEVOPS).await?;
    Ok(Token::until(token.secret(), Timestamp::from_second(expires_on.unix_timestamp())?))
}

/// The registry's refresh token, which serves as a password. The SDK has no call for this step.
pub(super) async fn registry_token(
    fetch: &Fetch<'_>,
    account: Option<&Account>,
    host: &str,
) -> Result<Token> {
    #[derive(Deserialize)]
    struct Grant {
        refresh_token: String,
    }

    let cloud = match host.rsplit('.').next() {
        Some("cn") => Some(CloudConfiguration::AzureChina),
        Some("us") => Some(CloudConfiguration::AzureGovernment),
        _ => None,
    };
    let entra = entra_token(fetch, account, cloud, REGISTRY).await?;
    let token = entra.token.secret();
    let url = fetch.shared.options.hosted(&format!("https://{host}/oauth2/exchange"))?;
    let form = [("grant_type", "access_token"), ("service", host), ("access_token", token)];
    let request = Request::new(Method::POST, url).form(&form).hiding(token).retry(Retry::Transient);
    let Grant { refresh_token } = fetch.client().await?.send(&request).await?.success()?.json()?;
    let expiry =
        claim(&refresh_token, "exp").and_then(|it| Timestamp::from_second(it.as_i64()?).ok());
    Ok(Token::until(refresh_token, expiry.unwrap_or_default()))
}

async fn entra_token(
    fetch: &Fetch<'_>,
    account: Option<&Account>,
    cloud: Option<CloudConfiguration>,
    scope: &str,
) -> Result<AccessToken> {
    let options = &fetch.shared.options;
    let client_options = ClientOptions {
        transport: options
            .stand_in
            .as_ref()
            .map(|_| Transport::new(Arc::new(StandIn(options.clone())))),
        retry: RetryOptions::none(),
        cloud: cloud.map(Arc::new),
        ..ClientOptions::default()
    };
    let Some(account) = account else {
        return own_credential(client_options)?
            .get_token(&[scope], None)
            .await
            .map_err(|error| retold(error, ""));
    };
    let client = account.required("azure.workload.identity/client-id")?.to_owned();
    let tenant = account.required("azure.workload.identity/tenant-id")?.to_owned();
    let token = account.token("api://AzureADTokenExchange").await?;
    let options = ClientAssertionCredentialOptions { client_options };
    let credential = ClientAssertionCredential::new(
        tenant,
        client,
        Assertion(token.clone().into()),
        Some(options),
    )?;
    credential.get_token(&[scope], None).await.map_err(|error| retold(error, &token))
}

/// The first that the environment sets up: a client secret, a federated token, a managed identity.
fn own_credential(client_options: ClientOptions) -> Result<Arc<dyn TokenCredential>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|it| !it.is_empty());
    let client = variable("AZURE_CLIENT_ID");
    Ok(if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
        let (tenant, client) = variable("AZURE_TENANT_ID")
            .zip(client)
            .context("AZURE_CLIENT_SECRET needs AZURE_TENANT_ID and AZURE_CLIENT_ID")?;
        let options = ClientSecretCredentialOptions { client_options };
        ClientSecretCredential::new(&tenant, client, secret.into(), Some(options))?
    } else if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        let credential_options = ClientAssertionCredentialOptions { client_options };
        let options =
            WorkloadIdentityCredentialOptions { credential_options, ..Default::default() };
        WorkloadIdentityCredential::new(Some(options))?
    } else {
        let user_assigned_id = client.map(UserAssignedId::ClientId);
        ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
            user_assigned_id,
            client_options,
        }))?
    })
}

#[derive(Debug)]
struct Assertion(Secret);

#[async_trait::async_trait]
impl ClientAssertion for Assertion {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        Ok(self.0.secret().into())
    }
}

/// Sends the SDK's requests to [`Options::stand_in`].
#[derive(Debug)]
struct StandIn(Options);

#[async_trait::async_trait]
impl HttpClient for StandIn {
    async fn execute_request(
        &self,
        request: &sdk::Request,
    ) -> azure_core::Result<AsyncRawResponse> {
        let (mut request, url) = (request.clone(), self.0.hosted(request.url().as_str()));
        *request.url_mut() =
            url.map_err(|error| azure_core::Error::new(ErrorKind::Other, error))?;
        sdk::new_http_client(None).execute_request(&request).await
    }
}
