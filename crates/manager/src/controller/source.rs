use std::{fmt, sync::Arc};

use kube::core::{Expression, ObjectMeta, Selector};
use kube_manager_cluster::{
    Change, Cluster, Key, Object, Pool, Watch,
    internal::{self, Subscription},
};

use super::driver::Sink;
use crate::{
    needs::Need,
    slots::KeysOf,
    workqueue::{Status, queue::Trigger},
};

/// First lists and resyncs wait for what has just happened.
pub(super) const REPLAY_PRIORITY: i32 = -100;

type WatchIn<K> = Arc<dyn Fn(&Cluster) -> Watch<K> + Send + Sync>;
type Filter<K> = Arc<dyn Fn(&Change<'_, K>) -> bool + Send + Sync>;

/// Objects whose changes trigger a controller.
///
/// Where a source is wanted, a `&Cluster`, a [`Watch`] or a `&Pool` serves as it is.
/// Build one to add a filter or a priority:
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Node;
/// # use kube_manager::{Cluster, Source};
/// # fn example(home: &Cluster) {
/// let relabelled = Source::<Node>::from(home).filter(|c| c.differs(|node| node.metadata.labels));
/// # }
/// ```
#[must_use]
pub struct Source<K> {
    pub(super) origin: Origin,
    watch: WatchIn<K>,
    filters: Vec<Filter<K>>,
    priority: i32,
    is_optional: bool,
    /// Whose slots an object is in, and the name of that rule. Without one, it is every replica's.
    follows: Option<(Arc<str>, KeysOf)>,
}

#[derive(Clone, Debug)]
pub(super) enum Origin {
    One(Cluster),
    Each(Pool),
}

impl Origin {
    /// Whether both are the same cluster, or the same clusters of one pool.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Each(a), Self::Each(b)) if internal::same_pool(a, b) => true,
            _ if self.spans_clusters() || other.spans_clusters() => false,
            _ => internal::same_server(self.home(), other.home()),
        }
    }

    pub(super) fn spans_clusters(&self) -> bool {
        matches!(self, Self::Each(pool) if !internal::is_namespace_pool(pool))
    }

    pub(super) fn home(&self) -> &Cluster {
        match self {
            Self::One(cluster) => cluster,
            Self::Each(pool) => internal::pool_home(pool),
        }
    }

    /// The name that a pool would know the place of this object by.
    pub(super) fn member_for(&self, cluster: &Cluster, key: &Key) -> Option<Arc<str>> {
        match self {
            Self::One(_) => None,
            Self::Each(_) if self.spans_clusters() => Some(cluster.name().into()),
            Self::Each(_) => key.namespace().map(Into::into),
        }
    }
}

impl<K: Object> Source<K> {
    /// A watch in each connected cluster of a pool, narrowed as `watch` sees fit.
    pub fn each(pool: &Pool, watch: impl Fn(&Cluster) -> Watch<K> + Send + Sync + 'static) -> Self {
        Self {
            origin: Origin::Each(pool.clone()),
            watch: Arc::new(watch),
            filters: vec![],
            priority: 0,
            is_optional: false,
            follows: None,
        }
    }

    /// Lets only those changes trigger that pass `filter`, and any earlier one.
    #[doc(alias = "predicate", alias = "WithEventFilter")]
    pub fn filter(
        mut self,
        filter: impl Fn(&Change<'_, K>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }

    /// The priority of the keys that it triggers; higher runs first. The default
    /// is 0, and a first list or a resync is 100 lower.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Lets the controller run while this watch has not synced, as when its CRD is not installed.
    /// Its changes trigger from when it has.
    pub fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }

    /// With each of its watches passed through `change`.
    pub(super) fn map(self, change: impl Fn(Watch<K>) -> Watch<K> + Send + Sync + 'static) -> Self {
        let watch = self.watch;
        Self { watch: Arc::new(move |cluster| change(watch(cluster))), ..self }
    }

    /// The same watches, through another type and without the filters.
    pub(super) fn view<T: Object>(self) -> Source<T> {
        let Self { origin, watch, priority, is_optional, follows, .. } = self;
        let watch: WatchIn<T> = Arc::new(move |cluster| internal::view(&watch(cluster)));
        Source { origin, watch, filters: Vec::new(), priority, is_optional, follows }
    }

    /// Where replicas share the controller, each caches only the objects whose `keys` are its own.
    pub(super) fn following(
        self,
        rule: String,
        keys: impl Fn(&ObjectMeta) -> Vec<Key> + Send + Sync + 'static,
    ) -> Self {
        Self { follows: Some((rule.into(), Arc::new(keys))), ..self }
    }

    /// [`watch`](Self::watch), within the controller's slots.
    pub(super) fn share(
        &self,
        member: Option<&Cluster>,
        shard: Option<&Selector>,
        controller: &Status,
    ) -> Watch<K> {
        let watch = self.watch(member, shard);
        match self.follows.as_ref().zip(controller.slots.get()) {
            Some(((rule, keys), slots)) => internal::share(watch, slots.share(rule, keys)),
            None => watch,
        }
    }

    /// Triggers the objects that the controller's shard still holds although they are `beyond` it.
    pub(super) fn departures(&self, beyond: Expression) -> Feed {
        let (source, Feed { origin, problem, needs, announce, subscribe: idle }) =
            (self.clone(), self.clone().into_feed(true, |_| None));
        let subscribe = move |member: Option<&Cluster>, shard: Option<&Selector>, sink: Sink| {
            let Some(held) = sink.status.hand_over.get().map(|it| it.held()) else {
                return idle(member, shard, sink);
            };
            let watch = source.watch(member, Some(&Selector::from_iter([held, beyond.clone()])));
            Subscription::new(&watch, move |change| {
                if change.after().is_some() {
                    sink.add(
                        change.key().clone(),
                        0,
                        Trigger { source: "shard".into(), object: None },
                        None,
                    );
                }
            })
        };
        Feed { origin, problem, needs, announce, subscribe: Box::new(subscribe) }
    }

    pub(super) fn has_filter(&self) -> bool {
        !self.filters.is_empty()
    }

    /// The watch in a pool's cluster or, without one, the source's only watch.
    /// For a pool that is a stand-in, which tells the kind and scope.
    pub(super) fn watch(&self, member: Option<&Cluster>, shard: Option<&Selector>) -> Watch<K> {
        let watch = (self.watch)(match (member, &self.origin) {
            (_, Origin::One(cluster)) | (Some(cluster), _) => cluster,
            (None, Origin::Each(pool)) => internal::pool_home(pool),
        });
        match shard {
            Some(shard) => watch.labels(shard.clone()),
            None => watch,
        }
    }

    pub(super) fn into_feed<I: IntoIterator<Item = Key>>(
        self,
        sharded: bool,
        keys: impl Fn(&Change<'_, K>) -> I + Send + Sync + 'static,
    ) -> Feed {
        self.feed(sharded, move |change, sink, source, priority| {
            let offset = if internal::is_replay(change) { REPLAY_PRIORITY } else { 0 };
            for key in keys(change) {
                let trigger =
                    Trigger { source: source.clone(), object: Some(change.key().clone()) };
                sink.add(
                    key,
                    priority.saturating_add(offset),
                    trigger,
                    internal::transition(change),
                );
            }
        })
    }

    pub(super) fn into_rerun_feed(self) -> Feed {
        self.feed(false, |change, sink, source, priority| {
            let trigger = Trigger { source: source.clone(), object: Some(change.key().clone()) };
            sink.add_all(priority, trigger, internal::transition(change));
        })
    }

    /// `deliver` gets each change that passes the filters, with the kind's name and the priority.
    pub(super) fn feed(
        self,
        sharded: bool,
        deliver: impl Fn(&Change<'_, K>, &Sink, &Arc<str>, i32) + Send + Sync + 'static,
    ) -> Feed {
        let (origin, deliver) = (self.origin.clone(), Arc::new(deliver));
        let needs = self.needs_to_watch();
        let problem = internal::kind_of(&self.watch(None, None)).err().map(|e| e.to_string());
        let whole = matches!(origin, Origin::One(_)).then(|| self.watch(None, None));
        let narrows = (sharded, self.follows.is_some());
        let announce = Box::new(move |has_shard: bool, has_slots: bool| {
            let is_narrowed = narrows.0 && has_shard || narrows.1 && has_slots;
            whole.iter().filter(|_| !is_narrowed).for_each(internal::expect);
        });
        let subscribe = move |member: Option<&Cluster>, shard: Option<&Selector>, sink: Sink| {
            let watch = self.share(member, shard.filter(|_| sharded), &sink.status);
            let source: Arc<str> = internal::kind_of(&watch)?.name().into();
            let (filters, deliver, priority) =
                (self.filters.clone(), deliver.clone(), self.priority);
            let mut subscription = Subscription::new(&watch, move |change| {
                if filters.iter().all(|filter| filter(change)) {
                    deliver(change, &sink, &source, priority);
                }
            })?;
            subscription.is_optional = self.is_optional;
            Ok(subscription)
        };
        Feed { origin, problem, needs, announce, subscribe: Box::new(subscribe) }
    }
}

/// A source with its type and its mapping erased.
pub(super) struct Feed {
    pub(super) origin: Origin,
    pub(super) problem: Option<String>,
    pub(super) needs: Vec<Need>,
    /// Tells the cluster of a watch that is to come, given whether the controller has a shard and slots.
    pub(super) announce: Box<dyn Fn(bool, bool) + Send + Sync>,
    pub(super) subscribe: Box<Subscribe>,
}

type Subscribe = dyn Fn(Option<&Cluster>, Option<&Selector>, Sink) -> kube_manager_cluster::Result<Subscription>
    + Send
    + Sync;

impl<K: Object> From<Watch<K>> for Source<K> {
    fn from(watch: Watch<K>) -> Self {
        let origin = Origin::One(watch.cluster().clone());
        Self {
            origin,
            watch: Arc::new(move |_| watch.clone()),
            filters: vec![],
            priority: 0,
            is_optional: false,
            follows: None,
        }
    }
}

impl<K: Object> From<&Watch<K>> for Source<K> {
    fn from(watch: &Watch<K>) -> Self {
        watch.clone().into()
    }
}

impl<K: Object> From<&Cluster> for Source<K> {
    fn from(cluster: &Cluster) -> Self {
        cluster.watch().into()
    }
}

impl<K: Object> From<&Pool> for Source<K> {
    fn from(pool: &Pool) -> Self {
        Self::each(pool, Cluster::watch)
    }
}

impl<K> Clone for Source<K> {
    fn clone(&self) -> Self {
        let Self { origin, watch, filters, priority, is_optional, follows } = self;
        Self {
            origin: origin.clone(),
            watch: watch.clone(),
            filters: filters.clone(),
            priority: *priority,
            is_optional: *is_optional,
            follows: follows.clone(),
        }
    }
}

impl<K> fmt::Debug for Source<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.origin).finish()
    }
}
