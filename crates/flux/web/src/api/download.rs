//! Artifacts. Their addresses come from objects that tenants may write, so each is checked, and
//! only content with the object's digest is passed on: nobody reads what they did not know.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use axum::{
    body::Bytes,
    extract::Query,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use kube_manager_flux_controllers::{
    registry::{has_digest, http::is_forbidden},
    report::text,
};
use reqwest::redirect::Policy;
use tokio::sync::{Semaphore, SemaphorePermit};
use url::{Host, Url};

use super::{Call, Named, Verb, audit};
use crate::{
    failure::{Failure, Result},
    reach::TIMEOUT,
};

/// The content type of a download.
pub(crate) const ARCHIVE: &str = "application/octet-stream";
const SIZE_LIMIT: usize = 50 << 20;
/// Bounds the memory of the process, which holds an artifact from its fetch until it is sent.
static DOWNLOADS: Semaphore = Semaphore::const_new(4);

struct Held {
    content: Vec<u8>,
    _permit: SemaphorePermit<'static>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

/// `GET /artifact/download`
pub(crate) async fn download(call: Call, Query(named): Query<Named>) -> Result<Response> {
    call.require_actions()?;
    let target = call.authorize(Verb::Download, named).await?;
    let object = call.actor().require(&target).await.map_err(|failure| call.of_actor(failure))?;
    let url = text(&object, "/status/artifact/url");
    if url.is_empty() {
        return Err(Failure::not_found(format!("{target} has no artifact")));
    }

    let fetched = async {
        let _permit = DOWNLOADS.acquire().await?;
        let url = Url::parse(url).context("its address is no URL")?;
        let addresses =
            match url.host_str().and_then(|it| call.app.options.artifact_servers.get(it)) {
                Some(address) => vec![*address],
                None => resolve(&url).await?,
            };
        let content = fetch(url, &addresses).await?;
        let expected = text(&object, "/status/artifact/digest").to_owned();
        let verified = move || verify(&content, &expected).map(|()| Held { content, _permit });
        tokio::task::spawn_blocking(verified).await?.map(Bytes::from_owner)
    };
    let body = fetched.await.map_err(|error| {
        let message = format!("cannot fetch the artifact of {target}: {error:#}");
        Failure::new(StatusCode::BAD_GATEWAY, message)
    })?;
    audit::record(&call, Verb::Download, &object, None);
    let file = format!("{}-{}-{}.tar.gz", target.kind.kind, target.namespace, target.name);
    let disposition = format!("attachment; filename=\"{file}\"");
    let headers = [(header::CONTENT_TYPE, ARCHIVE), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, body).into_response())
}

fn verify(content: &[u8], expected: &str) -> anyhow::Result<()> {
    ensure!(
        matches!(expected.split_once(':'), Some(("sha256" | "sha384" | "sha512", _))),
        "its digest must be sha256, sha384 or sha512; see --artifact-digest-algo"
    );
    ensure!(has_digest(content, expected), "its content does not have its digest");
    Ok(())
}

/// The addresses of a URL's host, if all of them may be dialled.
async fn resolve(url: &Url) -> anyhow::Result<Vec<SocketAddr>> {
    ensure!(matches!(url.scheme(), "http" | "https"), "its address is no http or https URL");
    let Some(Host::Domain(host)) = url.host() else { bail!("its host is an IP address") };
    let port = url.port_or_known_default().unwrap_or_default();
    let found = tokio::net::lookup_host((host, port)).await.context("its host does not resolve")?;
    let addresses: Vec<_> = found.collect();
    ensure!(
        !addresses.is_empty() && addresses.iter().all(|address| may_dial(address.ip())),
        "its host has a loopback, link-local or instance-metadata address"
    );
    Ok(addresses)
}

fn may_dial(address: IpAddr) -> bool {
    let address = address.to_canonical();
    !(address.is_loopback() || address.is_unspecified() || is_forbidden(address))
}

/// Dials `addresses` and nothing else.
async fn fetch(mut url: Url, addresses: &[SocketAddr]) -> anyhow::Result<Vec<u8>> {
    // A port in the URL would beat that of the addresses.
    let _ = url.set_port(addresses.first().map(SocketAddr::port));
    let client = reqwest::Client::builder()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(TIMEOUT);
    // Plain HTTP must work on a system that has no certificate authorities.
    let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
    let mut response =
        client.build()?.get(url).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status() == StatusCode::OK, "its server responded {}", response.status());
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(content.len() + chunk.len() <= SIZE_LIMIT, "it is larger than 50 MiB");
        content.extend_from_slice(&chunk);
    }
    Ok(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ordinary_addresses_may_be_dialled() {
        let refused = "127.0.0.1 127.9.9.9 0.0.0.0 169.254.169.254 169.254.0.1 100.100.100.200 \
            168.63.129.16 192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 ff02::1 \
            fd00:ec2::254 fd20:ce::254 ::ffff:127.0.0.1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe";
        for address in refused.split_whitespace() {
            assert!(!may_dial(address.parse().unwrap()), "{address}");
        }
        for address in
            "10.96.0.9 100.64.0.1 192.0.2.1 fd12::1 2001:db8::1 ::ffff:10.0.0.1".split(' ')
        {
            assert!(may_dial(address.parse().unwrap()), "{address}");
        }
    }
}
