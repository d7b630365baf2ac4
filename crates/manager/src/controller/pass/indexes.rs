//! An index in each cluster that a source watches, for as long as the controller does.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use kube::core::Selector;
use kube_manager_cluster::{Cluster, Index, Object, internal::Subscription};
use parking_lot::Mutex;

use crate::controller::{Source, driver::Sink, source::Feed};

/// By the pool's member, which is `None` for a source of one cluster.
pub(super) struct Indexes<K>(Arc<Mutex<HashMap<Member, Weak<Indexed<K>>>>>);

type Member = Option<Arc<str>>;

pub(super) struct Indexed<K> {
    pub(super) index: Index<K>,
    pub(super) cluster: Cluster,
}

impl<K: Object> Indexes<K> {
    /// The indexes, and a feed that triggers nothing and keeps them.
    pub(super) fn new(
        source: Source<K>,
        sharded: bool,
        values: impl Fn(&K) -> Vec<String> + Send + Sync + 'static,
    ) -> (Self, Feed) {
        let (all, values) = (Self(Arc::default()), Arc::new(values));
        let (origin, needs, registry) =
            (source.origin.clone(), source.needs_to_watch(), all.clone());
        let subscribe = move |member: Option<&Cluster>, shard: Option<&Selector>, sink: Sink| {
            let watch = source.share(member, shard.filter(|_| sharded), &sink.status);
            let values = values.clone();
            let index = watch.index(move |object| values(object));
            let indexed = Arc::new(Indexed { index, cluster: watch.cluster().clone() });
            let mut registry = registry.0.lock();
            registry.retain(|_, known| known.strong_count() > 0);
            registry.insert(sink.member, Arc::downgrade(&indexed));
            drop(registry);
            // The listener is there to keep the index for as long as the subscription.
            Subscription::new(&watch, move |_| _ = Arc::as_ptr(&indexed))
        };
        (
            all,
            Feed {
                origin,
                problem: None,
                needs,
                announce: Box::new(|_, _| ()),
                subscribe: Box::new(subscribe),
            },
        )
    }

    pub(super) fn get(&self, member: Option<&str>) -> Option<Arc<Indexed<K>>> {
        self.0.lock().get(&member.map(Arc::from))?.upgrade()
    }

    pub(super) fn all(&self) -> Vec<(Member, Arc<Indexed<K>>)> {
        let all = self.0.lock();
        all.iter().filter_map(|(member, it)| Some((member.clone(), it.upgrade()?))).collect()
    }
}

impl<K> Clone for Indexes<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
