//! A cluster's watches, and how our own writes reach them.

mod baseline;
mod frames;
mod informer;
mod listing;
mod objects;
mod packed;
mod postings;
mod protobuf;
mod selection;
mod share;
mod store;
mod stored;
mod sync;

use std::{
    cmp::Reverse,
    sync::{Arc, Weak},
};

use parking_lot::RwLock;
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    informer::WatchStatus,
    packed::{decode, from_value},
    protobuf::read_anything,
    share::Share,
};
pub(crate) use self::{
    informer::{Informer, Listener, Lookup},
    listing::{Pages, list},
    postings::{Found, Indexer},
    selection::{Selection, has_labels},
    store::{Delta, Tick},
    stored::{Intake, Stored, unreadable},
};
use crate::{Key, Kind, field_managers::FieldManagers, transport::Transport};

/// The watches that someone holds, at most one for each [`Selection`].
#[derive(Default)]
pub(crate) struct Cache {
    watches: Arc<RwLock<Vec<Entry>>>,
    /// Whole watches that a controller will start.
    expected: RwLock<Vec<Selection>>,
}

struct Entry {
    selection: Selection,
    running: Weak<Running>,
}

/// All watches of a cluster, as one of them knows the others.
#[derive(Default)]
struct Siblings(Weak<RwLock<Vec<Entry>>>);

impl Siblings {
    fn end_outage(&self, first_back: &Arc<Informer>) {
        let Some(watches) = self.0.upgrade() else { return };
        let all: Vec<_> = watches.read().iter().filter_map(|it| it.running.upgrade()).collect();
        let others = all.iter().filter(|watch| !Arc::ptr_eq(&watch.informer, first_back));
        others.for_each(|watch| watch.informer.end_outage());
    }
}

/// A watch, which runs until the last of these is dropped.
pub(crate) struct Running {
    pub(crate) informer: Arc<Informer>,
    _task: AbortOnDropHandle<()>,
}

impl Cache {
    pub(crate) fn expect(&self, selection: &Selection) {
        let mut expected = self.expected.write();
        if !selection.metadata_only && !expected.contains(selection) {
            expected.push(selection.clone());
        }
    }

    pub(crate) fn start(
        &self,
        selection: &Selection,
        transport: &Arc<Transport>,
        managers: &Arc<FieldManagers>,
    ) -> Arc<Running> {
        let mut watches = self.watches.write();
        watches.retain(|entry| entry.running.strong_count() > 0);
        // A whole watch serves for the metadata too.
        let whole = &Selection { metadata_only: false, ..selection.clone() };
        let has = |wanted: &Selection| watches.iter().any(|entry| entry.selection == *wanted);
        let rides = !has(selection) && (has(whole) || self.expected.read().contains(whole));
        let selection = if rides { whole } else { selection };
        let mut same = watches.iter().filter(|entry| entry.selection == *selection);
        if let Some(running) = same.find_map(|entry| entry.running.upgrade()) {
            return running;
        }
        let informer = Arc::new(Informer::new(transport.cluster.clone(), selection.clone()));
        let intake = Intake::many(selection, managers);
        let siblings = Siblings(Arc::downgrade(&self.watches));
        let syncer = sync::Syncer::new(informer.clone(), transport.clone(), intake, siblings);
        let task = AbortOnDropHandle::new(tokio::spawn(syncer.run()));
        let running = Arc::new(Running { informer, _task: task });
        watches.push(Entry { selection: selection.clone(), running: Arc::downgrade(&running) });
        running
    }

    pub(crate) fn select(&self, wanted: impl Fn(&Selection) -> bool) -> Vec<Arc<Running>> {
        let watches = self.watches.read();
        let wanted = watches.iter().filter(|entry| wanted(&entry.selection));
        wanted.filter_map(|entry| entry.running.upgrade()).collect()
    }

    /// Watches of one kind to read from, the one that has come furthest first. Any of them may
    /// have triggered the reader, and one that lags would hide the change for good.
    pub(crate) fn freshest(&self, wanted: impl Fn(&Selection) -> bool) -> Vec<Arc<Running>> {
        let mut watches = self.select(wanted);
        watches.sort_by_cached_key(|watch| Reverse(watch.informer.state().store.position()));
        watches
    }

    /// The watches that can hold `key`, under any version of its kind.
    fn holding(&self, kind: &Kind, key: &Key) -> Vec<Arc<Running>> {
        self.select(|watch| watch.kind.same_resource(kind) && watch.spans(key.namespace()))
    }

    /// Records the response to a write.
    pub(crate) fn learn(&self, kind: &Kind, object: &Arc<Stored>) {
        for watch in self.holding(kind, &object.key) {
            if watch.informer.selection.kind == *kind {
                watch.informer.learn(object);
            } else {
                // Only the server can convert the response to this watch's version.
                watch.informer.invalidate(&object.key);
            }
        }
    }

    pub(crate) fn learn_gone(&self, kind: &Kind, last: &Stored) {
        self.holding(kind, &last.key).iter().for_each(|watch| watch.informer.learn_gone(last));
    }

    /// A write's outcome is unknown. An empty name stands for one that the server was to generate.
    pub(crate) fn invalidate(&self, kind: &Kind, key: &Key) {
        self.holding(kind, key).iter().for_each(|watch| watch.informer.invalidate(key));
    }

    /// Has every watch list again, for the `managedFields` that it did not keep.
    pub(crate) fn distrust(&self) {
        self.select(|_| true).iter().for_each(|watch| watch.informer.distrust());
    }

    /// Runs a live read of one object, and lets every watch that can hold it learn the response.
    pub(crate) async fn refresh<E>(
        &self,
        kind: &Kind,
        key: &Key,
        read: impl Future<Output = Result<Option<Arc<Stored>>, E>>,
    ) -> Result<Option<Arc<Stored>>, E> {
        let watches = self.select(|watch| watch.kind == *kind && watch.spans(key.namespace()));
        let before: Vec<_> = watches.iter().map(|w| w.informer.begin_live_read(key)).collect();
        let baseline = self.baseline(kind, key);
        let response = read.await?;
        if let Some(response) = &response {
            baseline.check(response);
        }
        for (watch, (began, refuted)) in watches.iter().zip(before) {
            match (&response, refuted) {
                (Some(object), _) => watch.informer.learn(object),
                (None, Some(refuted)) => watch.informer.learn_gone(&refuted),
                (None, None) => {}
            }
            watch.informer.end_live_read(key, began);
        }
        Ok(response)
    }
}
