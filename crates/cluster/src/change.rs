use std::{
    fmt,
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde::de::DeserializeOwned;

use crate::{
    Key, Object, Result, Watch,
    cache::{Delta, Informer, Listener, Running, Stored},
    own_writes::Transition,
    scope::Scope,
};

/// What a watch saw happen to one object. Nothing is decoded until it is asked for.
///
/// A first list and a resync present each object as new, so a filter that looks
/// for a difference lets them through.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Node;
/// # use kube_manager_cluster::Change;
/// fn is_relabelled(change: &Change<'_, Node>) -> bool {
///     change.differs(|node| node.metadata.labels)
/// }
/// ```
pub struct Change<'a, K> {
    delta: &'a Delta,
    informer: &'a Informer,
    view: PhantomData<fn() -> K>,
}

impl<K: Object> Change<'_, K> {
    /// The object's key.
    pub fn key(&self) -> &Key {
        &self.delta.key
    }

    /// The name of the object's cluster.
    pub fn cluster(&self) -> &str {
        &self.informer.cluster
    }

    /// The object before, unless it is new to the watch or does not decode.
    pub fn before(&self) -> Option<K> {
        self.informer.decode(self.delta.old.as_ref()?).ok()
    }

    /// The object after, unless it has left the watch or does not decode.
    pub fn after(&self) -> Option<K> {
        self.informer.decode(self.delta.new.as_ref()?).ok()
    }

    /// Whether the object came or went, or `part` of it changed.
    pub fn differs<T: PartialEq>(&self, part: impl Fn(K) -> T) -> bool {
        self.continuous().is_none()
            || self.before().zip(self.after()).is_none_or(|(old, new)| part(old) != part(new))
    }

    /// Whether the object came or went, began terminating, or got a new generation.
    /// It decodes nothing.
    pub fn generation_changed(&self) -> bool {
        self.continuous().is_none_or(|(old, new)| {
            old.generation != new.generation || old.terminating != new.terminating
        })
    }

    /// Both states, if they are of the same object.
    fn continuous(&self) -> Option<(&Stored, &Stored)> {
        let (old, new) = self.delta.old.as_deref().zip(self.delta.new.as_deref())?;
        (old.uid() == new.uid()).then_some((old, new))
    }
}

impl<K> fmt::Debug for Change<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Change").field(&self.delta.key).finish()
    }
}

/// Whether a change comes from a first list or a resync.
pub fn is_replay<K>(change: &Change<'_, K>) -> bool {
    change.delta.replayed
}

/// The step that the object took, unless the change is a replay or spans two objects.
pub fn transition<K>(change: &Change<'_, K>) -> Option<Transition> {
    let Delta { old, new, replayed, .. } = change.delta;
    let version = |object: &Option<Arc<Stored>>| object.as_ref().map_or(0, |it| it.version);
    let uid = new.as_ref().or(old.as_ref())?.uid();
    (!replayed && old.as_ref().is_none_or(|old| old.uid() == uid))
        .then(|| Transition::new(uid, version(old), version(new)))
}

/// One field of the object's metadata, before and after. It works on undecodable objects too.
pub fn metadata<'a, T: DeserializeOwned, K>(
    change: &'a Change<'_, K>,
    field: &'static str,
) -> impl Iterator<Item = T> + 'a {
    let states = [&change.delta.old, &change.delta.new].into_iter().flatten();
    states.filter_map(move |object| object.meta(field))
}

/// Keeps a watch running and a listener called.
pub struct Subscription {
    running: Arc<Running>,
    listener: Arc<Listener>,
    /// Whether a controller runs before this watch has synced.
    pub is_optional: bool,
}

impl Subscription {
    /// Calls `listener` with each object of `watch`, and then after each change to the cache.
    /// It runs on the watch's task; a panic in it loses that one call.
    pub fn new<K: Object>(
        watch: &Watch<K>,
        listener: impl Fn(&Change<'_, K>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let running = watch.running()?.clone();
        let informer = running.informer.clone();
        let listener: Arc<Listener> = Arc::new(move |delta| {
            let change = Change { delta, informer: &informer, view: PhantomData };
            if catch_unwind(AssertUnwindSafe(|| listener(&change))).is_err() {
                let (kind, key) = (&informer.selection.kind, &delta.key);
                tracing::error!("a filter or mapper panicked on {kind} {key}");
            }
        });
        running.informer.listen(&listener);
        Ok(Self { running, listener, is_optional: false })
    }

    /// Calls the listener with each object again.
    pub fn replay(&self) {
        self.running.informer.replay(&self.listener);
    }

    /// Whether the watch can serve reads in `scope` now. If it needs a list for that, it gets one.
    pub fn is_synced(&self, scope: &Scope) -> bool {
        self.running.informer.is_synced(scope.horizon())
    }

    /// Ends when the watch can serve reads in `scope`.
    pub async fn synced(&self, scope: &Scope) {
        self.running.informer.synced(scope.horizon()).await;
    }

    /// Has a watch of a replica's slots list again, or with `always` any watch.
    pub fn relist(&self, since: tokio::time::Instant, always: bool) {
        if always || self.running.informer.selection.share.is_some() {
            self.running.informer.is_synced(Some(since));
        }
    }

    /// The keys that the watch holds, once it has a list that began after `since`.
    pub async fn keys(&self, since: tokio::time::Instant) -> Vec<Key> {
        self.running.informer.synced(Some(since)).await;
        self.running.informer.list(None).iter().map(|object| object.key.clone()).collect()
    }

    /// The watched kind, with its group.
    pub fn kind(&self) -> String {
        self.running.informer.selection.kind.to_string()
    }
}
