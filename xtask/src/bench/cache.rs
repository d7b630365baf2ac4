//! The groups on cached Pods: idle, cache, churn and large.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube_manager_testkit::eventually;
use rustix::process::Signal;
use serde_json::json;

use super::measure::{
    CACHE_PEAK_RSS, CACHE_RSS, CACHE_RSS_PER_POD, CHURN_CPU, IDLE_RSS, LARGE_READ_TIME, LARGE_RSS,
    LARGE_RSS_PER_POD, LARGE_SYNC_CPU_PER_POD, READ_TIME, SERVER_CHURN_CPU, SERVER_SYNC_CPU,
    SYNC_BYTES, SYNC_CPU, SYNC_CPU_PER_POD, SYNC_TIME,
};
use super::relay::Relay;
use super::server::in_parallel;
use super::{Bench, Contender, Group, Operator, Server, pods};

const PODS: usize = 10_000;
const LARGE_PODS: usize = 100_000;
const UPDATES_PER_POD: usize = 2;
const READ_ROUNDS: usize = 10;

pub(super) async fn idle(bench: &mut Bench, server: &Server) -> Result<()> {
    for (_, contender) in bench.turns() {
        let mut operator = bench.start(contender, server, &[])?;
        operator.expect("ready").await?;
        bench.record(IDLE_RSS, contender, operator.steady_rss().await?);
        operator.stop().await?;
    }
    Ok(())
}

/// Runs those of the cache, churn and large groups that are wanted.
pub(super) async fn run(bench: &mut Bench, server: &mut Server) -> Result<()> {
    let mut fleet = Fleet::default();
    if bench.wants(&[Group::Cache, Group::Churn]) {
        fleet.grow(bench, server, bench.scaled(PODS)).await?;
        for run in 0..bench.runs {
            let mut operators = Vec::new();
            for contender in bench.order(run) {
                let (operator, sync) = first_sync(bench, server, &fleet, contender).await?;
                if bench.wants(&[Group::Cache]) {
                    bench.record(SYNC_CPU, contender, sync.cpu);
                    bench.record(SYNC_TIME, contender, sync.time);
                    bench.record(SERVER_SYNC_CPU, contender, sync.server_cpu);
                    bench.record(SYNC_BYTES, contender, sync.bytes);
                    bench.record(CACHE_RSS, contender, sync.rss);
                    bench.record(SYNC_CPU_PER_POD, contender, sync.cpu / fleet.len());
                    bench.record(CACHE_RSS_PER_POD, contender, sync.above_idle / fleet.len());
                }
                operators.push(operator);
            }
            if bench.wants(&[Group::Cache]) {
                relist(bench, server, &mut fleet, &mut operators).await?;
                for operator in &mut operators {
                    let spent = fleet.read(operator, READ_ROUNDS).await?;
                    let reads = fleet.len() * READ_ROUNDS as f64;
                    bench.record(READ_TIME, operator.contender, spent / reads);
                }
            }
            if bench.wants(&[Group::Churn]) {
                churn(bench, server, &mut fleet, &mut operators).await?;
            }
            for operator in operators {
                operator.stop().await?;
            }
        }
    }

    if bench.wants(&[Group::Churn]) {
        serve_churn(bench, server, &mut fleet).await?;
    }

    if bench.wants(&[Group::Large]) {
        fleet.grow(bench, server, bench.scaled(LARGE_PODS)).await?;
        for (_, contender) in bench.turns() {
            let (mut operator, sync) = first_sync(bench, server, &fleet, contender).await?;
            let spent = fleet.read(&mut operator, 1).await?;
            bench.record(LARGE_RSS, contender, sync.rss);
            bench.record(LARGE_RSS_PER_POD, contender, sync.above_idle / fleet.len());
            bench.record(LARGE_SYNC_CPU_PER_POD, contender, sync.cpu / fleet.len());
            bench.record(LARGE_READ_TIME, contender, spent / fleet.len());
            operator.stop().await?;
        }
    }
    Ok(())
}

struct FirstSync {
    cpu: f64,
    time: f64,
    server_cpu: f64,
    bytes: f64,
    rss: f64,
    above_idle: f64,
}

async fn first_sync(
    bench: &Bench,
    server: &Server,
    fleet: &Fleet,
    contender: Contender,
) -> Result<(Operator, FirstSync)> {
    let count = fleet.paths.len().to_string();
    let before = server.cost_when_tidy().await?;
    let mut operator = bench.start(contender, server, &[("BENCH_PODS", &count)])?;
    let time = (operator.expect("pods").await?.at - operator.started).as_secs_f64();
    let (server_cpu, bytes) =
        server.cost().map(|after| (after.0 - before.0, after.1 - before.1))?;
    let cpu = operator.cpu_when_quiet().await?;
    let rss = operator.steady_rss().await?;
    let above_idle = rss - bench.results.median(IDLE_RSS, contender).unwrap_or_default();
    Ok((operator, FirstSync { cpu, time, server_cpu, bytes, rss, above_idle }))
}

/// Restarts the API server, which then answers every older watch with 410.
///
/// The operators are frozen meanwhile and thawed one by one: none runs up a
/// back-off, and the server's count of lists speaks of one at a time.
async fn relist(
    bench: &mut Bench,
    server: &mut Server,
    fleet: &mut Fleet,
    operators: &mut [Operator],
) -> Result<()> {
    operators.iter().try_for_each(|operator| operator.signal(Signal::STOP))?;
    server.restart().await?;
    fleet.update_one(server).await?;
    for operator in operators {
        let before = server.requests().await?.pod_lists;
        operator.signal(Signal::CONT)?;
        let listing = eventually("a list", async || {
            tokio::time::sleep(Duration::from_millis(250)).await;
            ensure!(server.requests().await?.pod_lists > before, "the server has counted none");
            Ok(())
        });
        listing.await.map_err(|error| operator.failure(&format!("did not relist: {error:#}")))?;
        // Newer than the list, so it comes by the watch that follows. One within the list would
        // not do: kube-runtime reconciles what it relists before its store shows the new state.
        operator.expect(&fleet.echo(server).await?).await?;
        operator.cpu_when_quiet().await?;
        bench.record(CACHE_PEAK_RSS, operator.contender, operator.peak_rss()?);
    }
    Ok(())
}

/// All operators watch the same updates; CPU time is counted per process.
async fn churn(
    bench: &mut Bench,
    server: &Server,
    fleet: &mut Fleet,
    operators: &mut [Operator],
) -> Result<()> {
    let lists = server.requests().await?.pod_lists;
    let mut before = Vec::new();
    for operator in &*operators {
        before.push(operator.cpu_when_quiet().await?);
    }
    for _ in 0..UPDATES_PER_POD {
        fleet.update_all(server).await?;
    }
    let echo = fleet.echo(server).await?;
    for (operator, before) in operators.iter_mut().zip(before) {
        operator.expect(&echo).await?;
        let cpu = operator.cpu_when_quiet().await? - before;
        fleet.read(operator, 0).await?;
        bench.record(CHURN_CPU, operator.contender, cpu);
    }
    let relisted = server.requests().await?.pod_lists != lists;
    ensure!(!relisted, "an operator listed the Pods again instead of watching every update");
    Ok(())
}

/// Making an update costs the server many times what sending it does. So the operators are frozen
/// and cut off while the updates are made, and then resume their watches one by one.
async fn serve_churn(bench: &mut Bench, server: &Server, fleet: &mut Fleet) -> Result<()> {
    let (relay, count) = (Relay::to(server).await?, fleet.paths.len().to_string());
    let mut operators = Vec::new();
    for (_, who) in bench.turns() {
        let env = [("BENCH_PODS", count.as_str())];
        let mut operator =
            Operator::start(who, &bench.programs[&who], relay.kubeconfig_path(), &env)?;
        operator.expect("pods").await?;
        operators.push(operator);
    }
    // client-go lists again after a watch that ended at once and without an event.
    let echo = fleet.echo(server).await?;
    for operator in &mut operators {
        operator.expect(&echo).await?;
        operator.signal(Signal::STOP)?;
    }
    relay.cut().await?;
    fleet.update_all(server).await?;
    let echo = fleet.echo(server).await?;
    for mut operator in operators {
        let (requests, before) = (server.requests().await?, server.cost_when_tidy().await?);
        operator.signal(Signal::CONT)?;
        operator.expect(&echo).await?;
        bench.record(SERVER_CHURN_CPU, operator.contender, server.cost()?.0 - before.0);
        fleet.read(&mut operator, 0).await?;
        if server.requests().await?.pod_lists > requests.pod_lists {
            return Err(operator.failure("listed the Pods again instead of resuming its watch"));
        }
        operator.stop().await?;
    }
    Ok(())
}

/// The Pods on the server, and what a correct cache must say about them.
#[derive(Default)]
struct Fleet {
    paths: Vec<String>,
    containers: usize,
    revision: usize,
    revision_sum: usize,
    echoes: usize,
}

impl Fleet {
    fn len(&self) -> f64 {
        self.paths.len() as f64
    }

    async fn grow(&mut self, bench: &Bench, server: &Server, size: usize) -> Result<()> {
        let old_size = self.paths.len();
        if old_size == 0 {
            for namespace in pods::NAMESPACES {
                server.create_namespace(namespace).await?;
            }
        }
        bench.note(&format!("creating {} Pods", size - old_size));
        let writes = pods::generate().take(size).skip(old_size).map(|pod| {
            let all = format!("/api/v1/namespaces/{}/pods", pod.namespace);
            let path = format!("{all}/{}", pod.name);
            self.paths.push(path.clone());
            self.containers += pod.containers;
            async move {
                let all = format!("{all}?fieldManager=kube-controller-manager");
                server.create(&all, pod.object).await?;
                patch_as_kubelet(server, &path, pod.status_patch).await
            }
        });
        in_parallel(writes).await?;

        let mut sizes = Vec::new();
        for path in self.paths.iter().step_by(size.div_ceil(200)) {
            sizes.push(server.get(path).await?.len());
        }
        let mean = sizes.iter().sum::<usize>() / sizes.len();
        bench.note(&format!("a Pod is {mean} bytes of JSON on average"));
        ensure!((6000..=8192).contains(&mean), "this server's Pods are not 6 to 8 KB");
        Ok(())
    }

    async fn update_all(&mut self, server: &Server) -> Result<()> {
        self.revision += 1;
        self.revision_sum = self.revision * self.paths.len();
        let patch = annotation("bench.example.com/revision", self.revision);
        in_parallel(self.paths.iter().map(|path| patch_as_kubelet(server, path, patch.clone())))
            .await
    }

    /// Gives one Pod a revision that it has not had, which [`read`](Self::read) then expects.
    async fn update_one(&mut self, server: &Server) -> Result<()> {
        let ahead = self.echoes + 1;
        self.revision_sum = self.revision * self.paths.len() + ahead;
        let path = self.paths.first().context("there are no Pods")?;
        let patch = annotation("bench.example.com/revision", self.revision + ahead);
        patch_as_kubelet(server, path, patch).await
    }

    /// Changes one Pod, and returns the line that says an operator has got that far.
    async fn echo(&mut self, server: &Server) -> Result<String> {
        self.echoes += 1;
        let path = self.paths.last().context("there are no Pods")?;
        patch_as_kubelet(server, path, annotation("bench.example.com/echo", self.echoes)).await?;
        Ok(format!("echo {}", self.echoes))
    }

    /// Checks the operator's cache, and returns the seconds that `rounds` walks of it took.
    async fn read(&self, operator: &mut Operator, rounds: usize) -> Result<f64> {
        let response = operator.ask(&format!("read {rounds}"), "read").await?.text;
        let truth = format!("read {} {} {} ", self.len(), 2 * self.containers, self.revision_sum);
        match response.strip_prefix(&truth).map(str::parse::<f64>) {
            Some(Ok(nanoseconds)) => Ok(nanoseconds / 1e9),
            _ => Err(operator.failure(&format!("said `{response}`, not `{truth}NANOSECONDS`"))),
        }
    }
}

async fn patch_as_kubelet(server: &Server, pod: &str, patch: String) -> Result<()> {
    server.merge_patch(&format!("{pod}/status?fieldManager=kubelet"), patch).await
}

fn annotation(key: &str, value: usize) -> String {
    json!({"metadata": {"annotations": {key: value.to_string()}}}).to_string()
}
