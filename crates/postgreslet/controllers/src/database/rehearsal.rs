//! Has the API server judge the sidecars, in a dry run. The operator passes them on unchecked,
//! and would leave every database with a StatefulSet that can make no Pod.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use kube::core::Status;
use kube_manager::{Cluster, Desired, internal::Untyped};
use serde_json::{Value, json};

use super::sidecars::Sidecars;

/// Why no Pod can have these sidecars and volumes, with the name of the first that is at fault.
pub(super) async fn objection(home: &Cluster, sidecars: &Sidecars) -> Result<Option<String>> {
    let parts: Vec<String> = sidecars.parts().collect();
    if parts.is_empty() || refusal(home, sidecars.pod(parts.len())).await?.is_none() {
        return Ok(None);
    }
    for (before, part) in parts.iter().enumerate() {
        if let Some(cause) = refusal(home, sidecars.pod(before + 1)).await? {
            return Ok(Some(format!("no Pod can have {part}: {cause}")));
        }
    }
    Ok(None)
}

async fn refusal(home: &Cluster, pod: Value) -> Result<Option<String>> {
    let labels = json!({"app": "sidecars"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let it = Desired::of::<Deployment>("postgreslet-dry-run", json!({"spec": spec}));
    let (object, target) = (json!(it.object()), Untyped::new(home, it.kind, it.key)?);
    let Err(error) = target.dry_run_create(&object).await else { return Ok(None) };
    match error.status() {
        Some(status) if is_malformed(status) => Ok(Some(status.message.clone())),
        // A policy or a quota of this namespace says nothing of the databases' Pods.
        Some(Status { code: 400 | 403 | 409 | 422, message, .. }) => {
            tracing::warn!("the dry run of the sidecars was turned down: {message}");
            Ok(None)
        }
        _ => Err(error).context("cannot check the sidecars in a dry run"),
    }
}

/// Whether the object failed to decode or to validate, as opposed to being denied admission.
fn is_malformed(status: &Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| cause.field.starts_with("spec.template"))
        || status.message.contains("cannot be handled as a Deployment")
}
