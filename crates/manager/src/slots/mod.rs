//! Replicas that share a kind's keys by themselves: the slots that this one holds.

mod deal;
mod keeper;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use kube::core::ObjectMeta;
use kube_manager_cluster::{
    Key,
    internal::{Fence, Share},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    deal::{SLOTS, slot},
    keeper::Keeper,
};
use crate::election::CloseOnDrop;

pub(crate) struct Slots {
    /// That of the election's Lease.
    pub(crate) name: String,
    held: Mutex<[Option<Held>; SLOTS]>,
    /// The same as a mask, for the caches.
    cached: Arc<AtomicU64>,
    changes: watch::Sender<Holding>,
    /// Fires when a slot that is to go has become idle.
    drained: Notify,
    pub(crate) seen: Mutex<Seen>,
}

struct Held {
    fence: CloseOnDrop,
    /// Has a clone for each reconcile that runs.
    running: Arc<()>,
    /// Fires when the slot is to go. It then takes no more work.
    leaving: CancellationToken,
}

/// For each slot that takes work, since when it is ours.
pub(crate) type Holding = [Option<Instant>; SLOTS];

/// What the last look at the Leases showed.
#[derive(Clone, Default)]
pub(crate) struct Seen {
    pub(crate) replicas: usize,
    /// Slots without a live holder.
    pub(crate) unowned: usize,
    /// How often this replica has taken a slot.
    pub(crate) taken: u64,
    pub(crate) failure: Option<String>,
}

/// A reconcile's right to run. Its slot is not released while this lives.
pub(crate) struct Turn<'a> {
    pub(crate) fence: Arc<Fence>,
    pub(crate) leaving: CancellationToken,
    running: Option<Arc<()>>,
    slots: &'a Slots,
    slot: usize,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.running = None;
        if self.slots.held.lock()[self.slot].as_ref().is_some_and(|it| it.leaving.is_cancelled()) {
            self.slots.drained.notify_one();
        }
    }
}

/// The keys that an object triggers, from its metadata.
pub(crate) type KeysOf = Arc<dyn Fn(&ObjectMeta) -> Vec<Key> + Send + Sync>;

impl Slots {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            held: Mutex::new([const { None }; SLOTS]),
            cached: Arc::default(),
            changes: watch::Sender::new([None; SLOTS]),
            drained: Notify::new(),
            seen: Mutex::default(),
        }
    }

    /// As a mask.
    pub(crate) fn held(&self) -> u64 {
        self.cached.load(Ordering::Acquire)
    }

    pub(crate) fn has(&self, key: &Key) -> bool {
        self.held() >> slot(key) & 1 == 1
    }

    pub(crate) fn changes(&self) -> watch::Receiver<Holding> {
        self.changes.subscribe()
    }

    /// `None` if the key is another replica's, or about to be.
    pub(crate) fn turn(&self, key: &Key) -> Option<Turn<'_>> {
        let (slot, held) = (slot(key), self.held.lock());
        let held = held[slot]
            .as_ref()
            .filter(|it| !it.leaving.is_cancelled() && it.fence.0.check().is_ok())?;
        let (fence, running) = (held.fence.0.clone(), Some(held.running.clone()));
        Some(Turn { fence, leaving: held.leaving.clone(), running, slots: self, slot })
    }

    /// What narrows a watch to the objects whose keys are ours.
    pub(crate) fn share(&self, rule: &Arc<str>, keys: &KeysOf) -> Share {
        let keys = keys.clone();
        let slots_of = move |meta: &_| keys(meta).iter().fold(0, |mask, key| mask | 1 << slot(key));
        Share { held: self.cached.clone(), rule: rule.clone(), slots_of: Arc::new(slots_of) }
    }

    /// Makes `slots` ours, behind the replica's own fence, and ends the terms of the others.
    fn hold(&self, slots: u64, replica: &Arc<Fence>) {
        let mut held = self.held.lock();
        // First, so that any list that a new fence accepts has kept the slot's objects.
        if self.cached.swap(slots, Ordering::AcqRel) == slots {
            return;
        }
        let (mut holding, now) = (*self.changes.borrow(), Instant::now());
        for (slot, held) in held.iter_mut().enumerate() {
            match (slots >> slot & 1 == 1, held.is_some()) {
                (true, false) => {
                    let fence = CloseOnDrop(Arc::new(Fence::within(replica)));
                    *held = Some(Held {
                        fence,
                        running: Arc::default(),
                        leaving: CancellationToken::new(),
                    });
                    holding[slot] = Some(now);
                    self.seen.lock().taken += 1;
                }
                (false, true) => (*held, holding[slot]) = (None, None),
                _ => {}
            }
        }
        self.changes.send_replace(holding);
        tracing::info!("this replica holds {} of {SLOTS} slots", slots.count_ones());
    }

    /// Starts no more work in the slots outside `kept`. Returns those in which all has ended, and
    /// no write has gone unanswered within `window`.
    fn drain(&self, kept: u64, window: std::time::Duration) -> u64 {
        let mut drained = 0;
        for (slot, held) in self.held.lock().iter_mut().enumerate() {
            let Some(held) = held else { continue };
            if kept >> slot & 1 == 0 {
                held.leaving.cancel();
            }
            if held.leaving.is_cancelled() && Arc::strong_count(&held.running) == 1 {
                held.fence.0.close();
                drained |= u64::from(!held.fence.0.has_outstanding_write(window)) << slot;
            }
        }
        drained
    }
}
