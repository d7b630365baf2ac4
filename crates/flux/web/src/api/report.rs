//! The FluxReport, as one user may see it.

use std::collections::BTreeMap;

use axum::Json;
use jiff::{SignedDuration, Timestamp};
use kube_manager_flux_api::keys;
use serde_json::{Value, json};

use super::{Call, filter::Filter, lists::Readable};
use crate::failure::Result;

const STALE: SignedDuration = SignedDuration::from_mins(2);

/// `GET /report`
pub(crate) async fn report(call: Call) -> Result<Json<Value>> {
    let (Call { app, user, .. }, readable) =
        (&call, Readable::by_review(&call, &Filter::default()).await?);
    let (visible, taken) = (user.visible(&app.manager).await?, app.snapshots.latest().await?);
    let mut spec = taken.snapshot.report(|row| readable.has(row));
    // These three tell of objects in Flux's own namespace.
    let sees_flux = visible.has(&app.options.namespace);
    if !sees_flux {
        (spec.components, spec.sync) = (Vec::new(), None);
    }
    let mut spec = json!(spec);
    let usage = taken.pods.iter().filter_map(|(pod, resources)| {
        let (used, mut row) = (app.usage.now(&app.options.namespace, pod)?, json!(resources));
        (row["pod"], row["namespace"]) = (json!(pod), json!(app.options.namespace));
        (row["cpu"], row["memory"]) = (used.cpu.into(), used.memory.into());
        Some(row)
    });
    let usage: Vec<_> = usage.collect();
    if sees_flux && !usage.is_empty() {
        spec["metrics"] = usage.into();
    }
    let mut counts = BTreeMap::<&str, BTreeMap<&str, usize>>::new();
    for row in taken.snapshot.rows().filter(|row| readable.has(row)) {
        *counts.entry(&row.kind).or_default().entry(row.status.into()).or_default() += 1;
    }
    spec["counts"] = json!(counts);
    spec["namespaces"] = json!(visible.names);
    spec["userInfo"] = json!(**user);
    let at = taken.snapshot.taken_at;
    let condition = |name: &str, reason: &str, message: &str| {
        json!({
            "type": name, "status": "True", "reason": reason, "message": message,
            "lastTransitionTime": at.strftime("%FT%TZ").to_string(),
        })
    };
    let mut conditions =
        vec![condition(keys::condition::READY, keys::reason::SUCCEEDED, "Reporting finished")];
    let incomplete = incomplete(Timestamp::now().duration_since(at), &taken.snapshot.unlisted);
    conditions
        .extend(incomplete.map(|(reason, message)| condition("Incomplete", reason, &message)));
    Ok(Json(json!({
        "apiVersion": keys::API_VERSION,
        "kind": "FluxReport",
        "metadata": {"name": keys::SINGLETON, "namespace": app.options.namespace},
        "spec": spec,
        "status": {"conditions": conditions},
    })))
}

/// Why a report without failures must not be taken for a healthy cluster.
fn incomplete(age: SignedDuration, unlisted: &[String]) -> Option<(&'static str, String)> {
    if age > STALE {
        return Some(("Stale", format!("Counts and search are {} minutes old.", age.as_mins())));
    }
    let message = format!("Counts and search lack {}; the log says why.", unlisted.join(", "));
    (!unlisted.is_empty()).then_some(("ListFailed", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_or_partial_snapshot_says_so() {
        let reason = |minutes, unlisted: &[String]| {
            incomplete(SignedDuration::from_mins(minutes), unlisted).map(|(reason, _)| reason)
        };
        assert_eq!(reason(1, &[]), None);
        assert_eq!(reason(3, &[]), Some("Stale"));
        assert_eq!(reason(1, &["alerts".into()]), Some("ListFailed"));
    }
}
