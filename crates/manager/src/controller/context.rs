use std::{fmt, sync::Arc};

use kube_manager_cluster::{Cluster, Key};

use super::pass::Pass;
use crate::workqueue::Status;
use crate::{Leadership, TaskContext};

/// What a reconcile gets besides its object. `S` is the controller's [state](crate::Controller::with_state).
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager::{Action, Context};
/// async fn reconcile(map: ConfigMap, cx: Context<String>) -> anyhow::Result<Action> {
///     let team = [("team".to_owned(), cx.state().clone())];
///     cx.cluster().edit(&map, |map| map.metadata.labels = Some(team.clone().into())).await?;
///     Ok(Action::await_change())
/// }
/// ```
pub struct Context<S = ()> {
    pub(super) key: Key,
    pub(super) cluster: Cluster,
    pub(super) state: Arc<S>,
    pub(super) task: TaskContext,
    pub(super) controller: Arc<Status>,
    pub(super) pass: Arc<Pass>,
    /// Whether the reconciler has chosen the cluster.
    pub(super) is_retargeted: bool,
}

impl<S> Context<S> {
    /// The key being reconciled.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The object's cluster, with the namespace limit that the controller was given.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The controller's own state.
    pub fn state(&self) -> &S {
        &self.state
    }

    /// See [`TaskContext::stopping`].
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + Sync + use<S> {
        self.task.stopping()
    }

    /// Ends once the key has been triggered since this run began, so that another run follows.
    ///
    /// Select on it beside a long wait whose outcome that trigger makes pointless.
    pub fn retriggered(&self) -> impl Future<Output = ()> + Send + use<S> {
        let (controller, key) = (self.controller.clone(), self.key.clone());
        async move {
            loop {
                let triggered = controller.triggered.notified();
                if controller.queue.lock().is_due(&key) {
                    return;
                }
                triggered.await;
            }
        }
    }

    /// Lets other keys have this run's worker, for a run that has little left to do but wait.
    ///
    /// The key still never runs twice at a time. Nothing limits how many runs do this.
    pub fn release_worker(&self) {
        self.controller.queue.lock().release_worker(&self.key);
        self.controller.wake.notify_one();
    }

    /// See [`TaskContext::leadership`].
    pub fn leadership(&self) -> &Leadership {
        self.task.leadership()
    }

    /// See [`TaskContext::bind`].
    pub fn bind(&self, cluster: &Cluster) -> Cluster {
        self.task.bind(cluster)
    }
}

impl<S> Context<S> {
    pub(super) fn without_state(self) -> Context {
        let Self { key, cluster, task, controller, pass, is_retargeted, .. } = self;
        Context { key, cluster, state: Arc::new(()), task, controller, pass, is_retargeted }
    }
}

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        let Self { key, cluster, state, task, controller, pass, is_retargeted } = self;
        Self {
            key: key.clone(),
            cluster: cluster.clone(),
            state: state.clone(),
            task: task.clone(),
            controller: controller.clone(),
            pass: pass.clone(),
            is_retargeted: *is_retargeted,
        }
    }
}

impl<S> fmt::Debug for Context<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("key", &self.key).finish_non_exhaustive()
    }
}
