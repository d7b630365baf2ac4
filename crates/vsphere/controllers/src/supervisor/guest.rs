//! What the controllers that write to a VSphereCluster's guest cluster do alike.

use std::time::Duration;

use anyhow::Result;
use kube_manager::{Cluster, Controller, NotReady, Outcome};
use kube_manager_vsphere_api::{
    capi as api, conditions::Severity::Warning, supervisor::VSphereCluster,
};

use crate::{
    Provider, capi,
    conditions::{Aspect, Reported, Reporting, requeue_after},
};

/// A controller that shows its outcome in a condition: true, or false for an error with a reason.
///
/// A guest that has stopped responding stays connected until its probes have failed, and each call
/// to it takes its whole time limit. So a reconcile releases its worker before it calls its guest.
pub(super) fn controller(
    provider: &Provider,
    workers: usize,
    aspect: Aspect,
) -> Controller<VSphereCluster> {
    provider
        .controller::<VSphereCluster>(workers, |_| true)
        .triggered_by(provider.connections::<VSphereCluster>())
        .refers_to(provider.cluster_steps(), capi::cluster_keys)
        .reports_with(move |cluster, report| {
            match &report.reason {
                None if report.outcome == Outcome::Ready => cluster.conditions().pass(aspect),
                None => return,
                Some(reason) => cluster.conditions().fail(aspect, reason, Warning, &report.message),
            }
            cluster.summarise(report.generation);
        })
}

/// Waits until the guest is connected.
pub(super) async fn connect(provider: &Provider, object: &VSphereCluster) -> Result<Cluster> {
    let key = capi::cluster_key(object).filter(|_| !capi::is_deleted(object));
    let cluster = capi::get::<api::Cluster>(&provider.home, key.clone()).await?;
    let key =
        cluster.and(key).ok_or_else(|| NotReady::waiting("it has no Cluster, or is deleted"))?;
    provider.pool.get(&key.to_string()).map_err(|why| requeue_after(Duration::from_secs(60), why))
}
