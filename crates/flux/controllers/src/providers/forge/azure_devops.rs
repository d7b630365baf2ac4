//! Azure DevOps Services.

use anyhow::{Result, bail};
use secrecy::ExposeSecret;
use serde::Deserialize;
use url::Url;

use super::{
    Forge, Listed, below,
    listing::{Api, Paging},
    segments,
};
use crate::providers::{cloud, export::Item, fetch::Fetch, filter::Filter};
use crate::registry::internal::http::Credential;

/// The only origin, since it may be sent the process's own token.
const ORIGIN: &str = "https://dev.azure.com";
const VERSION: (&str, &str) = ("api-version", "7.1");

pub(super) async fn connect<'a>(fetch: &Fetch<'a>, url: &Url) -> Result<Api<'a>> {
    let base = match &*segments(url) {
        [organization, project, git, name]
            if git == "_git" && url.origin().ascii_serialization() == ORIGIN =>
        {
            let path = [organization, project, "_apis", "git", "repositories", name];
            below(&fetch.shared.options.hosted(ORIGIN)?, &path)?
        }
        _ => {
            bail!("spec.url must have the form {ORIGIN}/<organization>/<project>/_git/<repository>")
        }
    };
    let forge = Forge::AzureDevOps;
    match fetch.credentials().await? {
        Some(secret) => {
            Api::new(fetch, forge, base, Some(secret.forge_token()?), |it| {
                Credential::basic("", it)
            })
            .await
        }
        None => {
            let token = cloud::devops_token(fetch).await?;
            Api::new(fetch, forge, base, Some(token.expose_secret()), Credential::bearer).await
        }
    }
}

pub(super) async fn list(api: &Api<'_>, listed: Listed, filter: &Filter) -> Result<Vec<Item>> {
    match listed {
        Listed::Tags => {
            let query = [VERSION, ("filter", "tags/"), ("peelTags", "true"), ("$top", "1000")];
            api.listing("refs", &query, Paging::Continuation)?
                .items(listed, filter, Tag::into_item)
                .await
        }
        Listed::Requests => {
            let query = [VERSION, ("searchCriteria.status", "active"), ("$top", "100")];
            let convert = |it: Pull| it.into_item().filter(|it| filter.admits_labels(&it.labels));
            api.listing("pullrequests", &query, Paging::Skip)?.items(listed, filter, convert).await
        }
        Listed::Branches | Listed::Environments => {
            let listing = api.listing("stats/branches", &[VERSION], Paging::Continuation)?;
            listing
                .items(listed, filter, |it: Branch| {
                    Some(Item::branch(it.name?, it.commit?.commit_id?))
                })
                .await
        }
    }
}

#[derive(Deserialize)]
struct Branch {
    name: Option<String>,
    commit: Option<Commit>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    commit_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tag {
    name: Option<String>,
    object_id: Option<String>,
    /// The commit of an annotated tag.
    peeled_object_id: Option<String>,
}

impl Tag {
    fn into_item(self) -> Option<Item> {
        let name = self.name?.strip_prefix("refs/tags/")?.to_owned();
        Some(Item::tag(name, self.peeled_object_id.or(self.object_id)?))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pull {
    pull_request_id: Option<u64>,
    source_ref_name: Option<String>,
    last_merge_source_commit: Option<Commit>,
    title: Option<String>,
    created_by: Option<Identity>,
    labels: Option<Vec<Label>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    display_name: Option<String>,
}

#[derive(Deserialize)]
struct Label {
    name: Option<String>,
}

impl Pull {
    fn into_item(self) -> Option<Item> {
        let source = self.source_ref_name?;
        Some(Item {
            id: self.pull_request_id?.to_string(),
            sha: self.last_merge_source_commit?.commit_id?,
            branch: source.strip_prefix("refs/heads/").unwrap_or(&source).to_owned(),
            title: self.title.unwrap_or_default(),
            author: self.created_by.and_then(|it| it.display_name).unwrap_or_default(),
            labels: self.labels.into_iter().flatten().filter_map(|it| it.name).collect(),
            ..Item::default()
        })
    }
}
