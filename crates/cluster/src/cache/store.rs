//! What a watch has delivered, with our own writes laid over it.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Stored, objects::Objects};
use crate::Key;

/// One kind's objects. It does no I/O and reads no clock.
#[derive(Default)]
pub(super) struct Store {
    watched: Objects,
    /// The resource version that the watch has reached.
    position: u64,
    /// What the server told us directly, until the watch gets there too.
    ahead: HashMap<Key, (Ahead, Tick)>,
    /// Objects that a write may or may not have changed.
    invalidated: HashMap<Key, Tick>,
    clock: Tick,
}

/// Orders what the store is told, where resource versions cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(u64);

/// A fact about an object that the watch may not have delivered yet.
#[derive(Clone)]
pub(super) enum Ahead {
    Present(Arc<Stored>),
    /// At this version it exists, but not within the watch's selectors.
    Outside {
        version: u64,
    },
    /// It is gone. A delete's response has no version of its own, so `version` is the last we saw.
    Gone {
        uid: Box<str>,
        version: u64,
    },
}

impl Ahead {
    fn version(&self) -> u64 {
        match self {
            Self::Present(object) => object.version,
            Self::Outside { version } | Self::Gone { version, .. } => *version,
        }
    }

    /// Whether the watch, which has `watched` under this key, knows as much.
    fn is_reached(&self, position: u64, watched: Option<&Arc<Stored>>) -> bool {
        position >= self.version()
            && match self {
                Self::Gone { uid, .. } => watched.is_none_or(|object| object.uid() != &**uid),
                _ => true,
            }
    }

    fn supersedes(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Gone { uid, .. }, Self::Present(object)) if object.uid() == &**uid => true,
            (Self::Present(object), Self::Gone { uid, .. }) if object.uid() == &**uid => false,
            _ => self.version() >= earlier.version(),
        }
    }
}

/// A change to the watched objects.
#[derive(Clone)]
pub(crate) struct Delta {
    pub(crate) key: Key,
    pub(crate) old: Option<Arc<Stored>>,
    pub(crate) new: Option<Arc<Stored>>,
    /// From a first list or a resync, rather than something that just happened.
    pub(crate) replayed: bool,
}

impl Delta {
    pub(crate) fn replay(object: &Arc<Stored>) -> Self {
        Self { key: object.key.clone(), old: None, new: Some(object.clone()), replayed: true }
    }

    fn between(key: &Key, old: Option<&Arc<Stored>>, new: Option<&Arc<Stored>>) -> Self {
        Self { key: key.clone(), old: old.cloned(), new: new.cloned(), replayed: false }
    }
}

impl Store {
    pub(super) fn watched(&self) -> &Objects {
        &self.watched
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn tick(&mut self) -> Tick {
        self.clock.0 += 1;
        self.clock
    }

    /// The latest that we know of an object.
    pub(super) fn get(&self, key: &Key) -> Option<&Arc<Stored>> {
        match self.ahead.get(key) {
            Some((Ahead::Present(object), _)) => Some(object),
            Some(_) => None,
            None => self.watched.get(key),
        }
    }

    pub(super) fn list(&self, namespace: Option<&str>) -> Vec<Arc<Stored>> {
        let watched = self.watched.iter(namespace).filter(|object| !self.is_overlaid(&object.key));
        let written = self.written().filter(|object| within(&object.key, namespace));
        watched.chain(written).cloned().collect()
    }

    pub(super) fn is_overlaid(&self, key: &Key) -> bool {
        self.ahead.contains_key(key)
    }

    /// The objects that are newer than the watch's.
    pub(super) fn written(&self) -> impl Iterator<Item = &Arc<Stored>> {
        self.ahead.values().filter_map(|(fact, _)| match fact {
            Ahead::Present(object) => Some(object),
            _ => None,
        })
    }

    pub(super) fn is_invalidated(&self, key: &Key) -> bool {
        self.invalidated.contains_key(key)
    }

    pub(super) fn invalidated(&self, namespace: Option<&str>) -> Vec<Key> {
        self.invalidated.keys().filter(|key| within(key, namespace)).cloned().collect()
    }

    pub(super) fn invalidate(&mut self, key: &Key) -> usize {
        let now = self.tick();
        self.invalidated.insert(key.clone(), now);
        self.invalidated.len()
    }

    /// A live read that began at `began` has been recorded.
    pub(super) fn settle_doubt(&mut self, key: &Key, began: Tick) {
        if self.invalidated.get(key).is_some_and(|since| *since < began) {
            self.invalidated.remove(key);
        }
    }

    /// Records the response to a write or a live read.
    pub(super) fn learn(&mut self, key: &Key, fact: Ahead) {
        if fact.version() == 0 && !matches!(fact, Ahead::Gone { .. }) {
            // There is no telling when the watch has caught up with it.
            self.invalidate(key);
        } else if self.ahead.get(key).is_none_or(|(earlier, _)| fact.supersedes(earlier)) {
            let now = self.tick();
            self.ahead.insert(key.clone(), (fact, now));
            self.retire(key);
        }
    }

    /// Takes in an ADDED or MODIFIED event.
    pub(super) fn put(&mut self, object: Arc<Stored>) -> Delta {
        let old = self.watched.insert(object.clone());
        self.advance(&object);
        Delta { key: object.key.clone(), old, new: Some(object), replayed: false }
    }

    /// Takes in a DELETED event.
    pub(super) fn remove(&mut self, last: Arc<Stored>) -> Delta {
        let old = self.watched.remove(&last.key);
        self.advance(&last);
        Delta { key: last.key.clone(), old: old.or(Some(last)), new: None, replayed: false }
    }

    /// Swaps in an equal object.
    pub(super) fn exchange(&mut self, object: Arc<Stored>) {
        self.watched.insert(object);
    }

    fn advance(&mut self, event: &Stored) {
        self.position = self.position.max(event.version);
        // A fact that the position has passed without an event for its key stays true
        // until such an event comes, so the other keys can wait for a bookmark.
        self.retire(&event.key);
    }

    fn retire(&mut self, key: &Key) {
        let fact = self.ahead.get(key);
        if fact.is_some_and(|(fact, _)| fact.is_reached(self.position, self.watched.get(key))) {
            self.ahead.remove(key);
        }
    }

    pub(super) fn bookmark(&mut self, version: u64) {
        self.position = self.position.max(version);
        self.ahead.retain(|key, (fact, _)| !fact.is_reached(self.position, self.watched.get(key)));
        self.ahead.shrink_to(2 * self.ahead.len());
    }

    /// Takes in a complete list that began at `began`, and says what it changed.
    pub(super) fn replace(&mut self, listed: Objects, version: u64, began: Tick) -> Vec<Delta> {
        let mut deltas = Vec::new();
        for new in listed.iter(None) {
            let old = self.watched.get(&new.key);
            if !old.is_some_and(|old| Arc::ptr_eq(old, new)) {
                deltas.push(Delta::between(&new.key, old, Some(new)));
            }
        }
        let gone = self.watched.iter(None).filter(|old| listed.get(&old.key).is_none());
        deltas.extend(gone.map(|old| Delta::between(&old.key, Some(old), None)));

        // Versions go back when etcd is restored, so a fact from before the list goes by age.
        self.ahead.retain(|key, (fact, learnt)| {
            let stays = *learnt > began && !fact.is_reached(version, listed.get(key));
            // We created it and someone deleted it, all unseen. No event will ever say so.
            if let (false, Ahead::Present(object)) = (stays, &*fact)
                && listed.get(key).or(self.watched.get(key)).is_none()
            {
                deltas.push(Delta::between(key, Some(object), None));
            }
            stays
        });
        self.invalidated.retain(|_, since| *since > began);
        (self.watched, self.position) = (listed, version);
        deltas
    }
}

fn within(key: &Key, namespace: Option<&str>) -> bool {
    namespace.is_none() || key.namespace() == namespace
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Kind, cache::Intake, field_managers::FieldManagers};

    enum Step {
        Wrote(&'static str, u64),
        WroteOutside(u64),
        Deleted(&'static str, u64),
        Event(&'static str, u64),
        DeletedEvent(&'static str, u64),
        Bookmark(u64),
        BeginList,
        EndList(Option<(&'static str, u64)>, u64),
    }
    use Step::*;

    fn object(uid: &str, version: u64) -> Arc<Stored> {
        let meta = json!({"name": "a", "uid": uid, "resourceVersion": version.to_string()});
        let json = json!({"metadata": meta}).to_string();
        let managers = Arc::new(FieldManagers::new("test".into(), vec![]));
        Arc::new(Intake::one(&Kind::new("v1", "A", "as"), &managers, json.as_bytes()).unwrap())
    }

    /// Checks the version that a read sees after each step. Returns the last list's changes.
    #[track_caller]
    fn check(steps: &[(Step, Option<u64>)], overlay_left: bool) -> Vec<Delta> {
        let (mut store, key) = (Store::default(), Key::named("a"));
        let (mut began, mut deltas) = (Tick::default(), Vec::new());
        for (number, (step, expected)) in steps.iter().enumerate() {
            match *step {
                Wrote(uid, version) => store.learn(&key, Ahead::Present(object(uid, version))),
                WroteOutside(version) => store.learn(&key, Ahead::Outside { version }),
                Deleted(uid, version) => {
                    store.learn(&key, Ahead::Gone { uid: uid.into(), version })
                }
                Event(uid, version) => drop(store.put(object(uid, version))),
                DeletedEvent(uid, version) => drop(store.remove(object(uid, version))),
                Bookmark(version) => store.bookmark(version),
                BeginList => began = store.tick(),
                EndList(item, version) => {
                    let mut listed = Objects::default();
                    item.map(|(uid, version)| listed.insert(object(uid, version)));
                    deltas = store.replace(listed, version, began);
                }
            }
            assert_eq!(store.get(&key).map(|o| o.version), *expected, "get after step {number}");
            let listed: Vec<u64> = store.list(None).iter().map(|o| o.version).collect();
            assert_eq!(listed, Vec::from_iter(*expected), "list after step {number}");
        }
        assert_eq!(store.is_overlaid(&key), overlay_left);
        deltas
    }

    #[test]
    fn a_write_shows_until_the_watch_passes_it() {
        let steps = [
            (Wrote("x", 5), Some(5)),
            (Wrote("x", 4), Some(5)),
            (Event("x", 3), Some(5)),
            (Event("x", 5), Some(5)),
            (Event("x", 7), Some(7)),
            (Wrote("x", 6), Some(7)),
        ];
        check(&steps, false);
    }

    #[test]
    fn a_response_that_arrives_after_the_deletion_revives_nothing() {
        check(
            &[(Event("x", 2), Some(2)), (DeletedEvent("x", 4), None), (Wrote("x", 3), None)],
            false,
        );
        check(&[(Event("x", 2), Some(2)), (Deleted("x", 2), None), (Wrote("x", 3), None)], true);
    }

    #[test]
    fn a_tombstone_hides_its_object_and_older_namesakes_but_no_successor() {
        let steps = [
            (Event("older", 1), Some(1)),
            (Wrote("x", 3), Some(3)),
            (Deleted("x", 3), None),
            (DeletedEvent("older", 2), None),
            (Event("x", 3), None),
            (Event("x", 4), None),
            (Bookmark(4), None),
            (DeletedEvent("x", 5), None),
            (Event("newer", 6), Some(6)),
        ];
        check(&steps, false);
        check(&[(Event("x", 1), Some(1)), (Deleted("x", 1), None), (Wrote("y", 3), Some(3))], true);
    }

    #[test]
    fn a_write_outside_the_selector_hides_the_object_and_a_bookmark_clears_it() {
        check(
            &[(Event("x", 1), Some(1)), (WroteOutside(2), None), (DeletedEvent("x", 2), None)],
            false,
        );
        check(&[(WroteOutside(2), None), (Bookmark(2), None)], false);
    }

    #[test]
    fn a_list_keeps_only_writes_made_while_it_ran() {
        let list = || EndList(Some(("x", 3)), 4);
        check(&[(BeginList, None), (Wrote("x", 5), Some(5)), (list(), Some(5))], true);
        check(&[(Wrote("x", 900), Some(900)), (BeginList, Some(900)), (list(), Some(3))], false);
    }

    #[test]
    fn a_list_reports_deletions_that_no_event_did() {
        for first in [Event("x", 1), Wrote("x", 1)] {
            let deltas =
                check(&[(first, Some(1)), (BeginList, Some(1)), (EndList(None, 2), None)], false);
            assert!(matches!(&deltas[..], [Delta { old: Some(_), new: None, .. }]));
        }
    }

    #[test]
    fn only_a_read_begun_after_the_doubt_settles_it() {
        let (mut store, key) = (Store::default(), Key::named("a"));
        let early = store.tick();
        store.invalidate(&key);
        store.settle_doubt(&key, early);
        assert!(store.is_invalidated(&key));
        let late = store.tick();
        store.settle_doubt(&key, late);
        assert!(!store.is_invalidated(&key));
    }
}
