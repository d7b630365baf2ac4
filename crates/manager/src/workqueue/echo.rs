//! Tells the events that a key's own writes cause from news.
//!
//! A reconciler that puts its error into a condition changes the object on each run if the text
//! has a request id or a time. Were that event to cut the back-off short, it would spin.

use std::collections::VecDeque;

use foldhash::HashSet;
use kube_manager_cluster::{Key, internal::Transition};

/// How many writes, and how many triggers during one run, are kept for a key.
const LIMIT: usize = 1024;

#[derive(Default)]
pub(crate) struct Echoes {
    /// Writes of failed runs whose events may be yet to come.
    expected: VecDeque<Transition>,
    /// The triggers during this run. An event can arrive before the response to its write.
    heard: Vec<Transition>,
    heard_news: bool,
}

impl Echoes {
    pub(crate) fn is_expected(&self, cause: Option<Transition>) -> bool {
        cause.is_some_and(|cause| self.expected.contains(&cause))
    }

    /// Notes a trigger that came while the key ran.
    pub(crate) fn hear(&mut self, cause: Option<Transition>) {
        match cause.filter(|_| self.heard.len() < LIMIT) {
            Some(cause) => self.heard.push(cause),
            None => self.heard_news = true,
        }
    }

    /// Ends a failed run that wrote `writes`. Says whether its triggers were all echoes.
    pub(crate) fn only_echoes(&mut self, writes: Vec<Transition>) -> bool {
        let (heard, news) = (std::mem::take(&mut self.heard), std::mem::take(&mut self.heard_news));
        let only_echoes = !news && heard.iter().all(|cause| writes.contains(cause));
        // A watch that lags is at most a few runs behind, since the runs back off.
        let kept = LIMIT.min(16 + 2 * writes.len());
        self.expected.extend(writes);
        self.expected.drain(..self.expected.len().saturating_sub(kept));
        only_echoes
    }
}

/// The latest writes of runs that succeeded. Forgetting one early costs one needless run.
#[derive(Default)]
pub(crate) struct Settled {
    newer: HashSet<(Key, Transition)>,
    older: HashSet<(Key, Transition)>,
}

impl Settled {
    pub(crate) fn expect(&mut self, key: &Key, writes: &[Transition]) {
        if self.newer.len() >= LIMIT {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.extend(writes.iter().map(|write| (key.clone(), *write)));
    }

    pub(crate) fn expects(&self, key: &Key, cause: Option<Transition>) -> bool {
        let has = |writes: &HashSet<_>, cause| {
            !writes.is_empty() && writes.contains(&(key.clone(), cause))
        };
        cause.is_some_and(|cause| has(&self.newer, cause) || has(&self.older, cause))
    }
}
