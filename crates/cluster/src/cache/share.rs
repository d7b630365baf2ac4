//! The part of a kind that one replica caches.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use kube::core::ObjectMeta;

use super::Stored;

/// Narrows a watch, on our side, to the objects in some of 64 slots. A set of slots is a bit mask.
#[derive(Clone)]
pub struct Share {
    /// The replica's slots. A watch follows a change of them with its next list.
    pub held: Arc<AtomicU64>,
    /// Names what `slots_of` goes by, so that equal watches are one.
    pub rule: Arc<str>,
    /// The slots whose holders need an object.
    pub slots_of: Arc<dyn Fn(&ObjectMeta) -> u64 + Send + Sync>,
}

impl Share {
    pub(super) fn held(&self) -> u64 {
        self.held.load(Ordering::Acquire)
    }

    pub(super) fn has(&self, slots: u64, object: &Stored) -> bool {
        (self.slots_of)(&object.body.field(&["metadata"]).unwrap_or_default()) & slots != 0
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.held, &other.held) && self.rule == other.rule
    }
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Share").field(&self.rule).finish()
    }
}
