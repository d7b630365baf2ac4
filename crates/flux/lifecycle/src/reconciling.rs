//! Mounting a controller, and the start and end of an object's life.

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Controller, ErrorKind, Key, Metrics, Source, Strict};
use kube_manager_flux_api::{FluxReport, keys};

use crate::{Events, Lifecycle, managed::Managed, pass::Pass};

/// What a controller does with its [`Lifecycle`].
pub trait Reconciling {
    /// The cluster, as the manager itself.
    fn cluster(&self) -> &Cluster;

    /// Where metrics are registered.
    fn metrics(&self) -> &Metrics;

    /// Where events go.
    fn recorder(&self) -> &Events;

    /// A controller that runs on a change of generation or of any annotation.
    fn controller<K: Managed, S: Send + Sync + 'static>(&self, state: S) -> Controller<K, S>;

    /// How [`controller`](Self::controller) stalls an object that it does not understand.
    fn strict<K: Managed>(&self) -> Strict<K>;

    /// Gives any controller the shared workers, back-off and event source, and no resync.
    fn tune<K, S>(&self, controller: Controller<K, S>) -> Controller<K, S>;

    /// Adds the finalizer and starts a pass. For a suspended object it does all there is to do.
    fn begin<K: Managed>(&self, object: K) -> impl Future<Output = Result<Option<Pass<K>>>> + Send;

    /// Lets a terminating object go.
    fn release<K: Managed>(&self, object: &K) -> impl Future<Output = Result<Action>> + Send;

    /// Removes an object's `_info` series.
    fn forget<K: Managed>(&self, key: &Key);
}

impl Reconciling for Lifecycle {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    fn recorder(&self) -> &Events {
        &self.events
    }

    fn controller<K: Managed, S: Send + Sync + 'static>(&self, state: S) -> Controller<K, S> {
        let source = Source::<K>::from(&self.cluster).filter(|change| {
            change.generation_changed()
                || change.differs(|mut object| object.meta_mut().annotations.take())
        });
        let lifecycle = self.clone();
        self.tune(Controller::new(source)).strict(self.strict::<K>()).with_state(state).on_gone(
            move |_, cx| {
                lifecycle.forget::<K>(cx.key());
                async { Ok(Action::await_change()) }
            },
        )
    }

    fn strict<K: Managed>(&self) -> Strict<K> {
        self.stalling()
    }

    fn tune<K, S>(&self, controller: Controller<K, S>) -> Controller<K, S> {
        controller
            .workers(self.workers)
            .backoff(self.backoff.0, self.backoff.1)
            .resync(Duration::ZERO)
            // Each object states its own limit, which may be longer than any of ours.
            .timeout(Duration::ZERO)
            .event_source(keys::MANAGER)
    }

    async fn begin<K: Managed>(&self, object: K) -> Result<Option<Pass<K>>> {
        let object = self.cluster.add_finalizer(&object, keys::FINALIZER).await?;
        Pass::new(self.clone(), object).unless_suspended().await
    }

    async fn release<K: Managed>(&self, object: &K) -> Result<Action> {
        self.cluster.remove_finalizer(object, keys::FINALIZER).await?;
        self.forget::<K>(&Key::of(object));
        Ok(Action::await_change())
    }

    fn forget<K: Managed>(&self, key: &Key) {
        self.gauges.replace::<K>(key.clone(), None);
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
