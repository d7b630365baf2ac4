//! Azure DevOps Services.

use anyhow::{Result, bail};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::{
    Forge, Listed, below,
    listing::{Api, Paging},
    segments,
};
use crate::json::{first_text, items, present, text};
use crate::providers::{cloud, export::Item, fetch::Fetch, filter::Filter};
use crate::registry::http::Credential;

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
            api.listing("refs", &query, Paging::Continuation)?.items(listed, filter, tag).await
        }
        Listed::Requests => {
            let query = [VERSION, ("searchCriteria.status", "active"), ("$top", "100")];
            let convert = |it| pull_request(it).filter(|it| filter.admits_labels(&it.labels));
            api.listing("pullrequests", &query, Paging::Skip)?.items(listed, filter, convert).await
        }
        Listed::Branches | Listed::Environments => {
            let listing = api.listing("stats/branches", &[VERSION], Paging::Continuation)?;
            listing.items(listed, filter, branch).await
        }
    }
}

// Any field may be absent. What lacks its name or its commit is left out.

fn branch(it: Value) -> Option<Item> {
    Some(Item::branch(present(text(&it, "/name"))?, present(text(&it, "/commit/commitId"))?))
}

fn tag(it: Value) -> Option<Item> {
    let name = text(&it, "/name").strip_prefix("refs/tags/")?;
    // The first is the commit of an annotated tag.
    Some(Item::tag(name.into(), present(first_text(&it, &["/peeledObjectId", "/objectId"]))?))
}

fn pull_request(it: Value) -> Option<Item> {
    let source = it["sourceRefName"].as_str()?;
    Some(Item {
        id: it["pullRequestId"].as_u64()?.to_string(),
        sha: present(text(&it, "/lastMergeSourceCommit/commitId"))?,
        branch: source.strip_prefix("refs/heads/").unwrap_or(source).to_owned(),
        title: text(&it, "/title").into(),
        author: text(&it, "/createdBy/displayName").into(),
        labels: items(&it, "/labels").iter().filter_map(|it| present(text(it, "/name"))).collect(),
        ..Item::default()
    })
}
