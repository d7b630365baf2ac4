//! The listener for `/metrics` and the routes under `/debug`.

mod access;
mod html;
mod page;
#[cfg(feature = "pprof")]
mod profile;
mod report;

use std::{collections::HashMap, fmt, future::ready, panic::AssertUnwindSafe, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use http::{HeaderValue, Method, StatusCode, header};
use kube_manager_cluster::Cluster;
use kube_manager_flags::{Address, LogLevel};

use self::access::Guard;
use crate::{
    Metrics, Tls,
    controller::panic_error,
    overview::Overview,
    server::{self, Handler, Listener, Request, Response},
    tls::IfAbsent,
};

const LEVEL_LIMIT: usize = 1024;

/// A listener for `/metrics` and for the debugging routes that are asked for, to give
/// to [`Manager::diagnostics`](crate::Manager::diagnostics).
///
/// Unless it is [secure](Self::secure), whoever reaches the port can use every route.
///
/// ```no_run
/// # use kube_manager::{Cluster, Diagnostics, flags::Logging};
/// # async fn example(home: Cluster) {
/// let level = Logging::new().init();
/// let diagnostics = Diagnostics::new(":8443").secure(&home).log_level(level).controllers();
/// # }
/// ```
#[must_use]
pub struct Diagnostics {
    address: String,
    tls: Option<Tls>,
    pub(crate) reviewer: Option<Cluster>,
    controllers: bool,
    routes: Vec<(String, Handler)>,
}

impl Diagnostics {
    /// Plain HTTP on an address such as `:8080`; `0` is off.
    pub fn new(address: impl fmt::Display) -> Self {
        let address = address.to_string();
        Self { address, tls: None, reviewer: None, controllers: false, routes: Vec::new() }
    }

    /// Serves over [TLS](Self::tls), and only to bearers of a token that `cluster` allows
    /// the request's path. It needs `create` on TokenReviews and SubjectAccessReviews.
    pub fn secure(mut self, cluster: &Cluster) -> Self {
        self.tls.get_or_insert_default();
        self.reviewer = Some(cluster.clone());
        self
    }

    /// Serves over TLS with these settings. The default directory is
    /// `<tmp>/k8s-metrics-server/serving-certs`. If neither file exists at the start,
    /// the certificate is self-signed, for `localhost` and 127.0.0.1.
    pub fn tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Adds `/debug/controllers`, which shows Leases, watches, queues and failing keys
    /// with their errors: as a page to a browser, else as JSON.
    pub fn controllers(mut self) -> Self {
        self.controllers = true;
        self
    }

    /// Adds `PUT /debug/flags/v`, whose body [sets](LogLevel::set) the level.
    pub fn log_level(self, level: LogLevel) -> Self {
        self.with(
            "/debug/flags/v",
            Arc::new(move |request| set_level(level.clone(), request).boxed()),
        )
    }

    /// Adds `/debug/pprof/profile?seconds=`, a CPU profile for `go tool pprof`.
    #[cfg(feature = "pprof")]
    pub fn profiles(self) -> Self {
        self.with(
            "/debug/pprof/profile",
            reading(Arc::new(|request| profile::take(request).boxed())),
        )
    }

    /// Adds a route that responds to `GET` with what `body` makes, or with 500 and its error.
    pub fn route<F, B: Into<Vec<u8>>>(
        self,
        path: &str,
        content_type: &str,
        body: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<B>> + Send + 'static,
    {
        let (body, content_type) = (Arc::new(body), HeaderValue::from_str(content_type).ok());
        let handler: Handler = Arc::new(move |_| {
            let (body, content_type) = (body.clone(), content_type.clone());
            let making = async move {
                let content_type = content_type.context("the route's content type is malformed")?;
                let mut response = server::text(StatusCode::OK, body().await?.into());
                response.headers_mut().insert(header::CONTENT_TYPE, content_type);
                anyhow::Ok(response)
            };
            let response = AssertUnwindSafe(making).catch_unwind().map(|made| {
                made.unwrap_or_else(|panic| Err(panic_error(&*panic))).unwrap_or_else(|error| {
                    server::text(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n"))
                })
            });
            response.boxed()
        });
        self.with(path, reading(handler))
    }

    fn with(mut self, path: &str, handler: Handler) -> Self {
        self.routes.push((path.into(), handler));
        self
    }

    /// Checks the routes, reads the certificate and binds the port, unless it is off.
    pub(crate) async fn bind(
        mut self,
        overview: &Arc<Overview>,
        metrics: &Metrics,
    ) -> Result<Option<Listener>> {
        let (overview, metrics) = (overview.clone(), metrics.clone());
        if self.controllers {
            let show: Handler =
                Arc::new(move |request| ready(page::respond(&overview, &request)).boxed());
            self = self.with("/debug/controllers", reading(show));
        }
        let scrape: Handler = Arc::new(move |_| {
            let format = "text/plain; version=0.0.4; charset=utf-8";
            ready(server::respond(StatusCode::OK, format, metrics.render())).boxed()
        });
        let Self { address, tls, reviewer, routes, .. } = self.with("/metrics", scrape);
        if address.parse().as_ref().is_ok_and(Address::is_off) {
            return Ok(None);
        }
        let prepared = async {
            let tls = match tls {
                Some(tls) => Some(tls.load("k8s-metrics-server", IfAbsent::SelfSign).await?),
                None => None,
            };
            let handler = match reviewer {
                Some(cluster) => Guard::new(cluster).await?.around(router(routes)?),
                None => router(routes)?,
            };
            anyhow::Ok((tls, handler))
        };
        let (tls, handler) = prepared.await.context("cannot serve metrics")?;
        Ok(server::bind("metrics", &address)?.map(|socket| Listener { socket, tls, handler }))
    }
}

fn router(routes: Vec<(String, Handler)>) -> Result<Handler> {
    let mut by_path = HashMap::new();
    for (path, handler) in routes {
        server::check_path(&path)?;
        ensure!(by_path.insert(path.clone(), handler).is_none(), "two routes have the path {path}");
    }
    Ok(Arc::new(move |request| match by_path.get(request.uri().path()) {
        Some(handler) => handler(request),
        None => ready(server::not_found()).boxed(),
    }))
}

/// Lets only `GET` and `HEAD` through.
fn reading(handler: Handler) -> Handler {
    Arc::new(move |request| {
        if matches!(*request.method(), Method::GET | Method::HEAD) {
            return handler(request);
        }
        let mut refusal = server::text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n");
        refusal.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        ready(refusal).boxed()
    })
}

async fn set_level(level: LogLevel, request: Request) -> Response {
    if request.method() != Method::PUT {
        return server::text(StatusCode::NOT_ACCEPTABLE, "unsupported http method; use PUT\n");
    }
    let body = match server::read_body(request.into_body(), LEVEL_LIMIT).await {
        Ok(body) => body,
        Err((status, cause)) => return server::text(status, cause + "\n"),
    };
    if let Err(cause) = level.set(&String::from_utf8_lossy(&body)) {
        return server::text(StatusCode::BAD_REQUEST, format!("bad log level: {cause}\n"));
    }
    let news = format!("the log level is now {}", level.get());
    tracing::info!("{news}");
    server::text(StatusCode::OK, news + "\n")
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Diagnostics").field("address", &self.address).finish_non_exhaustive()
    }
}
