//! A small HTTP server for the manager's own endpoints.

use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use kube_manager_cluster::internal::Scope;
use kube_manager_flags::Address;
use percent_encoding::percent_decode_str;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    connections::{self, Connections, Limits},
    tls::Acceptor,
};

const LIMITS: Limits = Limits {
    headers: 64 << 10,
    // Go's clients hang up after 90 s, and if we went first, a request could cross our close.
    idle: Duration::from_secs(95),
    closing: REQUEST_TIMEOUT,
};
/// The longest that an API server waits for a webhook.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) type Request = http::Request<Incoming>;
pub(crate) type Response = http::Response<Full<Bytes>>;
pub(crate) type Handler = connections::Handler<Full<Bytes>>;

/// A bound port and what serves it.
pub(crate) struct Listener {
    pub(crate) socket: TcpListener,
    pub(crate) tls: Option<Acceptor>,
    pub(crate) handler: Handler,
}

/// Binds the address of the listener called `what`, unless it is off.
pub(crate) fn bind(what: &str, address: &str) -> Result<Option<TcpListener>> {
    let bound = || {
        let Some(listener) = address.parse::<Address>()?.bind()? else { return Ok(None) };
        tracing::info!(address = %listener.local_addr()?, "serving {what}");
        anyhow::Ok(Some(TcpListener::from_std(listener)?))
    };
    bound().with_context(|| format!("cannot serve {what} on {address:?}"))
}

impl Listener {
    /// Serves until it is dropped, or until `closing`: then it closes the port and
    /// ends once the requests under way have their responses.
    pub(crate) async fn serve(self, closing: CancellationToken) {
        let Self { socket, tls, handler } = self;
        let connections = Connections { tls, limits: LIMITS, handler, closing };
        Scope::every_replica().enter(connections.accept(socket)).await;
    }
}

/// Reads a body of fewer than `limit` bytes, or says why not.
pub(crate) async fn read_body(
    mut body: Incoming,
    limit: usize,
) -> Result<Vec<u8>, (StatusCode, String)> {
    let too_large =
        || (StatusCode::PAYLOAD_TOO_LARGE, format!("the body must be smaller than {limit} bytes"));
    if body.size_hint().lower() >= limit as u64 {
        return Err(too_large());
    }
    let reading = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                (StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))
            })?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() >= limit {
                return Err(too_large());
            }
            bytes.extend_from_slice(&data);
        }
        Ok(bytes)
    };
    timeout(REQUEST_TIMEOUT, reading).await.unwrap_or_else(|_| {
        Err((StatusCode::BAD_REQUEST, format!("the body took longer than {REQUEST_TIMEOUT:?}")))
    })
}

/// The first value of a query parameter.
pub(crate) fn parameter(uri: &http::Uri, name: &str) -> Option<String> {
    let mut pairs = uri.query()?.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let (_, value) = pairs.find(|(key, _)| *key == name)?;
    Some(percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().trim().into())
}

/// Refuses a path that no request could have.
pub(crate) fn check_path(path: &str) -> Result<()> {
    let parsed = path.parse::<http::uri::PathAndQuery>().ok();
    anyhow::ensure!(
        path.starts_with('/') && parsed.is_some_and(|parsed| parsed.path() == path),
        "{path:?} is not a URL path that starts with /"
    );
    Ok(())
}

pub(crate) fn respond(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub(crate) fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    respond(status, "text/plain; charset=utf-8", body)
}

pub(crate) fn not_found() -> Response {
    text(StatusCode::NOT_FOUND, "404 page not found\n")
}
