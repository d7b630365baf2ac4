//! What flux-manager's controllers share: the finalizer, suspension, conditions, history,
//! intervals, events and `_info` gauges.
//!
//! Make one [`Lifecycle`], and give it to the `add` of each controller.
//!
//! ```no_run
//! use kube_manager::{ClusterConfig, Manager, Metrics};
//! use kube_manager_flux_api::keys;
//! use kube_manager_flux_controllers::lifecycle::{Forwarder, Lifecycle, Receiver};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
//! let metrics = Metrics::default();
//! let forwarder = Forwarder::new(&cluster, Receiver::of_instance_in("flux-system"));
//! let lifecycle = Lifecycle::new(&cluster, &metrics).workers(4).events(&forwarder.events());
//! let manager = Manager::new("flux").registry(&metrics).add(forwarder.into_task());
//! # Ok(()) }
//! ```

mod controller;
mod events;
mod forward;
mod gauges;
mod history;
mod managed;
mod run;

use std::{fmt, sync::Arc, time::Duration};

use kube_manager::{Cluster, Metrics};

#[doc(hidden)]
pub use self::events::Notice;
use self::gauges::Gauges;
pub(crate) use self::{
    controller::request_report,
    gauges::Info,
    history::digest,
    managed::{Managed, annotated_duration, is_annotated, is_suspended, without_credentials},
    run::{Run, stalled, stopping, waiting},
};
pub use self::{
    events::Events,
    forward::{Forwarder, Receiver},
};

/// The settings and services that the controllers share. Clones are cheap.
#[derive(Clone)]
#[must_use]
pub struct Lifecycle {
    pub(crate) events: Events,
    workers: usize,
    backoff: (Duration, Duration),
    jitter_percentage: u8,
    pub(crate) cluster: Cluster,
    pub(crate) metrics: Metrics,
    gauges: Arc<Gauges>,
}

impl Lifecycle {
    /// With 10 workers a controller, a back-off from 750 ms to 15 min, 5 % of jitter, and events
    /// that stay in the cluster.
    ///
    /// To go on from what flux-operator applied, `cluster` needs the field manager
    /// [`MANAGER`](kube_manager_flux_api::keys::MANAGER). The controllers' own metrics go to
    /// `metrics`: make that the manager's [`registry`](kube_manager::Manager::registry).
    pub fn new(cluster: &Cluster, metrics: &Metrics) -> Self {
        Self {
            events: Events::new(cluster),
            workers: 10,
            backoff: (Duration::from_millis(750), Duration::from_secs(15 * 60)),
            jitter_percentage: 5,
            cluster: cluster.clone(),
            metrics: metrics.clone(),
            gauges: Arc::new(Gauges::new(metrics)),
        }
    }

    /// Where events go, such as a [`Forwarder`]'s.
    pub fn events(self, events: &Events) -> Self {
        Self { events: events.clone(), ..self }
    }

    /// How many objects of a kind are reconciled at once.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// The first and the longest wait after a failure.
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { backoff: (first, longest), ..self }
    }

    /// How far intervals are spread either way; 99 at most.
    pub fn jitter_percentage(self, percentage: u8) -> Self {
        Self { jitter_percentage: percentage.min(99), ..self }
    }

    fn jittered(&self, interval: Duration) -> Duration {
        let spread = f64::from(self.jitter_percentage) / 100.0;
        interval.mul_f64(1.0 + spread * (2.0 * fastrand::f64() - 1.0))
    }
}

impl fmt::Debug for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lifecycle").field("workers", &self.workers).finish_non_exhaustive()
    }
}
