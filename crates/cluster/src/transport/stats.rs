use std::{collections::HashMap, time::Duration};

use http::{Method, StatusCode};

/// Upper bounds, in seconds, of the buckets in a [`Latency`].
pub const LATENCY_BUCKETS: [f64; 12] =
    [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0];

/// What a cluster's client has sent so far. A missing code means no response.
#[derive(Clone, Debug, Default)]
pub struct RequestStats {
    /// Attempts by method and code.
    pub requests: HashMap<(Method, Option<StatusCode>), u64>,
    /// Attempts that were followed by another.
    pub retries: HashMap<(Method, Option<StatusCode>), u64>,
    /// Time until the response's head.
    pub durations: HashMap<Method, Latency>,
    /// Time spent waiting for the rate limit.
    pub throttling: HashMap<Method, Latency>,
}

/// A histogram over [`LATENCY_BUCKETS`].
#[derive(Clone, Debug, Default)]
pub struct Latency {
    /// Observations per bucket, not cumulative; the last is unbounded.
    pub counts: [u64; LATENCY_BUCKETS.len() + 1],
    /// The sum of all observations, in seconds.
    pub sum: f64,
}

impl RequestStats {
    pub(super) fn responded(&mut self, method: &Method, code: Option<StatusCode>, took: Duration) {
        *self.requests.entry((method.clone(), code)).or_default() += 1;
        self.durations.entry(method.clone()).or_default().observe(took);
    }

    pub(super) fn retried(&mut self, method: &Method, code: Option<StatusCode>) {
        *self.retries.entry((method.clone(), code)).or_default() += 1;
    }

    pub(super) fn throttled(&mut self, method: &Method, took: Duration) {
        self.throttling.entry(method.clone()).or_default().observe(took);
    }
}

impl Latency {
    fn observe(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        self.counts[LATENCY_BUCKETS.partition_point(|bound| *bound < seconds)] += 1;
        self.sum += seconds;
    }
}
