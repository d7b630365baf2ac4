//! A view of each write and its outcome, for whoever must stop one of them.

use std::future::pending;
use std::io;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Response};
use http_body_util::BodyExt;
use prost::Message;
use serde_json::Value;

use super::ProxiedRequest;
use super::body::{Body, whole};

/// Events and Leases are left out: they are written at their own pace, and may be lost.
pub(crate) trait Tap: Send + Sync {
    /// A request has arrived. It is in flight until the result is dropped.
    fn arrives(&self, request: &ProxiedRequest) -> Box<dyn Send>;
    fn before(&self, write: &Write) -> Verdict;
    /// The server has accepted the write, and responded with `object`.
    fn after(&self, write: &Write, object: Value) -> Verdict;
}

pub(crate) enum Verdict {
    Pass,
    /// The request goes no further, and its client waits.
    Stall,
    /// The request is broken off.
    Reset,
}

/// A request to store something.
pub(crate) struct Write<'a> {
    pub(crate) request: &'a ProxiedRequest,
    pub(crate) group: &'a str,
    /// Empty if the server is to generate one.
    pub(crate) name: String,
    pub(crate) generate_name: String,
}

pub(super) async fn pass<F: Future<Output = io::Result<Response<Body>>>>(
    tap: &dyn Tap,
    request: &ProxiedRequest,
    mut head: Parts,
    body: Body,
    send: impl FnOnce(Parts, Body) -> F,
) -> io::Result<Response<Body>> {
    if ["events", "leases"].contains(&&*request.resource) {
        return send(head, body).await;
    }
    let _in_flight = tap.arrives(request);
    if !stores(request) {
        return send(head, body).await;
    }

    let body = body.collect().await?.to_bytes();
    let Names { name, generate_name } = match request.name.clone() {
        name if name.is_empty() => names(&body).unwrap_or_default(),
        name => Names { name, ..Default::default() },
    };
    let group = request.path.strip_prefix("/apis/").and_then(|it| it.split('/').next());
    let write = Write { request, group: group.unwrap_or_default(), name, generate_name };
    tap.before(&write).obey().await?;

    // Clients decode by the response's content type, and the tap reads JSON.
    let accepted = head.headers.get(ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let json = accepted.split(',').map(str::trim).find(|it| it.starts_with("application/json"));
    let json = HeaderValue::from_str(json.unwrap_or("application/json"));
    head.headers.insert(ACCEPT, json.map_err(io::Error::other)?);
    head.headers.remove(ACCEPT_ENCODING);
    let (head, body) = send(head, whole(body)).await?.into_parts();
    let body = body.collect().await?.to_bytes();
    if head.status.is_success() {
        tap.after(&write, serde_json::from_slice(&body).unwrap_or_default()).obey().await?;
    }
    Ok(Response::from_parts(head, whole(body)))
}

impl Verdict {
    async fn obey(self) -> io::Result<()> {
        match self {
            Self::Pass => Ok(()),
            Self::Stall => pending().await,
            Self::Reset => Err(io::Error::other("the answer is dropped on purpose")),
        }
    }
}

fn stores(request: &ProxiedRequest) -> bool {
    let is_question = ["/apis/authentication.k8s.io/", "/apis/authorization.k8s.io/"]
        .iter()
        .any(|group| request.path.starts_with(group));
    ["create", "update", "patch", "delete", "deletecollection"].contains(&&*request.verb)
        && !is_question
        && request.subresource != "token"
        && request.parameter("dryRun").is_none()
}

/// The names in an object, which client-go sends as protobuf if its kind is built in.
fn names(body: &Bytes) -> Option<Names> {
    if let Some(envelope) = body.strip_prefix(b"k8s\0") {
        return Envelope::decode(envelope).ok()?.object?.metadata;
    }
    let object: Value = serde_json::from_slice(body).ok()?;
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
    Some(Names { name: text("name"), generate_name: text("generateName") })
}

#[derive(Message)]
struct Envelope {
    #[prost(message, optional, tag = "2")]
    object: Option<Object>,
}

#[derive(Message)]
struct Object {
    #[prost(message, optional, tag = "1")]
    metadata: Option<Names>,
}

#[derive(Message)]
struct Names {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    generate_name: String,
}
