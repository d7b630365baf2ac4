//! Lists the address of every Site in one ConfigMap.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{Cluster, Context, Desired, Key};
use serde_json::json;

use crate::Site;

pub(crate) async fn add(site: &Site, home: &Cluster) -> Result<()> {
    home.keep(&entry(site, true)).await?;
    Ok(())
}

/// Runs for a deleted Site until it succeeds, and perhaps again after a crash.
pub(crate) async fn remove(site: Site, cx: Context<Cluster>) -> Result<()> {
    cx.state().keep_existing(&entry(&site, false)).await?;
    Ok(())
}

/// It leaves the other Sites' entries alone. A null removes this one.
fn entry(site: &Site, is_listed: bool) -> Desired {
    let host = format!("{}.{}", site.name_any(), site.namespace().unwrap_or_default());
    let url = is_listed.then(|| format!("http://{host}.svc"));
    Desired::of::<ConfigMap>(Key::named("directory"), json!({"data": {host: url}}))
}
