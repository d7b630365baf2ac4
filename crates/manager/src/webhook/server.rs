//! The webhook listener: its routes, its metrics and its drain.

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use http::{StatusCode, header};
use kube_manager_flags::Address;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Instrument;

use super::{
    Action, Webhook,
    admission::{self, Admit},
    conversion::Conversions,
};
use crate::{
    Metrics, Tls,
    metrics::{Counter, Family, Gauge, Histogram, QUEUE_BUCKETS},
    server::{self, Handler, Listener, Request, Response},
    tls::IfAbsent,
};

/// An old and a new object of the 3 MiB that an API server accepts, and room to spare.
const ADMISSION_LIMIT: usize = 7 << 20;
/// An API server sends a whole list at once.
const CONVERSION_LIMIT: usize = 256 << 20;
/// The end of the grace period that lingering leaves to requests under way.
const DRAIN_RESERVE: Duration = Duration::from_secs(1);

/// A TLS server for [`Webhook`]s, to give to [`Manager::webhooks`](crate::Manager::webhooks).
///
/// It serves on every replica, from before the manager's tasks start until after they
/// have ended, so that a controller can depend on its own webhooks. It adds the
/// readiness check `webhook`, which fails as soon as the manager begins to stop.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use kube_manager::{Admission, Webhook, Webhooks};
///
/// async fn validate(map: ConfigMap, _: Admission) -> anyhow::Result<()> {
///     anyhow::ensure!(map.binary_data.is_none(), "binaryData is not allowed here");
///     Ok(())
/// }
///
/// let webhooks = Webhooks::new(":9443").add(Webhook::validating(validate));
/// ```
#[derive(Debug)]
#[must_use]
pub struct Webhooks {
    address: String,
    tls: Tls,
    pub(crate) hooks: Vec<Webhook>,
    linger: Duration,
    started: Arc<AtomicBool>,
}

impl Webhooks {
    /// A server on an address such as `:9443`. With `0`, or with no webhook, it is off.
    pub fn new(address: impl fmt::Display) -> Self {
        Self {
            address: address.to_string(),
            tls: Tls::new(),
            hooks: Vec::new(),
            linger: Duration::from_secs(5),
            started: Arc::default(),
        }
    }

    /// Adds a webhook. Two at one path stop the manager from starting, unless both convert.
    #[expect(clippy::should_implement_trait, reason = "it is no sum")]
    pub fn add(mut self, webhook: Webhook) -> Self {
        self.hooks.push(webhook);
        self
    }

    /// The certificate, which must exist at the start, and other TLS settings. The
    /// default directory is `<tmp>/k8s-webhook-server/serving-certs`.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = tls;
        self
    }

    /// How long the port stays open after a stop is asked for, so that the Service can
    /// drop this Pod first. The default is 5 s. It ends within the grace period.
    pub fn linger(mut self, period: Duration) -> Self {
        self.linger = period;
        self
    }

    /// A check, such as for [liveness](crate::Manager::liveness_check), that passes
    /// once the server takes connections. For a server that is off it always passes.
    pub fn started_check(&self) -> impl Fn() -> Result<()> + Send + Sync + use<> {
        let started = self.started.clone();
        move || {
            ensure!(started.load(Relaxed), "the webhook server has not started");
            Ok(())
        }
    }

    /// Checks the routes, reads the certificate and binds the port, unless it is off.
    pub(crate) async fn bind(self, metrics: &Metrics) -> Result<Option<Serving>> {
        let Self { address, tls, hooks, linger, started } = self;
        let actions = routes(hooks).context("cannot serve webhooks")?;
        let mut serving = None;
        if !actions.is_empty() && !address.parse().as_ref().is_ok_and(Address::is_off) {
            let tls = tls.load("k8s-webhook-server", IfAbsent::Fail).await;
            let tls = Some(tls.context("cannot serve webhooks")?);
            let handler = handler(actions, metrics);
            let socket = server::bind("webhooks", &address)?;
            let listener = socket.map(|socket| Listener { socket, tls, handler });
            serving = listener.map(|listener| Serving::start(listener, linger));
        }
        started.store(true, Relaxed);
        Ok(serving)
    }
}

/// A webhook server that runs until it is drained or dropped.
pub(crate) struct Serving {
    pub(crate) tls: Option<crate::tls::Acceptor>,
    task: AbortOnDropHandle<()>,
    closing: CancellationToken,
    linger: Duration,
}

impl Serving {
    fn start(listener: Listener, linger: Duration) -> Self {
        let (tls, closing) = (listener.tls.clone(), CancellationToken::new());
        let task = AbortOnDropHandle::new(tokio::spawn(listener.serve(closing.clone())));
        Self { tls, task, closing, linger }
    }

    /// Lingers, closes the port, and finishes what was asked by then. Both periods
    /// count from `stop_asked`.
    pub(crate) async fn drain(self, stop_asked: Instant, grace_period: Duration) {
        let linger = self.linger.min(grace_period.saturating_sub(DRAIN_RESERVE));
        sleep(linger.saturating_sub(stop_asked.elapsed())).await;
        self.closing.cancel();
        if timeout(grace_period.saturating_sub(stop_asked.elapsed()), self.task).await.is_err() {
            tracing::warn!("dropping the webhook connections that outlasted {grace_period:?}");
        }
    }
}

enum Route {
    Admit(Admit),
    Convert(Conversions),
}

fn routes(hooks: Vec<Webhook>) -> Result<HashMap<String, Route>> {
    let mut routes = HashMap::new();
    for Webhook { path, action, .. } in hooks {
        let path =
            path.context("a type without a kind of its own needs a path; use Webhook::at")?;
        server::check_path(&path)?;
        match (routes.entry(path.clone()), action) {
            (Entry::Vacant(free), Action::Admit(admit)) => _ = free.insert(Route::Admit(admit)),
            (entry, action) => {
                match (entry.or_insert_with(|| Route::Convert(Conversions::default())), action) {
                    (Route::Convert(conversions), Action::Convert(step)) => {
                        conversions.add(step)?
                    }
                    (Route::Convert(conversions), Action::Advise(advice)) => {
                        conversions.advice = format!("; {advice}")
                    }
                    _ => bail!("two webhooks have the path {path}; move one with Webhook::at"),
                }
            }
        }
    }
    Ok(routes)
}

fn handler(routes: HashMap<String, Route>, metrics: &Metrics) -> Handler {
    let endpoints: HashMap<_, _> = routes
        .into_iter()
        .map(|(path, route)| (path.clone(), Arc::new(Endpoint::new(path, route, metrics))))
        .collect();
    Arc::new(move |request| match endpoints.get(request.uri().path()) {
        Some(endpoint) => {
            let span = tracing::info_span!(parent: None, "webhook", webhook = endpoint.path);
            endpoint.clone().serve(request).instrument(span).boxed()
        }
        None => std::future::ready(server::not_found()).boxed(),
    })
}

struct Endpoint {
    path: String,
    route: Route,
    requests: Family<Counter, 2>,
    in_flight: Gauge,
    latency: Histogram,
    panics: Counter,
}

impl Endpoint {
    fn new(path: String, route: Route, metrics: &Metrics) -> Self {
        let requests = metrics.counter(
            "controller_runtime_webhook_requests_total",
            "Webhook requests by their HTTP status.",
            ["webhook", "code"],
        );
        for code in ["200", "500"] {
            requests.with([&path, code]);
        }
        let in_flight = metrics.gauge(
            "controller_runtime_webhook_requests_in_flight",
            "Webhook requests being served.",
            ["webhook"],
        );
        let latency = metrics.histogram(
            "controller_runtime_webhook_latency_seconds",
            "How long webhook requests take.",
            ["webhook"],
            QUEUE_BUCKETS,
        );
        let [admission, conversion] = [
            ("controller_runtime_webhook_panics_total", "Admission handlers that panicked."),
            ("controller_runtime_conversion_webhook_panics_total", "Conversions that panicked."),
        ]
        .map(|(name, help)| metrics.counter(name, help, []).with([]));
        Self {
            panics: if matches!(route, Route::Admit(_)) { admission } else { conversion },
            in_flight: in_flight.with([&path]),
            latency: latency.with([&path]),
            requests,
            route,
            path,
        }
    }

    async fn serve(self: Arc<Self>, request: Request) -> Response {
        self.in_flight.add(1.0);
        let _timed = InFlight(&self, Instant::now());
        let response = match &self.route {
            Route::Admit(admit) => self.admit(admit, request).await,
            Route::Convert(conversions) => self.convert(conversions, request).await,
        };
        self.requests.with([&self.path, response.status().as_str()]).inc();
        response
    }

    async fn admit(&self, admit: &Admit, request: Request) -> Response {
        let (head, body) = request.into_parts();
        let is_json = head.headers.get(header::CONTENT_TYPE).is_some_and(|is| is == JSON);
        json(&match server::read_body(body, ADMISSION_LIMIT).await {
            Err((status, cause)) => admission::refusal(status.as_u16(), &cause),
            Ok(_) if !is_json => {
                admission::refusal(400, "the content type must be application/json")
            }
            Ok(body) => admission::review(admit, body, &self.panics).await,
        })
    }

    async fn convert(&self, conversions: &Conversions, request: Request) -> Response {
        let (status, cause) = match server::read_body(request.into_body(), CONVERSION_LIMIT).await {
            Ok(body) => match conversions.review(body, &self.panics).await {
                Ok(review) => return json(&review),
                Err(cause) => (StatusCode::BAD_REQUEST, cause),
            },
            Err(refusal) => refusal,
        };
        tracing::warn!(code = status.as_u16(), "refusing a request: {cause}");
        server::text(status, cause + "\n")
    }
}

/// Ends a request's metrics, also when the client hangs up first.
struct InFlight<'a>(&'a Endpoint, Instant);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.in_flight.add(-1.0);
        self.0.latency.observe(self.1.elapsed().as_secs_f64());
    }
}

const JSON: &str = "application/json";

fn json(review: &impl Serialize) -> Response {
    match serde_json::to_vec(review) {
        Ok(body) => server::respond(StatusCode::OK, JSON, body),
        Err(cause) => server::text(StatusCode::INTERNAL_SERVER_ERROR, format!("{cause}\n")),
    }
}

/// The error gives a position alone, since serde's own would quote the body.
pub(super) fn parse<T: DeserializeOwned>(what: &str, body: &[u8]) -> Result<T, String> {
    if body.is_empty() {
        return Err("the body is empty".into());
    }
    serde_json::from_slice(body).map_err(|error| {
        let what = if error.is_data() { what } else { "JSON" };
        format!("the body is not {what}: see line {}, column {}", error.line(), error.column())
    })
}
