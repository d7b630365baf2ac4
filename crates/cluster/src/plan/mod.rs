//! A process that only plans: each write is a dry run, and each read shows the writes before it.
//!
//! This works on HTTP requests, below the cache and below `kube::Client`, so that no controller
//! has to know of it.

mod address;
mod assigned;
mod dry_run;
mod reads;
mod shadow;
mod writes;

use std::sync::OnceLock;

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{HeaderMap, Request, Response, StatusCode, header};

pub use self::shadow::Planned;
use self::{
    address::Address,
    dry_run::{Server, reply},
    shadow::Shadow,
};
use crate::{
    Error, ErrorKind, Result,
    scope::Scope,
    transport::{Body, DETOUR, Transport, is_read},
};

static PLAN: OnceLock<Shadow> = OnceLock::new();

/// From now on no cluster of this process stores anything. There is no way back.
pub fn begin() {
    PLAN.get_or_init(Shadow::default);
    DETOUR.get_or_init(|| send);
}

/// Whether the process only plans.
pub fn is_on() -> bool {
    PLAN.get().is_some()
}

/// In a plan, notes an effect that has no dry run, and fails so that it is not made.
pub fn skip(effect: impl std::fmt::Display) -> Result<()> {
    let Some(shadow) = PLAN.get() else { return Ok(()) };
    match Scope::current().writes {
        Some(reconcile) => reconcile.skipped(effect.to_string()),
        None => _ = shadow.state().skipped.insert(effect.to_string()),
    }
    Err(Error::new(ErrorKind::NotLeader, format!("a plan skips this: {effect}")))
}

/// How far the plan has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Writes that changed something.
    pub writes: usize,
    /// Those of them that changed more than a status.
    pub beyond_status: usize,
    /// Requests without a response yet.
    pub in_flight: usize,
}

/// How far the plan has come.
pub fn progress() -> Progress {
    PLAN.get().map(Shadow::progress).unwrap_or_default()
}

/// What the plan has come to.
#[derive(Debug, Default)]
pub struct Record {
    /// Every object that it wrote.
    pub objects: Vec<Planned>,
    /// Objects whose last write the server refused, with the cause.
    pub refused: Vec<(String, String)>,
    /// Effects that were [skipped](skip) outside any reconcile.
    pub skipped: Vec<String>,
    /// The values of the Secrets that it saw, in base64.
    pub secrets: Vec<String>,
}

/// What the plan has come to.
pub fn record() -> Record {
    PLAN.get().map(Shadow::record).unwrap_or_default()
}

fn send(
    transport: &Transport,
    mut request: Request<Bytes>,
) -> BoxFuture<'_, Result<Response<Body>>> {
    async move {
        let shadow = PLAN.get_or_init(Shadow::default);
        let _in_flight = shadow.in_flight();
        plain_json(request.headers_mut());
        let address = Address::of(transport, request.uri());
        let server = Server { transport, shadow, headers: request.headers().clone() };
        match (address, is_read(&request)) {
            (None, true) => reads::discovery(&server, request).await,
            (Some(address), true) => reads::read(&server, &address, request).await,
            (Some(address), _) if address.is_question() => transport.send_on(request, None).await,
            (Some(address), _) if address.is_event() => {
                Ok(reply(StatusCode::CREATED, request.into_body()))
            }
            (Some(address), _) if writes::has_dry_run(&address, &request) => {
                writes::write(&server, address, request).await
            }
            _ => {
                let (method, path) = (request.method(), request.uri().path());
                skip(format_args!("{method} {path} in cluster {}", transport.cluster))?;
                Err(Error::config("there is no plan"))
            }
        }
    }
    .boxed()
}

/// A plan reads the responses itself.
fn plain_json(headers: &mut HeaderMap) {
    headers.remove(header::ACCEPT_ENCODING);
    let accept = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
    if let Some(Ok(json)) = accept.find(",application/json").map(|at| accept[at + 1..].parse()) {
        headers.insert(header::ACCEPT, json);
    }
}
