//! One request on its way to the API server and back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use http::header::{self, HeaderMap};
use http::request::Parts;
use http::{Request, Response, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::body::{Body, whole};
use super::rule::Action;
use super::state::{Shared, Switches};
use super::{ProxiedRequest, tap, watch};
use crate::ControlPlane;

/// Lists and watches that may wait for their response's head at once. Each can cost a handshake, and
/// an operator that starts hundreds would have its Lease renewal wait behind them all.
const STARTING_READS: usize = 4;

pub(super) struct Forwarder {
    /// HTTP/1.1, so that the watches of many clients meet no stream limit.
    client: Client<HttpsConnector<HttpConnector>, Body>,
    upstream: String,
    starting_reads: Semaphore,
    shared: Arc<Shared>,
}

impl Forwarder {
    pub(super) fn new(
        plane: &ControlPlane,
        provider: Arc<CryptoProvider>,
        shared: Arc<Shared>,
    ) -> Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(plane.inner.authority.der().into())?;
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let https = HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1();
        let client = Client::builder(TokioExecutor::new()).build(https.wrap_connector(tcp));
        let starting_reads = Semaphore::new(STARTING_READS);
        Ok(Self { client, upstream: plane.url().to_owned(), starting_reads, shared })
    }

    /// An error resets the stream on HTTP/2 and closes the connection on HTTP/1.1.
    pub(super) async fn handle(
        &self,
        request: Request<Incoming>,
        connection: u64,
        switches: &Switches,
    ) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let seen = Arc::new(ProxiedRequest::new(&head, connection));
        let rule = self.shared.arrive(&seen);
        if let Some(rule) = &rule {
            match rule.action {
                Action::Answer { code, retry_after } => return answer(code, retry_after),
                Action::Delay(delay) => drop(timeout(delay, rule.lifted.cancelled()).await),
                _ => {}
            }
        }

        let send = |head, body| self.send(&seen, head, body, switches);
        let body = body.map_err(io::Error::other).boxed_unsync();
        let response = match &self.shared.tap {
            Some(tap) => tap::pass(&**tap, &seen, head, body, send).await?,
            None => send(head, body).await?,
        };

        if let Some(rule) = rule.filter(|rule| rule.action.needs_response()) {
            rule.hits.fetch_add(1, Ordering::SeqCst);
            match rule.action {
                Action::DelayResponse(delay) => drop(timeout(delay, rule.lifted.cancelled()).await),
                _ => return Err(io::Error::other("the answer is dropped on purpose")),
            }
        }
        if seen.verb == "watch" && response.status() == StatusCode::OK {
            return Ok(watch::relay(self.shared.clone(), seen, response));
        }
        Ok(response)
    }

    async fn send(
        &self,
        seen: &ProxiedRequest,
        mut head: Parts,
        body: Body,
        switches: &Switches,
    ) -> io::Result<Response<Body>> {
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        head.uri = format!("{}{target}", self.upstream).parse().map_err(io::Error::other)?;
        head.version = Version::HTTP_11;
        strip_hop_headers(&mut head.headers);
        if seen.verb == "watch" {
            // Events are told apart by their line ends.
            head.headers.remove(header::ACCEPT_ENCODING);
        }
        let turn = match seen.verb.as_str() {
            "list" | "watch" => self.starting_reads.acquire().await.ok(),
            _ => None,
        };
        let response = self.client.request(Request::from_parts(head, body)).await;
        drop(turn);
        let mut response = response.map_err(|error| {
            // The client would have lost its connection to a server that is down.
            if error.is_connect() && !switches.swallow.is_cancelled() {
                switches.close.cancel();
            }
            io::Error::other(error)
        })?;
        strip_hop_headers(response.headers_mut());
        Ok(response.map(|body| body.map_err(io::Error::other).boxed_unsync()))
    }
}

fn strip_hop_headers(headers: &mut HeaderMap) {
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::UPGRADE] {
        headers.remove(name);
    }
}

fn answer(code: StatusCode, retry_after: Option<u64>) -> io::Result<Response<Body>> {
    let mut status = status(code);
    let mut head =
        Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    if let Some(seconds) = retry_after {
        head = head.header(header::RETRY_AFTER, seconds);
        status["details"] = json!({"retryAfterSeconds": seconds});
    }
    head.body(whole(status.to_string().into())).map_err(io::Error::other)
}

/// The `Status` that the API server would send with this code.
pub(super) fn status(code: StatusCode) -> Value {
    let reason = match code.as_u16() {
        410 => "Expired".to_owned(),
        422 => "Invalid".to_owned(),
        413 => "RequestEntityTooLarge".to_owned(),
        500 => "InternalError".to_owned(),
        504 => "Timeout".to_owned(),
        _ => code.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    json!({
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": if code.is_success() { "Success" } else { "Failure" },
        "message": format!("the fault proxy responded with {code}"),
        "reason": reason,
        "code": code.as_u16(),
    })
}
