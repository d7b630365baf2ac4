//! Traces, sent to a collector on loopback.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{Context, Controller, Manager, Traces, flags::Logging, terminal};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::{ResourceSpans, Span, status::StatusCode},
};
use parking_lot::Mutex;
use prost::Message;
use tokio::net::TcpListener;

use crate::world::{Journal, Log, Running, World, assert_fails_with};

const BUSY: Duration = Duration::from_millis(300);

async fn collect(listener: TcpListener, received: Arc<Mutex<Vec<ResourceSpans>>>) -> Result<()> {
    loop {
        let service = service_fn(async |request: http::Request<Incoming>| {
            anyhow::ensure!(request.uri() == "/v1/traces");
            let body = request.into_body().collect().await?.to_bytes();
            received.lock().extend(ExportTraceServiceRequest::decode(body)?.resource_spans);
            Ok(http::Response::new(String::new()))
        });
        let stream = TokioIo::new(listener.accept().await?.0);
        let _ = http1::Builder::new().serve_connection(stream, service).await;
    }
}

fn text<'a>(attributes: &'a [KeyValue], name: &str) -> &'a str {
    let value = attributes.iter().find(|it| it.key == name).and_then(|it| it.value.as_ref());
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => text,
        _ => "",
    }
}

#[tokio::test]
async fn a_trace_runs_from_the_trigger_to_the_write_and_is_flushed_at_the_end() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let (listener, received) = (TcpListener::bind("127.0.0.1:0").await?, Arc::default());
    let traces = Traces::otlp("shop", &format!("http://{}/", listener.local_addr()?))?;
    tokio::spawn(collect(listener, Arc::clone(&received)));
    let _log = Log::with(traces.attach(Logging::new()));

    // Both become due together, and there is one worker.
    for name in ["a", "b"] {
        world.put(name, "hunter2").await?;
    }
    let maps = Controller::<ConfigMap>::new(&world.cluster().await?).with_state(journal.clone());
    let maps = maps.run(async |map, cx: Context<Journal>| {
        tokio::time::sleep(BUSY).await;
        let label = |map: &mut ConfigMap| _ = map.labels_mut().insert("seen".into(), "yes".into());
        if cx.cluster().edit(&map, label).await?.changed() {
            cx.state().note("wrote");
        }
        bail!(terminal(anyhow::anyhow!("on purpose")))
    });
    let running = Running::start(Manager::new("m").add(maps))?;
    journal.reaches("wrote", 2).await?;
    running.stop().await?;
    tokio::task::spawn_blocking(|| drop(traces)).await?;

    let received = received.lock();
    assert_eq!(text(&received[0].resource.as_ref().unwrap().attributes, "service.name"), "shop");
    assert!(!format!("{received:?}").contains("hunter2"));
    let spans = || received.iter().flat_map(|it| &it.scope_spans).flat_map(|it| &it.spans);
    let writes = spans().filter(|span| {
        span.name == "write" && text(&span.attributes, "http.request.method") == "PATCH"
    });
    let mut pairs: Vec<(&Span, &Span)> = writes
        .map(|write| (spans().find(|it| it.span_id == write.parent_span_id).unwrap(), write))
        .collect();
    pairs.sort_by_key(|(_, write)| write.start_time_unix_nano);
    for (reconcile, write) in &pairs {
        let name = text(&reconcile.attributes, "name");
        assert_eq!((reconcile.name.as_str(), &reconcile.trace_id), ("reconcile", &write.trace_id));
        assert!(text(&reconcile.attributes, "trigger").contains("ConfigMap"), "{reconcile:?}");
        assert!(text(&write.attributes, "url.path").ends_with(&format!("/configmaps/{name}")));
        assert_eq!(reconcile.status.as_ref().unwrap().code(), StatusCode::Error);
        assert_eq!(write.status.as_ref().unwrap().code(), StatusCode::Ok);
    }
    let [(_, first_write), (second, _)] = pairs[..] else { bail!("{pairs:?}") };
    assert!(second.start_time_unix_nano < first_write.start_time_unix_nano, "the wait is left out");
    Ok(())
}

#[test]
fn a_bad_collector_url_is_refused_without_being_shown() {
    for url in ["", "127.0.0.1:4318", "grpc://127.0.0.1", "http://me:hunter2@127.0.0.1"] {
        assert!(!format!("{:?}", Traces::otlp("shop", url).err()).contains("hunter2"));
        assert_fails_with(Traces::otlp("shop", url), "must be like http://host:4318");
    }
}
