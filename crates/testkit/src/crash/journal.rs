//! What the operator sends during a run, and the trap that waits for one of its writes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::masks::{Masks, generated};
use super::rerun::{Strike, WriteId};
use super::state::{History, Kind};
use crate::ProxiedRequest;
use crate::proxy::{Tap, Verdict, Write};

pub(super) struct Journal {
    pub(super) masks: Masks,
    pub(super) step: usize,
    /// Those that the server accepted.
    pub(super) writes: Vec<WriteId>,
    pub(super) written: BTreeSet<Kind>,
    pub(super) watched: BTreeSet<String>,
    pub(super) history: History,
    pub(super) trap: Option<(WriteId, Strike)>,
    pub(super) has_struck: bool,
    /// From a strike until the operator has been killed.
    pub(super) is_doomed: bool,
    /// Whether the present process has got as far as to ask for any object.
    pub(super) is_up: bool,
    /// Each request in flight holds a clone.
    in_flight: Arc<()>,
    last_request: Instant,
    last_write: Instant,
}

impl Journal {
    pub(super) fn new(mut masks: Masks) -> Self {
        masks.forget_names();
        Self {
            masks,
            step: 0,
            writes: Vec::new(),
            written: BTreeSet::new(),
            watched: BTreeSet::new(),
            history: History::default(),
            trap: None,
            has_struck: false,
            is_doomed: false,
            is_up: false,
            in_flight: Arc::default(),
            last_request: Instant::now(),
            last_write: Instant::now(),
        }
    }

    /// The operator has been given something to do.
    pub(super) fn stir(&mut self) {
        (self.last_request, self.last_write) = (Instant::now(), Instant::now());
    }

    pub(super) fn operator_starts(&mut self) {
        (self.is_doomed, self.is_up, self.in_flight) = (false, false, Arc::default());
        self.stir();
    }

    /// For how long it has sent nothing, and waited for no response.
    pub(super) fn idle(&self) -> Duration {
        let is_busy = !self.is_up || Arc::strong_count(&self.in_flight) > 1;
        if is_busy { Duration::ZERO } else { self.last_request.elapsed() }
    }

    pub(super) fn since_write(&self) -> Duration {
        self.last_write.elapsed()
    }

    fn identify(&self, kind: &Kind, write: &Write) -> WriteId {
        let Write { request, name, generate_name, .. } = write;
        let name = if name.is_empty() && !generate_name.is_empty() {
            &generated(generate_name)
        } else {
            name
        };
        let object = self.masks.name(&kind.address(&request.namespace, name));
        let what = match &*request.subresource {
            "" => format!("{} {object}", request.verb),
            part => format!("{} {part} of {object}", request.verb),
        };
        let earlier = self.writes.iter().filter(|it| it.step == self.step && it.what == what);
        WriteId { step: self.step, ordinal: earlier.count() + 1, what }
    }

    fn springs(&mut self, id: &WriteId, strike: Strike) -> bool {
        let springs = self.trap.take_if(|it| it.0 == *id && it.1 == strike).is_some();
        self.has_struck |= springs;
        self.is_doomed |= springs && strike != Strike::LoseAnswer;
        springs
    }
}

/// One cluster's way into the journal.
pub(super) struct ClusterTap {
    pub(super) journal: Arc<Mutex<Journal>>,
    pub(super) cluster: usize,
}

impl ClusterTap {
    fn kind(&self, write: &Write) -> Kind {
        let (plural, group) = (write.request.resource.clone(), write.group.to_owned());
        Kind { cluster: self.cluster, plural, group }
    }
}

impl Tap for ClusterTap {
    fn arrives(&self, request: &ProxiedRequest) -> Box<dyn Send> {
        let mut journal = self.journal.lock();
        journal.is_up |= !request.resource.is_empty();
        if request.verb == "watch" {
            journal.watched.insert(request.resource.clone());
        }
        let _count = journal.in_flight.clone();
        Box::new(InFlight { journal: self.journal.clone(), _count })
    }

    fn before(&self, write: &Write) -> Verdict {
        let (mut journal, kind) = (self.journal.lock(), self.kind(write));
        let id = journal.identify(&kind, write);
        // Already here, since the kill may come between the server's work and its response.
        journal.written.insert(kind);
        journal.stir();
        journal.springs(&id, Strike::KillBefore);
        if journal.is_doomed { Verdict::Stall } else { Verdict::Pass }
    }

    fn after(&self, write: &Write, object: Value) -> Verdict {
        let (journal, kind) = (&mut *self.journal.lock(), self.kind(write));
        let id = journal.identify(&kind, write);
        journal.masks.meet(&object);
        journal.history.add(&kind, &object, &journal.masks);
        journal.stir();
        journal.springs(&id, Strike::KillAfter);
        let is_lost = journal.springs(&id, Strike::LoseAnswer);
        journal.writes.push(id);
        match (journal.is_doomed, is_lost) {
            (true, _) => Verdict::Stall,
            (_, true) => Verdict::Reset,
            _ => Verdict::Pass,
        }
    }
}

struct InFlight {
    journal: Arc<Mutex<Journal>>,
    _count: Arc<()>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.journal.lock().last_request = Instant::now();
    }
}
