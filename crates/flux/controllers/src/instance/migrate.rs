//! Rewrites Flux's objects at their storage version, so that a later Flux can drop the old one.

use anyhow::Result;
use kube::{api::ObjectMeta, core::Expression};
use kube_manager::Cluster;
use serde_json::{Value, json};

use super::crds::{self, Crd};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// The kinds that may have objects stored at another version.
    Outdated,
    All,
}

/// A failure is only logged. Its kind stays outdated, so the next pass tries again.
pub(super) async fn run(cluster: &Cluster, extent: Extent) {
    let of_flux = Expression::Equal("app.kubernetes.io/part-of".into(), "flux".into());
    let names = crds::names(cluster, of_flux.into()).await;
    let logged = |error: &anyhow::Error| tracing::error!("cannot migrate: {error:#}");
    for name in names.inspect_err(logged).unwrap_or_default() {
        if let Err(error) = migrate(cluster, &name, extent).await {
            logged(&error.context(name));
        }
    }
}

async fn migrate(cluster: &Cluster, name: &str, extent: Extent) -> Result<()> {
    let crd = Crd::read(cluster, name).await?;
    if crd.is_migrated() && extent == Extent::Outdated {
        return Ok(());
    }
    let api_version = crd.served()?.api_version;
    crd.patch_all(cluster, |metadata| Some(rewritten(metadata, &api_version))).await?;
    if !crd.is_migrated() {
        crd.mark_migrated(cluster).await?;
    }
    tracing::info!("{name} is migrated to {api_version}");
    Ok(())
}

/// An entry of `managedFields` at a version that is gone would break server-side apply. Even an
/// empty patch has the server store the object anew.
fn rewritten(metadata: &ObjectMeta, api_version: &str) -> Value {
    let mut entries = metadata.managed_fields.clone().unwrap_or_default();
    if entries.iter().all(|it| it.api_version.as_deref() == Some(api_version)) {
        return json!({});
    }
    entries.iter_mut().for_each(|it| it.api_version = Some(api_version.into()));
    json!({"managedFields": entries})
}
