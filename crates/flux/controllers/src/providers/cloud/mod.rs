//! Workload identity: a ServiceAccount's token, or the process's own credentials, traded for a
//! token of a cloud.
#![cfg_attr(
    not(all(feature = "aws", feature = "azure", feature = "gcp")),
    allow(dead_code, unused_variables, reason = "each cloud uses a part")
)]

mod account;
#[cfg(feature = "aws")]
mod aws;
#[cfg(feature = "azure")]
mod azure;
#[cfg(feature = "gcp")]
mod gcp;

use anyhow::{Context, Result, anyhow};
use jsonwebtoken::dangerous::insecure_decode_claims;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use self::account::Account;
use crate::providers::{fetch::Fetch, tokens::Token};
use crate::registry::Login;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cloud {
    Aws,
    Azure,
    Gcp,
}

/// What a token is for.
#[derive(Clone, Copy, Debug)]
enum Service<'a> {
    Ecr { region: &'a str },
    CodeCommit { region: &'a str },
    Acr { host: &'a str },
    Gar,
    DevOps,
}

impl Cloud {
    pub(crate) async fn registry_login(
        self,
        fetch: &Fetch<'_>,
        host: &str,
    ) -> Result<Option<Login>> {
        // It lets anybody list, and its logins come from another service.
        if (self, host) == (Self::Aws, "public.ecr.aws") {
            return Ok(None);
        }
        let username = match self {
            Self::Aws => "AWS",
            Self::Azure => "00000000-0000-0000-0000-000000000000",
            Self::Gcp => "oauth2accesstoken",
        };
        let password = token(fetch, self, self.registry(host)?).await?;
        Ok(Some(Login::password(username, password.expose_secret())))
    }

    /// Refuses a host that is not the cloud's, or a tenant could have the token sent to them.
    fn registry(self, host: &str) -> Result<Service<'_>> {
        let ends = |suffixes: &[&str]| suffixes.iter().any(|it| host.ends_with(it));
        let (service, example) = match self {
            Self::Aws => (
                ecr_region(host).map(|region| Service::Ecr { region }),
                "<account>.dkr.ecr.<region>.amazonaws.com",
            ),
            Self::Azure => {
                let known = ends(&[".azurecr.io", ".azurecr.cn", ".azurecr.us"]);
                (known.then_some(Service::Acr { host }), "<name>.azurecr.io")
            }
            Self::Gcp => {
                let known = host == "gcr.io" || ends(&[".gcr.io", "-docker.pkg.dev"]);
                (known.then_some(Service::Gar), "<location>-docker.pkg.dev")
            }
        };
        service.with_context(|| format!("{host} is not a registry of this type, as {example} is"))
    }
}

pub(crate) async fn devops_token(fetch: &Fetch<'_>) -> Result<SecretString> {
    token(fetch, Cloud::Azure, Service::DevOps).await
}

/// For signing requests to CodeCommit.
#[cfg(feature = "aws")]
pub(crate) async fn aws_credentials(
    fetch: &Fetch<'_>,
    region: &str,
) -> Result<aws_sdk_sts::config::Credentials> {
    aws::unpacked(token(fetch, Cloud::Aws, Service::CodeCommit { region }).await?.expose_secret())
}

async fn token(fetch: &Fetch<'_>, cloud: Cloud, service: Service<'_>) -> Result<SecretString> {
    let account = Account::of(fetch).await?;
    let account = account.as_ref();
    let obtain = async {
        match service {
            #[cfg(feature = "aws")]
            Service::Ecr { region } => aws::registry_token(fetch, account, region).await,
            #[cfg(feature = "aws")]
            Service::CodeCommit { region } => aws::credentials(fetch, account, region).await,
            #[cfg(feature = "azure")]
            Service::Acr { host } => azure::registry_token(fetch, account, host).await,
            #[cfg(feature = "azure")]
            Service::DevOps => azure::devops_token(fetch, account).await,
            #[cfg(feature = "gcp")]
            Service::Gar => gcp::access_token(fetch, account).await,
            #[allow(unreachable_patterns, reason = "with every feature on")]
            _ => {
                let feature = format!("{cloud:?}").to_lowercase();
                Err::<Token, _>(anyhow!(
                    "this program was built without the cargo feature `{feature}`"
                ))
            }
        }
    };
    let parts = [format!("{service:?}"), account.map(Account::identity).unwrap_or_default()];
    // Boxed, since the SDKs' futures are large and every reconcile would carry them.
    let token = fetch.token(&[&parts[0], &parts[1]], Box::pin(obtain)).await;
    token.with_context(|| match account {
        Some(account) => format!("cannot get a cloud token for {account}"),
        None => "cannot get a cloud token with the manager's own credentials".to_owned(),
    })
}

fn ecr_region(host: &str) -> Option<&str> {
    const DOMAINS: [&str; 9] = [
        "amazonaws.com",
        "amazonaws.com.cn",
        "amazonaws.eu",
        "on.aws",
        "on.amazonwebservices.com.cn",
        "sc2s.sgov.gov",
        "c2s.ic.gov",
        "cloud.adc-e.uk",
        "csp.hci.ic.gov",
    ];
    let (account, rest) = host.split_once('.')?;
    let services = ["dkr.ecr.", "dkr.ecr-fips.", "dkr-ecr.", "dkr-ecr-fips."];
    let (region, domain) = services.iter().find_map(|it| rest.strip_prefix(it))?.split_once('.')?;
    let is_account = account.len() == 12 && account.bytes().all(|it| it.is_ascii_digit());
    (is_account && is_aws_region(region) && DOMAINS.contains(&domain)).then_some(region)
}

/// Under other names than a region's, such as `s3-us-west-2`, anybody can have a host.
pub(crate) fn is_aws_region(name: &str) -> bool {
    name.split('-').next().is_some_and(|it| it.bytes().all(|it| it.is_ascii_lowercase()))
        && name.ends_with(|it: char| it.is_ascii_digit())
}

/// A claim of a token that we were given. Its signature is for its audience to check.
fn claim(jwt: &str, name: &str) -> Option<Value> {
    insecure_decode_claims::<Value>(jwt).ok()?.get(name).cloned()
}

/// An SDK's error as one bounded line. Some quote a server's whole response, which may quote `secret`.
fn retold(error: impl Into<anyhow::Error>, secret: &str) -> anyhow::Error {
    let text = format!("{:#}", error.into());
    let text = if secret.is_empty() { text } else { text.replace(secret, "***") };
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    anyhow!("{}", &text[..text.floor_char_boundary(1000)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clouds_own_hosts_get_its_tokens() {
        for (cloud, host, known) in [
            (Cloud::Aws, "123456789012.dkr.ecr.eu-west-1.amazonaws.com", true),
            (Cloud::Aws, "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn", true),
            (Cloud::Aws, "123456789012.dkr-ecr-fips.us-gov-west-1.on.aws", true),
            (Cloud::Aws, "123456789012.dkr.ecr.eu-west-1.amazonaws.com.example", false),
            (Cloud::Aws, "123456789012.dkr.ecr.s3.amazonaws.com", false),
            (Cloud::Aws, "123456789012.dkr.ecr.s3-us-west-2.amazonaws.com", false),
            (Cloud::Aws, "shop.azurecr.io", false),
            (Cloud::Azure, "shop.azurecr.io", true),
            (Cloud::Azure, "shopazurecr.io", false),
            (Cloud::Azure, "shop.azurecr.io:8443", false),
            (Cloud::Gcp, "gcr.io", true),
            (Cloud::Gcp, "europe-west1-docker.pkg.dev", true),
            (Cloud::Gcp, "notgcr.io", false),
        ] {
            assert_eq!(cloud.registry(host).is_ok(), known, "{host}");
        }
    }
}
