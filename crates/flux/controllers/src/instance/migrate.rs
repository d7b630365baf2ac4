//! Rewrites Flux's objects at their storage version, so that a later Flux can drop the old one.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::Cluster;
use serde_json::{Value, json};

use crate::{
    crds::{self, Crd},
    json::items,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// The kinds that may have objects stored at another version.
    Outdated,
    All,
}

/// A failure is only logged. Its kind stays outdated, so the next pass tries again.
pub(super) async fn run(cluster: &Cluster, extent: Extent) {
    let logged = |error: &anyhow::Error| tracing::error!("cannot migrate: {error:#}");
    for crd in crds::of_flux(cluster).await.inspect_err(logged).unwrap_or_default() {
        if let Err(error) = migrate(cluster, &crd, extent).await {
            logged(&error.context(crd.name_any()));
        }
    }
}

async fn migrate(cluster: &Cluster, crd: &Crd, extent: Extent) -> Result<()> {
    if crd.is_migrated() && extent == Extent::Outdated {
        return Ok(());
    }
    let api_version = crd.served()?.api_version;
    crd.patch_all(cluster, |metadata| Some(rewritten(metadata, &api_version))).await?;
    if !crd.is_migrated() {
        crd.mark_migrated(cluster).await?;
    }
    tracing::info!("{} is migrated to {api_version}", crd.name_any());
    Ok(())
}

/// An entry of `managedFields` at a version that is gone would break server-side apply. Even an
/// empty patch has the server store the object anew.
fn rewritten(metadata: &Value, api_version: &str) -> Value {
    let mut entries = items(metadata, "/managedFields").to_vec();
    if entries.iter().all(|it| it["apiVersion"] == api_version) {
        return json!({});
    }
    entries.iter_mut().for_each(|it| it["apiVersion"] = api_version.into());
    json!({"managedFields": entries})
}
