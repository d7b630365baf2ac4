use std::{fmt, sync::Arc};

use kube_manager_cluster::{Cluster, Key};

use crate::{Leadership, TaskContext};

/// What a reconcile gets besides its object. `S` is the controller's [state](crate::Controller::with_state).
pub struct Context<S = ()> {
    pub(super) key: Key,
    pub(super) cluster: Cluster,
    pub(super) state: Arc<S>,
    pub(super) task: TaskContext,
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

    /// See [`TaskContext::leadership`].
    pub fn leadership(&self) -> &Leadership {
        self.task.leadership()
    }

    /// See [`TaskContext::bind`].
    pub fn bind(&self, cluster: &Cluster) -> Cluster {
        self.task.bind(cluster)
    }
}

impl<S> Clone for Context<S> {
    fn clone(&self) -> Self {
        let Self { key, cluster, state, task } = self;
        Self {
            key: key.clone(),
            cluster: cluster.clone(),
            state: state.clone(),
            task: task.clone(),
        }
    }
}

impl<S> fmt::Debug for Context<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("key", &self.key).finish_non_exhaustive()
    }
}
