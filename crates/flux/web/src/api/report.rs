//! The FluxReport, as one user may see it.

use axum::Json;
use kube_manager_flux_api::keys;
use serde_json::{Value, json};

use super::Call;
use crate::failure::Result;

/// `GET /report`
pub(crate) async fn report(Call { app, user, .. }: Call) -> Result<Json<Value>> {
    let (visible, taken) = (user.visible(&app).await?, app.snapshots.latest().await?);
    let mut spec = taken.snapshot.report(|namespace| visible.has(namespace));
    // These three tell of objects in Flux's own namespace.
    let sees_flux = visible.has(&app.options.namespace);
    if !sees_flux {
        (spec.components, spec.sync) = (Vec::new(), None);
    }
    let mut spec = json!(spec);
    if sees_flux && !taken.usage.is_empty() {
        spec["metrics"] = json!(taken.usage);
    }
    spec["namespaces"] = json!(visible.names);
    spec["userInfo"] = json!(*user);
    let ready = json!({
        "type": keys::condition::READY,
        "status": "True",
        "reason": keys::reason::SUCCEEDED,
        "message": "Reporting finished",
        "lastTransitionTime": taken.snapshot.taken_at().strftime("%FT%TZ").to_string(),
    });
    Ok(Json(json!({
        "apiVersion": keys::API_VERSION,
        "kind": "FluxReport",
        "metadata": {"name": keys::SINGLETON, "namespace": app.options.namespace},
        "spec": spec,
        "status": {"conditions": [ready]},
    })))
}
