use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use crate::{cache::Stored, recent::Recent};

/// What a write does also depends on the CRD's schema and on webhooks, which change unseen.
const TRUSTED_FOR: Duration = Duration::from_secs(30);

/// Writes that the server has shown to change nothing, and when, so that we need not ask each time.
pub(crate) struct Settled(Recent<u64, (Memo, Instant)>);

/// What is remembered of the object in its present state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recall {
    Nothing,
    NoOp,
    /// The write changed nothing, too long ago to rely on.
    Expired,
    /// Something else was wanted of it.
    WantedOtherwise,
}

/// "Sending `wanted` to this object, while it is in `state`, changes nothing", as hashes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Memo {
    slot: u64,
    wanted: u64,
    state: u64,
}

impl Memo {
    pub(crate) fn of_patch(object: &Stored, part: impl Hash, patch: &Value) -> Self {
        let state = hash(object.meta::<&str>("resourceVersion"));
        Self { slot: hash((object.uid(), part, "patch")), wanted: hash(patch), state }
    }

    pub(crate) fn of_apply(
        object: &Stored,
        part: impl Hash,
        wanted: &Value,
        state: impl Hash,
    ) -> Self {
        Self { slot: hash((object.uid(), part, "apply")), wanted: hash(wanted), state: hash(state) }
    }
}

impl Settled {
    pub(crate) fn recall(&mut self, memo: &Memo) -> Recall {
        match self.0.get(&memo.slot).filter(|(old, _)| old.state == memo.state) {
            None => Recall::Nothing,
            Some((old, _)) if old.wanted != memo.wanted => Recall::WantedOtherwise,
            Some((_, since)) if since.elapsed() < TRUSTED_FOR => Recall::NoOp,
            Some(_) => Recall::Expired,
        }
    }

    pub(crate) fn remember(&mut self, memo: Memo) {
        self.0.insert(memo.slot, (memo, Instant::now()));
    }
}

impl Default for Settled {
    fn default() -> Self {
        Self(Recent::new(65_536))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
