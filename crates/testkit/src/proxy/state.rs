//! What the test's threads and the proxy's thread share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::rule::{Action, Rule};
use super::{ProxiedRequest, Tap};

const MAX_RECORDED: usize = 100_000;

#[derive(Default)]
pub(super) struct Shared {
    /// Held while a connection moves bytes, so that none pass once `cut` or
    /// `black_hole` has returned. Taken before `state`.
    pub(super) traffic: Mutex<()>,
    pub(super) state: Mutex<State>,
    /// Wakes the watches that hold events back.
    pub(super) lifted: Notify,
    /// How often those watches were told to deliver what they have.
    pub(super) flushes: AtomicU64,
    pub(super) tap: Option<Box<dyn Tap>>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) admission: Admission,
    pub(super) connections: BTreeMap<u64, Switches>,
    pub(super) watches: BTreeMap<u64, OpenWatch>,
    pub(super) rules: Vec<Arc<Rule>>,
    pub(super) requests: VecDeque<Arc<ProxiedRequest>>,
}

/// What happens to a new connection.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Admission {
    #[default]
    Serve,
    Refuse,
    BlackHole,
}

/// The controls of one connection.
#[derive(Clone, Default)]
pub(super) struct Switches {
    pub(super) close: CancellationToken,
    pub(super) swallow: CancellationToken,
}

pub(super) struct OpenWatch {
    pub(super) request: Arc<ProxiedRequest>,
    pub(super) expire: CancellationToken,
    /// The rules that have held back events of this watch.
    pub(super) holds: Vec<Arc<Rule>>,
    pub(super) is_behind: bool,
}

impl Shared {
    pub(super) fn cut(&self) {
        let _still = self.traffic.lock();
        self.state.lock().connections.values().for_each(|switches| switches.close.cancel());
    }

    pub(super) fn black_hole(&self) {
        let _still = self.traffic.lock();
        self.state.lock().connections.values().for_each(|switches| switches.swallow.cancel());
    }

    pub(super) fn lift(&self, chosen: impl Fn(&Arc<Rule>) -> bool) {
        for rule in self.state.lock().rules.extract_if(.., |rule| chosen(rule)) {
            rule.lifted.cancel();
        }
        self.lifted.notify_waiters();
    }

    /// Records a request and returns the oldest rule that claims it.
    pub(super) fn arrive(&self, request: &Arc<ProxiedRequest>) -> Option<Arc<Rule>> {
        let mut state = self.state.lock();
        if state.requests.len() == MAX_RECORDED {
            state.requests.pop_front();
        }
        state.requests.push_back(request.clone());
        let mut rules = state.rules.iter().filter(|rule| rule.action != Action::HoldEvents);
        let rule = rules.find(|rule| rule.claim(request))?;
        if !rule.action.needs_response() {
            rule.hits.fetch_add(1, Ordering::SeqCst);
        }
        Some(rule.clone())
    }

    /// Whether a watch that has something to deliver must keep it for now.
    pub(super) fn holds(&self, watch: u64) -> bool {
        let State { watches, rules, .. } = &mut *self.state.lock();
        let Some(watch) = watches.get_mut(&watch) else { return false };
        watch.holds.retain(|rule| !rule.lifted.is_cancelled());
        for rule in rules.iter().filter(|rule| rule.action == Action::HoldEvents) {
            if !watch.holds.iter().any(|held| Arc::ptr_eq(held, rule)) && rule.claim(&watch.request)
            {
                rule.hits.fetch_add(1, Ordering::SeqCst);
                watch.holds.push(rule.clone());
            }
        }
        watch.is_behind = !watch.holds.is_empty();
        watch.is_behind
    }

    pub(super) fn caught_up(&self, watch: u64) {
        self.state.lock().watches.entry(watch).and_modify(|watch| watch.is_behind = false);
    }
}
