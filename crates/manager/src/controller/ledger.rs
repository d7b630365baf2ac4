//! How each key's last reconcile in a plan ended.

use std::collections::{BTreeMap, BTreeSet};

use kube_manager_cluster::{Key, internal::OwnWrites};
use parking_lot::Mutex;
use serde::Serialize;

use super::{Outcome, Report};

static KEYS: Mutex<BTreeMap<String, Run>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Run {
    /// Those of every run, since a reconciler may not try twice.
    skipped: BTreeSet<String>,
    unfinished: Option<(&'static str, String)>,
}

/// An effect outside Kubernetes that a real run would make.
#[derive(Debug, Serialize)]
pub(crate) struct Skipped {
    /// The controller and its key; empty for other work.
    pub(crate) by: String,
    pub(crate) effect: String,
}

/// Something of which the plan does not know all that a real run would do.
#[derive(Debug, Serialize)]
pub(crate) struct Unplanned {
    pub(crate) name: String,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Unplanned {
    pub(crate) fn new(
        name: impl Into<String>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { name: name.into(), reason, message: message.into() }
    }
}

pub(crate) fn name(controller: &str, key: &Key) -> String {
    format!("{controller} {key}")
}

pub(super) fn ran(controller: &str, key: &Key, report: &Report, writes: Option<&OwnWrites>) {
    let skipped = writes.map(OwnWrites::take_skipped).unwrap_or_default();
    let reason = match report.outcome {
        Outcome::Ready => None,
        _ if !skipped.is_empty() => Some("stopped at an outside effect"),
        Outcome::Waiting => Some("waiting"),
        Outcome::Stalled => Some("stalled"),
        Outcome::Failed => Some("failing"),
    };
    let mut keys = KEYS.lock();
    let run = keys.entry(name(controller, key)).or_default();
    run.skipped.extend(skipped);
    run.unfinished = reason.map(|reason| (reason, report.message.clone()));
}

/// How many keys have run.
pub(crate) fn keys() -> usize {
    KEYS.lock().len()
}

pub(crate) fn read() -> (Vec<Skipped>, Vec<Unplanned>) {
    let (mut skipped, mut unplanned) = (Vec::new(), Vec::new());
    for (name, run) in &*KEYS.lock() {
        let effects = run.skipped.iter().cloned();
        skipped.extend(effects.map(|effect| Skipped { by: name.clone(), effect }));
        let unfinished = run.unfinished.iter();
        unplanned.extend(unfinished.map(|(reason, message)| Unplanned::new(name, reason, message)));
    }
    (skipped, unplanned)
}
