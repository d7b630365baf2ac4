//! The workloads that Flux has applied, from the snapshot.

use std::cmp::Reverse;

use axum::{Json, extract::Query};
use jiff::Timestamp;
use kube_manager_flux_controllers::report::Status;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Call,
    filter::Filter,
    listing::Listing,
    lists::{PER_KIND, Readable, SEARCH_RESULTS},
};
use crate::{
    failure::Result,
    store::{SHOWN_KINDS, shown_kind},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Workload {
    kind: String,
    name: String,
    namespace: String,
    api_version: String,
    reconciler_kind: String,
    reconciler_namespace: String,
    reconciler_name: String,
    reconciler_status: Status,
    last_reconciled: Option<Timestamp>,
}

/// `GET /workloads`
pub(crate) async fn applied(call: Call, Query(filter): Query<Filter>) -> Result<Json<Value>> {
    let filter = filter.checked()?;
    let ((workloads, readable), mut listing) =
        (find(&call, &filter).await?, Listing::new(&filter.status, PER_KIND));
    for it in workloads {
        listing.push(
            &it.kind.clone(),
            it.reconciler_status.into(),
            it.last_reconciled.unwrap_or_default(),
            it,
        );
    }
    listing.forbidden = readable.forbidden;
    Ok(listing.into_json("workloads"))
}

/// `GET /workloads/search`: the name itself, then those that start with it, then the rest.
pub(crate) async fn search_applied(
    call: Call,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>> {
    let (filter, typed) = filter.for_search()?;
    let (mut found, _) = find(&call, &filter).await?;
    found.sort_by_key(|it| {
        Reverse((it.name == typed, it.name.starts_with(&typed), it.last_reconciled))
    });
    found.truncate(SEARCH_RESULTS);
    Ok(Json(json!({"workloads": found})))
}

/// Those that the user may list. Their labels name their applier, whose state needs the right to list that too.
async fn find(call: &Call, filter: &Filter) -> Result<(Vec<Workload>, Readable)> {
    let kinds = SHOWN_KINDS
        .into_iter()
        .filter(|it| filter.kind.is_empty() || filter.kind.eq_ignore_ascii_case(it));
    let readable = Readable::of_kinds(call, filter, kinds.filter_map(shown_kind).collect()).await?;
    let (appliers, mut found) = (Readable::by_review(call, &Filter::default()).await?, Vec::new());
    for (applier, ids) in &call.app.snapshots.latest().await?.workloads {
        let seen = Some(applier).filter(|it| appliers.has(it));
        let ids = ids.iter().filter(|id| {
            readable.covers(id.kind(), id.namespace()) && filter.accepts_name(id.name())
        });
        found.extend(ids.map(|id| Workload {
            kind: id.kind().into(),
            name: id.name().into(),
            namespace: id.namespace().into(),
            api_version: format!("{}/v1", id.group()),
            reconciler_kind: applier.kind.clone(),
            reconciler_namespace: applier.namespace.clone(),
            reconciler_name: applier.name.clone(),
            reconciler_status: seen.map_or(Status::Unknown, |it| it.status),
            last_reconciled: seen.map(|it| it.last_reconciled),
        }));
    }
    Ok((found, readable))
}
