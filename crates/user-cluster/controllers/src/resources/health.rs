//! The keys of the Cluster's `status.extendedHealth` that follow workloads of the user cluster.

use std::collections::BTreeSet;

use anyhow::Result;
use kube_manager::Cluster;
use kube_manager_user_cluster_api::seed::{HEALTH_DOWN, HEALTH_PROVISIONING, HEALTH_UP};
use serde_json::Value;

use crate::{components::Component, installer, seed_cluster::SeedCluster};

pub(super) async fn report(
    cluster: &SeedCluster,
    user: &Cluster,
    components: &[Component],
    failed: &BTreeSet<&str>,
) -> Result<()> {
    let mut fields = Vec::new();
    for component in components {
        for workload in &component.kept {
            let Some(field) = workload.health_field else { continue };
            let live = installer::live(user, workload).await?.map(|it| it.data).unwrap_or_default();
            fields.push((field, Some(health(workload.kind.name(), &live))));
        }
        let off = component.removed.iter().filter_map(|workload| workload.health_field);
        let down = failed.contains(component.name).then_some(HEALTH_DOWN);
        fields.extend(off.map(|field| (field, down)));
    }
    let edited = cluster.edit_status(|status| {
        for &(field, health) in &fields {
            status.extended_health.remove(field);
            status.extended_health.extend(health.map(|health| (field.into(), health.into())));
        }
    });
    edited.await
}

/// `workload` is null if there is none.
fn health(kind: &str, workload: &Value) -> &'static str {
    let count = |field| workload["status"][field].as_i64().unwrap_or(0);
    let (ready, complete) = if kind == "DaemonSet" {
        (count("numberReady"), count("numberReady") == count("desiredNumberScheduled"))
    } else {
        let wanted = workload["spec"]["replicas"].as_i64().unwrap_or(1);
        let counts = ["replicas", "readyReplicas", "updatedReplicas"].map(count);
        (count("readyReplicas"), counts == [wanted; 3])
    };
    match (ready, complete) {
        (..=0, _) => HEALTH_DOWN,
        (_, true) => HEALTH_UP,
        (_, false) => HEALTH_PROVISIONING,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_is_up_once_its_rollout_is_complete() {
        assert_eq!(health("Deployment", &Value::Null), HEALTH_DOWN);
        for (wanted, [all, ready, updated], expected) in [
            (2, [2, 0, 2], HEALTH_DOWN),
            (0, [0, 0, 0], HEALTH_DOWN),
            (2, [2, 1, 2], HEALTH_PROVISIONING),
            (2, [2, 2, 1], HEALTH_PROVISIONING),
            (2, [3, 2, 2], HEALTH_PROVISIONING),
            (2, [2, 2, 2], HEALTH_UP),
        ] {
            let status =
                json!({"replicas": all, "readyReplicas": ready, "updatedReplicas": updated});
            let deployment = json!({"spec": {"replicas": wanted}, "status": status});
            assert_eq!(health("Deployment", &deployment), expected, "{deployment}");
        }
    }

    #[test]
    fn a_daemon_set_is_up_once_every_node_has_a_ready_pod() {
        for (nodes, ready, expected) in [
            (0, 0, HEALTH_DOWN),
            (3, 0, HEALTH_DOWN),
            (3, 2, HEALTH_PROVISIONING),
            (3, 3, HEALTH_UP),
        ] {
            let set = json!({"status": {"desiredNumberScheduled": nodes, "numberReady": ready}});
            assert_eq!(health("DaemonSet", &set), expected, "{set}");
        }
    }
}
