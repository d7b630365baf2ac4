//! Branches, tags, requests and environments of the forges.

mod azure_devops;
#[cfg(feature = "aws")]
mod codecommit;
mod github;
mod github_app;
mod gitlab;
mod listing;

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::providers::{export::Item, fetch::Fetch, filter::Filter};

const MAX_LIMIT: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forge {
    GitHub,
    GitLab,
    Gitea,
    AzureDevOps,
    CodeCommit,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Listed {
    Branches,
    Tags,
    Requests,
    /// Only on GitLab.
    Environments,
}

pub(crate) async fn list(
    fetch: &Fetch<'_>,
    forge: Forge,
    listed: Listed,
    filter: &Filter,
) -> Result<Vec<Item>> {
    ensure!(filter.limit <= MAX_LIMIT, "spec.filter.limit may be {MAX_LIMIT} at most");
    let url = fetch.url()?;
    match forge {
        Forge::GitHub => github::list(&github::connect(fetch, &url).await?, listed, filter).await,
        Forge::Gitea => {
            github::list(&github::connect_to_gitea(fetch, &url).await?, listed, filter).await
        }
        Forge::GitLab => gitlab::list(&gitlab::connect(fetch, &url).await?, listed, filter).await,
        #[cfg(feature = "aws")]
        Forge::CodeCommit => codecommit::list(fetch, &url, listed, filter).await,
        #[cfg(not(feature = "aws"))]
        Forge::CodeCommit => {
            anyhow::bail!("this program was built without the cargo feature `aws`")
        }
        Forge::AzureDevOps => {
            azure_devops::list(&azure_devops::connect(fetch, &url).await?, listed, filter).await
        }
    }
}

/// The segments of a URL's path, decoded.
fn segments(url: &Url) -> Vec<String> {
    let segments = url.path().split('/').filter(|it| !it.is_empty());
    segments.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned()).collect()
}

/// The same, for an address that may have been copied from a clone command.
fn repository_path(url: &Url) -> Vec<String> {
    let mut path = segments(url);
    if let Some(name) = path.last_mut().filter(|it| it.ends_with(".git")) {
        name.truncate(name.len() - ".git".len());
    }
    path
}

/// The URL's scheme, host and port alone.
fn origin(url: &Url) -> Result<Url> {
    Ok(url.origin().ascii_serialization().parse()?)
}

/// Appends segments to a path. Each stays one segment, whatever it holds.
fn below(base: &Url, segments: &[&str]) -> Result<Url> {
    // These the URL parser would drop or resolve.
    ensure!(!segments.iter().any(|it| matches!(*it, "" | "." | "..")), "a name is empty, . or ..");
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let url = Url::parse("https://me:pw@forge.test//a%2Fb/c%3Fd%252e%20.git/?x#y").unwrap();
        let path = repository_path(&url);
        assert_eq!(path, ["a/b", "c?d%2e "]);
        let api = below(&origin(&url).unwrap(), &[&path[0], &path[1]]).unwrap();
        assert_eq!(api.as_str(), "https://forge.test/a%2Fb/c%3Fd%252e%20");
        assert!(below(&api, &[".."]).is_err());
    }
}
