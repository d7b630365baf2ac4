//! Failures as Events.

use anyhow::Result;
use kube_manager::{Cluster, Event, Object};

pub(crate) trait OrWarn {
    /// Records an error as a Warning on `object`, which lives in `cluster`, and passes it on.
    fn or_warn<K: Object>(self, cluster: &Cluster, object: &K, reason: &str) -> Self;
}

impl<T> OrWarn for Result<T> {
    fn or_warn<K: Object>(self, cluster: &Cluster, object: &K, reason: &str) -> Self {
        self.inspect_err(|error| {
            cluster.record(object, Event::warning(reason, format!("{error:#}")));
        })
    }
}
