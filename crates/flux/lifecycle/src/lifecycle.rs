//! Mounting a controller, and the start and end of an object's life.

use std::{fmt, sync::Arc, time::Duration};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Controller, ErrorKind, Key, Metrics, Source};
use kube_manager_flux_api::{FluxReport, keys};

use crate::{Events, Managed, Pass, gauges::Gauges};

/// The settings and services that the controllers share. Clones are cheap.
#[derive(Clone)]
#[must_use]
pub struct Lifecycle {
    pub(crate) cluster: Cluster,
    pub(crate) events: Events,
    pub(crate) gauges: Arc<Gauges>,
    workers: usize,
    backoff: (Duration, Duration),
    jitter_percentage: u8,
}

impl Lifecycle {
    /// With 10 workers a controller, a back-off from 750 ms to 15 min, and 5 % of jitter.
    pub fn new(cluster: &Cluster, metrics: &Metrics, events: Events) -> Self {
        Self {
            cluster: cluster.clone(),
            events,
            gauges: Arc::new(Gauges::new(metrics)),
            workers: 10,
            backoff: (Duration::from_millis(750), Duration::from_secs(15 * 60)),
            jitter_percentage: 5,
        }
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

    /// The cluster, as the manager itself.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Where events go.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// A controller that runs on a change of generation or of any annotation.
    ///
    /// Whoever gives it another `on_gone` must [`forget`](Self::forget) the key there.
    pub fn controller<K: Managed, S: Send + Sync + 'static>(&self, state: S) -> Controller<K, S> {
        let source = Source::<K>::from(&self.cluster).filter(|change| {
            change.generation_changed()
                || change.differs(|mut object| object.meta_mut().annotations.take())
        });
        let lifecycle = self.clone();
        self.tune(Controller::new(source)).with_state(state).on_gone(move |_, cx| {
            lifecycle.forget::<K>(cx.key());
            async { Ok(Action::await_change()) }
        })
    }

    /// Gives any controller the shared workers, back-off and event source, and no resync.
    pub fn tune<K, S>(&self, controller: Controller<K, S>) -> Controller<K, S> {
        controller
            .workers(self.workers)
            .backoff(self.backoff.0, self.backoff.1)
            .resync(Duration::ZERO)
            .event_source(keys::MANAGER)
    }

    /// Adds the finalizer and starts a pass. For a suspended object it does all there is to do.
    pub async fn begin<K: Managed>(&self, object: K) -> Result<Option<Pass<K>>> {
        let object = self.cluster.add_finalizer(&object, keys::FINALIZER).await?;
        Pass::new(self.clone(), object).unless_suspended().await
    }

    /// Lets a terminating object go.
    pub async fn release<K: Managed>(&self, object: &K) -> Result<Action> {
        self.cluster.remove_finalizer(object, keys::FINALIZER).await?;
        self.forget::<K>(&Key::of(object));
        Ok(Action::await_change())
    }

    /// Removes an object's `_info` series.
    pub fn forget<K: Managed>(&self, key: &Key) {
        self.gauges.replace::<K>(key.clone(), None);
    }

    pub(crate) fn jittered(&self, interval: Duration) -> Duration {
        let spread = f64::from(self.jitter_percentage) / 100.0;
        interval.mul_f64(1.0 + spread * (2.0 * fastrand::f64() - 1.0))
    }
}

impl fmt::Debug for Lifecycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lifecycle").field("workers", &self.workers).finish_non_exhaustive()
    }
}

/// Has the FluxReport in `namespace` computed again. A failure is only logged.
pub async fn request_report(cluster: &Cluster, namespace: &str) {
    let mut report = FluxReport::new(keys::SINGLETON, Default::default());
    report.metadata.namespace = Some(namespace.to_owned());
    let requested = cluster.edit(&report, |report| {
        let last = report.annotations().get(keys::REQUESTED_AT).and_then(|at| at.parse().ok());
        // A second request within one second must still be a change.
        let at = jiff::Timestamp::now().as_second().max(last.unwrap_or(0_i64).saturating_add(1));
        report.annotations_mut().insert(keys::REQUESTED_AT.into(), at.to_string());
    });
    match requested.await {
        // Its controller creates it, and then computes it anyway.
        Err(error) if error.kind() != ErrorKind::NotFound => {
            tracing::warn!("cannot request a report: {error}");
        }
        _ => {}
    }
}
