//! The typed end of a controller: from a key to a call of the author's function.

use std::{
    any::TypeId,
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use async_trait::async_trait;
use kube_manager_cluster::{
    Cluster, ErrorKind, Key, Object, Watch,
    internal::{self, Scope, Undecoded, Whereabouts},
};

use super::{
    Action, Context, Gone, Handler, Source,
    driver::Driver,
    pass::{Owner, Pass, Steps, Wiring},
    source::Origin,
    strict::{Admitted, Gate},
    terminal,
};
use crate::workqueue::Status;
use crate::{Shard, TaskContext};

/// All that the driver knows of `K` and `S`, which keeps it from being compiled once per kind.
#[async_trait]
pub(crate) trait Reconcile: Send + Sync {
    async fn reconcile(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Arc<Status>,
    ) -> Result<Action>;

    /// Reports a reconcile that panicked or overran its time.
    async fn abandoned(
        &self,
        _key: &Key,
        _member: Option<&Cluster>,
        _task: &TaskContext,
        _controller: &Status,
        error: anyhow::Error,
    ) -> Result<Action> {
        Err(error)
    }
}

pub(super) struct Loader<K, S> {
    source: Source<K>,
    /// The watch, unless there is one in each cluster of a pool.
    only: OnceLock<Watch<K>>,
    shard: Option<Shard>,
    gate: Gate,
    state: Arc<S>,
    reconcile: Box<Handler<K, S>>,
    gone: Option<Box<Handler<Gone, S>>>,
    steps: Steps<K, S>,
    wiring: Arc<Wiring>,
}

type Handlers<K, S> = (Box<Handler<K, S>>, Option<Box<Handler<Gone, S>>>);

impl<K: Object, S> Loader<K, S> {
    pub(super) fn new(
        source: Source<K>,
        driver: &Driver,
        state: S,
        (reconcile, gone): Handlers<K, S>,
        (steps, wiring): (Steps<K, S>, Wiring),
    ) -> Self {
        let shard = driver.shard.clone();
        let finalizer = steps.finalizer.as_ref().map(|(name, _)| name.clone());
        let gate = Gate::new::<K>(driver.strictness.clone(), &driver.shape.kind, finalizer);
        let only = OnceLock::new();
        let (state, wiring) = (Arc::new(state), Arc::new(wiring));
        Self { source, only, shard, gate, state, reconcile, gone, steps, wiring }
    }

    fn watch_in(&self, member: Option<&Cluster>, controller: &Status) -> Cow<'_, Watch<K>> {
        let watch =
            || self.source.share(member, self.shard.as_ref().map(|it| &it.selector), controller);
        match self.source.origin {
            Origin::One(_) => Cow::Borrowed(self.only.get_or_init(watch)),
            Origin::Each(_) => Cow::Owned(watch()),
        }
    }
}

#[async_trait]
impl<K: Object, S: Send + Sync + 'static> Reconcile for Loader<K, S> {
    async fn reconcile(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Arc<Status>,
    ) -> Result<Action> {
        let watch = &*self.watch_in(member, controller);
        let context = |task: TaskContext, stored: Option<Undecoded>| {
            let owner = stored.map(|stored| Owner {
                cluster: task.bind(watch.cluster()).of_kind(stored.kind().clone()),
                member: controller.shape.member(key).map(Into::into),
                view: TypeId::of::<K>(),
                stored,
            });
            Context {
                key: key.clone(),
                cluster: task.bind(&internal::any_kind(watch.cluster())),
                state: self.state.clone(),
                task,
                controller: controller.clone(),
                pass: Pass::new(&self.wiring, owner),
                is_retargeted: false,
            }
        };

        let stored = match Undecoded::get(watch, key).await {
            Err(error) if error.kind() == ErrorKind::Config => return Err(terminal(error)),
            stored => stored?,
        };
        let hand_over = controller
            .hand_over
            .get()
            .map(|it| (it, watch.cluster().of_kind(controller.shape.kind.clone())));
        let Some(stored) = stored else {
            let mut action = Action::await_change();
            if let Some(handler) = &self.gone {
                let gone = match internal::whereabouts(watch, key).await? {
                    Whereabouts::Nowhere => Gone::Deleted,
                    Whereabouts::Outside => Gone::Left,
                    Whereabouts::Arriving => return Ok(action),
                };
                let cx = context(task.clone(), None);
                action = cx.pass.conclude(handler(gone, cx.clone()).await)?;
            }
            if let Some((hand_over, cluster)) =
                hand_over.filter(|_| action == Action::await_change())
            {
                Box::pin(hand_over.release(&cluster, key)).await?;
            }
            return Ok(action);
        };
        if let Some((hand_over, cluster)) = hand_over
            && let Some(again) = Box::pin(hand_over.claim(&cluster, stored.metadata())).await?
        {
            return Ok(Action::requeue(again));
        }

        let decoded = stored.decode::<K>();
        if decoded.is_err() || !self.gate.knows(&stored) {
            let (cluster, failure) = (task.bind(watch.cluster()), decoded.as_ref().err());
            match Box::pin(self.gate.examine(&cluster, &stored, failure.cloned())).await? {
                Admitted::Yes => {}
                Admitted::Handled(action) => return Ok(action),
                // The repair is a trigger, unless a filter hides it.
                Admitted::No(error) if self.source.has_filter() => return Err(error),
                Admitted::No(error) => return Err(terminal(error)),
            }
        }
        let object = decoded?;
        match self.shard.as_ref().and_then(|shard| shard.inheritance(object.meta())) {
            None => {
                self.steps.run(object, context(task.clone(), Some(stored)), &self.reconcile).await
            }
            Some(inheritance) => {
                let scope =
                    Scope { inheritance: Some(Arc::new(inheritance)), ..task.scope().clone() };
                let cx = context(task.within(scope.clone()), Some(stored));
                Box::pin(scope.enter(self.steps.run(object, cx, &self.reconcile))).await
            }
        }
    }

    async fn abandoned(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Status,
        error: anyhow::Error,
    ) -> Result<Action> {
        let watch = self.watch_in(member, controller);
        if self.steps.is_reported()
            && let Ok(Some(stored)) = Undecoded::get(&watch, key).await
        {
            let cluster = task.bind(watch.cluster()).of_kind(stored.kind().clone());
            let owner = Owner { stored, view: TypeId::of::<K>(), cluster, member: None };
            return self.steps.report(&Pass::new(&self.wiring, Some(owner)), Err(error)).await;
        }
        Err(error)
    }
}
