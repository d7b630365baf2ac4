//! Controllers with one key and no kind.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::{FutureExt, future::BoxFuture};
use kube_manager_cluster::{Cluster, Key, Kind, internal};

use super::{Action, Context, Controller, Primary, action::Next, driver::Driver, load::Reconcile};
use crate::workqueue::{Shape, Status};
use crate::{Task, TaskContext, health::Check};

/// Stands in for the kind of a [`Controller::single`].
#[derive(Debug)]
pub enum Single {}

impl Controller<Single> {
    /// A controller for work that belongs to no object. It has one key, which runs
    /// at the start and on every trigger. `cluster` is the one that its [`Context`] gives.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Node;
    /// # use kube_manager::{Action, Cluster, Context, Controller};
    /// # fn example(home: &Cluster) {
    /// let census = Controller::single("census", home).rerun_on::<Node>(home).run_single(async |cx: Context| {
    ///     let nodes = cx.cluster().list::<Node>().await?.all()?;
    ///     tracing::info!("there are {} nodes", nodes.len());
    ///     Ok(Action::await_change())
    /// });
    /// # }
    /// ```
    pub fn single(name: impl Into<String>, cluster: &Cluster) -> Self {
        let name = name.into();
        let (kind, single) = (Kind::new("", "", ""), Some(Key::named(&name)));
        let driver = Driver {
            name,
            ..Driver::new(Shape {
                kind,
                namespace: None,
                pooled: false,
                by_namespace: false,
                filtered: false,
                single,
            })
        };
        let primary = Primary::Single { cluster: cluster.clone(), readiness_check: None };
        Self::of(primary, driver)
    }
}

impl<S: Send + Sync + 'static> Controller<Single, S> {
    /// Adds a check to `/readyz` that fails until one run has returned neither an
    /// error nor [`Action::retry`]. On a standby it therefore fails.
    pub fn ready_after_first_pass(mut self, check: impl Into<String>) -> Self {
        if let Primary::Single { readiness_check, .. } = &mut self.primary {
            *readiness_check = Some(check.into());
        }
        self
    }

    /// Completes the controller with its reconciler, ready for [`Manager::add`](crate::Manager::add).
    pub fn run_single<F>(self, reconcile: impl Fn(Context<S>) -> F + Send + Sync + 'static) -> Task
    where
        F: Future<Output = Result<Action>> + Send + 'static,
    {
        let Self { primary, mut driver, state, wiring, problem, every_replica, .. } = self;
        driver.queue.ignores_own_writes = wiring.ignores_own_writes.unwrap_or(false);
        let Primary::Single { cluster, readiness_check } = primary else {
            unreachable!("Single is no Object")
        };
        let passed = Arc::new(AtomicBool::new(false));
        let runner = Runner {
            cluster: internal::any_kind(&cluster),
            state: Arc::new(state),
            reconcile: Box::new(move |cx| reconcile(cx).boxed()),
            passed: passed.clone(),
        };
        let mut task = driver.into_task(Arc::new(runner), problem, every_replica);
        let name = task.name.clone();
        let check: Check = Box::new(move || {
            ensure!(passed.load(Ordering::Relaxed), "controller {name} has not completed a pass");
            Ok(())
        });
        task.readiness = readiness_check.map(|name| (name, check));
        task.clusters.push(cluster);
        task
    }
}

type Reconciler<S> = dyn Fn(Context<S>) -> BoxFuture<'static, Result<Action>> + Send + Sync;

struct Runner<S> {
    cluster: Cluster,
    state: Arc<S>,
    reconcile: Box<Reconciler<S>>,
    passed: Arc<AtomicBool>,
}

#[async_trait]
impl<S: Send + Sync + 'static> Reconcile for Runner<S> {
    async fn reconcile(
        &self,
        key: &Key,
        _: Option<&Cluster>,
        task: &TaskContext,
        controller: &Arc<Status>,
    ) -> Result<Action> {
        let cx = Context {
            key: key.clone(),
            cluster: task.bind(&self.cluster),
            state: self.state.clone(),
            task: task.clone(),
            controller: controller.clone(),
            pass: Arc::default(),
            is_retargeted: false,
        };
        let pass = cx.pass.clone();
        let action = pass.conclude((self.reconcile)(cx).await)?;
        self.passed.fetch_or(!matches!(action, Action(Next::Retry)), Ordering::Relaxed);
        Ok(action)
    }
}
