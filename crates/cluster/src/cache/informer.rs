use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::Instant};

use super::{
    Delta, Selection, Stored, Tick,
    postings::{Found, Indexer, Postings},
    store::{Ahead, Store},
};
use crate::{Error, Key, Result};

/// How long a read waits for a list that is under way.
const SYNC_LIMIT: Duration = Duration::from_secs(120);
/// Past this many invalidated objects, one list is cheaper than reading each.
const INVALIDATED_LIMIT: usize = 64;

pub(crate) type Listener = dyn Fn(&Delta) + Send + Sync;

/// The state of one watch, shared between its task, its readers and our writes.
pub(crate) struct Informer {
    pub(crate) selection: Selection,
    pub(crate) cluster: Arc<str>,
    state: Mutex<State>,
    /// Fires when a list completes or fails.
    pub(super) progress: Notify,
    pub(super) relist: Notify,
    /// Fires when a response has shown that the server is back, so that no back-off need be sat out.
    pub(super) responding: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) store: Store,
    indexes: Vec<Postings>,
    listeners: Vec<Weak<Listener>>,
    /// When the list under the store began. `None` while the store cannot be trusted.
    pub(super) listed: Option<Instant>,
    /// A reader needs a list that begins no earlier than this.
    wanted: Option<Instant>,
    /// The store may have missed something at this time, such as a write of a generated name.
    blind_since: Option<Instant>,
    /// The next list may have other content under a resource version that the store holds.
    pub(super) versions_may_repeat: bool,
    pub(super) failure: Option<Error>,
    pub(super) last_heard: Option<Instant>,
    pub(super) lists: u64,
    pub(super) failures: u64,
    /// Objects that did not fit some reader's type, with their version and the cause.
    undecodable: BTreeMap<Key, (u64, String)>,
}

impl State {
    pub(super) fn is_fresh_enough(&self) -> bool {
        self.listed >= self.wanted
    }
}

/// A watch as an operator's diagnostics show it.
#[derive(Clone, Debug)]
pub struct WatchStatus {
    /// The kind, with its group.
    pub kind: String,
    /// The namespace; empty for all.
    pub namespace: String,
    /// Label and field selectors; empty for none.
    pub selector: String,
    /// Whether it holds metadata alone.
    pub metadata_only: bool,
    /// Whether reads are served.
    pub synced: bool,
    /// Why it is not watching now.
    pub failure: Option<String>,
    /// Whether that is because the server does not serve the kind.
    pub is_kind_missing: bool,
    /// Time since the last list, event or bookmark.
    pub silence: Option<Duration>,
    /// Objects held.
    pub objects: usize,
    /// Lists completed.
    pub lists: u64,
    /// Failed lists and watches.
    pub failures: u64,
    /// Objects that do not fit a type that reads them, with the cause.
    pub undecodable: Vec<(Key, String)>,
}

/// What the cache can say about one object.
pub(crate) enum Lookup {
    Known(Option<Arc<Stored>>),
    Invalidated,
}

impl Informer {
    pub(super) fn new(cluster: Arc<str>, selection: Selection) -> Self {
        let (state, progress, relist, responding) = Default::default();
        Self { selection, cluster, state, progress, relist, responding }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Whether the store rests on a list that began after `horizon`. Asks for one if not.
    pub(crate) fn is_synced(&self, horizon: Option<Instant>) -> bool {
        let mut state = self.state();
        let horizon = horizon.max(state.blind_since);
        if state.listed.is_some() && state.listed >= horizon {
            return true;
        }
        if horizon > state.wanted {
            state.wanted = horizon;
            self.relist.notify_one();
        }
        false
    }

    /// Waits for the list however long it takes.
    pub(crate) async fn synced(&self, horizon: Option<Instant>) {
        loop {
            let progress = self.progress.notified();
            if self.is_synced(horizon) {
                return;
            }
            progress.await;
        }
    }

    /// Waits for a list that is under way, and fails at once if the last attempt did.
    pub(crate) async fn readable(&self, horizon: Option<Instant>) -> Result<()> {
        if self.is_synced(horizon) {
            return Ok(());
        }
        let waiting = pin!(async {
            loop {
                let progress = self.progress.notified();
                if self.is_synced(horizon) {
                    return Ok(());
                }
                if let Some(failure) = self.state().failure.clone() {
                    return Err(failure);
                }
                progress.await;
            }
        });
        tokio::time::timeout(SYNC_LIMIT, waiting).await.unwrap_or_else(|_| {
            let (kind, cluster) = (&self.selection.kind, &self.cluster);
            Err(Error::unavailable(format!(
                "the list of {kind} in cluster {cluster} is not complete after {SYNC_LIMIT:?}"
            )))
        })
    }

    pub(crate) fn get(&self, key: &Key) -> Lookup {
        let store = &self.state().store;
        if store.is_invalidated(key) {
            Lookup::Invalidated
        } else {
            Lookup::Known(store.get(key).cloned())
        }
    }

    pub(crate) fn list(&self, namespace: Option<&str>) -> Vec<Arc<Stored>> {
        self.state().store.list(namespace)
    }

    pub(crate) fn invalidated(&self, namespace: Option<&str>) -> Vec<Key> {
        self.state().store.invalidated(namespace)
    }

    /// Looks a value up in an index, which is built on its first use.
    pub(crate) fn find(&self, indexer: &Indexer, value: &str) -> Found {
        let State { store, indexes, .. } = &mut *self.state();
        let known = indexes.iter().position(|index| Arc::ptr_eq(&index.indexer, indexer));
        let position = known.unwrap_or_else(|| {
            indexes.push(Postings::new(indexer.clone(), store));
            indexes.len() - 1
        });
        indexes[position].find(value, store)
    }

    /// Calls `listener` with every object now, and with each change for as long as it lives.
    pub(crate) fn listen(&self, listener: &Arc<Listener>) {
        self.state().listeners.push(Arc::downgrade(listener));
        self.replay(listener);
    }

    pub(crate) fn replay(&self, listener: &Arc<Listener>) {
        let objects: Vec<_> = self.state().store.watched().iter(None).cloned().collect();
        objects.iter().for_each(|object| listener(&Delta::replay(object)));
    }

    /// Tells of an object in a slot that the replica has just taken, before the list is complete.
    /// Until then the object is read from the server, so the slot's work need not wait.
    pub(super) fn announce(&self, object: &Arc<Stored>) {
        let listeners: Vec<_> = self.state().listeners.iter().filter_map(Weak::upgrade).collect();
        listeners.iter().for_each(|listener| listener(&Delta::replay(object)));
    }

    /// Changes the store, and only then tells the listeners.
    pub(super) fn update<D: AsRef<[Delta]>>(&self, change: impl FnOnce(&mut State) -> D) {
        let mut state = self.state();
        let deltas = change(&mut state);
        state.last_heard = Some(Instant::now());
        state.indexes.retain(|index| Arc::strong_count(&index.indexer) > 1);
        for Delta { key, new, .. } in deltas.as_ref() {
            state.indexes.iter_mut().for_each(|index| index.update(key, new.as_ref()));
            state.undecodable.remove(key);
        }
        state.listeners.retain(|listener| listener.strong_count() > 0);
        let listeners: Vec<_> = state.listeners.iter().filter_map(Weak::upgrade).collect();
        drop(state);
        for delta in deltas.as_ref() {
            listeners.iter().for_each(|listener| listener(delta));
        }
    }

    /// Frees the objects of a cluster that is gone. That is no deletion, so nobody is told.
    pub(super) fn abandon(&self, cause: Error) {
        *self.state() = State { failure: Some(cause), ..State::default() };
        self.progress.notify_waiters();
    }

    /// Records what the server answered, cut to this watch's selectors and form.
    pub(super) fn learn(&self, object: &Arc<Stored>) {
        let fact = if !self.selection.matches(object) {
            Ahead::Outside { version: object.version }
        } else if self.selection.metadata_only {
            let cut = object.metadata_only(&self.selection.kind).map(Arc::new);
            Ahead::Present(cut.unwrap_or_else(|| object.clone()))
        } else {
            Ahead::Present(object.clone())
        };
        self.state().store.learn(&object.key, fact);
    }

    pub(super) fn learn_gone(&self, last: &Stored) {
        let fact = Ahead::Gone { uid: last.uid().into(), version: last.version };
        self.state().store.learn(&last.key, fact);
    }

    pub(super) fn invalidate(&self, key: &Key) {
        let mut state = self.state();
        if key.name().is_empty() || state.store.invalidate(key) > INVALIDATED_LIMIT {
            state.blind_since = Some(Instant::now());
        }
    }

    /// Has every object listed and packed afresh before the next read.
    pub(super) fn distrust(&self) {
        let mut state = self.state();
        let now = Some(Instant::now());
        (state.blind_since, state.wanted, state.versions_may_repeat) = (now, now, true);
        self.relist.notify_one();
    }

    /// The server is back. If this watch has yet to list again, it does so now, and reads wait.
    pub(super) fn end_outage(&self) {
        let mut state = self.state();
        if (state.versions_may_repeat || state.failure.is_some())
            && let Some(listed) = state.listed
        {
            state.versions_may_repeat = true;
            state.blind_since = state.blind_since.max(Some(listed + Duration::from_nanos(1)));
            state.failure = None;
            self.responding.notify_waiters();
        }
    }

    pub(crate) fn retry(&self) {
        self.responding.notify_waiters();
    }

    /// The server has answered from a history other than the store's.
    pub(super) fn rewound(&self) {
        let (cluster, kind) = (&*self.cluster, &self.selection.kind);
        tracing::warn!(cluster, "{kind} has gone back in time, as after a restore; listing again");
        self.distrust();
        self.state().failure = None;
        self.responding.notify_waiters();
    }

    /// What to pass to [`Self::end_live_read`]: the time, and the object that a 404 would refute.
    pub(super) fn begin_live_read(&self, key: &Key) -> (Tick, Option<Arc<Stored>>) {
        let store = &mut self.state().store;
        (store.tick(), store.get(key).cloned())
    }

    pub(super) fn end_live_read(&self, key: &Key, began: Tick) {
        self.state().store.settle_doubt(key, began);
    }

    /// Decodes an object. One that does not fit is reported once and remembered until it changes.
    pub(crate) fn decode<K: serde::de::DeserializeOwned>(&self, object: &Stored) -> Result<K> {
        object.decode(&self.selection.kind).inspect_err(|error| self.report(object, error))
    }

    #[cold]
    fn report(&self, object: &Stored, error: &Error) {
        let mut state = self.state();
        if state.store.get(&object.key).is_none_or(|current| current.version != object.version) {
            return;
        }
        let entry = (object.version, error.to_string());
        if state.undecodable.insert(object.key.clone(), entry).is_none() {
            tracing::error!(cluster = &*self.cluster, "{error}");
        }
    }

    pub(crate) fn status(&self) -> WatchStatus {
        let state = self.state();
        let undecodable = state.undecodable.iter();
        WatchStatus {
            kind: self.selection.kind.to_string(),
            namespace: self.selection.namespace.as_deref().unwrap_or("").to_owned(),
            selector: self.selection.selectors(),
            metadata_only: self.selection.metadata_only,
            synced: state.listed.is_some(),
            failure: state.failure.as_ref().map(Error::to_string),
            is_kind_missing: state
                .failure
                .as_ref()
                .is_some_and(|it| it.is(crate::ErrorKind::MissingKind)),
            silence: state.last_heard.map(|at| at.elapsed()),
            objects: state.store.watched().len(),
            lists: state.lists,
            failures: state.failures,
            undecodable: undecodable
                .map(|(key, (_, cause))| (key.clone(), cause.clone()))
                .collect(),
        }
    }
}
