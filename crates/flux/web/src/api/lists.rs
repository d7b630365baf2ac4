//! Lists of rows.

use std::collections::BTreeMap;

use axum::{Json, body::Bytes, extract::Query};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use kube_manager_flux_report::internal::Row;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Call, Named, at_most,
    filter::{Filter, Newest},
    parse_body,
};
use crate::{
    failure::{Result, unless_forbidden},
    kinds,
    user::PARALLEL,
};

const PER_KIND: usize = 2500;
const SEARCH_RESULTS: usize = 10;
const FAVORITES: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Resources<T> {
    resources: Vec<T>,
}

/// The newest rows of each kind.
#[derive(Default)]
struct ByKind(BTreeMap<String, Newest<Row>>);

impl ByKind {
    fn push(&mut self, row: Row) {
        let rows = self.0.entry(row.kind.clone()).or_insert_with(|| Newest::new(PER_KIND));
        rows.push(row.last_reconciled, row);
    }
}

/// `GET /resources`
pub(crate) async fn resources(
    call: Call,
    Query(filter): Query<Filter>,
) -> Result<Json<Resources<Row>>> {
    let filter = filter.checked()?;
    let rows = match call.site.cached_search {
        true => remembered(&call, &filter).await?,
        false => live(&call, &filter).await?,
    };
    Ok(Json(Resources { resources: Newest::merge(rows.0.into_values()) }))
}

async fn remembered(call: &Call, filter: &Filter) -> Result<ByKind> {
    let (visible, taken) =
        (call.user.visible(&call.app).await?, call.app.snapshots.latest().await?);
    let mut rows = ByKind::default();
    let wanted =
        taken.snapshot.rows().filter(|it| visible.has(&it.namespace) && filter.accepts(it));
    wanted.for_each(|row| rows.push(row.clone()));
    Ok(rows)
}

async fn live(call: &Call, filter: &Filter) -> Result<ByKind> {
    let visible = call.user.visible(&call.app).await?;
    let (scopes, mut lists) = (visible.scopes(&filter.namespace), Vec::new());
    for kind in kinds::listed(&filter.kind, scopes == [None]) {
        if let Some(kind) = call.app.versions.of(kind).await? {
            lists.extend(scopes.iter().map(|scope| (kind.clone(), scope.clone())));
        }
    }
    let field_selector = filter.exact_name().map(|name| format!("metadata.name={name}"));
    let (params, rows) =
        (ListParams { field_selector, ..<_>::default() }, Mutex::<ByKind>::default());
    let keep = |object: Value| {
        let row = Row::of(&object);
        if filter.accepts(&row) {
            rows.lock().push(row);
        }
    };
    let params = &params;
    stream::iter(lists)
        .map(|(kind, scope)| async move {
            let store = call.user.store();
            unless_forbidden(store.list(&kind, scope.as_deref(), params.clone(), keep).await)
        })
        .buffer_unordered(PARALLEL)
        .try_collect::<()>()
        .await?;
    Ok(rows.into_inner())
}

/// `GET /search`
pub(crate) async fn search(
    call: Call,
    Query(mut filter): Query<Filter>,
) -> Result<Json<Resources<Row>>> {
    if !filter.name.contains('*') {
        filter.name = format!("*{}*", filter.name.trim());
    }
    let filter = filter.checked()?;
    let (visible, taken) =
        (call.user.visible(&call.app).await?, call.app.snapshots.latest().await?);
    let mut found = Newest::new(SEARCH_RESULTS);
    let wanted =
        taken.snapshot.rows().filter(|it| visible.has(&it.namespace) && filter.accepts(it));
    wanted.for_each(|row| found.push(row.last_reconciled, row));
    let mut resources: Vec<Row> = Newest::merge([found]).into_iter().cloned().collect();
    resources.iter_mut().for_each(|row| row.message.clear());
    Ok(Json(Resources { resources }))
}

/// `POST /favorites`
pub(crate) async fn favorites(call: Call, body: Bytes) -> Result<Json<Resources<Value>>> {
    #[derive(Deserialize)]
    struct Body {
        favorites: Option<Vec<Named>>,
    }
    let asked = at_most(FAVORITES, "favorites", parse_body::<Body>(&body)?.favorites)?;
    let rows = stream::iter(asked).map(|named| favorite(&call, named)).buffered(PARALLEL);
    Ok(Json(Resources { resources: rows.try_collect().await? }))
}

async fn favorite(call: &Call, Named { kind, namespace, name }: Named) -> Result<Value> {
    Ok(match unless_forbidden(call.read(&kind, &namespace, &name).await)? {
        Some(object) => json!(Row::of(&object)),
        None => json!({
            "name": name, "kind": kind, "namespace": namespace, "status": "NotFound",
            "message": "It does not exist, or you may not read it.", "lastReconciled": null,
        }),
    })
}
