//! The pool group: what one more idle cluster costs. Only ours has a pool.

use anyhow::Result;
use serde_json::json;

use super::measure::POOL_CLUSTER_RSS;
use super::{Bench, Contender, Server};

const CLUSTERS: usize = 100;

pub(super) async fn run(bench: &mut Bench, server: &Server) -> Result<()> {
    if !bench.programs.contains_key(&Contender::Ours) {
        return Ok(());
    }
    // Against a pool of one, so that what the first cluster sets up does not count.
    let more = bench.scaled(CLUSTERS);
    for size in [1, 1 + more] {
        create_secrets(server, size).await?;
    }
    for _ in 0..bench.runs {
        let growth = rss(bench, server, 1 + more).await? - rss(bench, server, 1).await?;
        bench.record(POOL_CLUSTER_RSS, Contender::Ours, growth / more as f64);
    }
    Ok(())
}

fn namespace(size: usize) -> String {
    format!("pool-{size}")
}

/// Every member is the benchmark's own API server.
async fn create_secrets(server: &Server, size: usize) -> Result<()> {
    let namespace = namespace(size);
    let kubeconfig = std::fs::read_to_string(server.kubeconfig_path())?;
    server.create_namespace(&namespace).await?;
    for member in 0..size {
        let secret = json!({
            "metadata": {
                "name": format!("member-{member}"),
                "labels": {"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"},
            },
            "stringData": {"kubeconfig": kubeconfig},
        });
        let path = format!("/api/v1/namespaces/{namespace}/secrets");
        server.create(&path, secret.to_string()).await?;
    }
    Ok(())
}

async fn rss(bench: &Bench, server: &Server, size: usize) -> Result<f64> {
    let (namespace, clusters) = (namespace(size), size.to_string());
    let env = [("BENCH_NAMESPACE", namespace.as_str()), ("BENCH_CLUSTERS", &clusters)];
    let mut operator = bench.start(Contender::Ours, server, &env)?;
    operator.expect("clusters").await?;
    let rss = operator.steady_rss().await?;
    let watches = server.requests().await?.widget_watches;
    if watches < size as f64 {
        return Err(operator.failure(&format!("has {watches} Widget watches for {size} clusters")));
    }
    operator.stop().await?;
    Ok(rss)
}
