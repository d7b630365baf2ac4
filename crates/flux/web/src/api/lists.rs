//! Lists of rows.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
};

use axum::{Json, body::Bytes, extract::Query};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{api::ListParams, core::ApiResource};
use kube_manager_flux_controllers::report::Row;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Call, Named, each_listed, filter::Filter, listing::Listing, workload};
use crate::{
    failure::{Result, allowed, unless_forbidden},
    kinds,
    user::PARALLEL,
};

pub(super) const PER_KIND: usize = 2500;
pub(super) const SEARCH_RESULTS: usize = 10;
const FAVORITES: (&str, usize) = ("favorites", 1000);

/// Which of the lists behind a filter the user may read. The snapshot is cut by it, so that
/// counts, search and cached lists show exactly what a live list does.
#[derive(Default)]
pub(super) struct Readable {
    /// The namespaces of each kind. An empty one is the whole cluster.
    allowed: HashMap<String, HashSet<String>>,
    pub(super) forbidden: BTreeSet<String>,
}

impl Readable {
    /// Of Flux's kinds.
    pub(super) async fn by_review(call: &Call, filter: &Filter) -> Result<Self> {
        Self::of_kinds(call, filter, served(call, filter).await?).await
    }

    pub(super) async fn of_kinds(
        call: &Call,
        filter: &Filter,
        kinds: Vec<ApiResource>,
    ) -> Result<Self> {
        let visible = &call.user.visible(&call.app.manager).await?;
        Self::by(call, filter, kinds, |kind, scope| async move {
            call.user.may_list(visible, &kind, &scope.unwrap_or_default()).await
        })
        .await
    }

    /// Asks `list`, for each kind and namespace, whether it is allowed.
    async fn by<F: Future<Output = Result<bool>>>(
        call: &Call,
        filter: &Filter,
        kinds: Vec<ApiResource>,
        list: impl Fn(ApiResource, Option<String>) -> F,
    ) -> Result<Self> {
        let scopes = call.user.visible(&call.app.manager).await?.scopes(&filter.namespace);
        let (mut readable, mut lists) = (Self::default(), Vec::new());
        if scopes.is_empty() {
            readable.forbidden.insert("resources".into());
        }
        for kind in kinds {
            for scope in &scopes {
                let asked = list(kind.clone(), scope.clone());
                let place = (kind.kind.clone(), scope.clone().unwrap_or_default());
                lists.push(async { asked.await.map(|is_allowed| (place, is_allowed)) });
            }
        }
        let mut responses = stream::iter(lists).buffer_unordered(PARALLEL);
        while let Some(((kind, namespace), is_allowed)) = responses.try_next().await? {
            match is_allowed {
                true => readable.allowed.entry(kind).or_default().insert(namespace),
                false => readable.forbidden.insert(kind),
            };
        }
        Ok(readable)
    }

    pub(super) fn has(&self, row: &Row) -> bool {
        self.covers(&row.kind, &row.namespace)
    }

    pub(super) fn covers(&self, kind: &str, namespace: &str) -> bool {
        self.allowed.get(kind).is_some_and(|it| it.contains("") || it.contains(namespace))
    }
}

/// The kinds of Flux that a filter asks for and the cluster has.
async fn served(call: &Call, filter: &Filter) -> Result<Vec<ApiResource>> {
    let mut served = Vec::new();
    for kind in kinds::listed(&filter.kind) {
        served.extend(call.app.versions.of(kind).await?);
    }
    Ok(served)
}

/// `GET /resources`
pub(crate) async fn resources(call: Call, Query(filter): Query<Filter>) -> Result<Json<Value>> {
    let (call, filter) = (&call, &filter.checked()?);
    let listing = Mutex::new(Listing::new(&filter.status, PER_KIND));
    let keep = |row: &Row| {
        if filter.accepts(row) {
            listing.lock().push(&row.kind, row.status.into(), row.last_reconciled, row.clone());
        }
    };
    let readable = if call.site.cached_search {
        let readable = Readable::by_review(call, filter).await?;
        let taken = call.app.snapshots.latest().await?;
        taken.snapshot.rows().filter(|row| readable.has(row)).for_each(keep);
        readable
    } else {
        let field_selector = filter.exact_name().map(|name| format!("metadata.name={name}"));
        let params = &ListParams { field_selector, ..<_>::default() };
        let keep = |object: Value| keep(&Row::of(&object));
        Readable::by(call, filter, served(call, filter).await?, |kind, scope| async move {
            allowed(call.user.store().list(&kind, scope.as_deref(), params.clone(), keep).await)
        })
        .await?
    };
    let mut listing = listing.into_inner();
    listing.forbidden = readable.forbidden;
    Ok(listing.into_json("resources"))
}

/// `GET /search`: the name itself, then those that start with it, then the rest.
pub(crate) async fn search(call: Call, Query(filter): Query<Filter>) -> Result<Json<Value>> {
    let (filter, typed) = filter.for_search()?;
    let (readable, taken) =
        (Readable::by_review(&call, &filter).await?, call.app.snapshots.latest().await?);
    let mut found: Vec<_> =
        taken.snapshot.rows().filter(|row| readable.has(row) && filter.accepts(row)).collect();
    found.sort_by_key(|it| {
        Reverse((it.name == typed, it.name.starts_with(&typed), it.last_reconciled))
    });
    let mut rows: Vec<Row> = found.into_iter().take(SEARCH_RESULTS).cloned().collect();
    rows.iter_mut().for_each(|row| row.message.clear());
    Ok(Json(json!({"resources": rows})))
}

/// `POST /favorites`
pub(crate) async fn favorites(call: Call, body: Bytes) -> Result<Json<Value>> {
    Ok(Json(json!({"resources": each_listed(&body, FAVORITES, |it| favorite(&call, it)).await?})))
}

async fn favorite(call: &Call, named: Named) -> Result<Value> {
    if let Some(object) = workload::read(call, &named).await? {
        return Ok(workload::row(&object));
    }
    let Named { kind, namespace, name } = named;
    Ok(match unless_forbidden(call.read(&kind, &namespace, &name).await)? {
        Some(object) => json!(Row::of(&object)),
        None => json!({
            "name": name, "kind": kind, "namespace": namespace, "status": "NotFound",
            "message": "It does not exist, or you may not read it.", "lastReconciled": null,
        }),
    })
}
