//! Takes Flux away, and leaves what it deployed running.

use std::time::Duration;

use anyhow::Result;
use kube::core::PartialObjectMeta;
use kube_manager::Cluster;
use kube_manager_apply::{Applier, Inventory};
use serde_json::{Value, json};

use crate::crds::Crd;

const PATIENCE: Duration = Duration::from_secs(300);
const ATTEMPTS: u64 = 3;
const GROUPS: [&str; 6] = [
    "kustomize.toolkit.fluxcd.io",
    "helm.toolkit.fluxcd.io",
    "source.toolkit.fluxcd.io",
    "notification.toolkit.fluxcd.io",
    "image.toolkit.fluxcd.io",
    "source.extensions.fluxcd.io",
];

/// The controllers go before their objects, or they would delete users' workloads with them.
/// A failure is only logged, but while a controller may be running nothing else is touched.
pub(super) async fn run(cluster: &Cluster, applier: &Applier, inventory: Inventory) {
    let controllers = inventory.filtered(|id| id.kind() == "Deployment");
    if let Err(error) = remove(applier, controllers, "Deployment").await {
        tracing::error!("the rest of Flux is left in place, since its controllers are: {error:#}");
        return;
    }
    let all = logged(cluster.list::<PartialObjectMeta<Crd>>().await.map(Some).map_err(Into::into));
    for name in all.iter().flat_map(|all| all.keys()).map(|key| key.name().to_owned()) {
        if name.split_once('.').is_some_and(|(_, group)| GROUPS.contains(&group)) {
            logged(clear_finalizers(cluster, &name).await.map_err(|error| error.context(name)));
        }
    }
    logged(remove(applier, inventory, "CustomResourceDefinition").await);
}

/// Prunes the objects, and waits for those of one kind, unless they were spared.
async fn remove(applier: &Applier, objects: Inventory, awaited: &str) -> Result<()> {
    let mut attempt = 1;
    // Each attempt covers all, since one that fails does not tell what it has deleted.
    let changes = loop {
        match applier.prune(&mut objects.clone()).await {
            Err(_) if attempt < ATTEMPTS => tokio::time::sleep(Duration::from_secs(attempt)).await,
            outcome => break outcome?,
        }
        attempt += 1;
    };
    let deleted =
        objects.filtered(|id| id.kind() == awaited && changes.iter().any(|it| it.id() == id));
    Ok(applier.wait_gone(&deleted, PATIENCE).await?)
}

async fn clear_finalizers(cluster: &Cluster, name: &str) -> Result<()> {
    let Some(crd) = cluster.live().get::<Crd>(name).await? else { return Ok(()) };
    let clear = |it: &Value| it.get("finalizers").map(|_| json!({"finalizers": null}));
    crd.patch_all(cluster, clear).await
}

fn logged<T: Default>(outcome: Result<T>) -> T {
    outcome
        .inspect_err(|error| tracing::error!("the uninstall goes on: {error:#}"))
        .unwrap_or_default()
}
