//! The response to a list: the newest items of each kind, and what it leaves out.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use axum::Json;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

pub(super) struct Listing<T> {
    /// The state whose items are kept. Empty is all.
    state: String,
    per_kind: usize,
    /// Each at most twice as long as is wanted.
    kinds: BTreeMap<String, Vec<(Timestamp, T)>>,
    /// Of every state, and before the cut.
    counts: BTreeMap<String, usize>,
    /// What the user may not list, in all or some of the namespaces asked for.
    pub(super) forbidden: BTreeSet<String>,
}

impl<T: Serialize> Listing<T> {
    pub(super) fn new(state: &str, per_kind: usize) -> Self {
        let (kinds, counts, forbidden) = Default::default();
        Self { state: state.into(), per_kind, kinds, counts, forbidden }
    }

    pub(super) fn push(&mut self, kind: &str, state: &str, time: Timestamp, item: T) {
        *self.counts.entry(state.into()).or_default() += 1;
        if self.state.is_empty() || self.state.eq_ignore_ascii_case(state) {
            let items = self.kinds.entry(kind.into()).or_default();
            items.push((time, item));
            if items.len() >= 2 * self.per_kind {
                *items = newest(std::mem::take(items), self.per_kind);
            }
        }
    }

    /// The items, newest first, go under `name`.
    pub(super) fn into_json(self, name: &str) -> Json<Value> {
        let kept = self.kinds.into_values().flat_map(|items| newest(items, self.per_kind));
        let items: Vec<T> = newest(kept.collect(), usize::MAX).into_iter().map(|it| it.1).collect();
        Json(json!({name: items, "counts": self.counts, "forbidden": self.forbidden}))
    }
}

fn newest<T>(mut items: Vec<(Timestamp, T)>, limit: usize) -> Vec<(Timestamp, T)> {
    items.sort_by_key(|(time, _)| Reverse(*time));
    items.truncate(limit);
    items
}
