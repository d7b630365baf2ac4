//! What `/debug/controllers` shows. These types are its JSON; what is broken comes first in each list.

use std::{cmp::Reverse, time::Duration};

use kube_manager_cluster::{Cluster, Key, internal};
use serde::Serialize;
use tokio::time::Instant;

use crate::{
    election::Standing,
    overview::Overview,
    slots::{SLOTS, Seen},
    workqueue::{Phase, Status},
};

/// Which entries the lists that can grow long should hold.
pub(super) struct Selection {
    /// For each list.
    pub(super) limit: usize,
    /// A part of a key or a name; empty for all.
    pub(super) text: String,
}

/// The first entries of a list.
#[derive(Serialize)]
pub(super) struct Excerpt<T> {
    pub(super) total: usize,
    /// How many of the total the selection's text fits.
    pub(super) matching: usize,
    pub(super) items: Vec<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    pub(super) manager: String,
    pub(super) time: String,
    /// Whether this replica holds all of its Leases.
    pub(super) leading: bool,
    pub(super) problems: Problems,
    pub(super) leases: Vec<Lease>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) slots: Option<Slots>,
    pub(super) controllers: Vec<Controller>,
    pub(super) watches: Excerpt<Watch>,
    pub(super) clusters: Excerpt<Member>,
}

/// Counts over everything, whatever is selected.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Problems {
    pub(super) leases: usize,
    pub(super) watches: usize,
    pub(super) clusters: usize,
    pub(super) undecodable_objects: usize,
    pub(super) keys: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Lease {
    pub(super) cluster: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) identity: String,
    pub(super) holder: Option<String>,
    pub(super) leading_seconds: Option<f64>,
    pub(super) error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Controller {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) state: &'static str,
    pub(super) waiting_for: Option<String>,
    pub(super) workers: usize,
    pub(super) due: usize,
    pub(super) scheduled: usize,
    pub(super) running: Excerpt<RunningKey>,
    pub(super) failing: Excerpt<FailingKey>,
}

#[derive(Serialize)]
pub(super) struct Slots {
    pub(super) held: Vec<usize>,
    pub(super) unowned: usize,
    pub(super) replicas: usize,
    pub(super) error: Option<String>,
}

#[derive(Serialize)]
pub(super) struct RunningKey {
    pub(super) key: String,
    pub(super) seconds: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FailingKey {
    pub(super) key: String,
    pub(super) error: String,
    pub(super) failures: u32,
    /// `None` after a terminal error.
    pub(super) next_try_seconds: Option<f64>,
    pub(super) trigger: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Watch {
    pub(super) cluster: String,
    pub(super) kind: String,
    pub(super) namespace: String,
    pub(super) selector: String,
    pub(super) metadata_only: bool,
    pub(super) state: &'static str,
    pub(super) error: Option<String>,
    pub(super) silence_seconds: Option<f64>,
    pub(super) objects: usize,
    pub(super) lists: u64,
    pub(super) failures: u64,
    pub(super) undecodable: Excerpt<Undecodable>,
}

#[derive(Serialize)]
pub(super) struct Undecodable {
    pub(super) key: String,
    pub(super) error: String,
}

/// A cluster of a pool.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) connected: bool,
    pub(super) error: Option<String>,
    pub(super) good_probes: u64,
    pub(super) bad_probes: u64,
}

impl Report {
    pub(super) fn of(overview: &Overview, selection: &Selection) -> Self {
        let leases: Vec<_> = overview.leases.iter().map(|standing| lease(standing)).collect();
        let mut controllers: Vec<_> =
            overview.controllers().iter().map(|status| controller(status, selection)).collect();
        controllers.sort_by_key(|it| (it.waiting_for.is_none(), it.failing.total == 0));

        let (mut clusters, mut members) = (overview.clusters(), Vec::new());
        for (name, status) in overview.pools().iter().flat_map(internal::pool_members) {
            members.push(Member {
                name: name.to_string(),
                connected: status.cluster.is_some(),
                error: status.failure,
                good_probes: status.good_probes,
                bad_probes: status.bad_probes,
            });
            clusters.extend(status.cluster);
        }
        members.sort_by_key(|it| (it.error.is_none(), it.connected));

        let mut watches: Vec<_> = clusters.iter().flat_map(|it| watches(it, selection)).collect();
        watches.sort_by_cached_key(|it| {
            let health = (it.error.is_none(), it.undecodable.total == 0, it.state == "synced");
            (health, it.cluster.clone(), it.kind.clone())
        });

        let slots = overview.slots.as_ref().map(|slots| {
            let Seen { unowned, replicas, failure: error, .. } = slots.seen.lock().clone();
            let held = (0..SLOTS).filter(|slot| slots.held() >> slot & 1 == 1).collect();
            Slots { held, unowned, replicas, error }
        });
        let errors = leases.iter().map(|it| &it.error).chain(slots.iter().map(|it| &it.error));
        let problems = Problems {
            leases: errors.flatten().count(),
            watches: watches.iter().filter(|it| it.error.is_some()).count(),
            clusters: members.iter().filter(|it| it.error.is_some()).count(),
            undecodable_objects: watches.iter().map(|it| it.undecodable.total).sum(),
            keys: controllers.iter().map(|it| it.failing.total).sum(),
        };
        let fits = |name: &str| name.contains(&selection.text);
        let watch_fits = |it: &Watch| {
            fits(&it.cluster)
                || fits(&it.kind)
                || fits(&it.namespace)
                || it.undecodable.matching > 0
        };
        Self {
            manager: overview.name.clone(),
            time: format!("{:.0}", jiff::Timestamp::now()),
            leading: leases.iter().all(|it| it.leading_seconds.is_some()),
            watches: selection.cut(watches, watch_fits, |it| it),
            clusters: selection.cut(members, |it| fits(&it.name), |it| it),
            problems,
            leases,
            slots,
            controllers,
        }
    }
}

impl Selection {
    fn cut<T, U>(
        &self,
        mut all: Vec<T>,
        fits: impl Fn(&T) -> bool,
        show: impl Fn(T) -> U,
    ) -> Excerpt<U> {
        let total = all.len();
        all.retain(fits);
        let matching = all.len();
        Excerpt { total, matching, items: all.into_iter().take(self.limit).map(show).collect() }
    }

    fn fits(&self, key: &Key) -> bool {
        self.text.is_empty() || key.to_string().contains(&self.text)
    }
}

fn lease(standing: &Standing) -> Lease {
    let state = standing.state.lock().clone();
    let holder = if state.leading.is_some() { standing.identity.clone() } else { state.holder };
    Lease {
        cluster: standing.lease.cluster.name().into(),
        namespace: standing.namespace.clone(),
        name: standing.name.clone(),
        identity: standing.identity.clone(),
        holder: Some(holder).filter(|holder| !holder.is_empty()),
        leading_seconds: state.leading.map(|since| seconds(since.elapsed())),
        error: state.failure,
    }
}

fn controller(status: &Status, selection: &Selection) -> Controller {
    let (state, waiting_for) = match status.phase.lock().clone() {
        Phase::Standby => ("standby", None),
        Phase::Waiting(kind) => ("waiting", Some(kind)),
        Phase::Running => ("running", None),
        Phase::Paused => ("paused", None),
        Phase::Stopping => ("stopping", None),
    };
    let (queue, now) = (status.queue.lock(), Instant::now());
    let mut running: Vec<_> = queue.running().collect();
    running.sort_unstable_by_key(|(key, since)| (*since, *key));
    // Those that wait for a human come first, then those that have failed the longest.
    let mut failing: Vec<_> = queue.failures().collect();
    failing.sort_unstable_by_key(|(key, it)| (it.next_try.is_some(), Reverse(it.count), *key));
    Controller {
        name: status.name.clone(),
        kind: status.shape.kind.to_string(),
        state,
        waiting_for,
        workers: queue.workers,
        due: queue.depth().values().sum(),
        scheduled: queue.scheduled(),
        running: selection.cut(
            running,
            |(key, _)| selection.fits(key),
            |(key, since)| RunningKey { key: key.to_string(), seconds: seconds(now - since) },
        ),
        failing: selection.cut(
            failing,
            |(key, _)| selection.fits(key),
            |(key, failure)| FailingKey {
                key: key.to_string(),
                error: failure.error.clone().unwrap_or_default(),
                failures: failure.count,
                next_try_seconds: failure.next_try.map(|at| seconds(at - now)),
                trigger: failure.trigger.to_string(),
            },
        ),
    }
}

fn watches(cluster: &Cluster, selection: &Selection) -> Vec<Watch> {
    let describe = |mut watch: internal::WatchStatus| {
        watch.undecodable.sort_unstable();
        Watch {
            cluster: cluster.name().into(),
            state: match (&watch.failure, watch.synced) {
                (Some(_), _) => "failing",
                (None, false) => "syncing",
                (None, true) => "synced",
            },
            kind: watch.kind,
            namespace: watch.namespace,
            selector: watch.selector,
            metadata_only: watch.metadata_only,
            error: watch.failure,
            silence_seconds: watch.silence.map(seconds),
            objects: watch.objects,
            lists: watch.lists,
            failures: watch.failures,
            undecodable: selection.cut(
                watch.undecodable,
                |(key, _)| selection.fits(key),
                |(key, error)| Undecodable { key: key.to_string(), error },
            ),
        }
    };
    internal::watches(cluster).into_iter().map(describe).collect()
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}
