//! What the controllers that write to a VSphereCluster's guest cluster do alike.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use kube_manager::{Action, Cluster, Controller, Key};
use kube_manager_vsphere_api::{conditions::Severity::Warning, supervisor::VSphereCluster};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Provider, capi, commit::conclude};

/// How many passes may wait for their guests, beside those that are at work.
const WAITING: usize = 1000;

/// A controller's share of the management cluster.
///
/// A guest that has stopped answering stays connected until its probes have failed, and each
/// call to it takes its whole time limit. So a pass counts as a worker only until it calls its guest.
pub(super) struct Visits {
    pub(super) provider: Provider,
    workers: Semaphore,
}

/// A pass with a connected guest.
pub(super) struct Visit<'a> {
    guest: Cluster,
    worker: SemaphorePermit<'a>,
}

impl Visit<'_> {
    /// Gives the guest, and the worker to another pass.
    pub(super) fn enter(self) -> Cluster {
        drop(self.worker);
        self.guest
    }
}

impl Visits {
    pub(super) fn new(provider: &Provider, workers: usize) -> Self {
        let workers = Semaphore::new(workers.clamp(1, Semaphore::MAX_PERMITS));
        Self { provider: provider.clone(), workers }
    }

    /// A controller that a Cluster's pause and its connection wake.
    pub(super) fn controller(&self, name: &str) -> Controller<VSphereCluster> {
        let provider = &self.provider;
        let by_cluster = capi::by_cluster::<VSphereCluster>(provider);
        let connections = provider.pool.changes().flat_map({
            let by_cluster = by_cluster.clone();
            move |name| stream::iter(by_cluster.known_keys(&name))
        });
        provider
            .controller(self.workers.available_permits() + WAITING)
            .named(name)
            .triggered_by(connections)
            .watches(capi::cluster_steps(provider), move |cluster| {
                by_cluster.known_keys(&Key::of(cluster).to_string())
            })
    }

    /// Does `work` if the guest is connected, and reports on it in a condition.
    pub(super) async fn visit<'a, F: Future<Output = Result<()>>>(
        &'a self,
        key: Key,
        (type_, failure): (&str, &str),
        work: impl FnOnce(Visit<'a>) -> F,
    ) -> Result<Action> {
        let (provider, worker) = (&self.provider, self.workers.acquire().await?);
        // It may have been paused or deleted during the wait.
        let Some(before) = &provider.home.get::<VSphereCluster>(key).await? else {
            return Ok(Action::await_change());
        };
        let cluster = capi::cluster_of(&provider.home, before).await?;
        let is_wanted = before.metadata.deletion_timestamp.is_none()
            && !provider.leaves_alone(before, cluster.as_ref());
        let Some(cluster) = cluster.filter(|_| is_wanted) else {
            return Ok(Action::await_change());
        };
        let Ok(guest) = provider.workload(&cluster) else {
            return Ok(Action::requeue(Duration::from_secs(60)));
        };
        let (outcome, mut after) = (work(Visit { guest, worker }).await, before.clone());
        match &outcome {
            Ok(()) => after.status.conditions.pass(type_),
            Err(error) => {
                after.status.conditions.fail(type_, failure, Warning, format!("{error:#}"))
            }
        }
        conclude(&provider.home, (before, &after), outcome.map(|()| Action::await_change())).await
    }
}
