//! The handover group: from the leader's SIGTERM to the standby's first reconcile.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use tokio::time::sleep;

use super::measure::HANDOVER_TIME;
use super::widgets::{Batch, Child};
use super::{Bench, Contender, Operator, Server};

const HANDOVERS: usize = 15;
const NAMESPACE: &str = "handover";
/// Time for the standbys to fill their caches and to poll at least once.
const WARM_UP: Duration = Duration::from_secs(5);
/// Each SIGTERM falls at a random moment of a slot of its own: in no fixed
/// phase to a standby's polling, and seldom on top of another handover.
const SLOT: Duration = Duration::from_secs(1);

pub(super) async fn run(bench: &mut Bench, server: &Server) -> Result<()> {
    Batch::create(server, NAMESPACE.to_owned(), 1, Child::ConfigMap).await?;
    // kube-runtime has no election.
    for contender in bench.order(0).into_iter().filter(|&who| who != Contender::KubeRs) {
        let mut pairs = Vec::new();
        for pair in 0..bench.scaled(HANDOVERS) {
            let lease = format!("{contender}-{pair}");
            let env =
                [("BENCH_NAMESPACE", NAMESPACE), ("BENCH_WIDGETS", "1"), ("BENCH_LEASE", &lease)];
            let mut leader = bench.start(contender, server, &env)?;
            leader.expect("widgets").await?;
            pairs.push((leader, bench.start(contender, server, &env)?));
        }
        let handovers = pairs.into_iter().zip(0u32..).map(async |((leader, standby), slot)| {
            sleep(WARM_UP + SLOT.mul_f64(f64::from(slot) + fastrand::f64())).await;
            hand_over(leader, standby).await
        });
        for time in try_join_all(handovers).await? {
            bench.record(HANDOVER_TIME, contender, time.as_secs_f64());
        }
    }
    Ok(())
}

async fn hand_over(leader: Operator, mut standby: Operator) -> Result<Duration> {
    let signalled = Instant::now();
    leader.stop().await?;
    let time = standby.expect("widgets").await?.at.checked_duration_since(signalled);
    let time = time.ok_or_else(|| standby.failure("reconciled while another held the Lease"))?;
    standby.stop().await?;
    Ok(time)
}
