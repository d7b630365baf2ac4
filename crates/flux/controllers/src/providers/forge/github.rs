//! GitHub, and Gitea and Forgejo, whose API copies it.

use anyhow::{Result, bail};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::{
    Forge, Listed, below, github_app,
    listing::{Api, Paging},
    origin, repository_path,
};
use crate::providers::{
    export::Item,
    fetch::{Fetch, SecretData},
    filter::Filter,
};
use crate::registry::http::Credential;

/// The API of a host that GitHub runs itself. That of any other is under `/api/v3`.
fn hosted_api(host: &str) -> Option<String> {
    let site = host.strip_prefix("api.").unwrap_or(host);
    (site == "github.com" || site.ends_with(".ghe.com")).then(|| format!("https://api.{site}"))
}

pub(super) async fn connect<'a>(fetch: &Fetch<'a>, url: &Url) -> Result<Api<'a>> {
    let root = match url.host_str().and_then(hosted_api) {
        Some(address) => fetch.shared.options.hosted(&address)?,
        None => below(&origin(url)?, &["api", "v3"])?,
    };
    let base = repository(&root, url)?;
    let token = match fetch.credentials().await? {
        Some(secret) if github_app::is_in(&secret) => {
            Some(github_app::token(fetch, &secret, root).await?)
        }
        Some(secret) => Some(secret.forge_token()?.into()),
        None => None,
    };
    let token = token.as_ref().map(ExposeSecret::expose_secret);
    Api::new(fetch, Forge::GitHub, base, token, Credential::bearer).await
}

pub(super) async fn connect_to_gitea<'a>(fetch: &Fetch<'a>, url: &Url) -> Result<Api<'a>> {
    let base = repository(&below(&origin(url)?, &["api", "v1"])?, url)?;
    let secret = fetch.credentials().await?;
    let token = secret.as_ref().map(SecretData::forge_token).transpose()?;
    Api::new(fetch, Forge::Gitea, base, token, |it| {
        Credential::header("authorization", "token ", it)
    })
    .await
}

fn repository(root: &Url, url: &Url) -> Result<Url> {
    match &*repository_path(url) {
        [owner, name] => below(root, &["repos", owner, name]),
        _ => bail!("spec.url must have the form https://<host>/<owner>/<repository>"),
    }
}

pub(super) async fn list(api: &Api<'_>, listed: Listed, filter: &Filter) -> Result<Vec<Item>> {
    let (size, paging) = match api.forge {
        Forge::Gitea => (("limit", "100"), Paging::Count),
        _ => (("per_page", "100"), Paging::Link),
    };
    if listed == Listed::Requests {
        let listing = api.listing("pulls", &[("state", "open"), size], paging)?;
        let convert = |it: Pull| Some(it.into_item()).filter(|it| filter.admits_labels(&it.labels));
        return listing.items(listed, filter, convert).await;
    }
    let (path, item): (_, fn(String, String) -> Item) =
        if listed == Listed::Tags { ("tags", Item::tag) } else { ("branches", Item::branch) };
    api.listing(path, &[size], paging)?
        .items(listed, filter, |it: Ref| Some(item(it.name, it.commit.sha)))
        .await
}

#[derive(Deserialize)]
struct Ref {
    name: String,
    commit: Commit,
}

#[derive(Deserialize)]
struct Commit {
    /// Gitea's branches say `id`.
    #[serde(alias = "id")]
    sha: String,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    title: String,
    head: Head,
    /// None for a deleted account.
    user: Option<User>,
    labels: Option<Vec<Label>>,
}

#[derive(Deserialize)]
struct Head {
    r#ref: String,
    sha: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl Pull {
    fn into_item(self) -> Item {
        Item {
            id: self.number.to_string(),
            sha: self.head.sha,
            branch: self.head.r#ref,
            title: self.title,
            author: self.user.map(|it| it.login).unwrap_or_default(),
            labels: self.labels.into_iter().flatten().map(|it| it.name).collect(),
            ..Item::default()
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hosts_that_github_runs_have_an_api_host() {
        for (host, api) in [
            ("github.com", Some("https://api.github.com")),
            ("acme.ghe.com", Some("https://api.acme.ghe.com")),
            ("api.acme.ghe.com", Some("https://api.acme.ghe.com")),
            ("ghe.com.example.com", None),
        ] {
            assert_eq!(super::hosted_api(host).as_deref(), api, "{host}");
        }
    }
}
