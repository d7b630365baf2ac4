use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Error, ErrorKind, Result};

/// Stands between leader-only work and the network: a write passes only while
/// every Lease is within its deadline. Once closed, it stays closed.
///
/// The check reads the clock itself, so it holds even when the election has
/// had no chance to run, as in a process that was frozen and has just thawed.
#[derive(Debug, Default)]
pub struct Fence {
    state: Mutex<State>,
    closed: CancellationToken,
    /// Fences that a write must pass as well.
    outer: Vec<Arc<Fence>>,
}

#[derive(Debug, Default)]
struct State {
    /// One per Lease held so far.
    deadlines: Vec<Instant>,
    elected: Option<Instant>,
    in_flight: usize,
    last_unanswered: Option<Instant>,
}

impl Fence {
    /// A fence that is open only while all of `outer` are.
    pub(crate) fn behind(outer: Vec<Arc<Self>>) -> Self {
        Self { outer, ..Self::default() }
    }

    /// One for a term that begins now, and lasts until it or `outer` is closed.
    pub fn within(outer: &Arc<Self>) -> Self {
        let fence = Self::behind(vec![outer.clone()]);
        fence.state.lock().elected = Some(Instant::now());
        fence
    }

    /// Records that the Lease at `position` in the order of acquisition is good
    /// until `deadline`. Fails if the fence has closed meanwhile.
    pub fn extend(&self, position: usize, deadline: Instant) -> Result<()> {
        let mut state = self.state.lock();
        self.check_locked(&state)?;
        match state.deadlines.get_mut(position) {
            Some(slot) => *slot = deadline,
            None => {
                state.deadlines.push(deadline);
                state.elected = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// Fails unless a write may start now.
    pub fn check(&self) -> Result<()> {
        self.outer.iter().try_for_each(|outer| outer.check())?;
        self.check_locked(&self.state.lock())
    }

    fn check_locked(&self, state: &State) -> Result<()> {
        let now = Instant::now();
        if state.deadlines.iter().any(|deadline| *deadline <= now) {
            self.closed.cancel();
        }
        if self.closed.is_cancelled() {
            return Err(Error::new(ErrorKind::NotLeader, "this process does not lead any more"));
        }
        Ok(())
    }

    /// Refuses every write from now on.
    pub fn close(&self) {
        let _state = self.state.lock();
        self.closed.cancel();
    }

    /// Ends when the fence closes.
    pub async fn closed(&self) {
        let all = self.outer.iter().map(|outer| &outer.closed).chain([&self.closed]);
        futures::future::select_all(all.map(|it| Box::pin(it.cancelled()))).await;
    }

    /// Whether a write is on its way, or got no response within the last `window`.
    pub fn has_outstanding_write(&self, window: Duration) -> bool {
        let state = self.state.lock();
        state.in_flight > 0 || state.last_unanswered.is_some_and(|at| at.elapsed() < window)
    }

    /// When the last Lease was taken. Lists older than this may lack the previous leader's writes.
    pub(crate) fn elected(&self) -> Option<Instant> {
        self.state.lock().elected
    }

    pub(crate) fn admit(self: &Arc<Self>) -> Result<Admitted> {
        // A refusal by one must leave no write outstanding at another.
        self.outer.iter().try_for_each(|outer| outer.check())?;
        let outer = self.outer.iter().map(Self::admit).collect::<Result<_>>()?;
        let mut state = self.state.lock();
        self.check_locked(&state)?;
        state.in_flight += 1;
        Ok(Admitted { fence: self.clone(), outer, settled: false })
    }
}

/// A write that has passed the fence. Dropped unsettled, it may still land.
pub(crate) struct Admitted {
    fence: Arc<Fence>,
    outer: Vec<Admitted>,
    settled: bool,
}

impl Admitted {
    pub(crate) fn settle(mut self) {
        self.outer.drain(..).for_each(Self::settle);
        self.settled = true;
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let mut state = self.fence.state.lock();
        state.in_flight -= 1;
        if !self.settled {
            state.last_unanswered = Some(Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERM: Duration = Duration::from_secs(10);

    #[tokio::test(start_paused = true)]
    async fn the_first_deadline_closes_it_for_good() {
        let fence = Fence::default();
        fence.extend(0, Instant::now() + TERM).unwrap();
        fence.extend(1, Instant::now() + 2 * TERM).unwrap();
        assert!(fence.check().is_ok());

        tokio::time::advance(TERM).await;

        assert!(fence.extend(0, Instant::now() + TERM).is_err(), "a late renewal reopened it");
        assert_eq!(fence.check().unwrap_err().kind(), ErrorKind::NotLeader);
    }

    #[tokio::test(start_paused = true)]
    async fn an_unanswered_write_stays_outstanding_for_the_window() {
        let fence = Arc::new(Fence::default());
        let write = fence.admit().unwrap();
        assert!(fence.has_outstanding_write(TERM));
        write.settle();
        assert!(!fence.has_outstanding_write(TERM));

        drop(fence.admit().unwrap());
        assert!(fence.has_outstanding_write(TERM));
        tokio::time::advance(TERM).await;
        assert!(!fence.has_outstanding_write(TERM));
    }
}
