//! How the controllers of the three kinds are declared.

use std::time::Duration;

use kube::{ResourceExt, core::DynamicObject};
use kube_manager::{Action, Cluster, Controller, IgnoreNotFound, Key, Source, Stall, Strict};
use kube_manager_cluster::internal::plan;
use kube_manager_flux_api::{FluxReport, keys};
use serde_json::{from_value, json};

use super::{Lifecycle, Managed, Notice};

impl Lifecycle {
    /// A controller that runs on a change of generation or of any annotation.
    pub(crate) fn controller<K: Managed>(&self) -> Controller<K> {
        let source = Source::<K>::from(&self.cluster).filter(|change| {
            change.generation_changed()
                || change.differs(|mut object| object.meta_mut().annotations.take())
        });
        let (gauges, of_moved) = (self.gauges.clone(), self.gauges.clone());
        self.tune(Controller::new(source))
            .strict(self.strict::<K>())
            // A set may apply its own spec, or what it copies from.
            .ignores_own_writes(false)
            .on_moved(move |key| of_moved.replace::<K>(key.clone(), None))
            .on_gone(move |_, cx| {
                gauges.replace::<K>(cx.key().clone(), None);
                async { Ok(Action::await_change()) }
            })
    }

    /// Gives any controller the shared workers, back-off and event source, and no resync.
    pub(crate) fn tune<K, S>(&self, controller: Controller<K, S>) -> Controller<K, S> {
        controller
            .workers(self.workers)
            .backoff(self.backoff.0, self.backoff.1)
            .resync(Duration::ZERO)
            // Each object states its own limit, which may be longer than any of ours.
            .timeout(Duration::ZERO)
            .event_source(keys::MANAGER)
    }

    /// A stalled object that is deleted prunes nothing, like a suspended one: the field that we
    /// do not know may be one that says what to keep.
    pub(crate) fn strict<K: Managed>(&self) -> Strict<K> {
        let (enums, lifecycle) = (K::ENUMS.iter(), self.clone());
        let strict =
            enums.fold(Strict::new(), |it, (path, values)| it.one_of(path, values.to_vec()));
        strict.on_stall(move |object, stall| lifecycle.announce::<K>(object, stall))
    }

    fn announce<K: Managed>(&self, object: &DynamicObject, stall: &Stall) {
        self.events.forward::<K>(object, Notice::warning(stall.reason(), stall.message()));
        // Without its spec it decodes, whatever that holds.
        let specless = json!({"metadata": object.metadata, "status": object.data["status"]});
        match from_value::<K>(json!(object)).or_else(|_| from_value(specless)) {
            Ok(object) => self.gauges.show(&object),
            Err(_) => self.gauges.replace::<K>(Key::of(object), None),
        }
    }
}

/// Has the FluxReport in `namespace` computed again. A failure is only logged.
pub(crate) async fn request_report(cluster: &Cluster, namespace: &str) {
    // A request is a change each time, so a plan with it would never end. It runs the report anyway.
    if plan::is_on() {
        return;
    }
    let mut report = FluxReport::new(keys::SINGLETON, Default::default());
    report.metadata.namespace = Some(namespace.to_owned());
    let requested = cluster.edit(&report, |report| {
        let last = report.annotations().get(keys::REQUESTED_AT).and_then(|at| at.parse().ok());
        // A second request within one second must still be a change.
        let at = jiff::Timestamp::now().as_second().max(last.unwrap_or(0_i64).saturating_add(1));
        report.annotations_mut().insert(keys::REQUESTED_AT.into(), at.to_string());
    });
    // One that is absent is about to be created, and then computed anyway.
    if let Err(error) = requested.await.ignore_not_found() {
        tracing::warn!("cannot request a report: {error}");
    }
}
