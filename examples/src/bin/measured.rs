//! How do I export metrics, traces and checks of my own?
//!
//! Every replica measures the ConfigMaps that it sees. With the feature `otlp`,
//! `--collector` gets a span for each.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager::{
    Action, Cluster, Context, Controller, Diagnostics, Manager, Metrics,
    flags::{Address, Logging, Syntax},
    metrics::{Counter, Family, Histogram},
};

/// Measures ConfigMaps.
#[derive(clap::Parser)]
struct Args {
    /// Where to serve /metrics and /version
    #[arg(long, default_value = ":8080")]
    metrics_address: Address,
    /// Where to serve probes
    #[arg(long, default_value = ":8081")]
    health_address: Address,
    /// The OTLP/HTTP endpoint for traces
    #[cfg(feature = "otlp")]
    #[arg(long)]
    collector: Option<String>,
}

struct Instruments {
    bytes: Family<Counter, 1>,
    keys: Histogram,
    has_seen_one: Arc<AtomicBool>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    let logging = Logging::new();
    #[cfg(feature = "otlp")]
    let traces =
        args.collector.map(|at| kube_manager::Traces::otlp("measured", &at)).transpose()?;
    #[cfg(feature = "otlp")]
    let logging = traces.iter().fold(logging, |logging, traces| traces.attach(logging));
    logging.init();

    let (metrics, has_seen_one) = (Metrics::default(), Arc::new(AtomicBool::new(false)));
    let instruments = Instruments {
        bytes: metrics.counter("map_read_bytes_total", "Bytes read.", ["namespace"]),
        keys: metrics.histogram("map_keys", "Keys in a map.", [], &[1.0, 10.0, 100.0]).with([]),
        has_seen_one: has_seen_one.clone(),
    };
    let version = async || Ok(env!("CARGO_PKG_VERSION"));
    let maps = Controller::<ConfigMap>::new(&Cluster::infer().await?).with_state(instruments);
    Manager::new("measured")
        .registry(&metrics)
        .diagnostics(Diagnostics::new(args.metrics_address).route(
            "/version",
            "text/plain",
            version,
        ))
        .health(args.health_address)
        .readiness_check("measuring", move || {
            ensure!(has_seen_one.load(Ordering::Relaxed), "no ConfigMap has been measured yet");
            Ok(())
        })
        .add(maps.on_every_replica().run(measure))
        .run()
        .await
}

async fn measure(map: ConfigMap, cx: Context<Instruments>) -> Result<Action> {
    let (Instruments { bytes, keys, has_seen_one }, data) =
        (cx.state(), map.data.unwrap_or_default());
    let size: usize = data.values().map(String::len).sum();
    bytes.with([cx.key().namespace().unwrap_or_default()]).add(size as u64);
    keys.observe(data.len() as f64);
    has_seen_one.store(true, Ordering::Relaxed);
    Ok(Action::await_change())
}
