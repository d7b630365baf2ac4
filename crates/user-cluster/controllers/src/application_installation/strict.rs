//! What becomes of an installation, or its definition, with a field of a newer platform.

use kube_manager::{Stall, Strict};
use kube_manager_user_cluster_api::applications::{
    ApplicationDefinition, ApplicationInstallation, CONDITION_READY, Method,
};
use serde_json::{Value, json};

pub(super) fn installations() -> Strict<ApplicationInstallation> {
    Strict::new().status(show)
}

pub(super) fn definitions() -> Strict<ApplicationDefinition> {
    // The dashboard and the seed's controllers read these, to make installations.
    let theirs = [
        "default",
        "defaultNamespace",
        "defaultVersion",
        "displayName",
        "documentationURL",
        "enforced",
        "logo",
        "logoFormat",
        "selector",
        "sourceURL",
    ];
    Strict::new().ignoring(theirs.map(|field| format!("spec.{field}")))
}

fn show(status: &mut Value, stall: Option<&Stall>) {
    let ready = status["conditions"].get(CONDITION_READY).cloned().unwrap_or_default();
    if let Some(stall) = stall {
        status["conditions"][CONDITION_READY] = stall.condition("False", &ready);
        // The CRD requires it.
        if status["method"].is_null() {
            status["method"] = json!(Method::default());
        }
    } else if Stall::is_shown_by(&ready) {
        status["conditions"].as_object_mut().map(|conditions| conditions.remove(CONDITION_READY));
        // A status means that Helm may have run, so one that only the stall made goes whole.
        if *status == json!({"conditions": {}, "method": Method::default()}) {
            *status = json!({});
        }
    }
}
