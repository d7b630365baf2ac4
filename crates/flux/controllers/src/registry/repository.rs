//! One repository of a registry, by the distribution API.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{Method, StatusCode};
use kube::Resource;
use kube_manager_flux_api::keys;
use secrecy::ExposeSecret;
use serde::Deserialize;
use sha2::{Digest, Sha256, Sha384, Sha512};
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use crate::lifecycle::is_annotated;
use crate::registry::challenge::Challenge;
use crate::registry::http::{Client, Credential, Request, Response, Retry, is_loopback};
use crate::registry::keychain::{Login, Proof};
use crate::registry::reference::{Reference, is_digest, is_tag};

/// ECR refuses a larger page.
const PAGE: usize = 1_000;
const MAX_PAGES: usize = 1_000;
const MAX_TAGS: usize = 250_000;
const MAX_MANIFEST: usize = 4 << 20;
const MAX_TOKEN: usize = 1 << 20;
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

/// A session with one repository. It logs in when challenged, and again when its token expires.
///
/// It speaks HTTPS. A registry on loopback, or one that is allowed to, may speak
/// plain HTTP instead, unless the client has certificates of its own.
/// The login goes to the registry and to the token realm that the registry names, nowhere else.
#[derive(Debug)]
pub struct Repository {
    client: Client,
    name: String,
    host: String,
    login: Option<Login>,
    origin: OnceCell<Url>,
    /// With a count of logins, so that requests that are refused together log in once.
    session: Mutex<(u64, Option<Credential>)>,
}

/// The first layer of an artifact, checked against its digest.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// The digest of the manifest.
    pub digest: String,
    /// As stored, so still compressed.
    pub layer: Vec<u8>,
}

impl Repository {
    /// Sends nothing yet. The reference's tag and digest play no part.
    pub fn new(client: &Client, reference: &Reference, login: Option<Login>) -> Result<Self> {
        let origin: Url = format!("https://{}", reference.host).parse()?;
        let certain = !is_loopback(&origin) || client.has_certificates();
        Ok(Self {
            client: client.clone(),
            name: reference.repository.clone(),
            host: reference.host.clone(),
            login,
            origin: OnceCell::new_with(certain.then_some(origin)),
            session: Mutex::default(),
        })
    }

    /// Lets the registry do without HTTPS, if that `is_allowed` or the object has the annotation.
    pub(crate) fn or_plain_http(mut self, object: &impl Resource, is_allowed: bool) -> Self {
        let is_allowed = is_allowed || is_annotated(object, keys::PLAIN_HTTP, keys::ENABLED);
        if is_allowed && !self.client.has_certificates() {
            self.origin.take();
        }
        self
    }

    /// Reaches the registry at this origin instead of at the reference's host.
    pub(crate) fn at(mut self, origin: Url) -> Self {
        self.origin = OnceCell::new_with(Some(origin));
        self
    }

    /// All tags, in the registry's order: at most 250,000, in 1,000 pages of 10 MiB.
    pub async fn tags(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Page {
            /// Null in an empty repository, but never absent.
            #[serde(deserialize_with = "Option::deserialize")]
            tags: Option<Vec<String>>,
        }

        let url = self.url(&format!("tags/list?n={PAGE}")).await?;
        let mut request = Request::get(url.clone());
        let (mut tags, mut seen) = (Vec::new(), HashSet::new());
        let (mut has_links, mut is_guess) = (false, false);
        for _ in 0..MAX_PAGES {
            let response = self.exchange(request.clone()).await?;
            // ECR links every page but its last, and takes `last` for a token of its own.
            if is_guess && matches!(response.status.as_u16(), 400 | 405 | 422) {
                return Ok(tags);
            }
            let response = response.success()?;
            let page = response.json::<Page>()?.tags.unwrap_or_default();
            // A full page need not come with a link. One that repeats is from a registry that does not page.
            let last = page.last().filter(|it| page.len() == PAGE && !seen.contains(*it)).cloned();
            tags.extend(page.into_iter().filter(|it| is_tag(it) && seen.insert(it.clone())));
            ensure!(tags.len() <= MAX_TAGS, "{} has more than {MAX_TAGS} tags", self.name);
            let after_last = last.map(|last| {
                let mut url = url.clone();
                url.query_pairs_mut().append_pair("last", &last);
                url
            });
            let link = response.next_link()?;
            (has_links, is_guess) = (has_links || link.is_some(), link.is_none());
            match link.or(after_last.filter(|_| !has_links)) {
                Some(next) => request = request.continued_at(next)?,
                None => return Ok(tags),
            }
        }
        bail!("the tags of {} go on for more than {MAX_PAGES} pages", self.name)
    }

    /// The digest of the manifest that a tag or digest names. Where it can, it asks by `HEAD`,
    /// which registries do not count as a pull.
    pub async fn digest(&self, version: &str) -> Result<String> {
        let head = self.exchange(self.manifest_request(Method::HEAD, version).await?).await?;
        match head.header("docker-content-digest") {
            Some(digest)
                if head.status == StatusCode::OK && is_tag(version) && is_digest(digest) =>
            {
                Ok(digest.to_owned())
            }
            // The header is optional, and only a GET has the reason for a refusal.
            _ => Ok(self.manifest(version).await?.0),
        }
    }

    /// The first layer of the artifact that a tag or digest names, if it has at most `limit` bytes.
    pub async fn pull(&self, version: &str, limit: usize) -> Result<Artifact> {
        #[derive(Deserialize)]
        struct Manifest {
            layers: Option<Vec<Layer>>,
        }
        #[derive(Deserialize)]
        struct Layer {
            digest: String,
            size: usize,
        }

        let (digest, manifest) = self.manifest(version).await?;
        let what = format!("{}:{version}", self.name);
        let layer = manifest.json::<Manifest>()?.layers.into_iter().flatten().next();
        let Layer { digest: expected, size } =
            layer.with_context(|| format!("{what} has no layer"))?;
        ensure!(is_digest(&expected), "the first layer of {what} has a digest that is not valid");
        ensure!(size <= limit, "the first layer of {what} has {size} bytes; the limit is {limit}");

        let request = Request::get(self.url(&format!("blobs/{expected}")).await?).limit(size);
        let layer = self.send(request).await?.body;
        ensure!(
            has_digest(&layer, &expected),
            "the first layer of {what} does not match its digest"
        );
        Ok(Artifact { digest, layer })
    }

    async fn manifest(&self, version: &str) -> Result<(String, Response)> {
        let response = self.send(self.manifest_request(Method::GET, version).await?).await?;
        let digest = digest_like(version, &response.body);
        ensure!(
            is_tag(version) || digest == version,
            "the manifest of {}@{version} does not match its digest",
            self.name
        );
        Ok((digest, response))
    }

    async fn manifest_request(&self, method: Method, version: &str) -> Result<Request> {
        ensure!(is_tag(version) || is_digest(version), "{version:?} is neither a tag nor a digest");
        let url = self.url(&format!("manifests/{version}")).await?;
        Ok(Request::new(method, url).header("accept", MANIFESTS).limit(MAX_MANIFEST))
    }

    async fn url(&self, rest: &str) -> Result<Url> {
        let origin = self.origin.get_or_try_init(|| self.find_origin()).await?;
        Ok(origin.join(&format!("/v2/{}/{rest}", self.name))?)
    }

    /// Plain HTTP only if HTTPS fails and a registry responds there.
    async fn find_origin(&self) -> Result<Url> {
        let ping = async |scheme: &str| -> Result<(Url, StatusCode)> {
            let url: Url = format!("{scheme}://{}/v2/", self.host).parse()?;
            let status = self.client.send(&Request::get(url.clone())).await?.status;
            Ok((url, status))
        };
        match ping("https").await {
            Ok((url, _)) => Ok(url),
            Err(error) => match ping("http").await {
                Ok((url, StatusCode::OK | StatusCode::UNAUTHORIZED)) => Ok(url),
                _ => Err(error),
            },
        }
    }

    async fn send(&self, request: Request) -> Result<Response> {
        self.exchange(request).await?.success()
    }

    async fn exchange(&self, request: Request) -> Result<Response> {
        let request = request.retry(Retry::Transient);
        let (logins, credential) = self.session.lock().await.clone();
        let sent = self.client.send(&request.clone().credential(credential)).await;
        let response = sent.map_err(|error| match error.downcast_ref::<reqwest::Error>() {
            Some(cause)
                if cause.is_connect()
                    && self.origin.get().is_some_and(|it| it.scheme() == "https") =>
            {
                anyhow!(
                    "{error:#}; a registry without HTTPS needs the annotation {}: enabled",
                    keys::PLAIN_HTTP
                )
            }
            _ => error,
        })?;
        // A challenge from wherever a redirect led would name a realm that the registry did not.
        if response.status != StatusCode::UNAUTHORIZED || !request.is_home(&response.url) {
            return Ok(response);
        }
        let credential = {
            let mut session = self.session.lock().await;
            if session.0 == logins {
                *session = (logins + 1, self.log_in(&response).await?);
            }
            session.1.clone()
        };
        match credential {
            Some(credential) => self.client.send(&request.credential(credential)).await,
            None => Ok(response),
        }
    }

    async fn log_in(&self, refusal: &Response) -> Result<Option<Credential>> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }

        ensure!(
            refusal.url.scheme() == "https" || !self.login.as_ref().is_some_and(|it| it.needs_tls),
            "{0} does not speak HTTPS, so it gets no login; to send it in the clear, name the \
             registry http://{0} in the docker config",
            self.host
        );
        let proof = self.login.as_ref().map(|login| &login.proof);
        let basic = match proof {
            Some(Proof::Registry(token)) => {
                return Credential::bearer(token.expose_secret()).map(Some);
            }
            Some(Proof::Password { username, password }) => {
                Some(Credential::basic(username, password.expose_secret())?)
            }
            Some(Proof::Identity(_)) | None => None,
        };
        let Some(Challenge::Bearer { realm, service }) =
            Challenge::choose(refusal.headers("www-authenticate"))
        else {
            return Ok(basic);
        };

        let mut realm = Url::parse(&realm).context("the registry's token realm is not a URL")?;
        ensure!(
            realm.scheme() == "https" || realm.scheme() == refusal.url.scheme(),
            "the registry's token realm does not use HTTPS"
        );
        let scope = format!("repository:{}:pull", self.name);
        let mut fields = vec![("scope", &*scope)];
        fields.extend(service.as_deref().map(|service| ("service", service)));
        let request = if let Some(Proof::Identity(token)) = proof {
            let token = token.expose_secret();
            fields.extend([("grant_type", "refresh_token"), ("refresh_token", token)]);
            fields.push(("client_id", "flux-operator"));
            Request::new(Method::POST, realm).form(&fields).hiding(token)
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            Request::get(realm).credential(basic)
        };
        let response = self.client.send(&request.limit(MAX_TOKEN).retry(Retry::Transient)).await?;
        let grant: Grant = response.success().context("cannot log in to the registry")?.json()?;
        let token = grant.token.into_iter().chain(grant.access_token).find(|it| !it.is_empty());
        Credential::bearer(&token.context("the registry's token realm gave no token")?).map(Some)
    }
}

/// Whether `bytes` have this digest, by SHA-256, SHA-384 or SHA-512.
pub fn has_digest(bytes: &[u8], digest: &str) -> bool {
    digest_like(digest, bytes) == digest
}

/// The digest of `bytes` by the algorithm of `model`, or else by SHA-256.
fn digest_like(model: &str, bytes: &[u8]) -> String {
    match model.split_once(':') {
        Some(("sha384", _)) => format!("sha384:{}", hex::encode(Sha384::digest(bytes))),
        Some(("sha512", _)) => format!("sha512:{}", hex::encode(Sha512::digest(bytes))),
        _ => format!("sha256:{}", hex::encode(Sha256::digest(bytes))),
    }
}
