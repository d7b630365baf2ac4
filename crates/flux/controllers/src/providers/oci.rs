//! The tags of an OCI repository.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use crate::json::given;
use crate::providers::{cloud::Cloud, export::Item, fetch::Fetch, filter::Filter};
use crate::registry::{Keychain, Login, Reference, Repository};

/// How many digests are asked for at once.
const CONCURRENCY: usize = 4;

pub(crate) async fn list(
    fetch: &Fetch<'_>,
    reference: &Reference,
    cloud: Option<Cloud>,
    filter: &Filter,
) -> Result<Vec<Item>> {
    let client = fetch.client().await?;
    let repository = &match cloud {
        None => Repository::new(&client, reference, pull_login(fetch, reference).await?)?
            .or_plain_http(fetch.provider, fetch.provider.spec.insecure == Some(true)),
        Some(cloud) => {
            let login = cloud.registry_login(fetch, &reference.host).await?;
            let origin = fetch.shared.options.hosted(&format!("https://{}", reference.host))?;
            Repository::new(&client, reference, login)?.at(origin)
        }
    };
    let tags = filter.best_tags(repository.tags().await?, |tag| tag);
    let items = stream::iter(tags).map(|tag| async move {
        let digest = repository.digest(&tag).await?;
        Ok(Item { digest, ..Item::tag(tag, String::new()) })
    });
    items.buffered(CONCURRENCY).try_collect().await
}

/// From `secretRef`, else from the pull Secrets of the ServiceAccount that the provider names.
async fn pull_login(fetch: &Fetch<'_>, reference: &Reference) -> Result<Option<Login>> {
    let mut secrets = Vec::from_iter(fetch.credentials().await?);
    if let Some(name) = given(&fetch.provider.spec.service_account_name) {
        for listed in fetch.account(name).await?.image_pull_secrets.into_iter().flatten() {
            // As for a Pod, one that is missing is passed over.
            secrets.extend(fetch.secret_if_any(&listed.name).await?);
        }
    }
    let mut keychain = Keychain::default();
    for secret in &secrets {
        keychain.add_secret(&secret.0).with_context(|| format!("cannot use {secret}"))?;
    }
    Ok(keychain.login(reference))
}
