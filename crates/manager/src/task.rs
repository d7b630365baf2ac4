use std::{fmt, sync::Arc};

use anyhow::{Result, bail};
use futures::{FutureExt, future::BoxFuture};
use kube_manager_cluster::{
    Cluster, Pool,
    internal::{self, Fence, Scope},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Leadership, Metrics, Shard, health::Check, needs::Need, overview::Overview, workqueue,
};

/// Work that a [`Manager`](crate::Manager) runs: a controller, or any async function.
///
/// A task that returns an error or panics stops the manager; one that returns
/// `Ok` is simply done. When the manager stops, it [tells](TaskContext::stopping)
/// each task, and drops those that outlast the grace period.
///
/// ```
/// # use kube_manager::Task;
/// let greeter = Task::leader("greeter", async |cx| {
///     tracing::info!("this replica leads");
///     cx.stopping().await;
///     Ok(())
/// });
/// ```
#[must_use = "a task does nothing until it is added to a manager"]
pub struct Task {
    pub(crate) name: String,
    pub(crate) leader_only: bool,
    /// Whether it is a controller that replicas may share by slots.
    pub(crate) takes_slots: bool,
    pub(crate) shard: Option<Shard>,
    /// Tells its clusters which watches it will start.
    pub(crate) announce: Option<Box<dyn FnOnce() + Send>>,
    pub(crate) event_source: Option<String>,
    pub(crate) body: Box<dyn FnOnce(TaskContext) -> BoxFuture<'static, Result<()>> + Send>,
    /// What the diagnostics should show on this task's account.
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) pools: Vec<Pool>,
    pub(crate) controller: Option<Arc<workqueue::Status>>,
    /// What it needs of RBAC, as far as its wiring shows.
    pub(crate) needs: Vec<Need>,
    /// A readiness check that the task satisfies, and its name.
    pub(crate) readiness: Option<(String, Check)>,
    /// Bad wiring, which the manager reports when it starts.
    pub(crate) problem: Option<String>,
}

impl Task {
    /// A task that starts when this replica is elected, or at once without an election.
    ///
    /// Whatever it writes through any [`Cluster`] is fenced.
    pub fn leader<F>(
        name: impl Into<String>,
        body: impl FnOnce(TaskContext) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self::new(name.into(), true, body)
    }

    /// A task that runs whether or not this replica leads.
    pub fn every_replica<F>(
        name: impl Into<String>,
        body: impl FnOnce(TaskContext) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self::new(name.into(), false, body)
    }

    pub(crate) fn new<F>(
        name: String,
        leader_only: bool,
        body: impl FnOnce(TaskContext) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self {
            name,
            leader_only,
            takes_slots: false,
            shard: None,
            announce: None,
            event_source: None,
            body: Box::new(|cx| body(cx).boxed()),
            clusters: Vec::new(),
            pools: Vec::new(),
            controller: None,
            needs: Vec::new(),
            readiness: None,
            problem: None,
        }
    }

    /// Makes it known to its manager, unless it is badly wired.
    pub(crate) fn report_to(&self, overview: &Overview) -> Result<()> {
        if let Some(problem) = &self.problem {
            bail!("controller {}: {problem}", self.name);
        }
        overview.admit(self.controller.as_ref(), &self.clusters, &self.pools)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A running [`Task`]'s link to its manager.
#[derive(Clone)]
pub struct TaskContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) scope: Scope,
    pub(crate) leadership: Leadership,
    /// Fires when a reconcile's slot is to go to another replica.
    pub(crate) leaving: Option<CancellationToken>,
}

/// What all of a manager's tasks share.
pub(crate) struct Shared {
    pub(crate) stop: CancellationToken,
    pub(crate) metrics: Metrics,
    /// Running reconciles. Dropping their controller aborts them, but does not wait for them.
    pub(crate) reconciles: TaskTracker,
}

impl TaskContext {
    /// Ends when the manager begins to stop. Work under way may then use the grace period.
    ///
    /// In a reconcile it also ends when the key's [slot](crate::Manager::slots) is to move.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + Sync + use<> {
        let (stop, leaving) = (self.shared.stop.clone(), self.leaving.clone());
        async move {
            match leaving {
                Some(leaving) => _ = leaving.run_until_cancelled(stop.cancelled()).await,
                None => stop.cancelled().await,
            }
        }
    }

    /// What effects outside Kubernetes must check. For work on every replica, it
    /// lasts until the manager has stopped.
    pub fn leadership(&self) -> &Leadership {
        &self.leadership
    }

    /// A handle that acts for this task wherever it goes.
    ///
    /// What is handed to `tokio::spawn` counts as the leader's work. With such a handle, it
    /// keeps this task's source of events and, if this task runs on every replica, may too.
    pub fn bind(&self, cluster: &Cluster) -> Cluster {
        internal::bind(cluster, self.scope.clone())
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.shared.metrics
    }

    pub(crate) fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The same task behind a slot's fence.
    pub(crate) fn behind(&self, fence: &Arc<Fence>, leaving: &CancellationToken) -> Self {
        let scope = Scope { fence: Some(fence.clone()), ..self.scope.clone() };
        let (leadership, leaving) = (Leadership::new(fence.clone()), Some(leaving.clone()));
        Self { shared: self.shared.clone(), scope, leadership, leaving }
    }

    pub(crate) fn within(&self, scope: Scope) -> Self {
        Self { scope, ..self.clone() }
    }
}

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskContext").finish_non_exhaustive()
    }
}
