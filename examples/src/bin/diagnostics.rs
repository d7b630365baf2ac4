//! How do I look into a running operator, and change it without a restart?
//!
//! It checks ConfigMaps against a size limit in a file. Lower the limit, and open
//! `/debug/controllers`; `curl -X PUT -d 4 localhost:8080/debug/flags/v` logs each reconcile.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager::{
    Action, Cluster, Context, Controller, Diagnostics, Manager,
    flags::{Address, Feature, FeatureGates, KlogFlags, Reloading, Syntax, WatchedFiles},
};

const COUNT_KEYS: Feature = Feature::alpha("CountKeys");

/// Reports ConfigMaps that are too large.
#[derive(clap::Parser)]
struct Args {
    /// Where to serve metrics and debugging routes
    #[arg(long, default_value = "127.0.0.1:8080")]
    diagnostics_address: Address,
    /// Serve them over TLS, to those whom the cluster's RBAC allows
    #[arg(long)]
    secure: bool,
    /// A file with the most bytes that a ConfigMap may hold
    #[arg(long)]
    limit_file: PathBuf,
    /// CountKeys=true counts the keys' bytes too
    #[arg(long, value_parser = FeatureGates::new([COUNT_KEYS]))]
    feature_gates: FeatureGates,
    #[command(flatten)]
    klog: KlogFlags,
}

struct Rules {
    limit: Reloading<usize>,
    count_keys: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    let level = args.klog.logging().init();
    let limit = WatchedFiles::new([args.limit_file])
        .load(|[text]| String::from_utf8_lossy(text).trim().parse().or(Err("not a number")))
        .await?;
    let rules = Rules { limit, count_keys: args.feature_gates.enabled(COUNT_KEYS) };

    let home = Cluster::infer().await?;
    let mut diagnostics = Diagnostics::new(args.diagnostics_address).log_level(level).controllers();
    if args.secure {
        diagnostics = diagnostics.secure(&home);
    }
    Manager::new("size-checker")
        .diagnostics(diagnostics)
        .add(Controller::<ConfigMap>::new(&home).with_state(rules).run(check))
        .run()
        .await
}

async fn check(map: ConfigMap, cx: Context<Rules>) -> Result<Action> {
    let Rules { limit, count_keys } = cx.state();
    let entries = map.data.iter().flatten();
    let size: usize =
        entries.map(|(key, value)| value.len() + if *count_keys { key.len() } else { 0 }).sum();
    let limit = *limit.get();
    ensure!(size <= limit, "it holds {size} bytes, and the limit is {limit}");
    Ok(Action::requeue(std::time::Duration::from_secs(10)))
}
