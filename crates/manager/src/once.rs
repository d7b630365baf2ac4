//! One pass over one object, for tests.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use futures::{channel::oneshot, stream};
use kube_manager_cluster::{Cluster, Key, Object, internal};
use parking_lot::Mutex;

use crate::{
    Action, Context, Controller, Manager, Report, TaskContext, controller::Reconcile,
    workqueue::Status,
};

/// For the watches to sync and the pass to end.
const LIMIT: Duration = Duration::from_secs(60);

impl<K: Object, S: Send + Sync + 'static> Controller<K, S> {
    /// Runs one whole pass over one object, without an election, and says how that ended.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::ConfigMap;
    /// # use kube_manager::{Action, Cluster, Context, Controller, Outcome};
    /// # async fn reconcile(_: ConfigMap, _: Context) -> anyhow::Result<Action> { Ok(Action::await_change()) }
    /// # async fn test(home: Cluster) -> anyhow::Result<()> {
    /// let report = Controller::<ConfigMap>::new(&home).run_once(("shop", "web"), reconcile).await?;
    /// assert_eq!(report.outcome, Outcome::Ready);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// For bad wiring, or if the pass has not ended within a minute. Its own error is in the report.
    pub async fn run_once<F>(
        self,
        key: impl Into<Key>,
        reconcile: impl Fn(K, Context<S>) -> F + Send + Sync + 'static,
    ) -> Result<Report>
    where
        F: Future<Output = Result<Action>> + Send + 'static,
    {
        let (key, (sender, ended)) = (key.into(), oneshot::channel());
        let once = |inner| -> Arc<dyn Reconcile> {
            let (has_begun, ended) = (Mutex::new(false), Mutex::new(Some(sender)));
            Arc::new(Once { inner, key: key.clone(), has_begun, ended })
        };
        let task = self.triggered_by(stream::iter([key.clone()])).complete(reconcile, once);
        // The name is part of the children's labels.
        let name = task.clusters.first().map_or("kube-manager", internal::field_manager).to_owned();
        let mut report = None;
        let until = async { report = tokio::time::timeout(LIMIT, ended).await.ok() };
        Manager::new(name).add(task).run_until(until).await?;
        report.and_then(Result::ok).with_context(|| {
            format!("no pass over {key} ended within {LIMIT:?}; the log says what it waited for")
        })
    }
}

struct Once {
    inner: Arc<dyn Reconcile>,
    key: Key,
    has_begun: Mutex<bool>,
    ended: Mutex<Option<oneshot::Sender<Report>>>,
}

impl Once {
    fn end(&self, result: &Result<Action>) -> Result<Action> {
        if let Some(ended) = self.ended.lock().take() {
            // Nobody listens after the time limit.
            let _ = ended.send(Report::of(result));
        }
        Ok(Action::await_change())
    }
}

#[async_trait]
impl Reconcile for Once {
    async fn reconcile(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Arc<Status>,
    ) -> Result<Action> {
        if *key != self.key || std::mem::replace(&mut *self.has_begun.lock(), true) {
            return Ok(Action::await_change());
        }
        self.end(&self.inner.reconcile(key, member, task, controller).await)
    }

    async fn abandoned(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Status,
        error: anyhow::Error,
    ) -> Result<Action> {
        self.end(&self.inner.abandoned(key, member, task, controller, error).await)
    }
}
