//! The typed end of a controller: from a key to a call of the author's function.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use kube_manager_cluster::{
    Cluster, ErrorKind, Key, Object, Watch,
    internal::{self, Scope, Undecoded, Whereabouts},
};

use super::{
    Action, Context, Gone, Handler, Source, Status,
    driver::Driver,
    source::Origin,
    strict::{Admitted, Gate},
    terminal,
};
use crate::{Shard, TaskContext};

/// All that the driver knows of `K` and `S`, which keeps it from being compiled once per kind.
#[async_trait]
pub(super) trait Reconcile: Send + Sync {
    async fn reconcile(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
        controller: &Arc<Status>,
    ) -> Result<Action>;
}

pub(super) struct Loader<K, S> {
    source: Source<K>,
    /// The watch, unless there is one in each cluster of a pool.
    only: Option<Watch<K>>,
    shard: Option<Shard>,
    gate: Gate,
    state: Arc<S>,
    reconcile: Box<Handler<K, S>>,
    gone: Option<Box<Handler<Gone, S>>>,
}

impl<K: Object, S> Loader<K, S> {
    pub(super) fn new(
        source: Source<K>,
        driver: &Driver,
        state: S,
        reconcile: Box<Handler<K, S>>,
        gone: Option<Box<Handler<Gone, S>>>,
    ) -> Self {
        let shard = driver.shard.clone();
        let gate = Gate::new::<K>(driver.strictness.clone(), &driver.shape.kind);
        let selector = shard.as_ref().map(|shard| &shard.selector);
        let only = matches!(source.origin, Origin::One(_)).then(|| source.watch(None, selector));
        Self { source, only, shard, gate, state: Arc::new(state), reconcile, gone }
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
        let in_member;
        let watch = match &self.only {
            Some(watch) => watch,
            None => {
                in_member = self.source.watch(member, self.shard.as_ref().map(|s| &s.selector));
                &in_member
            }
        };
        let context = |task: TaskContext| Context {
            key: key.clone(),
            cluster: task.bind(&internal::any_kind(watch.cluster())),
            state: self.state.clone(),
            task,
            controller: controller.clone(),
        };

        let running = match (Undecoded::get(watch, key).await, &self.gone) {
            (Ok(Some(stored)), _) => {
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
                    None => (self.reconcile)(object, context(task.clone())),
                    Some(inheritance) => {
                        let inheritance = Some(Arc::new(inheritance));
                        let scope = Scope { inheritance, ..task.scope().clone() };
                        let running = (self.reconcile)(object, context(task.within(scope.clone())));
                        Box::pin(scope.enter(running))
                    }
                }
            }
            (Ok(None), None) => return Ok(Action::await_change()),
            (Ok(None), Some(handler)) => match internal::whereabouts(watch, key).await? {
                Whereabouts::Nowhere => handler(Gone::Deleted, context(task.clone())),
                Whereabouts::Outside => handler(Gone::Left, context(task.clone())),
                Whereabouts::Arriving => return Ok(Action::await_change()),
            },
            (Err(error), _) if error.kind() == ErrorKind::Config => return Err(terminal(error)),
            (Err(error), _) => return Err(error.into()),
        };
        running.await
    }
}
