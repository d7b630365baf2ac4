//! What came back.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use http::{HeaderMap, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{Request, shown};

/// How much of a refusal is read, and how many characters of its message are quoted.
const MAX_REFUSAL: usize = 64 << 10;
const MAX_QUOTE: usize = 300;

/// A whole response.
pub struct Response {
    method: Method,
    /// Where it came from, after redirects.
    pub(crate) url: Url,
    /// The status.
    pub status: StatusCode,
    headers: HeaderMap,
    /// The body. That of a refusal may be cut short.
    pub body: Vec<u8>,
    secrets: Vec<SecretString>,
}

impl Response {
    pub(super) async fn read(request: &Request, mut response: reqwest::Response) -> Result<Self> {
        let (status, limit) = (response.status(), request.limit);
        let too_long = || format!("the response has more than {limit} bytes");
        let announced = response.content_length().unwrap_or(0);
        ensure!(!status.is_success() || announced <= limit as u64, too_long());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            if status.is_success() {
                ensure!(body.len() + chunk.len() <= limit, too_long());
            } else if body.len() > MAX_REFUSAL {
                break;
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self {
            method: request.method.clone(),
            url: response.url().clone(),
            status,
            headers: std::mem::take(response.headers_mut()),
            body,
            secrets: request.secrets.clone(),
        })
    }

    /// The first value of a header, unless it is empty or not text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next().map(str::trim).filter(|it| !it.is_empty())
    }

    /// This response if its status is 2xx, or else an error with the server's message.
    pub fn success(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let text = format!("{self:?}{}", self.message().unwrap_or_default());
        Err(Refusal { status: self.status, text }.into())
    }

    /// Decodes the body. The error says where it went wrong, and quotes no value.
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(without_bom(&self.body)).map_err(|error| {
            let cause = Some(error.to_string()).filter(|it| it.starts_with("missing field"));
            let place = || format!("see line {}, column {}", error.line(), error.column());
            anyhow!("{self:?}, but not with the JSON expected: {}", cause.unwrap_or_else(place))
        })
    }

    /// Where `Link` says that the next page is. A link that cannot be read is an error, since
    /// the listing would seem complete without it.
    pub(crate) fn next_link(&self) -> Result<Option<Url>> {
        let unreadable = || format!("{self:?}, with a Link header that cannot be read");
        for header in self.headers.get_all("link") {
            let header = String::from_utf8_lossy(header.as_bytes());
            if let Some(target) = next_target(&header).with_context(unreadable)? {
                return self.url.join(target).map(Some).with_context(unreadable);
            }
        }
        Ok(None)
    }

    /// The wait that `Retry-After` asks for, if that is in seconds.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    pub(crate) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).into_iter().filter_map(|it| it.to_str().ok())
    }

    pub(super) fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 500 | 502..=504)
    }

    /// The message in an API's error. Other bodies are not quoted: they could hold anything.
    fn message(&self) -> Option<String> {
        let body: Value = serde_json::from_slice(without_bom(&self.body)).ok()?;
        let places = ["/message", "/errors/0/message", "/error_description", "/error"];
        let mut text = places.iter().find_map(|it| body.pointer(it)?.as_str())?.to_owned();
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if !secret.is_empty() {
                text = text.replace(secret, "***");
            }
        }
        let printable = text.chars().map(|it| if it.is_control() { ' ' } else { it });
        Some(format!(": {}", printable.take(MAX_QUOTE).collect::<String>()))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} responded {}", self.method, shown(&self.url), self.status)
    }
}

/// An error for a status other than 2xx, with the server's message if it sent one.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub(crate) status: StatusCode,
    text: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Refusal {}

fn next_target(header: &str) -> Result<Option<&str>> {
    for link in split_unquoted(header, ',') {
        let mut parts = split_unquoted(link, ';');
        let target = parts.next().unwrap_or_default();
        let is_next = parts.filter_map(|it| it.split_once('=')).any(|(name, value)| {
            let mut relations = value.trim().trim_matches('"').split_whitespace();
            name.trim().eq_ignore_ascii_case("rel")
                && relations.any(|it| it.eq_ignore_ascii_case("next"))
        });
        let target = target.strip_prefix('<').and_then(|it| it.strip_suffix('>'));
        let target = target.context("a link is not in angle brackets")?;
        if is_next {
            return Ok(Some(target));
        }
    }
    Ok(None)
}

/// The items of a header's list, trimmed. Separators within `""` or `<>` are text.
fn split_unquoted(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut closer, mut escaped) = (None, false);
    text.split(move |it: char| {
        match (closer, it) {
            _ if escaped => escaped = false,
            (Some('"'), '\\') => escaped = true,
            (Some(end), _) if end == it => closer = None,
            (None, '"') => closer = Some('"'),
            (None, '<') => closer = Some('>'),
            (None, _) => return it == separator,
            (Some(_), _) => {}
        }
        false
    })
    .map(str::trim)
    .filter(|it| !it.is_empty())
}

pub(crate) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_next_link_is_found_among_others() {
        for (header, expected) in [
            (r#"</a>; rel="prev", </b?x=1,2;3>; rel="next""#, Some("/b?x=1,2;3")),
            (r#"</a>;title="x, rel=next";REL=Next"#, Some("/a")),
            (r#"</a>; rel="last next""#, Some("/a")),
            (r#"</a>; title="; rel=next", </b>; rel="nextdoor""#, None),
            ("", None),
        ] {
            assert_eq!(next_target(header).unwrap(), expected, "{header}");
        }
        assert!(next_target("/a; rel=next").is_err());
        assert!(next_target("</a; rel=next").is_err());
    }

    proptest! {
        #![proptest_config(crate::registry::tests::seeded())]

        #[test]
        fn any_target_survives(other in r#"[a,;"= é]{0,8}"#, target in r#"[a,;"= é]{0,8}"#) {
            let header = format!(r#"<{other}>; rel="first",<{target}>; rel="next""#);
            prop_assert_eq!(next_target(&header).unwrap(), Some(&*target));
        }
    }
}
