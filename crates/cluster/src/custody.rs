//! The managers that a cluster was given to, whose fences cover writes from outside their tasks.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    task,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{Error, ErrorKind, Result, fence::Fence};

/// For so long after a manager's start, a write waits for the election rather than lose a race with it.
const FIRST_ELECTION: Duration = Duration::from_secs(10);
/// The API server's limit.
const FIELD_MANAGER_LIMIT: usize = 128;

/// A running manager, as its clusters know it.
#[derive(Debug)]
pub struct Custodian {
    name: String,
    /// The leader's fence, and what fires once it is won. `None` without an election.
    election: Option<(Arc<Fence>, CancellationToken)>,
    started: Instant,
    /// The task that awaits the manager; `None` for `main`.
    runner: Option<task::Id>,
    has_stopped: AtomicBool,
}

impl Custodian {
    /// A manager that starts now, on the calling task.
    pub fn new(name: &str, election: Option<(Arc<Fence>, CancellationToken)>) -> Self {
        let mut name = name.replace(char::is_control, "");
        name.truncate(name.floor_char_boundary(FIELD_MANAGER_LIMIT));
        let (started, runner) = (Instant::now(), task::try_id());
        Self { name, election, started, runner, has_stopped: AtomicBool::new(false) }
    }

    /// Lets the code that follows the manager's run write again.
    pub fn stopped(&self) {
        self.has_stopped.store(true, Ordering::Release);
    }

    fn has_stopped(&self) -> bool {
        self.has_stopped.load(Ordering::Acquire)
    }

    /// The election that the calling task is subject to. Spawned work can outlive its manager,
    /// and by then another replica leads.
    fn election(&self) -> Option<&(Arc<Fence>, CancellationToken)> {
        let follows_the_run =
            self.has_stopped() && task::try_id().is_none_or(|id| Some(id) == self.runner);
        self.election.as_ref().filter(|_| !follows_the_run)
    }
}

/// Shared by a cluster, its impersonating handles and the members of its pools.
#[derive(Debug, Default)]
pub(crate) struct Custody {
    custodians: Mutex<Vec<Arc<Custodian>>>,
    /// That of the first, so that the field manager changes at most once.
    name: OnceLock<String>,
}

impl Custody {
    /// Says whether that gave the cluster its manager's name.
    pub(crate) fn give_to(&self, new: &Arc<Custodian>) -> bool {
        let mut custodians = self.custodians.lock();
        if custodians.iter().any(|known| Arc::ptr_eq(known, new)) {
            return false;
        }
        custodians.retain(|known| !known.has_stopped());
        custodians.push(new.clone());
        !new.name.is_empty() && self.name.set(new.name.clone()).is_ok()
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.get().map(String::as_str)
    }

    /// The fence for a write whose task has none of its own: that of every manager together.
    pub(crate) fn fence(&self) -> Result<Option<Arc<Fence>>> {
        let mut fences = Vec::new();
        for custodian in &*self.custodians.lock() {
            let Some((fence, elected)) = custodian.election() else { continue };
            if !elected.is_cancelled() {
                let name = &custodian.name;
                let cause = format!(
                    "this replica does not lead {name}; work for every replica must run in \
                     Task::every_replica, or use a handle from its cx.bind"
                );
                return Err(Error::new(ErrorKind::NotLeader, cause));
            }
            fences.push(fence.clone());
        }
        Ok((!fences.is_empty()).then(|| Arc::new(Fence::behind(fences))))
    }

    /// Like [`fence`](Self::fence), after giving elections that have just begun their time.
    pub(crate) async fn awaited_fence(&self) -> Result<Option<Arc<Fence>>> {
        let custodians = self.custodians.lock().clone();
        for custodian in custodians {
            if let Some((fence, elected)) = custodian.election() {
                let undecided = elected.run_until_cancelled(fence.closed());
                let _ = timeout_at(custodian.started + FIRST_ELECTION, undecided).await;
            }
        }
        self.fence()
    }
}
