//! A controller's workqueue, and what else of it the metrics and the diagnostics show.

pub(crate) mod echo;
pub(crate) mod queue;
mod turns;

use std::sync::{Arc, OnceLock, atomic::AtomicBool};

use kube_manager_cluster::{Key, Kind};
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::queue::Queue;
use crate::{hand_over::HandOver, slots::Slots};

/// What the keys of a controller look like.
pub(crate) struct Shape {
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<String>,
    pub(crate) pooled: bool,
    /// The pool's members are namespaces, so its keys name no cluster.
    pub(crate) by_namespace: bool,
    /// Whether a filter may hide a change to the key's own object.
    pub(crate) filtered: bool,
    /// The only key of a controller that has no kind.
    pub(crate) single: Option<Key>,
}

impl Shape {
    /// The member of the controller's pool that a key is in.
    pub(crate) fn member<'a>(&self, key: &'a Key) -> Option<&'a str> {
        if self.by_namespace { key.namespace() } else { key.cluster() }
    }
}

/// The part of a controller that its sources, its workers and the diagnostics share.
pub(crate) struct Status {
    pub(crate) name: String,
    pub(crate) shape: Shape,
    pub(crate) queue: Mutex<Queue>,
    pub(crate) phase: Mutex<Phase>,
    /// Fires when a key may have become ready to take.
    pub(crate) wake: Notify,
    /// Fires for those who wait when any key has been triggered.
    pub(crate) triggered: Notify,
    /// Fires when every key is to run.
    pub(crate) rerun: Notify,
    pub(crate) pause_changed: AtomicBool,
    /// Set before the start, if the replicas share this controller.
    pub(crate) slots: OnceLock<Arc<Slots>>,
    /// Set before the start, if it is a shard's and the shard has a Lease.
    pub(crate) hand_over: OnceLock<HandOver>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// This replica does not lead.
    Standby,
    /// For the watch of this kind to sync.
    Waiting(String),
    Running,
    Paused,
    Stopping,
}
