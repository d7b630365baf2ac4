//! Requests to a forge, and reading a list page by page.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use super::{Forge, Listed, below};
use crate::providers::{
    clients::Clients, export::Item, fetch::Fetch, filter::Filter, tokens::Fingerprint,
};
use crate::registry::http::{Client, Credential, Request, Response, Retry};

pub(super) const MAX_PAGES: usize = 1_000;
/// For the items that pass the filter, of which tags are all held until they are sorted.
const MAX_BYTES: usize = 32 << 20;

/// One repository's API, with a login.
pub(super) struct Api<'a> {
    pub(super) forge: Forge,
    base: Url,
    client: Client,
    clients: &'a Clients,
    credential: Option<Credential>,
    /// Whom the forge's rate limit counts.
    caller: Fingerprint,
}

impl<'a> Api<'a> {
    /// `header` makes the forge's header of the token, if there is one.
    pub(super) async fn new(
        fetch: &Fetch<'a>,
        forge: Forge,
        base: Url,
        token: Option<&str>,
        header: fn(&str) -> Result<Credential>,
    ) -> Result<Self> {
        let caller =
            Fingerprint::of(&[&base.origin().ascii_serialization(), token.unwrap_or_default()]);
        let (client, credential) = (fetch.client().await?, token.map(header).transpose()?);
        Ok(Self { forge, base, client, clients: &fetch.shared.clients, credential, caller })
    }

    pub(super) fn listing(
        &self,
        path: &str,
        query: &[(&str, &str)],
        paging: Paging,
    ) -> Result<Listing<'_>> {
        let mut url = below(&self.base, &path.split('/').collect::<Vec<_>>())?;
        url.query_pairs_mut().extend_pairs(query);
        Ok(Listing {
            api: self,
            next: Some(url.clone()),
            first: url,
            paging,
            pages: 0,
            seen: 0,
            cursors: HashSet::new(),
        })
    }

    async fn get(&self, url: Url) -> Result<Response> {
        self.clients.ensure_not_held(self.caller)?;
        let request = Request::get(url).credential(self.credential.clone());
        let request = match self.forge {
            Forge::GitHub => {
                request.header("accept", "application/vnd.github+json").retry(Retry::Connection)
            }
            Forge::Gitea | Forge::GitLab | Forge::CodeCommit => {
                request.header("accept", "application/json").retry(Retry::Transient)
            }
            // Asks for a 401 in place of a redirect to the sign-in page.
            Forge::AzureDevOps => request
                .header("accept", "application/json")
                .header("x-tfs-fedauthredirect", "Suppress")
                .retry(Retry::Transient),
        };
        let response = self.client.send(&request).await?;
        if let Some(wait) = rate_limited_for(&response) {
            self.clients.hold(self.caller, wait);
            return response.success().context("the forge's rate limit is used up");
        }
        ensure!(
            self.forge != Forge::AzureDevOps
                || response.status != StatusCode::NON_AUTHORITATIVE_INFORMATION,
            "Azure DevOps responded with its sign-in page; the token is wrong or has expired"
        );
        response.success()
    }
}

/// Adds an item to the bytes that a listing holds.
pub(super) fn account_for(item: &Item, bytes: &mut usize) -> Result<()> {
    *bytes += item.size();
    ensure!(*bytes <= MAX_BYTES, "the listing exceeds {} MiB; narrow spec.filter", MAX_BYTES >> 20);
    Ok(())
}

/// How long a forge that refuses for its rate limit wants to be left alone.
fn rate_limited_for(response: &Response) -> Option<Duration> {
    if !matches!(response.status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return None;
    }
    let until_reset = || {
        response.header("x-ratelimit-remaining").filter(|it| *it == "0")?;
        let reset =
            Timestamp::from_second(response.header("x-ratelimit-reset")?.parse().ok()?).ok()?;
        reset.duration_since(Timestamp::now()).try_into().ok()
    };
    // GitHub's secondary limit may show in the message alone.
    let unspecific = || {
        let said = String::from_utf8_lossy(&response.body).contains("rate limit");
        (said || response.status == StatusCode::TOO_MANY_REQUESTS)
            .then_some(Duration::from_secs(60))
    };
    response.retry_after().or_else(until_reset).or_else(unspecific)
}

/// How a forge says that there is more. Only a cursor is taken from it, never an address.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paging {
    /// The `page` of the `Link` to the next page.
    Link,
    /// `X-Next-Page`.
    NextPage,
    /// `X-Total-Count`. Gitea cuts pages to a size of its own, and sends no `Link` with tags.
    Count,
    /// `X-MS-ContinuationToken`.
    Continuation,
    /// Nothing but a page that is not empty.
    Skip,
}

pub(super) struct Listing<'a> {
    api: &'a Api<'a>,
    first: Url,
    next: Option<Url>,
    paging: Paging,
    pages: usize,
    seen: usize,
    cursors: HashSet<String>,
}

impl Listing<'_> {
    /// The items that pass the filter: up to the limit in the forge's order, or the highest tags.
    pub(super) async fn items<T: DeserializeOwned>(
        mut self,
        listed: Listed,
        filter: &Filter,
        convert: impl Fn(T) -> Option<Item>,
    ) -> Result<Vec<Item>> {
        let (mut items, mut known, mut bytes) = (Vec::new(), HashSet::new(), 0);
        while let Some(page) = self.page().await? {
            for item in page.into_iter().filter_map(&convert) {
                let name = if listed == Listed::Tags { &item.tag } else { &item.branch };
                // An item that is added meanwhile pushes another onto the next page too.
                if !filter.admits(name) || !known.insert(Fingerprint::of(&[&item.id, name])) {
                    continue;
                }
                account_for(&item, &mut bytes)?;
                items.push(item);
                if listed != Listed::Tags && items.len() == filter.limit {
                    return Ok(items);
                }
            }
        }
        Ok(if listed == Listed::Tags { filter.best_tags(items, |it| &it.tag) } else { items })
    }

    /// The next page, or `None` after the last.
    pub(super) async fn page<T: DeserializeOwned>(&mut self) -> Result<Option<Vec<T>>> {
        #[derive(Deserialize)]
        struct Wrapped<T> {
            value: Vec<T>,
        }

        let Some(url) = self.next.take() else { return Ok(None) };
        ensure!(self.pages < MAX_PAGES, "the listing goes on for more than {MAX_PAGES} pages");
        let response = self.api.get(url).await?;
        let page: Vec<T> = match self.api.forge {
            Forge::AzureDevOps => response.json::<Wrapped<T>>()?.value,
            // Of an empty repository.
            Forge::Gitea => response.json::<Option<_>>()?.unwrap_or_default(),
            _ => response.json()?,
        };
        self.pages += 1;
        self.seen += page.len();
        let cursor = self.cursor(&response, page.is_empty())?;
        let is_new = cursor.as_ref().is_none_or(|(_, value)| self.cursors.insert(value.clone()));
        ensure!(
            is_new,
            "after page {}, the forge points to a page that it has pointed to before",
            self.pages
        );
        self.next = cursor.map(|(name, value)| {
            let mut url = self.first.clone();
            url.query_pairs_mut().append_pair(name, &value);
            url
        });
        Ok(Some(page))
    }

    fn cursor(&self, response: &Response, empty: bool) -> Result<Option<(&'static str, String)>> {
        let has_more = |header| Some(self.seen < response.header(header)?.parse().ok()?);
        let given = |name, header| response.header(header).map(|it| (name, it.to_owned()));
        let linked = || -> Result<_> {
            let Some(link) = response.next_link()? else { return Ok(None) };
            let page = link.query_pairs().find(|(name, _)| name == "page");
            Ok(Some((
                "page",
                page.context("the link to the next page has no page number")?.1.into(),
            )))
        };
        Ok(match self.paging {
            Paging::Link => linked()?,
            Paging::NextPage => {
                // GitLab has served empty pages in the middle of a list. Its total can ignore a search.
                let searches = self.first.query_pairs().any(|(name, _)| name == "regex");
                ensure!(
                    !empty || self.pages == 1 || searches || has_more("x-total") != Some(true),
                    "page {} is empty, though GitLab counts more items",
                    self.pages
                );
                given("page", "x-next-page").map_or_else(linked, |it| Ok(Some(it)))?
            }
            Paging::Count => {
                let more = !empty && has_more("x-total-count") != Some(false);
                linked()?.or_else(|| more.then(|| ("page", (self.pages + 1).to_string())))
            }
            Paging::Continuation => given("continuationToken", "x-ms-continuationtoken"),
            Paging::Skip => (!empty).then(|| ("$skip", self.seen.to_string())),
        })
    }
}
