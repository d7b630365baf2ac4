//! Traces over OTLP/HTTP.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{Request, Response, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use opentelemetry::{Value, trace::TracerProvider};
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use rustls::{ClientConfig, RootCertStore};
use tracing::{Level, Metadata, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn};

use crate::flags::Logging;

/// The attribute that says how long a key was due before its reconcile began.
const QUEUED: &str = "queuedSeconds";
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// Fits between the end of the grace period and the kubelet's SIGKILL.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);
const RESPONSE_LIMIT: usize = 64 << 10;

/// Sends traces to an OpenTelemetry collector, over OTLP/HTTP with protobuf bodies.
///
/// Each reconcile is a trace that begins when its key became due, names its trigger,
/// and has a child span for each write. Other spans and events at `info` and above
/// are sent too, whatever the log level.
///
/// Dropping this sends what is left, which blocks for up to a second.
///
/// ```no_run
/// # use kube_manager::{Traces, flags::Logging};
/// let traces = Traces::otlp("widget-operator", "http://localhost:4318")?;
/// traces.attach(Logging::new()).init();
/// # anyhow::Ok(())
/// ```
#[derive(Debug)]
#[must_use = "traces end when this is dropped"]
pub struct Traces(SdkTracerProvider);

impl Traces {
    /// Exports as `service` to the collector at this base URL, to which `/v1/traces` is added.
    ///
    /// # Errors
    ///
    /// If the URL is not an `http` or `https` one, or the system has no roots for the latter.
    pub fn otlp(service: &str, collector: &str) -> Result<Self> {
        let base = collector.trim().trim_end_matches('/').trim_end_matches("/v1/traces");
        let url = format!("{base}/v1/traces");
        let is_plain = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.authority().is_some_and(|host| !host.as_str().contains('@'))
                && uri.query().is_none()
        };
        let uri = url.parse().ok().filter(is_plain).context(
            "the OTLP collector's URL must be like http://host:4318, with no user or query",
        )?;
        let exporter = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(url)
            .with_http_client(Courier::new(&uri)?)
            .build()
            .context("cannot export traces")?;
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(service.to_owned()).build())
            .with_batch_exporter(Exporter { otlp: exporter, failing: AtomicBool::new(false) });
        Ok(Self(provider.build()))
    }

    /// Has `logging` feed these traces.
    pub fn attach(&self, logging: Logging) -> Logging {
        let layer = tracing_opentelemetry::layer()
            .with_tracer(self.0.tracer("kube-manager"))
            .with_location(false)
            .with_threads(false);
        logging.layer(layer.with_filter(filter_fn(is_traced)))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        if let Err(cause) = self.0.shutdown_with_timeout(FLUSH_LIMIT) {
            tracing::warn!("cannot send the last traces: {cause}");
        }
    }
}

fn is_traced(site: &Metadata<'_>) -> bool {
    let krate = site.target().split("::").next().unwrap_or_default();
    match krate {
        "kube_manager_cluster" if site.is_span() => true,
        // Some of kube's records quote bodies.
        "kube_client" => false,
        _ => *site.level() <= Level::INFO,
    }
}

/// Notes that the work of `span` was due this long before the span was made.
pub(crate) fn queued(span: &Span, waited: Duration) {
    span.set_attribute(QUEUED, waited.as_secs_f64());
}

/// Starts spans when their work became due, which `tracing` has no way to say, and
/// logs the start and end of an outage.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    failing: AtomicBool,
}

impl SpanExporter for Exporter {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        for span in &mut batch {
            let queued = span.attributes.iter().find_map(|attribute| match attribute.value {
                Value::F64(seconds) if attribute.key.as_str() == QUEUED => {
                    Duration::try_from_secs_f64(seconds).ok()
                }
                _ => None,
            });
            let due = queued.and_then(|queued| span.start_time.checked_sub(queued));
            span.start_time = due.unwrap_or(span.start_time);
        }
        let outcome = self.otlp.export(batch).await;
        match (&outcome, self.failing.swap(outcome.is_err(), Relaxed)) {
            (Err(cause), false) => {
                tracing::warn!("dropping traces until they can be sent: {cause}")
            }
            (Ok(()), true) => tracing::info!("traces are being sent again"),
            _ => {}
        }
        outcome
    }

    fn shutdown_with_timeout(&self, limit: Duration) -> OTelSdkResult {
        self.otlp.shutdown_with_timeout(limit)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

/// Posts batches from the exporter's own thread. It borrows no runtime, since the
/// program's may be busy, or blocked in the last flush.
struct Courier(HttpsConnector<HttpConnector>);

impl Courier {
    fn new(collector: &Uri) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        if collector.scheme_str() == Some("https") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            ensure!(!roots.is_empty(), "no roots to check the collector with; set SSL_CERT_FILE");
        }
        let tls = ClientConfig::builder_with_provider(crate::tls::provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls);
        Ok(Self(connector.https_or_http().enable_http1().build()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Courier {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let posting = async {
            let client = Client::builder(TokioExecutor::new()).build(self.0.clone());
            let response = client.request(request.map(Full::new)).await;
            let response = response.map_err(|cause| format!("{:#}", anyhow::Error::from(cause)))?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, RESPONSE_LIMIT).collect().await?;
            Ok::<_, HttpError>(Response::from_parts(head, body.to_bytes()))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let response =
            runtime.block_on(async { tokio::time::timeout(EXPORT_TIMEOUT, posting).await });
        runtime.shutdown_background();
        response?
    }
}

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Courier").finish_non_exhaustive()
    }
}
