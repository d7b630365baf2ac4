//! The events of Flux objects.

use std::collections::BTreeMap;

use axum::{Json, extract::Query};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::api::ListParams;
use kube_manager_flux_report::internal::text;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::{
    Call,
    filter::{Filter, Newest},
};
use crate::{
    failure::{Result, unless_forbidden},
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
pub(crate) struct Events {
    events: Vec<Event>,
}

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
pub(crate) async fn events(call: Call, Query(filter): Query<Filter>) -> Result<Json<Events>> {
    let (call, filter) = (&call, filter.checked()?);
    let scopes = call.user.visible(&call.app).await?.scopes(&filter.namespace);
    let kinds = kinds::listed(&filter.kind, scopes == [None]);
    let (mut fields, limit) = match kinds[..] {
        [] => return Ok(Json(Events { events: Vec::new() })),
        [only] => (format!("involvedObject.kind={}", only.name()), 1000),
        _ => (NOT_WORKLOADS.to_owned(), 500),
    };
    fields.extend(filter.exact_name().map(|name| format!(",involvedObject.name={name}")));

    let by_kind = Mutex::new(BTreeMap::new());
    let keep = |event: Value| {
        let about = |field| event["involvedObject"][field].as_str().unwrap_or_default();
        let (name, severity) = (about("name"), text(&event, "/type"));
        let group = about("apiVersion").split('/').next().unwrap_or_default();
        let mut kinds = kinds.iter().filter(|kind| group.is_empty() || group == kind.group());
        let Some(kind) = kinds.find(|kind| kind.name() == about("kind")) else { return };
        if !filter.accepts_name(name)
            || !(filter.severity.is_empty() || filter.severity.eq_ignore_ascii_case(severity))
        {
            return;
        }
        let time = TIMES.iter().find_map(|at| text(&event, at).parse().ok()).unwrap_or_default();
        let event = Event {
            last_timestamp: time,
            severity: severity.into(),
            message: text(&event, "/message").into(),
            involved_object: format!("{}/{name}", kind.name()),
            namespace: text(&event, "/metadata/namespace").into(),
        };
        by_kind.lock().entry(kind.name()).or_insert_with(|| Newest::new(limit)).push(time, event);
    };
    let (kind, fields) = (&builtin::<k8s_openapi::api::core::v1::Event>(), &fields);
    stream::iter(scopes)
        .map(|scope| async move {
            let params = ListParams::default().fields(fields);
            unless_forbidden(call.user.store().list(kind, scope.as_deref(), params, keep).await)
        })
        .buffer_unordered(PARALLEL)
        .try_collect::<()>()
        .await?;
    Ok(Json(Events { events: Newest::merge(by_kind.into_inner().into_values()) }))
}
