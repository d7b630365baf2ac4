//! The shards group: replicas of ours that share 20,000 Widgets by slots. It runs once.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tokio::time::sleep;

use super::measure::{SHARD_HANDOVER_TIME, SHARD_MOVED_SHARE, SHARD_RSS_SHARE, SHARD_TIME_SHARE};
use super::widgets::{Batch, Child};
use super::{Bench, Contender, Operator, Server};

const WIDGETS: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(1200);
/// Longer than a watch waits between two lists.
const AT_REST: Duration = Duration::from_secs(12);

pub(super) async fn run(bench: &mut Bench, server: &Server) -> Result<()> {
    ensure!(bench.programs.contains_key(&Contender::Ours), "only ours has slots");
    let count = bench.scaled(WIDGETS);
    let start = |namespace: &str| {
        let widgets = count.to_string();
        let env = [
            ("BENCH_NAMESPACE", namespace),
            ("BENCH_WIDGETS", &widgets),
            ("BENCH_LEASE", "bench"),
            ("BENCH_SLOTS", "1"),
        ];
        bench.start(Contender::Ours, server, &env)
    };
    // With one Widget, so that the code that reconciles is in memory.
    Batch::create(server, "shards-idle".into(), 1, Child::ConfigMap).await?;
    let mut idle = [start("shards-idle")?];
    until(&mut idle, |counts| counts[0] == 1).await?;
    let [mut idle] = idle;
    let idle_rss = idle.steady_rss().await?;
    idle.stop().await?;

    let (mut figures, mut replicas) = (Vec::new(), Vec::<Operator>::new());
    for size in [1, 4] {
        for replica in replicas.drain(..) {
            replica.stop().await?;
        }
        let namespace = format!("shards-{size}");
        let batch = Batch::create(server, namespace.clone(), count, Child::ConfigMap).await?;
        let started = Instant::now();
        replicas = (0..size).map(|_| start(&namespace)).collect::<Result<_>>()?;
        until(&mut replicas, |counts| counts.iter().sum::<usize>() >= count).await?;
        let (time, mut largest) = (started.elapsed().as_secs_f64(), 0.0_f64);
        for replica in &mut replicas {
            largest = largest.max(replica.steady_rss().await? - idle_rss);
        }
        batch.verify(server).await?;
        bench.note(&format!(
            "{size} took {time:.0} s, and at most {:.1} MiB above idle",
            largest / 1048576.0
        ));
        figures.push((time, largest));
    }

    let before = at_rest(&mut replicas).await?;
    replicas.push(start("shards-4")?);
    until(&mut replicas, |counts| counts[4] > 0).await?;
    let moved = at_rest(&mut replicas).await?.iter().sum::<usize>() - before.iter().sum::<usize>();

    // The first to start, which may well lead.
    let leaver = replicas.remove(0);
    let before = at_rest(&mut replicas).await?;
    let signalled = Instant::now();
    leaver.signal(Signal::TERM)?;
    until(&mut replicas, |counts| counts.iter().zip(&before).all(|(now, before)| now > before))
        .await?;
    let handover = signalled.elapsed().as_secs_f64();
    for replica in replicas {
        replica.stop().await?;
    }

    let [one, four] = figures[..].try_into().ok().context("a size is missing")?;
    bench.record(SHARD_RSS_SHARE, Contender::Ours, four.1 / one.1);
    bench.record(SHARD_TIME_SHARE, Contender::Ours, four.0 / one.0);
    bench.record(SHARD_HANDOVER_TIME, Contender::Ours, handover);
    bench.record(SHARD_MOVED_SHARE, Contender::Ours, moved as f64 / count as f64);
    Ok(())
}

/// How many different Widgets each has reconciled.
async fn counts(replicas: &mut [Operator]) -> Result<Vec<usize>> {
    let mut counts = Vec::new();
    for replica in replicas {
        counts.push(replica.ask("count", "counted").await?.text["counted ".len()..].parse()?);
    }
    Ok(counts)
}

async fn until(replicas: &mut [Operator], holds: impl Fn(&[usize]) -> bool) -> Result<()> {
    let started = Instant::now();
    while !holds(&counts(replicas).await?) {
        ensure!(
            started.elapsed() < PATIENCE,
            "the replicas stopped at {:?}",
            counts(replicas).await?
        );
        sleep(Duration::from_millis(20).max(started.elapsed() / 200)).await;
    }
    Ok(())
}

async fn at_rest(replicas: &mut [Operator]) -> Result<Vec<usize>> {
    loop {
        let before = counts(replicas).await?;
        sleep(AT_REST).await;
        if counts(replicas).await? == before {
            return Ok(before);
        }
    }
}
