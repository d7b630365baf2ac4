//! When a plan is done, and what it could not get to.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use kube_manager_cluster::{
    Cluster,
    internal::{self, plan},
};
use tokio::time::{Instant, sleep};

use crate::{
    controller::ledger::{self, Unplanned},
    overview::Overview,
    workqueue::{Phase, Status},
};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Idle looks with no write between them. A trigger is on its way for less than one.
const IDLE_LOOKS: u32 = 10;
/// A status with the time in it changes in every round.
const STATUS_ROUNDS: u32 = 2;

/// Ends when nothing runs, and running the requeued keys early has changed nothing more.
pub(super) async fn reached(overviews: &OnceLock<Vec<Arc<Overview>>>) {
    let (mut last, mut status_rounds) = (plan::Progress::default(), 0);
    loop {
        let (mut idle, mut writes) = (0, plan::progress().writes);
        while idle < IDLE_LOOKS {
            sleep(LOOK_EVERY).await;
            let now = plan::progress();
            let is_idle = now.in_flight == 0 && overviews.get().is_some_and(|it| !is_busy(it));
            idle = if now.writes == writes { idle + u32::from(is_idle) } else { 0 };
            writes = now.writes;
        }
        let now = plan::progress();
        status_rounds = if now.beyond_status == last.beyond_status { status_rounds + 1 } else { 0 };
        if now.writes == last.writes || status_rounds > STATUS_ROUNDS {
            return;
        }
        last = now;
        let overviews = overviews.get().map_or(&[][..], Vec::as_slice);
        // The plan may have made the CRD that a watch lacked.
        clusters(overviews).iter().for_each(internal::retry_watches);
        for controller in controllers(overviews) {
            controller.queue.lock().hasten(Instant::now());
            controller.wake.notify_one();
        }
    }
}

fn controllers(overviews: &[Arc<Overview>]) -> impl Iterator<Item = Arc<Status>> {
    overviews.iter().flat_map(|it| it.controllers())
}

fn members(
    overviews: &[Arc<Overview>],
) -> impl Iterator<Item = (Arc<str>, internal::MemberStatus)> {
    overviews.iter().flat_map(|it| it.pools()).flat_map(|pool| internal::pool_members(&pool))
}

fn clusters(overviews: &[Arc<Overview>]) -> Vec<Cluster> {
    let members = members(overviews).filter_map(|(_, member)| member.cluster);
    let all = overviews.iter().flat_map(|it| it.clusters()).chain(members);
    crate::overview::distinct(all, internal::same_cluster)
}

pub(super) fn keys_left(overviews: &[Arc<Overview>]) -> usize {
    controllers(overviews).map(|it| it.queue.lock().unfinished().count()).sum()
}

fn is_busy(overviews: &[Arc<Overview>]) -> bool {
    let works = |it: Arc<Status>| match it.phase.lock().clone() {
        Phase::Standby => true,
        Phase::Running => it.queue.lock().unfinished().next().is_some(),
        Phase::Waiting(_) | Phase::Paused | Phase::Stopping => false,
    };
    let mut watches = clusters(overviews).into_iter().flat_map(|it| internal::watches(&it));
    controllers(overviews).any(works)
        || watches.any(|it| !it.synced && it.failure.is_none())
        || members(overviews).any(|(_, it)| it.cluster.is_none() && it.failure.is_none())
}

/// What kept keys from running at all.
pub(super) fn obstacles(overviews: &[Arc<Overview>], is_cut_short: bool) -> Vec<Unplanned> {
    let mut found = Vec::new();
    for controller in controllers(overviews) {
        let name = format!("controller {}", controller.name);
        match controller.phase.lock().clone() {
            Phase::Waiting(kind) => {
                found.push(Unplanned::new(name, "waiting", format!("for its watch of {kind}")));
            }
            Phase::Paused => found.push(Unplanned::new(name, "paused", "")),
            _ => {}
        }
        let queue = controller.queue.lock();
        let left = queue.unfinished().filter(|_| is_cut_short);
        let left = left.map(|key| ledger::name(&controller.name, key));
        found.extend(left.map(|name| Unplanned::new(name, "out of time", "")));
    }
    for (name, member) in members(overviews).filter(|(_, it)| it.cluster.is_none()) {
        let cause = member.failure.unwrap_or_default();
        found.push(Unplanned::new(format!("cluster {name}"), "not connected", cause));
    }
    for watch in clusters(overviews).iter().flat_map(internal::watches) {
        // A kind that is not served has no objects to plan for.
        if let Some(cause) = watch.failure.filter(|_| !watch.is_kind_missing) {
            found.push(Unplanned::new(format!("the watch of {}", watch.kind), "failing", cause));
        }
    }
    found
}
