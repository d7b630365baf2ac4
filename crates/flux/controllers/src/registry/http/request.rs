//! What to send, and who may see its secrets.

use std::fmt;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderValue, Method};
use secrecy::SecretString;
use url::{Origin, Url, form_urlencoded};

use super::{ensure_no_downgrade, shown};

/// A request. Its secrets belong to the origin of the URL that it is made with.
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(super) method: Method,
    pub(super) url: Url,
    home: Origin,
    pub(super) headers: Vec<(String, String)>,
    pub(super) credential: Option<Credential>,
    pub(super) body: Option<Vec<u8>>,
    pub(super) secrets: Vec<SecretString>,
    pub(super) limit: usize,
    pub(super) retry: Retry,
}

/// Which failures are worth another attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retry {
    /// None.
    Never,
    /// A connection that cannot be made, or that breaks.
    Connection,
    /// Those, and the statuses 429, 500, 502, 503 and 504.
    Transient,
}

/// A secret header. `Debug` hides it, and so do errors that quote the server.
#[derive(Clone, Debug)]
pub struct Credential {
    pub(super) name: &'static str,
    pub(super) value: HeaderValue,
    secrets: Vec<SecretString>,
}

impl Request {
    /// A request that is sent once, and whose response may have 10 MiB.
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            home: url.origin(),
            url,
            headers: Vec::new(),
            credential: None,
            body: None,
            secrets: Vec::new(),
            limit: 10 << 20,
            retry: Retry::Never,
        }
    }

    /// The same, for a `GET`.
    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    /// Adds a header that is no secret.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets the secret header.
    pub fn credential(mut self, credential: impl Into<Option<Credential>>) -> Self {
        self.credential = credential.into();
        self.secrets.extend(self.credential.iter().flat_map(|it| it.secrets.clone()));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self
    }

    /// Sets the body to a form.
    pub(crate) fn form(self, fields: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.header("content-type", "application/x-www-form-urlencoded").body(body)
    }

    /// Keeps a secret of the body out of errors that quote the server.
    pub(crate) fn hiding(mut self, secret: &str) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// Sets how many bytes a successful response may have.
    pub fn limit(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Sets what is tried again.
    pub(crate) fn retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }

    /// Moves to an address that the server named. Secrets stay with the first origin.
    pub(crate) fn continued_at(mut self, url: Url) -> Result<Self> {
        ensure_no_downgrade(&self.url, &url)?;
        self.url = url;
        Ok(self)
    }

    pub(crate) fn is_home(&self, url: &Url) -> bool {
        url.origin() == self.home
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, shown(&self.url))
    }
}

impl Credential {
    /// The header `name`, holding `prefix` and then the secret.
    pub(crate) fn header(name: &'static str, prefix: &str, secret: &str) -> Result<Self> {
        let mut value = HeaderValue::try_from(format!("{prefix}{secret}"))
            .map_err(|_| anyhow!("the token holds a line break or another control character"))?;
        value.set_sensitive(true);
        Ok(Self { name, value, secrets: vec![secret.into()] })
    }

    /// `Authorization: Bearer`.
    pub(crate) fn bearer(token: &str) -> Result<Self> {
        Self::header("authorization", "Bearer ", token)
    }

    /// `Authorization: Basic`.
    pub fn basic(username: &str, password: &str) -> Result<Self> {
        let encoded = STANDARD.encode(format!("{username}:{password}"));
        let mut credential = Self::header("authorization", "Basic ", &encoded)?;
        credential.secrets.push(password.into());
        Ok(credential)
    }
}
