//! GitLab.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::Deserialize;
use url::Url;

use super::{
    Forge, Listed, below,
    listing::{Api, Paging, account_for},
    origin, repository_path,
};
use crate::providers::{
    export::Item,
    fetch::{Fetch, SecretData},
    filter::Filter,
};
use crate::registry::http::Credential;

const SIZE: (&str, &str) = ("per_page", "100");

pub(super) async fn connect<'a>(fetch: &Fetch<'a>, url: &Url) -> Result<Api<'a>> {
    let project = repository_path(url).join("/");
    ensure!(!project.is_empty(), "spec.url must have the form https://<host>/<group>/<project>");
    let base = below(&origin(url)?, &["api", "v4", "projects", &project])?;
    let secret = fetch.credentials().await?;
    let token = secret.as_ref().map(SecretData::forge_token).transpose()?;
    Api::new(fetch, Forge::GitLab, base, token, |it| Credential::header("private-token", "", it))
        .await
}

pub(super) async fn list(api: &Api<'_>, listed: Listed, filter: &Filter) -> Result<Vec<Item>> {
    let mut query = vec![SIZE];
    match listed {
        Listed::Branches => {
            query.extend(filter.include_pattern().map(|it| ("regex", it)));
            let listing = api.listing("repository/branches", &query, Paging::NextPage)?;
            listing.items(listed, filter, |it: Ref| Some(it.into_item(Item::branch))).await
        }
        Listed::Tags => {
            let listing = api.listing("repository/tags", &query, Paging::NextPage)?;
            listing.items(listed, filter, |it: Ref| Some(it.into_item(Item::tag))).await
        }
        Listed::Requests => {
            // GitLab judges the labels, so `None` and `Any` mean what they do there.
            let labels = filter.labels.join(",");
            query.push(("state", "opened"));
            query.extend((!labels.is_empty()).then_some(("labels", &*labels)));
            let listing = api.listing("merge_requests", &query, Paging::NextPage)?;
            listing.items(listed, filter, |it: MergeRequest| Some(it.into_item())).await
        }
        Listed::Environments => environments(api, filter).await,
    }
}

async fn environments(api: &Api<'_>, filter: &Filter) -> Result<Vec<Item>> {
    let mut listing = api.listing("environments", &[SIZE], Paging::NextPage)?;
    let (mut items, mut known, mut bytes) = (Vec::new(), HashSet::new(), 0);
    while let Some(page) = listing.page::<Environment>().await? {
        for environment in page {
            if filter.admits(&environment.name)
                && known.insert(environment.id)
                && let Some(item) = deployed(api, environment).await?
            {
                account_for(&item, &mut bytes)?;
                items.push(item);
            }
            if items.len() == filter.limit {
                return Ok(items);
            }
        }
    }
    Ok(items)
}

/// The environment with its newest deployment that is running or still stands.
async fn deployed(api: &Api<'_>, environment: Environment) -> Result<Option<Item>> {
    let query =
        [("environment", &*environment.name), ("order_by", "created_at"), ("sort", "desc"), SIZE];
    let newest = api.listing("deployments", &query, Paging::NextPage)?.page::<Deployment>().await?;
    let current = newest.into_iter().flatten().find(|it| {
        it.status == "running" || (it.status == "success" && environment.state == "available")
    });
    Ok(current.map(|deployment| {
        // A deployment made through the API has no job.
        let (commit, branch) =
            deployment.deployable.map(|job| (job.commit, job.r#ref)).unwrap_or_default();
        Item {
            id: environment.id.to_string(),
            sha: commit.map(|it| it.id).or(deployment.sha).unwrap_or_default(),
            branch: branch.or(deployment.r#ref).unwrap_or_default(),
            author: deployment.user.map(|it| it.username).unwrap_or_default(),
            title: environment.name,
            slug: environment.slug,
            ..Item::default()
        }
    }))
}

/// What GitLab's pipelines have as `CI_COMMIT_REF_SLUG`.
fn slug(name: &str) -> String {
    let safe = |it: char| if it.is_ascii_lowercase() || it.is_ascii_digit() { it } else { '-' };
    let lower = name.chars().filter_map(|it| it.to_lowercase().next());
    lower.map(safe).take(63).collect::<String>().trim_matches('-').to_owned()
}

#[derive(Deserialize)]
struct Ref {
    name: String,
    /// None for a tag of something else.
    commit: Option<Commit>,
}

impl Ref {
    fn into_item(self, item: fn(String, String) -> Item) -> Item {
        Item {
            slug: slug(&self.name),
            ..item(self.name, self.commit.map(|it| it.id).unwrap_or_default())
        }
    }
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    /// None while GitLab prepares the request.
    sha: Option<String>,
    source_branch: String,
    title: String,
    author: Option<User>,
    labels: Option<Vec<String>>,
}

impl MergeRequest {
    fn into_item(self) -> Item {
        Item {
            id: self.iid.to_string(),
            sha: self.sha.unwrap_or_default(),
            slug: slug(&self.source_branch),
            branch: self.source_branch,
            title: self.title,
            author: self.author.map(|it| it.username).unwrap_or_default(),
            labels: self.labels.unwrap_or_default(),
            ..Item::default()
        }
    }
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Deserialize)]
struct Environment {
    id: u64,
    name: String,
    slug: String,
    state: String,
}

#[derive(Deserialize)]
struct Deployment {
    status: String,
    sha: Option<String>,
    r#ref: Option<String>,
    user: Option<User>,
    deployable: Option<Job>,
}

#[derive(Deserialize)]
struct Job {
    commit: Option<Commit>,
    r#ref: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slugs_fit_a_dns_label() {
        assert_eq!(slug("_Feat/Größe__2."), "feat-gr--e--2");
        assert_eq!(slug(&format!("{}/b", "a".repeat(62))), "a".repeat(62));
    }
}
