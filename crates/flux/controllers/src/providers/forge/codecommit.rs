//! AWS CodeCommit. Its API does not know tags, so those and the branches come from Git's own protocol.

use std::{collections::HashSet, time::SystemTime};

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_sts::config::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, sign},
    sign::v4,
};
use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{
    Listed, below,
    listing::{MAX_PAGES, account_for},
    segments,
};
use crate::{
    json::{present, text},
    providers::{cloud, export::Item, fetch::Fetch, filter::Filter},
    registry::http::{Client, Credential, Request, Retry},
};

const SERVICE: &str = "codecommit";

struct Repository<'a> {
    fetch: &'a Fetch<'a>,
    client: Client,
    /// That of Git. The API's is the same without `git-`.
    host: &'a str,
    region: &'a str,
    name: String,
    credentials: Credentials,
}

pub(super) async fn list(
    fetch: &Fetch<'_>,
    url: &Url,
    listed: Listed,
    filter: &Filter,
) -> Result<Vec<Item>> {
    let (host, region, name) = locate(url).context(
        "spec.url must have the form https://git-codecommit.<region>.amazonaws.com/v1/repos/<repository>",
    )?;
    let (client, credentials) =
        (fetch.client().await?, cloud::aws_credentials(fetch, region).await?);
    let repository = Repository { fetch, client, host, region, name, credentials };
    if listed == Listed::Requests {
        return repository.pull_requests(filter).await;
    }
    let mut refs = repository.refs().await?;
    ensure!(!refs.is_empty(), "the repository is empty");
    refs.sort();
    let under = |prefix: &'static str| {
        refs.iter().filter_map(move |(name, sha)| {
            Some((name.strip_prefix(prefix)?.to_owned(), sha.clone()))
        })
    };
    Ok(if listed == Listed::Tags {
        // An annotated tag has the id of the tag object, as in flux-operator, and not of its commit.
        let tags = under("refs/tags/").filter(|(name, _)| !name.ends_with("^{}"));
        filter.best_tags(tags.map(|(name, sha)| Item::tag(name, sha)).collect(), |it| &it.tag)
    } else {
        let branches = under("refs/heads/").filter(|(name, _)| filter.admits(name));
        branches.take(filter.limit).map(|(name, sha)| Item::branch(name, sha)).collect()
    })
}

/// The host, the region and the repository. No other host may be sent a signature.
fn locate(url: &Url) -> Option<(&str, &str, String)> {
    let host = url.host_str().filter(|_| url.scheme() == "https" && url.port().is_none())?;
    let rest = host.strip_prefix("git-codecommit.").or(host.strip_prefix("git-codecommit-fips."))?;
    let (region, domain) = rest.split_once('.')?;
    let is_amazons =
        cloud::is_aws_region(region) && matches!(domain, "amazonaws.com" | "amazonaws.com.cn");
    match &*segments(url) {
        [v1, repos, name] if is_amazons && v1 == "v1" && repos == "repos" => {
            Some((host, region, name.clone()))
        }
        _ => None,
    }
}

impl Repository<'_> {
    /// The name and the object id of each ref.
    async fn refs(&self) -> Result<Vec<(String, String)>> {
        let root = below(&format!("https://{}", self.host).parse()?, &["v1", "repos", &self.name])?;
        let (now, session) = (SystemTime::now(), self.credentials.session_token());
        let time = Timestamp::try_from(now)?.strftime("%Y%m%dT%H%M%S").to_string();
        // Signature Version 4, over a request of CodeCommit's own making and a time without its `Z`.
        let request =
            Sha256::digest(format!("GIT\n{}\n\nhost:{}\n\nhost\n", root.path(), self.host));
        let scope = format!("{}/{}/{SERVICE}/aws4_request", &time[..8], self.region);
        let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(request));
        let key = v4::generate_signing_key(
            self.credentials.secret_access_key(),
            now,
            self.region,
            SERVICE,
        );
        let password = format!("{time}Z{}", v4::calculate_signature(key, signed.as_bytes()));
        let user = [self.credentials.access_key_id()]
            .into_iter()
            .chain(session)
            .collect::<Vec<_>>()
            .join("%");

        let url = self
            .fetch
            .shared
            .options
            .hosted(&format!("{root}/info/refs?service=git-upload-pack"))?;
        let request = Request::get(url).credential(Credential::basic(&user, &password)?);
        let request = request.hiding(session.unwrap_or_default()).retry(Retry::Transient);
        let response = self.client.send(&request).await?.success()?;
        advertised(&response.body)
            .with_context(|| format!("{response:?}, but not with a whole list of refs"))
    }

    async fn pull_requests(&self, filter: &Filter) -> Result<Vec<Item>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            pull_request_ids: Vec<String>,
            next_token: Option<String>,
        }

        let mut query =
            json!({"repositoryName": self.name, "pullRequestStatus": "OPEN", "maxResults": 100});
        let (mut items, mut known, mut tokens, mut bytes) =
            (Vec::new(), HashSet::new(), HashSet::new(), 0);
        for _ in 0..MAX_PAGES {
            let page: Page = self.call("ListPullRequests", &query).await?;
            for id in page.pull_request_ids.into_iter().filter(|id| known.insert(id.clone())) {
                let response = self.call("GetPullRequest", &json!({"pullRequestId": id})).await?;
                if let Some(item) =
                    pull_request(id, &response).filter(|it| filter.admits(&it.branch))
                {
                    account_for(&item, &mut bytes)?;
                    items.push(item);
                }
                if items.len() == filter.limit {
                    return Ok(items);
                }
            }
            let Some(token) = page.next_token.filter(|it| !it.is_empty()) else { return Ok(items) };
            ensure!(
                tokens.insert(token.clone()),
                "CodeCommit points to a page that it has pointed to before"
            );
            query["nextToken"] = token.into();
        }
        bail!("the listing goes on for more than {MAX_PAGES} pages")
    }

    async fn call<T: DeserializeOwned>(&self, operation: &str, body: &Value) -> Result<T> {
        let url = self
            .fetch
            .shared
            .options
            .hosted(&format!("https://{}/", self.host.trim_start_matches("git-")))?;
        let (body, target) = (body.to_string(), format!("CodeCommit_20150413.{operation}"));
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &*target)];
        let identity = self.credentials.clone().into();
        let parameters =
            v4::SigningParams::builder().identity(&identity).region(self.region).name(SERVICE);
        let parameters =
            parameters.time(SystemTime::now()).settings(Default::default()).build()?.into();
        let signable = SignableRequest::new(
            "POST",
            url.as_str(),
            headers.into_iter(),
            SignableBody::Bytes(body.as_bytes()),
        )?;
        let (signature, _) = sign(signable, &parameters)?.into_parts();
        // No redirect takes a POST, and so these headers, to another origin.
        let request = Request::new(Method::POST, url).body(body).retry(Retry::Transient);
        let request = signature
            .headers()
            .chain(headers)
            .fold(request, |it, (name, value)| it.header(name, value));
        let request = request.hiding(self.credentials.session_token().unwrap_or_default());
        self.client.send(&request).await?.success()?.json()
    }
}

fn pull_request(id: String, response: &Value) -> Option<Item> {
    let field = |pointer| text(&response["pullRequest"], pointer);
    let source = present(field("/pullRequestTargets/0/sourceReference"))?;
    Some(Item {
        id,
        sha: present(field("/pullRequestTargets/0/sourceCommit"))?,
        branch: source.strip_prefix("refs/heads/").unwrap_or(&source).to_owned(),
        title: field("/title").into(),
        author: field("/authorArn").rsplit('/').next().unwrap_or_default().into(),
        ..Item::default()
    })
}

/// Reads Git's advertisement: lines that each begin with their length, in two groups that each end
/// with `0000`. The first names the service. `None` for anything less.
fn advertised(mut rest: &[u8]) -> Option<Vec<(String, String)>> {
    let mut group = || {
        let mut lines = Vec::new();
        loop {
            let (length, after) = rest.split_at_checked(4)?;
            let length = usize::from_str_radix(str::from_utf8(length).ok()?, 16).ok()?;
            let (line, after) =
                after.split_at_checked(if length == 0 { 0 } else { length.checked_sub(4)? })?;
            rest = after;
            match length {
                0 => return Some(lines),
                _ => lines.push(String::from_utf8_lossy(line)),
            }
        }
    };
    group().filter(|lines| lines.first().is_some_and(|it| it.starts_with("# service=")))?;
    let mut refs = Vec::new();
    for line in group()? {
        // The server's capabilities follow the first ref, after a zero byte.
        let (sha, name) = line.split(['\0', '\n']).next()?.split_once(' ')?;
        sha.bytes().all(|it| it.is_ascii_hexdigit()).then_some(())?;
        refs.extend(name.starts_with("refs/").then(|| (name.to_owned(), sha.to_owned())));
    }
    Some(refs)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_amazons_hosts_are_taken() {
        let region = |host: &str| {
            let url = format!("https://{host}/v1/repos/app").parse().unwrap();
            locate(&url).map(|(_, region, _)| region.to_owned())
        };
        assert_eq!(region("git-codecommit-fips.us-east-1.amazonaws.com").unwrap(), "us-east-1");
        for host in [
            "git-codecommit.s3-us-west-2.amazonaws.com",
            "git-codecommit.us-east-1.example.com",
            "git.us-east-1.amazonaws.com",
        ] {
            assert_eq!(region(host), None, "{host}");
        }
    }

    proptest! {
        #![proptest_config(crate::registry::tests::seeded())]

        #[test]
        fn an_advertisement_is_read_whole_or_not_at_all(
            refs in prop::collection::vec(("refs/[a-c/é]{1,5}", "[0-9a-f]{40}"), 0..4),
            cut in any::<prop::sample::Index>(),
        ) {
            let line = |text: String| format!("{:04x}{text}", text.len() + 4);
            let lines: String = refs.iter().map(|(name, sha)| line(format!("{sha} {name}\0thin-pack\n"))).collect();
            let whole = format!("{}0000{lines}0000", line("# service=git-upload-pack\n".into()));
            prop_assert_eq!(advertised(whole.as_bytes()), Some(refs));
            prop_assert_eq!(advertised(&whole.as_bytes()[..cut.index(whole.len())]), None);
        }
    }
}
