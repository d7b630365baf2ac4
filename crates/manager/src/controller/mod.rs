//! Controllers: sources feed a queue, and a driver hands its keys to the reconciler.

mod action;
mod context;
mod driver;
pub(crate) mod ledger;
mod load;
mod outcome;
mod pass;
mod pause;
mod rights;
mod single;
mod source;
mod strict;
mod worker;

use std::{fmt, sync::Arc, time::Duration};

use futures::{
    FutureExt, Stream, StreamExt,
    future::{BoxFuture, OptionFuture},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube_manager_cluster::{Change, Cluster, Key, Kind, Object, internal};

pub use self::{
    action::{Action, Gone},
    context::Context,
    outcome::{NotReady, Outcome, Report, WithReason, terminal},
    pass::{ChildOptions, Draft, RolledBy},
    pause::Pause,
    single::Single,
    source::Source,
    strict::{Stall, Strict},
};
use self::{
    driver::Driver,
    load::Loader,
    pass::{Declared, Steps, Wiring},
    rights::Writes,
    source::Origin,
};
pub(crate) use self::{load::Reconcile, worker::panic_error};
use crate::workqueue::Shape;
use crate::{Shard, Task};

/// What keeping an object takes, beside reading it.
const WRITE: &[&str] = &["create", "patch", "delete"];

type Handler<A, S> =
    dyn Fn(A, Context<S>) -> BoxFuture<'static, anyhow::Result<Action>> + Send + Sync;

/// Calls a reconciler for each object of kind `K` whenever something relevant to it changes.
///
/// A key never runs twice at once, and triggers that arrive meanwhile cause one
/// more run. An error, a panic or an overrun time limit is retried with a back-off
/// of its own. No key runs until all of the controller's watches have synced, or
/// while one of them is refused by the server; other controllers go on.
///
/// ```no_run
/// # use k8s_openapi::api::{apps::v1::Deployment, core::v1::{Secret, Service}};
/// # use kube_manager::{Action, Cluster, Context, Controller, Key};
/// # async fn reconcile(_: Deployment, _: Context) -> anyhow::Result<Action> { Ok(Action::await_change()) }
/// # fn example(home: &Cluster, hub: &Cluster) {
/// let controller = Controller::<Deployment>::new(home)
///     .owns::<Service>(home)
///     .watches::<Secret>(hub, |secret| vec![Key::of(secret)])
///     .workers(4)
///     .run(reconcile);
/// # }
/// ```
#[must_use]
#[doc(alias = "Builder", alias = "Reconciler")]
pub struct Controller<K, S = ()> {
    primary: Primary<K>,
    driver: Driver,
    state: S,
    gone: Option<Box<Handler<Gone, S>>>,
    steps: Steps<K, S>,
    wiring: Wiring,
    /// They join the wiring when the controller is complete.
    children: Vec<Box<Declaration>>,
    /// Bad wiring, which the manager reports when it starts.
    problem: Option<String>,
    every_replica: bool,
}

type Declaration = dyn FnOnce(&mut Driver) -> Declared + Send;

/// What a controller's keys stand for.
enum Primary<K> {
    Objects(Source<K>),
    Single { cluster: Cluster, readiness_check: Option<String> },
}

impl<K: Object> Controller<K> {
    /// A controller for the objects of a `&Cluster`, a [`Watch`](crate::Watch), a
    /// [`Source`] or, with the cluster in each key, every cluster of a `&Pool`.
    pub fn new(source: impl Into<Source<K>>) -> Self {
        let own = |it: &ObjectMeta| {
            Key::new(it.namespace.as_deref().unwrap_or(""), it.name.as_deref().unwrap_or(""))
        };
        let primary = source.into().following("itself".into(), move |it| vec![own(it)]);
        let watch = primary.watch(None, None);
        let kind = internal::kind_of(&watch).unwrap_or_else(|_| Kind::new("", "Object", ""));
        let pooled = matches!(primary.origin, Origin::Each(_));
        let namespace = watch.cluster().namespace().filter(|_| !pooled).map(str::to_owned);
        let filtered = primary.has_filter();
        let by_namespace = pooled && !primary.origin.spans_clusters();
        let problem = (by_namespace && !kind.is_namespaced()).then(|| {
            format!("{kind} has no namespace, so it cannot come from a pool of namespaces")
        });
        let shape = Shape { kind, namespace, pooled, by_namespace, filtered, single: None };
        let mut driver = Driver::new(shape);
        driver.feeds.push(primary.clone().into_feed(true, |change| [change.key().clone()]));
        Self { problem, ..Self::of(Primary::Objects(primary), driver) }
    }
}

impl<K: 'static> Controller<K> {
    fn of(primary: Primary<K>, driver: Driver) -> Self {
        let (gone, steps, wiring, children, problem, every_replica) = Default::default();
        Self { primary, driver, state: (), gone, steps, wiring, children, problem, every_replica }
    }

    /// State that every reconcile can reach through [`Context::state`].
    pub fn with_state<S: Send + Sync + 'static>(self, state: S) -> Controller<K, S> {
        let Self { primary, driver, gone, steps, wiring, children, problem, every_replica, .. } =
            self;
        let gone = gone.map(|handler| -> Box<Handler<Gone, S>> {
            Box::new(move |gone, cx| handler(gone, cx.without_state()))
        });
        let steps = steps.with_state();
        Controller { primary, driver, state, gone, steps, wiring, children, problem, every_replica }
    }
}

impl<K, S> Controller<K, S> {
    /// The name in logs, metrics and events, unique within a manager.
    /// The default is the kind in lower case.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.driver.name = name.into();
        self
    }

    /// The source of the events that it records. The default is its name.
    pub fn event_source(mut self, component: impl Into<String>) -> Self {
        self.driver.event_source = Some(component.into());
        self
    }

    /// Also runs the keys that `keys` gives for a changed `T`, in any cluster.
    ///
    /// It is called for the object before and after the change, on the watch's
    /// task, so it must be quick. [`Index::known_keys`](crate::Index::known_keys) helps.
    pub fn watches<T: Object>(
        self,
        source: impl Into<Source<T>>,
        keys: impl Fn(&T) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        self.watches_changes(source, move |change| {
            [change.before(), change.after()].iter().flatten().flat_map(&keys).collect()
        })
    }

    /// Like [`watches`](Self::watches), for a mapping that compares both states or needs their cluster.
    pub fn watches_changes<T: Object>(
        mut self,
        source: impl Into<Source<T>>,
        keys: impl Fn(&Change<'_, T>) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        self.driver.feeds.push(source.into().into_feed(false, keys));
        self
    }

    /// Runs every key when any `T` changes. It suits settings that all objects depend on.
    pub fn rerun_on<T: Object>(mut self, source: impl Into<Source<T>>) -> Self {
        self.driver.feeds.push(source.into().into_rerun_feed());
        self
    }

    /// Starts no reconcile while the pause holds; `None` changes nothing.
    pub fn paused_by<'a>(mut self, pause: impl Into<Option<&'a Pause>>) -> Self {
        if let Some(pause) = pause.into() {
            self.driver.feeds.push(pause.feed());
            self.driver.pauses.push(pause.clone());
        }
        self
    }

    /// Caches a kind that the reconciler reads, without running anything when it changes.
    pub fn reads<T: Object>(mut self, source: impl Into<Source<T>>) -> Self {
        self.driver.feeds.push(source.into().into_feed(false, |_| None));
        self
    }

    /// Also runs each key that a stream gives, such as a timer or [`Pool::changes`](crate::Pool::changes).
    pub fn triggered_by(mut self, keys: impl Stream<Item = Key> + Send + 'static) -> Self {
        self.driver.streams.push(keys.boxed());
        self
    }

    /// How many keys run at once; over a pool, how many in each cluster. The default is 1.
    pub fn workers(mut self, workers: usize) -> Self {
        self.driver.queue.workers = workers;
        self
    }

    /// Cancels a reconcile that takes longer, which counts as an error.
    /// The default is 10 minutes; zero is no limit.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.driver.timeout = limit;
        self
    }

    /// A failing key waits `first`, then twice as long each time up to `longest`.
    /// The defaults are 5 ms and 1000 s.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        (self.driver.queue.first_backoff, self.driver.queue.longest_backoff) = (first, longest);
        self
    }

    /// Runs every key this often (±10 %), from the cache. The default is 10 hours; zero is never.
    pub fn resync(mut self, period: Duration) -> Self {
        self.driver.resync = period;
        self
    }

    /// Runs on every replica, unfenced, rather than on the leader alone.
    pub fn on_every_replica(mut self) -> Self {
        self.every_replica = true;
        self
    }
}

impl<K: Object, S: Send + Sync + 'static> Controller<K, S> {
    /// Also runs an object when a `Child` that it controls changes.
    ///
    /// The manager refuses to start if the children are in another cluster than their owners.
    pub fn owns<Child: Object>(self, source: impl Into<Source<Child>>) -> Self {
        self.follow_owners(source.into(), true)
    }

    /// Like [`owns`](Self::owns), for every owner of the child, [controlling or not](crate::Owned::add_owner).
    #[doc(alias = "MatchEveryOwner")]
    pub fn co_owns<Child: Object>(self, source: impl Into<Source<Child>>) -> Self {
        self.follow_owners(source.into(), false)
    }

    fn follow_owners<Child: Object>(mut self, source: Source<Child>, must_control: bool) -> Self {
        let kind = self.driver.shape.kind.clone();
        if matches!(&self.primary, Primary::Objects(owners) if !owners.origin.is_same(&source.origin))
        {
            let children = internal::kind_of(&source.watch(None, None));
            let children = children.map_or_else(|_| "a kind".into(), |kind| kind.to_string());
            self.problem = Some(format!(
                "it owns {children} in another cluster, whose garbage collector would delete it; \
                 declare such a child with Controller::children"
            ));
        }
        self.driver.needs.extend(source.needs(WRITE));
        self.driver.is_owner = true;
        let rule = format!("its owners of kind {kind}, controlling: {must_control}");
        let keys = move |owners: Vec<OwnerReference>, namespace: Option<&str>| {
            let ours = owners.into_iter().filter(|owner| {
                is_of_kind(owner, &kind) && (owner.controller == Some(true) || !must_control)
            });
            let namespace = namespace.filter(|_| kind.is_namespaced()).unwrap_or("");
            ours.map(|owner| Key::new(namespace, &owner.name)).collect::<Vec<_>>()
        };
        let of = keys.clone();
        let source = source.following(rule, move |it| {
            of(it.owner_references.clone().unwrap_or_default(), it.namespace.as_deref())
        });
        self.driver.feeds.push(source.into_feed(true, move |change| {
            let owners = internal::metadata::<Vec<OwnerReference>, _>(change, "ownerReferences");
            keys(owners.flatten().collect(), change.key().namespace())
        }));
        self
    }

    /// Narrows the controller's own and owned kinds to a shard, and gives each object
    /// that a reconcile writes with an owner reference to its object the shard's labels.
    pub fn shard(mut self, shard: &Shard) -> Self {
        self.driver.shard = Some(shard.clone());
        self
    }

    /// Keeps the controller with the leader, and all of its objects in view, although the manager
    /// has [slots](crate::Manager::slots) for its kind. An allocator needs that.
    pub fn unsharded(mut self) -> Self {
        self.driver.is_unsharded = true;
        self
    }

    /// Calls `forget` with the key of each object that has moved to another replica's
    /// [slots](crate::Manager::slots), to drop state held in memory, such as its metrics.
    ///
    /// [`on_gone`](Self::on_gone) does not hear of it, since the key now runs elsewhere.
    pub fn on_moved(mut self, forget: impl Fn(&Key) + Send + Sync + 'static) -> Self {
        if let Primary::Objects(own) = &self.primary {
            self.driver.feeds.push(own.clone().view::<K>().feed(
                true,
                move |change, sink, _, _| {
                    if sink.status.slots.get().is_some_and(|slots| !slots.has(change.key())) {
                        forget(change.key());
                    }
                },
            ));
        }
        self
    }

    /// Calls `handler` in place of the reconciler for a key that has no object.
    ///
    /// Use it to drop state held in memory. It does not hear of what happened
    /// while no controller ran, so clean-up that matters needs a finalizer.
    /// Several handlers run in order; the first error, or else the last requeue, counts.
    pub fn on_gone<F>(
        mut self,
        handler: impl Fn(Gone, Context<S>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        let (earlier, handler) = (self.gone.take(), Arc::new(handler));
        self.gone = Some(Box::new(move |gone, cx| {
            let earlier = earlier.as_ref().map(|earlier| earlier(gone, cx.clone()));
            let handler = handler.clone();
            async move {
                let first = OptionFuture::from(earlier).await.transpose();
                match (first, handler(gone, cx).await) {
                    (Err(error), _) => Err(error),
                    (Ok(Some(first)), Ok(last)) if last == Action::await_change() => Ok(first),
                    (_, last) => last,
                }
            }
            .boxed()
        }));
        self
    }

    /// Completes the controller with its reconciler, ready for [`Manager::add`](crate::Manager::add).
    pub fn run<F>(self, reconcile: impl Fn(K, Context<S>) -> F + Send + Sync + 'static) -> Task
    where
        F: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        self.complete(reconcile, |loader| loader)
    }

    pub(crate) fn complete<F>(
        self,
        reconcile: impl Fn(K, Context<S>) -> F + Send + Sync + 'static,
        wrap: impl FnOnce(Arc<dyn Reconcile>) -> Arc<dyn Reconcile>,
    ) -> Task
    where
        F: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        let Self { primary, mut driver, state, gone, steps, mut wiring, children, .. } = self;
        let Primary::Objects(primary) = primary else { unreachable!("Single is no Object") };
        wiring.children.extend(children.into_iter().map(|declare| declare(&mut driver)));
        let declares = steps.writes() || !wiring.children.is_empty();
        driver.queue.ignores_own_writes = wiring.ignores_own_writes.unwrap_or(declares);
        wiring.is_reported = steps.is_reported();
        let kind = &driver.shape.kind;
        let writes = Writes {
            has_finalizer: steps.finalizer.is_some()
                || wiring.children.iter().any(|it| it.is_apart_from(kind)),
            is_reported: wiring.is_reported,
            is_owner: driver.is_owner || !wiring.children.is_empty(),
            is_onlooker: matches!(driver.strictness, strict::Strictness::PartialView)
                && !wiring.is_reported
                && steps.observers.is_empty(),
        };
        driver.needs.extend(primary.reach().iter().flat_map(|own| writes.needs(own)));
        if let Some(shard) = &driver.shard {
            driver.needs.extend(primary.needs(&["patch"]));
            driver.feeds.extend(shard.outside().map(|beyond| primary.departures(beyond)));
        }
        let reconcile = Box::new(move |object, cx| reconcile(object, cx).boxed());
        let loader = Loader::new(primary, &driver, state, (reconcile, gone), (steps, wiring));
        driver.into_task(wrap(Arc::new(loader)), self.problem, self.every_replica)
    }

    /// Like [`run`](Self::run), for an async closure that captures. Each reconcile gets a clone of it.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::ConfigMap;
    /// # use kube_manager::{Action, Cluster, Controller};
    /// # fn example(home: &Cluster, mirror: Cluster) {
    /// Controller::<ConfigMap>::new(home).run_closure(async move |map, _| {
    ///     mirror.apply(&ConfigMap { metadata: Default::default(), ..map }).await?;
    ///     Ok(Action::await_change())
    /// });
    /// # }
    /// ```
    pub fn run_closure<F>(
        self,
        reconcile: impl FnOnce(K, Context<S>) -> F + Clone + Send + Sync + 'static,
    ) -> Task
    where
        F: Future<Output = anyhow::Result<Action>> + Send + 'static,
    {
        self.run(move |object, cx| reconcile.clone()(object, cx))
    }

    /// Like [`run`](Self::run), for a reconciler with an error type of its own. `classify` says what
    /// each error means; [`NotReady::failed`] retries them all.
    #[doc(alias = "error_policy")]
    pub fn run_with<F, E: 'static>(
        self,
        reconcile: impl FnOnce(K, Context<S>) -> F + Clone + Send + Sync + 'static,
        classify: fn(E) -> NotReady,
    ) -> Task
    where
        F: Future<Output = Result<Action, E>> + Send + 'static,
    {
        self.run(move |object, cx| {
            reconcile.clone()(object, cx).map(move |result| Ok(result.map_err(classify)?))
        })
    }
}

fn is_of_kind(owner: &OwnerReference, kind: &Kind) -> bool {
    let group = owner.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    owner.kind == kind.name() && group == kind.group()
}

impl<K, S> fmt::Debug for Controller<K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Controller").field("name", &self.driver.name).finish_non_exhaustive()
    }
}
