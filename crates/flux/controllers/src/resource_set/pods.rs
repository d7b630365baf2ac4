//! StatefulSets and ReplicaSets have no deadline, so only their Pods tell that they have failed.

use std::time::Duration;

use anyhow::{Result, anyhow};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::LabelSelector};
use kube::{
    ResourceExt,
    core::{DynamicObject, Selector},
};
use kube_manager::Cluster;
use kube_manager_apply::{Health, Id, Inventory, State};
use serde::Deserialize;
use serde_json::json;

const PERIOD: Duration = Duration::from_secs(5);

/// Ends once such a workload among `objects` is in progress and has a Pod that keeps crashing.
pub(super) async fn crash_among(cluster: &Cluster, objects: &Inventory) -> anyhow::Error {
    let workloads = objects
        .filtered(|id| id.group() == "apps" && matches!(id.kind(), "StatefulSet" | "ReplicaSet"));
    loop {
        tokio::time::sleep(PERIOD).await;
        for (id, _) in workloads.iter() {
            // An account that may not list Pods is left with the time limit.
            if let Ok(Some(crash)) = crash(&cluster.in_namespace(id.namespace()), id).await {
                return anyhow!("{id} has failed: {crash}");
            }
        }
    }
}

async fn crash(cluster: &Cluster, id: &Id) -> Result<Option<String>> {
    let kind = cluster.discover("apps/v1", id.kind()).await?;
    let workload = json!(cluster.of_kind(kind).get::<DynamicObject>(id.name()).await?);
    if Health::of(&workload).state() != State::InProgress {
        return Ok(None);
    }
    let selector = Selector::try_from(LabelSelector::deserialize(&workload["spec"]["selector"])?)?;
    Ok(cluster.list_matching::<Pod>(selector).await?.readable().find_map(|pod| {
        let is_its = pod.owner_references().iter().any(|it| workload["metadata"]["uid"] == it.uid);
        // One that waits for a node may yet get one from an autoscaler.
        let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
        let health = Health::of(&json!(pod));
        (is_its && has_node && health.state() == State::Failed)
            .then(|| format!("Pod {}: {}", pod.name_any(), health.message()))
    }))
}
