//! `oci://` addresses.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use url::Url;

pub(crate) const DOCKER_HUB: &str = "index.docker.io";

/// `oci://<host>/<repository>`, then perhaps `:<tag>`, `@<digest>` or both.
///
/// As in Docker, a first segment that cannot be a host, such as `team` in `oci://team/app`, is
/// part of a repository on Docker Hub. Errors never quote the address, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The registry, with its port if it has one.
    pub(crate) host: String,
    pub(crate) repository: String,
    pub(crate) tag: Option<String>,
    pub(crate) digest: Option<String>,
}

impl Reference {
    /// What to pull: the digest, else the tag, else `latest`.
    pub(crate) fn version(&self) -> &str {
        self.digest.as_ref().or(self.tag.as_ref()).map_or("latest", |it| it)
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let rest =
            text.trim().strip_prefix("oci://").context("the address must start with oci://")?;
        let (first, path) = rest
            .trim_end_matches('/')
            .split_once('/')
            .context("the address names no repository; write it as oci://<host>/<repository>")?;
        ensure!(!first.contains('@'), "the address may not hold a login; use a pull Secret");

        let (path, digest) = path.split_once('@').map_or((path, None), |(a, b)| (a, Some(b)));
        let (path, tag) = path.split_once(':').map_or((path, None), |(a, b)| (a, Some(b)));
        ensure!(tag.is_none_or(is_tag), "the address has a tag that is not valid");
        ensure!(digest.is_none_or(is_digest), "the address has a digest that is not valid");

        let (host, mut repository) = if first.contains(['.', ':']) || first == "localhost" {
            (canonical_host(first)?, path.to_owned())
        } else {
            (DOCKER_HUB.to_owned(), format!("{first}/{path}"))
        };
        if host == DOCKER_HUB && !repository.contains('/') {
            repository.insert_str(0, "library/");
        }
        ensure!(
            repository.len() <= 255 && repository.split('/').all(is_segment),
            "a repository has up to 255 lower-case letters, digits, and '.', '_', '-' or '/' \
             between them"
        );
        Ok(Self { host, repository, tag: tag.map(Into::into), digest: digest.map(Into::into) })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.host, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// One spelling for each registry, so that addresses and logins can be compared.
pub(crate) fn canonical_host(text: &str) -> Result<String> {
    let plain = text.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_:[]".contains(&it));
    if !plain || Url::parse(&format!("https://{text}")).is_err() {
        bail!("the address has a host that is not valid");
    }
    Ok(match text.to_ascii_lowercase().as_str() {
        "docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host.to_owned(),
    })
}

fn is_segment(text: &str) -> bool {
    let letter = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    text.starts_with(letter) && text.chars().all(|it| letter(it) || "._-".contains(it))
}

pub(crate) fn is_tag(text: &str) -> bool {
    let word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    text.len() <= 128
        && text.starts_with(word)
        && text.chars().all(|it| word(it) || ".-".contains(it))
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
            && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn addresses_are_split() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let pinned = format!("oci://r.example/a:v1@{digest}");
        for (text, host, repository, version) in [
            ("oci://r.example/a/b", "r.example", "a/b", "latest"),
            (" oci://R.example:5000/a:v1.0_x\r\n", "r.example:5000", "a", "v1.0_x"),
            ("oci://localhost/a/", "localhost", "a", "latest"),
            ("oci://[::1]:5000/a", "[::1]:5000", "a", "latest"),
            ("oci://docker.io/alpine", DOCKER_HUB, "library/alpine", "latest"),
            ("oci://team/app:1", DOCKER_HUB, "team/app", "1"),
            (&pinned, "r.example", "a", &digest),
        ] {
            let it: Reference = text.parse().unwrap();
            assert_eq!((&*it.host, &*it.repository, it.version()), (host, repository, version));
        }
    }

    #[test]
    fn bad_addresses_are_refused_without_being_quoted() {
        for (text, cause) in [
            ("https://r.example/a", "must start with oci://"),
            ("oci://r.example", "names no repository"),
            ("oci://r.example/", "names no repository"),
            ("oci://me:hunter2@r.example/a", "may not hold a login"),
            ("oci://me:hunter2/x@r.example/a", "digest"),
            ("oci://r.example:port/a", "host"),
            ("oci://r.example#/a", "host"),
            ("oci://r.example/a/../b", "a repository has"),
            ("oci://r.example/a?b", "a repository has"),
            ("oci://r.example/A", "a repository has"),
            ("oci://r.example/a:..", "tag"),
            ("oci://r.example/a@sha256:abc", "digest"),
        ] {
            let error = text.parse::<Reference>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::registry::tests::seeded())]

        #[test]
        fn what_parses_prints_as_itself_and_stays_in_its_path(
            text in "oci://[a-b.:1@]{1,5}/[a-b/.:%?é]{1,6}",
        ) {
            if let Ok(it) = text.parse::<Reference>() {
                prop_assert_eq!(&it.to_string().parse::<Reference>().unwrap(), &it);
                let url = Url::parse(&format!("https://{}/v2/{}", it.host, it.repository)).unwrap();
                prop_assert_eq!(url.path(), format!("/v2/{}", it.repository));
            }
        }
    }
}
