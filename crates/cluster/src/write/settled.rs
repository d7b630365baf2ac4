use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::Part;
use crate::{cache::Stored, recent::Recent};

/// Writes that the server has shown to change nothing, so that we need not ask again.
pub(crate) struct Settled(Recent<u64, Memo>);

/// "Sending `wanted` to this object, while it is in `state`, changes nothing", as hashes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Memo {
    slot: u64,
    wanted: u64,
    state: u64,
}

impl Memo {
    pub(super) fn of_patch(object: &Stored, part: Part, patch: &Value) -> Self {
        let state = hash(object.meta::<&str>("resourceVersion"));
        Self { slot: hash((&object.uid, part, "patch")), wanted: hash(patch), state }
    }

    pub(super) fn of_apply(object: &Stored, part: Part, wanted: &Value, state: impl Hash) -> Self {
        Self { slot: hash((&object.uid, part, "apply")), wanted: hash(wanted), state: hash(state) }
    }
}

impl Settled {
    pub(super) fn holds(&mut self, memo: &Memo) -> bool {
        self.0.get(&memo.slot) == Some(memo)
    }

    /// Whether the object is as it was when something else was wanted of it.
    pub(super) fn wanted_otherwise(&mut self, memo: &Memo) -> bool {
        self.0
            .get(&memo.slot)
            .is_some_and(|old| old.state == memo.state && old.wanted != memo.wanted)
    }

    pub(super) fn remember(&mut self, memo: Memo) {
        self.0.insert(memo.slot, memo);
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
