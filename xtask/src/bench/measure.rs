//! What is measured, the targets, and the samples taken.

use std::collections::BTreeMap;

use super::Contender;

#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub(super) name: &'static str,
    pub(super) work: &'static str,
    pub(super) unit: Unit,
    /// The highest ratio of ours to controller-runtime's that passes.
    pub(super) target: Option<f64>,
}

macro_rules! measures {
    ($($id:ident: $name:literal, $unit:ident, $target:expr, $work:literal;)*) => {
        $(pub(super) const $id: Measure =
            Measure { name: $name, work: $work, unit: Unit::$unit, target: $target };)*
        pub(super) const ALL: &[Measure] = &[$($id),*];
    };
}

measures! {
    IDLE_RSS: "idle_rss", Bytes, Some(0.36), "ready, nothing to do";
    CACHE_RSS: "cache_rss", Bytes, Some(0.16), "10,000 Pods cached";
    CACHE_PEAK_RSS: "cache_peak_rss", Bytes, Some(0.10), "peak over first sync and a relist";
    SYNC_CPU: "sync_cpu", Seconds, Some(0.25), "first sync of those Pods";
    SYNC_TIME: "sync_time", Seconds, Some(0.70), "the same, wall time";
    SERVER_SYNC_CPU: "server_sync_cpu", Seconds, Some(1.00), "the API server, in that sync";
    READ_TIME: "read_time", Seconds, Some(0.45), "one typed cached read of a Pod";
    CHURN_CPU: "churn_cpu", Seconds, Some(0.30), "20,000 Pod updates";
    SERVER_CHURN_CPU: "server_churn_cpu", Seconds, Some(1.00), "the API server, sending 10,000";
    CONVERGE_CPU: "converge_cpu", Seconds, Some(0.28), "3,000 objects, each a child and a status";
    CONVERGE_TIME: "converge_time", Seconds, Some(1.10), "the same, wall time";
    RESTART_CPU: "restart_cpu", Seconds, Some(0.30), "restart on those, with no write";
    HANDOVER_TIME: "handover_time", Seconds, Some(0.05), "SIGTERM to the standby's reconcile";

    BINARY_SIZE: "binary_size", Bytes, None, "with symbols, without debug information";
    SYNC_BYTES: "sync_bytes", Bytes, None, "on the wire in the first sync";
    CONVERGE_WRITES: "converge_writes", Count, None, "writes sent for the 3,000 objects";
    APPLY_RESTART_CPU: "apply_restart_cpu", Seconds, None, "restart on 1,000 applied Deployments";
    APPLY_RESTART_WRITES: "apply_restart_writes", Count, None, "writes sent in that restart";
    APPLY_RESTART_DRY_RUNS: "apply_restart_dry_runs", Count, None, "dry runs in that restart";
    POOL_CLUSTER_RSS: "pool_cluster_rss", Bytes, None, "one more idle pool cluster";
    CACHE_RSS_PER_POD: "cache_rss_per_pod", Bytes, None, "above idle, at 10,000 Pods";
    SYNC_CPU_PER_POD: "sync_cpu_per_pod", Seconds, None, "at 10,000 Pods";
    SHARD_RSS_SHARE: "shard_rss_share", Share, None, "the largest of four replicas, over one";
    SHARD_TIME_SHARE: "shard_time_share", Share, None, "four replicas' time, over one's";
    SHARD_HANDOVER_TIME: "shard_handover_time", Seconds, None, "SIGTERM until its keys run";
    SHARD_MOVED_SHARE: "shard_moved_share", Share, None, "keys that move to a fifth replica";
    LARGE_RSS: "large_rss", Bytes, None, "100,000 Pods cached";
    LARGE_RSS_PER_POD: "large_rss_per_pod", Bytes, None, "above idle, at 100,000 Pods";
    LARGE_SYNC_CPU_PER_POD: "large_sync_cpu_per_pod", Seconds, None, "at 100,000 Pods";
    LARGE_READ_TIME: "large_read_time", Seconds, None, "one read among 100,000 Pods";
}

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Bytes,
    Seconds,
    Count,
    Share,
}

impl Unit {
    pub(super) fn show(self, value: f64) -> String {
        let (number, suffix) = self.like(value);
        format!("{}{suffix}", number(value))
    }

    /// A formatter with the scale and precision that suit `typical`, and its suffix.
    pub(super) fn like(self, typical: f64) -> (impl Fn(f64) -> String, &'static str) {
        const MIB: f64 = 1024.0 * 1024.0;
        let (divisor, suffix) = match self {
            Self::Bytes if typical >= MIB => (MIB, " MiB"),
            Self::Bytes => (1024.0, " KiB"),
            Self::Seconds if typical >= 1.0 => (1.0, " s"),
            Self::Seconds if typical >= 1e-3 => (1e-3, " ms"),
            Self::Seconds => (1e-6, " µs"),
            Self::Count | Self::Share => (1.0, ""),
        };
        let decimals = match (self, typical / divisor) {
            (Self::Count, _) | (_, 100.0..) => 0,
            (_, 10.0..) => 1,
            _ => 2,
        };
        (move |value| format!("{:.decimals$}", value / divisor), suffix)
    }
}

#[derive(Default)]
pub(super) struct Results(BTreeMap<(&'static str, Contender), Vec<f64>>);

pub(super) struct Summary {
    pub(super) median: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Results {
    pub(super) fn add(&mut self, measure: Measure, contender: Contender, value: f64) {
        let samples = self.0.entry((measure.name, contender)).or_default();
        samples.push(value);
        samples.sort_by(f64::total_cmp);
    }

    /// The measures that have a sample, in the order of the tables.
    pub(super) fn measures(&self) -> impl Iterator<Item = Measure> {
        ALL.iter().copied().filter(|measure| self.0.keys().any(|(name, _)| *name == measure.name))
    }

    pub(super) fn summary(&self, measure: Measure, contender: Contender) -> Option<Summary> {
        let sorted = self.0.get(&(measure.name, contender))?;
        let (&min, &max) = (sorted.first()?, sorted.last()?);
        let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        Some(Summary { median, min, max })
    }

    pub(super) fn median(&self, measure: Measure, contender: Contender) -> Option<f64> {
        self.summary(measure, contender).map(|summary| summary.median)
    }

    /// A contender's median divided by controller-runtime's.
    pub(super) fn ratio(&self, measure: Measure, contender: Contender) -> Option<f64> {
        let peer = self.median(measure, Contender::ControllerRuntime).filter(|&peer| peer > 0.0)?;
        Some(self.median(measure, contender)? / peer)
    }
}
