//! The source and the Kustomization of the cluster's own state.

use anyhow::{Result, anyhow};
use kube_manager_flags::GoDuration;
use kube_manager_flux_api::instance::{SourceKind, SyncSettings};
use serde_json::json;

use super::plan::Plan;
use crate::distribution::object::Object;
use crate::json::given;

pub(super) fn objects(plan: &Plan<'_>, sync: &SyncSettings) -> Result<Vec<Object>> {
    let name = given(&sync.name).unwrap_or(plan.namespace);
    let metadata = json!({"name": name, "namespace": plan.namespace});
    let interval = given(&sync.interval).unwrap_or("1m").parse::<GoDuration>();
    let interval = interval.map_err(|error| anyhow!("spec.sync.interval: {error}"))?;

    let mut spec = match sync.kind {
        SourceKind::Bucket => json!({"endpoint": sync.url, "bucketName": sync.ref_}),
        SourceKind::OciRepository => json!({"url": sync.url, "ref": {"tag": sync.ref_}}),
        _ => json!({"url": sync.url, "ref": {"name": sync.ref_}}),
    };
    spec["interval"] = interval.to_string().into();
    if let Some(secret) = given(&sync.pull_secret) {
        spec["secretRef"] = json!({"name": secret});
    }
    if let Some(provider) = given(&sync.provider) {
        spec["provider"] = provider.into();
    }
    let is_beta = sync.kind != SourceKind::GitRepository && plan.release.minor() < (2, 6);
    let api = format!("source.toolkit.fluxcd.io/{}", if is_beta { "v1beta2" } else { "v1" });
    let source = json!({"apiVersion": api, "kind": sync.kind, "metadata": metadata, "spec": spec});

    let mut kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": metadata,
        "spec": {
            "interval": "10m0s",
            "path": sync.path,
            "prune": true,
            "sourceRef": {"kind": sync.kind, "name": name},
        },
    });
    if plan.is_multitenant() {
        kustomization["spec"]["serviceAccountName"] = "kustomize-controller".into();
    }
    [source, kustomization].into_iter().map(Object::new).collect()
}
