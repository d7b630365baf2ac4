//! The pass around a reconciler: the finalizer before it, and pruning and one status write after.

mod children;
mod indexes;
mod marks;
mod prune;
mod references;
mod replay;
mod rollout;
mod status;

use std::{any::TypeId, collections::HashSet, sync::Arc, time::Duration};

use anyhow::Result;
use futures::{FutureExt, future::BoxFuture};
use kube::{
    ResourceExt,
    core::{DynamicObject, PartialObjectMeta},
};
use kube_manager_cluster::{Cluster, IgnoreNotFound, Key, Kind, Object, internal::Undecoded};
use parking_lot::Mutex;

use self::status::{Observer, Reporter};
pub use self::{children::ChildOptions, rollout::RolledBy, status::Draft};
pub(super) use self::{children::Declared, marks::is_children_finalizer, references::Reference};
use super::{Action, Context, Controller, Handler, Outcome, Report, outcome::combine};

/// The metadata of an object of any kind.
type Meta = PartialObjectMeta<DynamicObject>;
type Hook<K, S, T> = Box<dyn Fn(K, Context<S>) -> BoxFuture<'static, Result<T>> + Send + Sync>;

/// What a controller has declared about other objects.
#[derive(Default)]
pub(super) struct Wiring {
    pub(super) children: Vec<Declared>,
    pub(super) references: Vec<Reference>,
    /// Whether anyone hears of the children's health.
    pub(super) is_reported: bool,
    pub(super) ignores_own_writes: Option<bool>,
}

/// What a controller has declared about its own objects.
pub(super) struct Steps<K, S> {
    only: Option<Hook<K, S, bool>>,
    pub(super) finalizer: Option<(String, Hook<K, S, ()>)>,
    reporter: Option<Reporter<K>>,
    pub(super) observers: Vec<Observer<K>>,
}

/// One reconcile, as its context sees it.
#[derive(Default)]
pub(super) struct Pass {
    wiring: Arc<Wiring>,
    /// `None` for a key without an object.
    owner: Option<Owner>,
    notes: Mutex<Notes>,
}

/// The object that is reconciled.
pub(super) struct Owner {
    pub(super) stored: Undecoded,
    pub(super) view: TypeId,
    /// For its kind, and within the reconcile's fence.
    pub(super) cluster: Cluster,
    /// The member of the controller's pool that it is in.
    pub(super) member: Option<Arc<str>>,
}

#[derive(Default)]
struct Notes {
    /// The errors that the reconciler went on after.
    errors: Vec<anyhow::Error>,
    /// Changes to the object that are yet to be written, each as its state before and after.
    changes: Vec<status::Edit>,
    /// Whether one of them makes a new generation, on which nothing has reported yet.
    has_changed_spec: bool,
    /// The children that it asked for, by kind, server and key.
    wanted: HashSet<(Kind, String, Key)>,
    /// What the children that are not ready are doing.
    unhealthy: Vec<anyhow::Error>,
}

impl Pass {
    pub(super) fn new(wiring: &Arc<Wiring>, owner: Option<Owner>) -> Arc<Self> {
        Arc::new(Self { wiring: wiring.clone(), owner, notes: Mutex::default() })
    }

    /// A reconciler's result together with the errors that it went on after.
    pub(super) fn conclude(&self, result: Result<Action>) -> Result<Action> {
        let errors = std::mem::take(&mut self.notes.lock().errors);
        if errors.is_empty() { result } else { combine(errors, result) }
    }

    fn owner(&self) -> Result<&Owner> {
        self.owner
            .as_ref()
            .ok_or_else(|| super::terminal(anyhow::anyhow!("this key has no object")))
    }
}

impl<K, S> Default for Steps<K, S> {
    fn default() -> Self {
        Self { only: None, finalizer: None, reporter: None, observers: Vec::new() }
    }
}

impl<K: 'static> Steps<K, ()> {
    pub(super) fn with_state<S>(self) -> Steps<K, S> {
        fn stateless<K: 'static, S, T: 'static>(hook: Hook<K, (), T>) -> Hook<K, S, T> {
            Box::new(move |object, cx| hook(object, cx.without_state()))
        }
        let Self { only, finalizer, reporter, observers } = self;
        let finalizer = finalizer.map(|(name, hook)| (name, stateless(hook)));
        Steps { only: only.map(stateless), finalizer, reporter, observers }
    }
}

impl<K: Object, S: Send + Sync + 'static> Steps<K, S> {
    pub(super) fn is_reported(&self) -> bool {
        self.reporter.is_some() || !self.observers.is_empty()
    }

    pub(super) fn writes(&self) -> bool {
        self.reporter.is_some() || self.finalizer.is_some()
    }

    pub(super) async fn run(
        &self,
        mut object: K,
        cx: Context<S>,
        reconcile: &Handler<K, S>,
    ) -> Result<Action> {
        let (pass, owner) = (&*cx.pass, cx.pass.owner()?);
        if let Some(only) = &self.only
            && !only(owner.stored.decode()?, cx.clone()).await?
        {
            return Ok(Action::await_change());
        }
        if object.meta().deletion_timestamp.is_some() {
            return Box::pin(self.finalize(object, &cx, reconcile)).await;
        }
        if let Some((name, _)) = &self.finalizer
            && !object.finalizers().contains(name)
        {
            let generation = object.meta().generation;
            object = match Box::pin(marks::add_finalizer(&owner.cluster, &object, name)).await {
                Ok(held) if held.meta().generation == generation => held,
                // That spec has not been checked for unknown fields.
                Ok(_) => return Ok(Action::requeue(Duration::ZERO)),
                Err(error) => return Box::pin(self.report(pass, Err(error))).await,
            };
        }

        let mut result = pass.conclude(reconcile(object, cx.clone()).await);
        if !pass.wiring.children.is_empty() && Report::of(&result).outcome == Outcome::Ready {
            result = Box::pin(prune::unwanted(&cx)).await.and(result);
        }
        if !self.is_reported() && pass.notes.lock().changes.is_empty() {
            return result;
        }
        Box::pin(self.report(pass, result)).await
    }

    /// The pass over an object that is being deleted.
    async fn finalize(
        &self,
        object: K,
        cx: &Context<S>,
        reconcile: &Handler<K, S>,
    ) -> Result<Action> {
        let (pass, owner) = (&*cx.pass, cx.pass.owner()?);
        let result = match &self.finalizer {
            Some((name, clean_up)) if object.finalizers().contains(name) => {
                clean_up(object, cx.clone()).await.map(|()| Action::await_change())
            }
            Some(_) => Ok(Action::await_change()),
            // It may hold a finalizer by itself.
            None => reconcile(object, cx.clone()).await,
        };
        let mut result = pass.conclude(result);
        // A clean-up may need the children. A reconciler that fails must not keep them.
        if result.is_ok() || self.finalizer.is_none() {
            result = prune::with_owner(cx).await.and(result);
        }
        if result.is_err() {
            return self.report(pass, result).await;
        }
        pass.write(owner, None::<fn(&mut K)>).await.ignore_not_found()?;
        if let Some((name, _)) = &self.finalizer {
            owner.cluster.remove_finalizer(&owner.stored.decode::<Meta>()?, name).await?;
        }
        result
    }
}

impl<K: Object, S: Send + Sync + 'static> Controller<K, S> {
    /// Adds a finalizer to each object before its first reconcile. When the object is deleted,
    /// `clean_up` runs in the reconciler's place, and the finalizer goes once that succeeds.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Service;
    /// # use kube_manager::{Cluster, Context, Controller};
    /// # async fn unregister(_: &Service) -> anyhow::Result<()> { Ok(()) }
    /// # fn example(home: &Cluster) {
    /// let services = Controller::<Service>::new(home)
    ///     .finalizer("dns.example.com/record", async |service, _| unregister(&service).await);
    /// # }
    /// ```
    pub fn finalizer<F>(
        mut self,
        name: &str,
        clean_up: impl Fn(K, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let hook: Hook<K, S, ()> = Box::new(move |object, cx| clean_up(object, cx).boxed());
        if self.steps.finalizer.replace((name.into(), hook)).is_some() {
            self.problem = Some("it has two finalizers; do both clean-ups under one".into());
        }
        self
    }

    /// Leaves alone the objects for which `predicate` says no, such as paused ones or another
    /// replica's. Nothing is written for them, pruned or cleaned up.
    pub fn only<F>(mut self, predicate: impl Fn(K, Context<S>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool>> + Send + 'static,
    {
        self.steps.only = Some(Box::new(move |object, cx| predicate(object, cx).boxed()));
        self
    }
}

impl<K, S> Controller<K, S> {
    /// Whether a reconcile's own writes are no reason to run its key again. By default they are
    /// none for a controller that declares children, a finalizer or a report.
    pub fn ignores_own_writes(mut self, ignores: bool) -> Self {
        self.wiring.ignores_own_writes = Some(ignores);
        self
    }
}

impl<S> Context<S> {
    /// Goes on after an error, and gives `None` for it. The reconcile then ends with the worst
    /// outcome of all its errors and with their messages, and prunes nothing.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::rbac::v1::Role;
    /// # async fn example(cx: kube_manager::Context, copies: Vec<Role>) {
    /// for copy in copies {
    ///     // One namespace that refuses does not keep the Role from the others.
    ///     cx.carry_on(cx.cluster().apply(&copy).await);
    /// }
    /// # }
    /// ```
    pub fn carry_on<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> Option<T> {
        result.map_err(|error| self.pass.notes.lock().errors.push(error.into())).ok()
    }

    /// The worst outcome of the errors given to [`carry_on`](Self::carry_on) so far.
    pub fn outcome(&self) -> Outcome {
        let notes = self.pass.notes.lock();
        notes.errors.iter().map(|it| Report::of_error(it).outcome).max().unwrap_or(Outcome::Ready)
    }

    /// Whether this reconcile has changed an object so far, in any cluster.
    pub fn has_written(&self) -> bool {
        self.task.scope().writes.as_ref().is_some_and(|writes| writes.any())
    }
}
