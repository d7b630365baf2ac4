//! Wakes a VSphereVM when its task ends or its guest reports something new.
//!
//! All that wait on one session share one poll, so the number of calls does not grow with them.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, channel::mpsc, stream};
use kube_manager::Key;
use kube_manager_vsphere_api::govmomi::NetworkStatus;
use parking_lot::Mutex;

use crate::vcenter::{MoRef, Session};

const TICK: Duration = Duration::from_millis(100);
const SLOWEST: Duration = Duration::from_secs(1);

pub(super) struct Waker {
    /// The stream owns them, so their sessions are let go when the controller stops.
    polls: Mutex<Vec<Weak<Poll>>>,
    started: mpsc::UnboundedSender<Arc<Poll>>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Awaited {
    /// The end of a task.
    Task(String),
    /// A VM's guest to report something other than this.
    Guest(MoRef, Vec<NetworkStatus>),
}

struct Poll {
    session: Session,
    /// What each key waits for, and since when. `None` once the poll has ended.
    waits: Mutex<Option<HashMap<Key, (Awaited, Instant)>>>,
}

impl Waker {
    pub(super) fn new() -> (Self, impl Stream<Item = Key> + Send + use<>) {
        let (started, polls) = mpsc::unbounded::<Arc<Poll>>();
        let wakes = polls.flat_map_unordered(None, |poll| {
            let rounds =
                stream::unfold((poll, Instant::now()), |(poll, mut guests_read)| async move {
                    let keys = poll.round(&mut guests_read).await?;
                    Some((stream::iter(keys), (poll, guests_read)))
                });
            rounds.flatten().boxed()
        });
        (Self { polls: Mutex::default(), started }, wakes)
    }

    /// Wakes the key once, in place of what it waited for before.
    pub(super) fn wake_on(&self, session: &Session, key: Key, awaited: Awaited) {
        let mut polls = self.polls.lock();
        polls.retain(|poll| poll.strong_count() > 0);
        for poll in polls.iter().filter_map(Weak::upgrade).filter(|it| it.session.is(session)) {
            if let Some(waits) = &mut *poll.waits.lock() {
                if waits.get(&key).is_none_or(|(old, _)| *old != awaited) {
                    waits.insert(key, (awaited, Instant::now()));
                }
                return;
            }
        }
        let waits = Some(HashMap::from([(key, (awaited, Instant::now()))])).into();
        let poll = Arc::new(Poll { session: session.clone(), waits });
        polls.push(Arc::downgrade(&poll));
        // It fails only when the controller has stopped.
        let _ = self.started.unbounded_send(poll);
    }
}

impl Poll {
    /// The keys to wake, or `None` when nothing waits any more.
    async fn round(&self, guests_read: &mut Instant) -> Option<Vec<Key>> {
        // Most tasks end within moments, and those that do not may take minutes.
        let began = Instant::now();
        loop {
            tokio::time::sleep(TICK).await;
            let mut waits = self.waits.lock();
            let Some(youngest) = waits.as_ref()?.values().map(|(_, since)| since.elapsed()).min()
            else {
                *waits = None;
                return None;
            };
            if began.elapsed() >= SLOWEST.min(youngest / 4) {
                break;
            }
        }
        let mut asked = self.waits.lock().clone()?;
        if guests_read.elapsed() < SLOWEST {
            asked.retain(|_, (awaited, _)| matches!(awaited, Awaited::Task(_)));
        } else {
            *guests_read = Instant::now();
        }
        let (mut tasks, mut vms) = (Vec::new(), Vec::new());
        for (awaited, _) in asked.values() {
            match awaited {
                Awaited::Task(id) => tasks.push(id.clone()),
                Awaited::Guest(vm, _) => vms.push(vm.clone()),
            }
        }
        let responses =
            tokio::try_join!(self.session.still_running(&tasks), self.session.guest_nics(&vms));
        if let Err(error) = &responses {
            // Their own reconciles report it, or renew the session.
            tracing::debug!(%error, "cannot poll vCenter, so all that wait there are woken");
            tokio::time::sleep(SLOWEST).await;
        }
        let (running, guests) = responses.unwrap_or_default();
        let running: HashSet<_> = running.into_iter().collect();
        asked.retain(|_, (awaited, _)| match awaited {
            Awaited::Task(id) => !running.contains(id),
            Awaited::Guest(vm, seen) => guests.get(vm) != Some(seen),
        });
        let mut waits = self.waits.lock();
        let over = waits.as_mut()?.extract_if(|key, wait| asked.get(key) == Some(wait));
        Some(over.map(|(key, _)| key).collect())
    }
}
