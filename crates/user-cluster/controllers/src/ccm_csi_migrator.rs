//! Tells, in the Cluster's condition `CSIKubeletMigrationCompleted`, whether every
//! Machine's kubelet uses the external cloud provider.

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use kube_manager::{Cluster, Context, Controller, Event, Manager, flags::parse_bool};
use kube_manager_user_cluster_api::{
    machines::{EXTERNAL_CLOUD_PROVIDER, Machine},
    seed::Condition,
};

pub use crate::seed_cluster::Options;
use crate::{
    digest::{Digest, paced},
    seed_cluster::SeedCluster,
};

const CONDITION: &str = "CSIKubeletMigrationCompleted";

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let migrated = Digest::new(user, is_migrated);
    let cluster = SeedCluster::new(seed, &options.cluster_name);
    let controller = Controller::single("kkp-ccm-csi-migrator", user)
        .rerun_on(migrated.changes())
        .rerun_on(cluster.changes_of(|mut it| it.status.conditions.remove(CONDITION)))
        .may(&cluster.watch, &["patch status"])
        .paused_by(&options.pause);
    manager.add(controller.with_state((migrated, cluster)).run_single(paced(report)))
}

async fn report(cx: Context<(Digest<Machine, bool>, SeedCluster)>) -> Result<()> {
    let (migrated, cluster) = cx.state();
    let done = migrated.current().await?.values().all(|migrated| *migrated);
    let Some(object) = cluster.get().await? else { return Ok(()) };
    let version = object.platform_version().unwrap_or(env!("CARGO_PKG_VERSION"));
    let written = cluster.edit_status(|status| {
        let condition = status.conditions.entry(CONDITION.into()).or_default();
        assess(condition, done, version, Timestamp::now());
    });
    // A controller of one key has no object of its own to warn on.
    written.await.inspect_err(|error| {
        let event = Event::warning("CCMCSIMigrationFailed", format!("{error:#}"));
        cluster.watch.cluster().record(&object, event);
    })
}

fn is_migrated(machine: Machine) -> bool {
    let value = machine.annotations().get(EXTERNAL_CLOUD_PROVIDER);
    value.is_some_and(|value| matches!(parse_bool(value), Ok(true)))
}

fn assess(condition: &mut Condition, done: bool, version: &str, now: Timestamp) {
    let (status, reason, message) = if done {
        ("True", "CSIKubeletMigrationSuccess", "all Machines use the external cloud provider")
    } else {
        ("False", "CSIKubeletMigrationInProgress", "some Machines use the in-tree cloud provider")
    };
    // The wording is no news.
    if [&condition.status, &condition.reason, &condition.kubermatic_version]
        == [status, reason, version]
    {
        return;
    }
    let now = format!("{now:.0}");
    if !condition.status.is_empty() && condition.status != status {
        condition.last_transition_time = Some(now.clone());
    }
    (condition.status, condition.reason) = (status.into(), reason.into());
    (condition.message, condition.kubermatic_version) = (message.into(), version.into());
    condition.last_heartbeat_time = Some(now);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_times_move_only_with_the_other_fields() {
        let mut condition = Condition::default();
        let mut times_after = |done, minute: i64| {
            assess(&mut condition, done, "v2.31.0", Timestamp::from_second(minute * 60).unwrap());
            (condition.last_heartbeat_time.clone(), condition.last_transition_time.clone())
        };
        let at = |minute| Some(format!("1970-01-01T00:0{minute}:00Z"));

        assert_eq!(times_after(false, 1), (at(1), None));
        assert_eq!(times_after(false, 2), (at(1), None));
        assert_eq!(times_after(true, 3), (at(3), at(3)));
        assert_eq!(times_after(true, 4), (at(3), at(3)));
    }
}
