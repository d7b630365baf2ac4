//! What one reconcile has written, so that its controller can tell the echo from news.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use parking_lot::Mutex;

/// A reconcile that writes more is told of the rest like anyone else's.
const LIMIT: usize = 1024;

/// One step of one object, from a resource version to the next. Zero stands for absence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transition {
    uid: u64,
    from: u64,
    to: u64,
}

impl Transition {
    /// The step of the object with this uid.
    pub fn new(uid: &str, from: u64, to: u64) -> Self {
        Self { uid: FixedState::default().hash_one(uid), from, to }
    }

    /// Whether the object is gone after it.
    pub fn is_deletion(&self) -> bool {
        self.to == 0
    }
}

/// The writes of one reconcile.
#[derive(Debug, Default)]
pub struct OwnWrites(Mutex<Record>);

#[derive(Debug, Default)]
struct Record {
    transitions: Vec<Transition>,
    finalizer_came_last: bool,
    /// Effects that a plan has skipped.
    skipped: Vec<String>,
}

impl OwnWrites {
    pub(crate) fn record(&self, transition: Transition) {
        let transitions = &mut self.0.lock().transitions;
        if transitions.len() < LIMIT && transition.from != transition.to {
            transitions.push(transition);
        }
    }

    pub(crate) fn began_verb(&self) {
        self.0.lock().finalizer_came_last = false;
    }

    pub(crate) fn added_finalizer(&self) {
        self.0.lock().finalizer_came_last = true;
    }

    pub(crate) fn skipped(&self, effect: String) {
        self.0.lock().skipped.push(effect);
    }

    /// The effects that a plan has skipped so far.
    pub fn take_skipped(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().skipped)
    }

    /// Whether it added a finalizer, and called no other verb that writes after that.
    pub fn ended_with_finalizer(&self) -> bool {
        self.0.lock().finalizer_came_last
    }

    /// Whether it has changed any object.
    pub fn any(&self) -> bool {
        !self.0.lock().transitions.is_empty()
    }

    /// The changes so far.
    pub fn take(&self) -> Vec<Transition> {
        std::mem::take(&mut self.0.lock().transitions)
    }
}
