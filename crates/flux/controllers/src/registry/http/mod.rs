//! An HTTP client for addresses that users choose.
//!
//! - Every body has a limit.
//! - A credential, a client certificate and a request body go only to the origin that the request
//!   was made for. Redirects elsewhere are followed without them, and never from HTTPS to HTTP.
//! - Link-local addresses and the clouds' metadata services are refused.
//! - Errors show an address without its login and query, and never a credential.
//! - `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply, except to loopback.

mod forbidden;
mod request;
mod response;
mod tls;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::{Method, StatusCode};
use url::{Host, Url};

pub use self::{
    forbidden::is_forbidden,
    request::{Credential, Request},
    response::Response,
    tls::Tls,
};
pub(crate) use self::{
    request::Retry,
    response::{Refusal, without_bom},
};

const MAX_REDIRECTS: usize = 10;
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A server that asks for a longer wait is not tried again.
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// A pool of connections with one set of certificates. Clones share it.
#[derive(Clone, Debug)]
pub struct Client {
    identified: Routes,
    anonymous: Routes,
    has_certificates: bool,
}

#[derive(Clone, Debug)]
struct Routes {
    proxied: reqwest::Client,
    direct: reqwest::Client,
}

impl Client {
    /// Reads the system's authorities, so keep the client instead of making one for each request.
    pub fn new(user_agent: &str, tls: &Tls) -> Result<Self> {
        let routes = |config: rustls::ClientConfig| -> Result<Routes> {
            let builder = || {
                reqwest::Client::builder()
                    .tls_backend_preconfigured(config.clone())
                    .user_agent(user_agent)
                    .dns_resolver(std::sync::Arc::new(forbidden::Resolver))
                    .redirect(reqwest::redirect::Policy::none())
                    .connect_timeout(Duration::from_secs(30))
                    .read_timeout(Duration::from_secs(120))
            };
            Ok(Routes { proxied: builder().build()?, direct: builder().no_proxy().build()? })
        };
        let (anonymous, identified) = tls.configs()?;
        let anonymous = routes(anonymous)?;
        let identified = identified.map(routes).transpose()?.unwrap_or_else(|| anonymous.clone());
        Ok(Self {
            identified,
            anonymous,
            has_certificates: tls.authority.is_some() || tls.identity.is_some(),
        })
    }

    /// Sends a request, at most three times, and gives the response whatever its status.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let outcome = self.follow(request).await;
            let wait = match (&outcome, request.retry) {
                (Err(error), Retry::Connection | Retry::Transient) => {
                    error.is::<reqwest::Error>().then_some(Duration::ZERO)
                }
                (Ok(response), Retry::Transient) if response.is_transient() => {
                    Some(response.retry_after().unwrap_or_default()).filter(|it| *it <= MAX_PAUSE)
                }
                _ => None,
            };
            match wait.zip(pauses.next()) {
                Some((wait, pause)) => tokio::time::sleep(wait.max(pause)).await,
                None => {
                    return outcome.with_context(|| {
                        format!("{} {} failed", request.method, shown(&request.url))
                    });
                }
            }
        }
    }

    pub(crate) fn has_certificates(&self) -> bool {
        self.has_certificates
    }

    async fn follow(&self, request: &Request) -> Result<Response> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.hop(request, &mut url).await?;
            let location = response.headers().get("location").and_then(|it| it.to_str().ok());
            let (301..=303 | 307 | 308, Some(location)) = (response.status().as_u16(), location)
            else {
                return Response::read(request, response).await;
            };
            let next =
                url.join(location).context("it was redirected to something that is no URL")?;
            ensure_no_downgrade(&url, &next)?;
            let repeatable = matches!(
                response.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            );
            ensure!(
                matches!(request.method, Method::GET | Method::HEAD)
                    || (repeatable && request.is_home(&next)),
                "it was redirected to {}, which may not have its body",
                shown(&next)
            );
            url = next;
        }
        bail!("it was redirected more than {MAX_REDIRECTS} times")
    }

    async fn hop(&self, request: &Request, url: &mut Url) -> Result<reqwest::Response> {
        forbidden::check_url(url)?;
        // reqwest would turn a login in the address into a header.
        let _ = (url.set_username(""), url.set_password(None));
        let home = request.is_home(url);
        let routes = if home { &self.identified } else { &self.anonymous };
        let client = if is_loopback(url) { &routes.direct } else { &routes.proxied };
        let mut builder = client.request(request.method.clone(), url.clone());
        for (name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        if let Some(credential) = request.credential.as_ref().filter(|_| home) {
            builder = builder.header(credential.name, credential.value.clone());
        }
        if let Some(body) = request.body.as_ref().filter(|_| home) {
            builder = builder.header("content-length", body.len()).body(body.clone());
        }
        Ok(builder.send().await.map_err(reqwest::Error::without_url)?)
    }
}

/// An address without its login, query and fragment, any of which may be secret.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn ensure_no_downgrade(from: &Url, to: &Url) -> Result<()> {
    ensure!(
        to.scheme() == "https" || to.scheme() == from.scheme(),
        "the server points to {}, which does not use HTTPS",
        shown(to)
    );
    Ok(())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
