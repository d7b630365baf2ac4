//! Sends requests: rate limit, then retry, then credentials, then the fence.

mod body;
mod connection;
mod credentials;
mod plugin;
mod stats;
mod tls;
mod verifier;

use std::{
    num::NonZeroU32,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::{StreamExt, future::BoxFuture, stream};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::BoxError;
use tracing::{Span, field::Empty};

pub(crate) use self::{body::Body, connection::login, plugin::Plugin, tls::certificates};
use self::{connection::Outgoing, credentials::Credentials};
pub use self::{
    stats::{LATENCY_BUCKETS, Latency, RequestStats},
    tls::Trust,
};
use crate::{Error, Result, error::chain, fence::Fence, recent::Recent};

/// The largest response or watch event that we read.
pub(crate) const OBJECT_LIMIT: usize = 64 << 20;
const RETRIES: u32 = 10;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

type Detour = fn(&Transport, Request<Bytes>) -> BoxFuture<'_, Result<Response<Body>>>;

/// Takes every request of the process once a plan has begun. It is global, since a cluster that no
/// manager was told of must not write either.
pub(crate) static DETOUR: OnceLock<Detour> = OnceLock::new();

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) kube: kube::Config,
    pub(crate) user_agent: String,
    pub(crate) timeout: Duration,
    pub(crate) rate_limit: Option<(f32, u32)>,
    /// Where requests are counted. The election's transport shares its cluster's.
    pub(crate) stats: Arc<Mutex<RequestStats>>,
    pub(crate) plugin_timeout: Option<Duration>,
    /// The credential plugin, once it has run. The election's transport shares its cluster's.
    pub(crate) plugin: Option<Arc<Plugin>>,
}

impl Settings {
    pub(crate) fn check_url(&self) -> Result<()> {
        let url = &self.kube.cluster_url;
        match (url.scheme_str(), url.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => {
                Err(Error::config("the server's URL may not hold credentials"))
            }
            (Some("http" | "https"), Some(authority)) if !authority.host().is_empty() => Ok(()),
            _ => Err(Error::config("the server's URL must be https://HOST or http://HOST")),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Transport {
    pub(crate) cluster: Arc<str>,
    pub(crate) settings: Arc<Settings>,
    user_agent: HeaderValue,
    /// Headers that name whom we impersonate. With an error, nothing may be sent.
    pub(crate) identity: Result<HeaderMap>,
    credentials: Arc<Credentials>,
    /// The lock makes callers take their turns in order.
    limiter: Option<Arc<tokio::sync::Mutex<DefaultDirectRateLimiter>>>,
    warnings: Arc<Mutex<Recent<String, ()>>>,
    closed: CancellationToken,
    /// Whether a list has come slowly enough for gzip to pay.
    is_slow: Arc<AtomicBool>,
}

/// What a request adds to its HTTP parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'a> {
    pub(crate) fence: Option<&'a Arc<Fence>>,
    /// The server's error messages may quote a Secret.
    pub(crate) sensitive: bool,
}

impl Transport {
    /// May block: it reads files.
    pub(crate) fn new(cluster: Arc<str>, settings: Settings) -> Result<Self> {
        settings.check_url()?;
        let settings = Arc::new(settings);
        Ok(Self {
            cluster,
            user_agent: HeaderValue::try_from(&settings.user_agent)
                .map_err(|_| Error::config("the user agent has a forbidden character"))?,
            identity: Ok(HeaderMap::new()),
            credentials: Arc::new(Credentials::new(settings.clone())?),
            limiter: settings.rate_limit.map(limiter).transpose()?.map(|it| Arc::new(it.into())),
            warnings: Arc::new(Mutex::new(Recent::new(256))),
            closed: CancellationToken::new(),
            is_slow: Arc::default(),
            settings,
        })
    }

    /// Sends a request and reads the whole response, which must be a success.
    pub(crate) async fn call(&self, request: Request<Bytes>, terms: Terms<'_>) -> Result<Bytes> {
        let (head, body) = self.send(request, terms.fence).await?.into_parts();
        if head.status.is_success() {
            return self.collect(body).await;
        }
        let body = self.collect(body).await.unwrap_or_default();
        Err(Error::from_response(head.status.as_u16(), &body, terms.sensitive))
    }

    /// One attempt that skips the rate limit, so that a busy cluster does not look dead.
    pub(crate) async fn probe(&self, request: Request<Bytes>) -> Result<()> {
        let (outcome, _) = self.attempt(&request, None).await?;
        let (head, body) =
            outcome.map_err(|failure| Error::unavailable(failure.message))?.into_parts();
        let body = self.collect(Body::Server(body)).await?;
        // A server that asks us to slow down is alive.
        if head.status.is_success() || head.status == StatusCode::TOO_MANY_REQUESTS {
            return Ok(());
        }
        Err(Error::from_response(head.status.as_u16(), &body, false))
    }

    pub(crate) async fn collect(&self, body: Body) -> Result<Bytes> {
        let whole = self.limited(Limited::new(body, OBJECT_LIMIT).collect()).await?;
        whole.map(|body| body.to_bytes()).map_err(|cause| Error::unavailable(chain(&*cause)))
    }

    /// Waits for `work` until the time limit passes or the cluster is closed.
    pub(crate) async fn limited<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let limit = self.settings.timeout;
        self.while_open(timeout(limit, work))
            .await?
            .map_err(|_| Error::unavailable(format!("no response within {limit:?}")))
    }

    pub(crate) async fn while_open<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.closed.run_until_cancelled(work).await.ok_or_else(disconnected)
    }

    /// A body that fails when the cluster is closed, so that it cannot keep a connection open.
    pub(crate) fn until_closed(
        &self,
        body: Body,
    ) -> impl http_body::Body<Data = Bytes, Error = BoxError> + use<> {
        let frames = stream::try_unfold((body, self.closed.clone()), async |(mut body, closed)| {
            let frame = closed.run_until_cancelled(body.frame()).await.ok_or_else(disconnected)?;
            Ok(frame.transpose()?.map(|frame| (frame, (body, closed))))
        });
        StreamBody::new(frames.fuse())
    }

    /// Sends a request, again where that is safe, and returns whatever the server responds.
    pub(crate) async fn send(
        &self,
        request: Request<Bytes>,
        fence: Option<&Arc<Fence>>,
    ) -> Result<Response<Body>> {
        match DETOUR.get() {
            None => self.send_on(request, fence).await,
            Some(detour) => detour(self, request).await,
        }
    }

    /// [`send`](Self::send) past the detour, for the plan alone.
    pub(crate) async fn send_on(
        &self,
        request: Request<Bytes>,
        fence: Option<&Arc<Fence>>,
    ) -> Result<Response<Body>> {
        let is_watch = is_watch(request.uri());
        let is_read = is_read(&request);
        let fence = fence.filter(|_| !is_read);
        let span = if is_read { Span::none() } else { write_span(&self.cluster, &request) };

        let mut retries = 0;
        loop {
            if !is_watch {
                self.wait_for_turn(request.method()).await?;
            }
            let (outcome, generation) = self.attempt(&request, fence).await?;
            if !span.is_disabled() {
                let code = outcome.as_ref().ok().map(Response::status);
                span.record("http.response.status_code", code.map(|code| i64::from(code.as_u16())));
                let failed = !code.is_some_and(|code| code.is_success());
                span.record("otel.status_code", if failed { "error" } else { "ok" });
            }
            let pause = match &outcome {
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED => {
                    let renewal = self.limited(self.credentials.renew(generation));
                    let renewed = retries == 0 && renewal.await.unwrap_or(false);
                    renewed.then_some(Duration::ZERO)
                }
                Ok(response) => retry_after(response),
                // Whoever watches has a back-off of its own.
                Err(failure) if is_read && !is_watch && failure.interrupted => {
                    Some(Duration::from_millis(100) * retries)
                }
                Err(_) => None,
            };
            let Some(pause) = pause.filter(|_| retries < RETRIES) else {
                return outcome
                    .map(|response| response.map(Body::Server))
                    .map_err(|it| Error::no_response(it.message, it.unsent && retries == 0));
            };
            self.settings
                .stats
                .lock()
                .retried(request.method(), outcome.ok().map(|outcome| outcome.status()));
            retries += 1;
            self.while_open(sleep(pause)).await?;
        }
    }

    async fn attempt(
        &self,
        request: &Request<Bytes>,
        fence: Option<&Arc<Fence>>,
    ) -> Result<(Result<Response<Incoming>, connection::Failure>, u64)> {
        let identity = self.identity.clone()?;
        let link = self.limited(self.credentials.current()).await.flatten();
        let link = link.map_err(|error| Error::no_response(error, true))?;
        let admitted = fence.map(Fence::admit).transpose()?;
        let mut outgoing = request.clone().map(|body| Outgoing::new(body, fence.cloned()));
        outgoing.headers_mut().insert(header::USER_AGENT, self.user_agent.clone());
        outgoing.headers_mut().extend(identity);

        let started = Instant::now();
        let outcome = self.limited(link.send(outgoing)).await;
        let response = outcome.as_ref().ok().and_then(|outcome| outcome.as_ref().ok());
        let status = response.map(Response::status);
        self.settings.stats.lock().responded(request.method(), status, started.elapsed());
        tracing::trace!(
            cluster = &*self.cluster,
            method = %request.method(),
            uri = %request.uri(),
            code = status.map(|status| status.as_u16()),
            "request"
        );
        if let Some(response) = response {
            self.log_warnings(response);
        }

        // After 504 the server may still be working on the write.
        let settled = status.is_some_and(|status| status != StatusCode::GATEWAY_TIMEOUT)
            || matches!(&outcome, Ok(Err(failure)) if failure.unsent);
        if let Some(admitted) = admitted.filter(|_| settled) {
            admitted.settle();
        }
        match outcome {
            Ok(outcome) => Ok((outcome, link.generation)),
            Err(error) => {
                // The connection may be dead, and pings would take longer to say so.
                link.reconnect();
                Err(error)
            }
        }
    }

    async fn wait_for_turn(&self, method: &Method) -> Result<()> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        let started = Instant::now();
        self.while_open(async {
            let limiter = limiter.lock().await;
            while let Err(refusal) = limiter.check() {
                sleep(refusal.wait_time_from(limiter.clock().now())).await;
            }
        })
        .await?;
        self.settings.stats.lock().throttled(method, started.elapsed());
        Ok(())
    }

    fn log_warnings(&self, response: &Response<Incoming>) {
        for value in response.headers().get_all(header::WARNING) {
            let text = String::from_utf8_lossy(value.as_bytes());
            let Some(text) = text.strip_prefix("299 ").and_then(|rest| rest.split_once(' ')) else {
                continue;
            };
            let text = serde_json::from_str(text.1).unwrap_or_else(|_| text.1.to_owned());
            if self.warnings.lock().insert(String::clone(&text), ()).is_none() {
                tracing::warn!(cluster = &*self.cluster, "the API server warns: {text}");
            }
        }
    }

    pub(crate) fn found_slow(&self) {
        self.is_slow.store(true, Ordering::Relaxed);
    }

    pub(crate) fn wants_gzip(&self) -> bool {
        self.is_slow.load(Ordering::Relaxed) && !self.settings.kube.disable_compression
    }

    /// Fails every call from now on, and drops the connections.
    pub(crate) fn close(&self) {
        self.closed.cancel();
        self.credentials.close();
    }
}

/// A span for a write within traced work. It exists only for a trace exporter or at level `trace`.
fn write_span(cluster: &str, request: &Request<Bytes>) -> Span {
    if Span::current().is_none() {
        return Span::none();
    }
    tracing::trace_span!(
        "write",
        cluster,
        otel.kind = "client",
        otel.status_code = Empty,
        http.request.method = request.method().as_str(),
        http.response.status_code = Empty,
        url.path = request.uri().path(),
    )
}

/// An upgraded GET runs a command or forwards a port, which is an effect like any write.
pub(crate) fn is_read(request: &Request<Bytes>) -> bool {
    request.method().is_safe() && !request.headers().contains_key(header::UPGRADE)
}

pub(crate) fn is_watch(uri: &Uri) -> bool {
    uri.query().unwrap_or_default().split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
}

fn disconnected() -> Error {
    Error::unavailable("the cluster was disconnected")
}

fn limiter((per_second, burst): (f32, u32)) -> Result<DefaultDirectRateLimiter> {
    let period = Duration::try_from_secs_f32(per_second.recip()).ok();
    let quota = period.filter(|period| period.as_secs() <= 3600).and_then(Quota::with_period);
    match (quota, NonZeroU32::new(burst).filter(|burst| burst.get() <= 1_000_000)) {
        (Some(quota), Some(burst)) => Ok(RateLimiter::direct(quota.allow_burst(burst))),
        _ => Err(Error::config(format!(
            "cannot limit to {per_second} requests a second in bursts of {burst}: \
             the rate must be at least one an hour, and the burst 1 to 1000000"
        ))),
    }
}

fn retry_after(response: &Response<Incoming>) -> Option<Duration> {
    let status = response.status();
    if status != StatusCode::TOO_MANY_REQUESTS && !status.is_server_error() {
        return None;
    }
    let seconds = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
}

/// A request for `path`, which must be escaped already.
pub(crate) fn request(
    method: Method,
    path: &str,
    accept: impl Into<String>,
) -> Result<Request<Bytes>> {
    Request::builder()
        .method(method)
        .uri(path)
        .header(header::ACCEPT, accept.into())
        .body(Bytes::new())
        .map_err(Error::config)
}

pub(crate) const JSON: &str = "application/json";
