//! Artifacts. Their addresses come from objects that tenants may write, so each is checked.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use axum::{
    body::Body,
    extract::Query,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use kube_manager_flux_report::internal::text;
use reqwest::redirect::Policy;
use url::{Host, Url};

use super::{Call, Named, Verb, audit};
use crate::{
    failure::{Failure, Result},
    kinds,
    server::TIMEOUT,
};

/// The content type of a download.
pub(crate) const ARCHIVE: &str = "application/octet-stream";
const SIZE_LIMIT: u64 = 50 << 20;

/// The instance-metadata services that are not link-local: Alibaba's, Azure's and Oracle's.
const METADATA_V4: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];

/// `GET /artifact/download`
pub(crate) async fn download(call: Call, Query(named): Query<Named>) -> Result<Response> {
    call.require_actions()?;
    let named = named.complete()?;
    let kind = kinds::find(&named.kind).filter(|kind| Verb::Download.applies_to(kind.name()));
    let kind = kind
        .ok_or_else(|| Failure::bad_request(format!("kind {:?} has no artifacts", named.kind)))?;
    let target = call.app.versions.target(kind.name(), &named.namespace, &named.name).await?;
    let target = target.ok_or_else(|| named.missing())?;
    call.require(Verb::Download, &target).await?;
    let object = call.user.store().require(&target).await?;
    let url = text(&object, "/status/artifact/url");
    if url.is_empty() {
        return Err(Failure::not_found(format!("{target} has no artifact")));
    }

    let fetched = async {
        let (url, addresses) = check(url).await?;
        fetch(url, &addresses, SIZE_LIMIT).await
    };
    let body = fetched.await.map_err(|error| {
        let message = format!("cannot fetch the artifact of {target}: {error:#}");
        Failure::new(StatusCode::BAD_GATEWAY, message)
    })?;
    audit::record(&call, Verb::Download, &object, None);
    let file = format!("{}-{}-{}.tar.gz", kind.name(), target.namespace, target.name);
    let disposition = format!("attachment; filename=\"{file}\"");
    let headers = [(header::CONTENT_TYPE, ARCHIVE), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, body).into_response())
}

/// The URL, and the addresses of its host if all of them may be dialled.
async fn check(url: &str) -> anyhow::Result<(Url, Vec<SocketAddr>)> {
    let url = Url::parse(url).context("its address is no URL")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "its address is no http or https URL");
    let Some(Host::Domain(host)) = url.host() else { bail!("its host is an IP address") };
    let port = url.port_or_known_default().unwrap_or_default();
    let found = tokio::net::lookup_host((host, port)).await.context("its host does not resolve")?;
    let addresses: Vec<_> = found.collect();
    ensure!(
        !addresses.is_empty() && addresses.iter().all(|address| may_dial(address.ip())),
        "its host has a loopback, link-local or instance-metadata address"
    );
    Ok((url, addresses))
}

fn may_dial(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            !(v4.is_loopback()
                || v4.is_link_local()
                || v4.is_multicast()
                || v4.is_broadcast()
                || v4.octets()[0] == 0
                || METADATA_V4.contains(&v4.octets()))
        }
        IpAddr::V6(v6) => match embedded(v6) {
            Some(v4) => may_dial(v4.into()),
            // The last two are the metadata ranges of AWS and Google.
            None => {
                !(v6.is_unicast_link_local()
                    || v6.is_multicast()
                    || matches!(v6.segments(), [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..]))
            }
        },
    }
}

/// The IPv4 address within a mapped, compatible or NAT64 one. `::1` gives `0.0.0.1`.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let [.., a, b, c, d] = address.octets();
    let is_nat64 = matches!(address.segments(), [0x64, 0xff9b, ..]);
    address.to_ipv4().or(is_nat64.then_some(Ipv4Addr::new(a, b, c, d)))
}

/// Dials `addresses` and nothing else. A body that turns out too long is broken off.
async fn fetch(url: Url, addresses: &[SocketAddr], limit: u64) -> anyhow::Result<Body> {
    let client = reqwest::Client::builder()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .timeout(TIMEOUT);
    // Plain HTTP must work on a system that has no certificate authorities.
    let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
    let answer = client.build()?.get(url).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(answer.status() == StatusCode::OK, "its server answered {}", answer.status());
    let too_large = move || format!("it is larger than {} MiB", limit >> 20);
    ensure!(answer.content_length().is_none_or(|length| length <= limit), too_large());
    let mut size = 0;
    Ok(Body::from_stream(answer.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        size += chunk.len() as u64;
        if size <= limit { Ok(chunk) } else { Err(io::Error::other(too_large())) }
    })))
}

#[cfg(test)]
mod tests {
    use axum::{Router, body::to_bytes, response::Redirect, routing::get};
    use futures::stream;
    use tokio::net::TcpListener;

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

    /// The step after the check, which would refuse this server. The host name does not
    /// resolve, so an answer shows that the given address was dialled.
    #[tokio::test]
    async fn a_fetch_is_bounded_and_follows_no_redirect() {
        let pieces = || Body::from_stream(stream::iter(["12345", "67890"].map(io::Result::Ok)));
        let routes = Router::new()
            .route("/small", get(async || "tarball"))
            .route("/large", get(async || "1234567890"))
            .route("/unsized", get(async move || pieces()))
            .route("/moved", get(async || Redirect::to("/small")));
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = socket.local_addr().unwrap();
        tokio::spawn(axum::serve(socket, routes).into_future());
        let get = async |path: &str| {
            let url = format!("http://artifacts.invalid:{}{path}", address.port()).parse()?;
            anyhow::Ok(to_bytes(fetch(url, &[address], 8).await?, 100).await?)
        };
        assert_eq!(get("/small").await.unwrap(), "tarball");
        for (path, cause) in [("/large", "larger"), ("/unsized", "larger"), ("/moved", "303")] {
            let error = get(path).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{path}: {error}");
        }
    }
}
