//! The events of Flux objects.

use axum::{Json, extract::Query};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::api::ListParams;
use kube_manager_flux_controllers::report::text;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::{Call, filter::Filter, listing::Listing};
use crate::{
    failure::{Result, allowed},
    kinds,
    store::builtin,
    user::PARALLEL,
};

/// One list serves all kinds. This keeps the bulk of a cluster's events out of it.
const NOT_WORKLOADS: &str = "involvedObject.apiVersion!=v1,involvedObject.apiVersion!=apps/v1,\
                             involvedObject.apiVersion!=batch/v1";
const TIMES: [&str; 4] =
    ["/lastTimestamp", "/series/lastObservedTime", "/eventTime", "/metadata/creationTimestamp"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    last_timestamp: Timestamp,
    #[serde(rename = "type")]
    severity: String,
    message: String,
    involved_object: String,
    namespace: String,
}

/// `GET /events`
pub(crate) async fn events(call: Call, Query(filter): Query<Filter>) -> Result<Json<Value>> {
    let (call, filter) = (&call, filter.checked()?);
    let scopes = call.user.visible(&call.app.manager).await?.scopes(&filter.namespace);
    let kinds = kinds::listed(&filter.kind);
    let (mut fields, limit) = match kinds[..] {
        [] => return Ok(Listing::<Event>::new("", 0).into_json("events")),
        [only] => (format!("involvedObject.kind={}", only.name), 1000),
        _ => (NOT_WORKLOADS.to_owned(), 500),
    };
    fields.extend(filter.exact_name().map(|name| format!(",involvedObject.name={name}")));

    let listing = Mutex::new(Listing::new(&filter.severity, limit));
    let keep = |event: Value| {
        let about = |field| event["involvedObject"][field].as_str().unwrap_or_default();
        let (name, severity) = (about("name"), text(&event, "/type"));
        let group = about("apiVersion").split('/').next().unwrap_or_default();
        let mut kinds = kinds.iter().filter(|kind| group.is_empty() || group == kind.group);
        let Some(kind) = kinds.find(|kind| kind.name == about("kind")) else { return };
        if !filter.accepts_name(name) {
            return;
        }
        let time = TIMES.iter().find_map(|at| text(&event, at).parse().ok()).unwrap_or_default();
        let event = Event {
            last_timestamp: time,
            severity: severity.into(),
            message: text(&event, "/message").into(),
            involved_object: format!("{}/{name}", kind.name),
            namespace: text(&event, "/metadata/namespace").into(),
        };
        listing.lock().push(kind.name, severity, time, event);
    };
    let (kind, fields) = (&builtin::<k8s_openapi::api::core::v1::Event>(), &fields);
    let outcomes: Vec<bool> = stream::iter(scopes)
        .map(|scope| async move {
            let params = ListParams::default().fields(fields);
            allowed(call.user.store().list(kind, scope.as_deref(), params, keep).await)
        })
        .buffer_unordered(PARALLEL)
        .try_collect()
        .await?;
    let mut listing = listing.into_inner();
    if outcomes.is_empty() || outcomes.contains(&false) {
        listing.forbidden.insert("events".into());
    }
    Ok(listing.into_json("events"))
}
