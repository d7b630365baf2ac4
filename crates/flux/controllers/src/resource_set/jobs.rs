//! `recreateOnFailure`: a failed Job goes, so that the apply makes it again.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use kube_manager::{Cluster, Propagation};
use kube_manager_apply::{Applier, Health, Inventory, Manifest, State};
use kube_manager_flux_api::keys;
use serde_json::json;

use crate::applying::Owner;

const PATIENCE: Duration = Duration::from_secs(60);

/// Deletes the owner's failed Jobs among those that ask for it, and waits until they and their Pods are gone.
pub(super) async fn remove_failed(
    cluster: &Cluster,
    applier: &Applier,
    owner: &Owner,
    manifests: &[Manifest],
) -> Result<()> {
    let mut deleted = Vec::new();
    for manifest in manifests {
        let id = manifest.id();
        if (id.group(), manifest.version(), id.kind()) == ("batch", "v1", "Job")
            && manifest.object()["metadata"]["annotations"][keys::RECREATE_ON_FAILURE]
                == keys::ENABLED
            && let Some(job) = cluster.get::<Job>((id.namespace(), id.name())).await?
            && owner.owns(&job)
            && Health::of(&json!(job)).state() == State::Failed
        {
            cluster.delete_with(&job, Propagation::Foreground).await?;
            deleted.push((id.clone(), manifest.version().to_owned()));
        }
    }
    Ok(applier.wait_gone(&Inventory::from_iter(deleted), PATIENCE).await?)
}
