//! Objects of any kind, as an inventory names them.

use std::collections::HashMap;

use axum::{Json, body::Bytes, http::StatusCode};
use futures::{StreamExt, stream};
use kube_manager::{ErrorKind, Key, Kind, names::is_dns_subdomain};
use kube_manager_apply::Health;
use kube_manager_cluster::internal::Untyped;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, inventory::DISCOVERY_LIMIT, parse_body, resource::LAST_APPLIED};
use crate::{
    failure::{Failure, Result},
    user::PARALLEL,
};

const OBJECTS: usize = 2000;
const SIZE_LIMIT: usize = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    objects: Vec<Wanted>,
    status_only: bool,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Wanted {
    api_version: String,
    kind: String,
    namespace: String,
    name: String,
}

/// Beside an error, its word in the response.
type Found<T> = Result<T, &'static str>;

/// `POST /inventory/objects`
pub(crate) async fn objects(call: Call, body: Bytes) -> Result<Json<Value>> {
    let Request { objects, status_only } = parse_body(&body)?;
    let (mut kinds, mut reads) = (HashMap::<_, Found<Kind>>::new(), Vec::new());
    for wanted in objects.into_iter().take(OBJECTS) {
        let key = (wanted.api_version.clone(), wanted.kind.clone());
        if !kinds.contains_key(&key) && kinds.len() < DISCOVERY_LIMIT {
            kinds.insert(key.clone(), discover(&call, &wanted).await);
        }
        reads.push(row(
            &call,
            wanted,
            kinds.get(&key).cloned().unwrap_or(Err("Error")),
            status_only,
        ));
    }
    let (mut reads, mut rows, mut size) = (stream::iter(reads).buffered(PARALLEL), Vec::new(), 0);
    while let Some(row) = reads.next().await {
        size += row.to_string().len();
        if size > SIZE_LIMIT {
            return Err(Failure::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the objects are larger than 16 MiB; ask for fewer",
            ));
        }
        rows.push(row);
    }
    Ok(Json(json!({"objects": rows})))
}

async fn discover(call: &Call, Wanted { api_version, kind, .. }: &Wanted) -> Found<Kind> {
    // Without authentication the reader would be the manager, who may read anything.
    call.user.impersonation.as_ref().ok_or("Forbidden")?;
    api_version.splitn(2, '/').all(is_dns_subdomain).then_some(()).ok_or("Error")?;
    call.app.cluster.discover(api_version, kind).await.map_err(word)
}

async fn row(call: &Call, wanted: Wanted, kind: Found<Kind>, status_only: bool) -> Value {
    let mut row = json!(wanted);
    match read(call, &wanted, kind).await {
        Ok(object) => {
            let health = Health::of(&object);
            (row["status"], row["statusMessage"]) =
                (health.state().to_string().into(), health.message().into());
            if !status_only {
                row["object"] = shown(object);
            }
        }
        Err(word) => row["error"] = word.into(),
    }
    row
}

async fn read(call: &Call, wanted: &Wanted, kind: Found<Kind>) -> Found<Value> {
    let kind = kind?;
    let key =
        Key::new(if kind.is_namespaced() { wanted.namespace.as_str() } else { "" }, &wanted.name);
    Untyped::new(&call.user.store().0, kind, key)
        .map_err(word)?
        .get()
        .await
        .map_err(word)?
        .ok_or("NotFound")
}

fn word(error: kube_manager::Error) -> &'static str {
    match error.code() {
        Some(403) => "Forbidden",
        _ if error.kind() == ErrorKind::MissingKind => "NotFound",
        _ => "Error",
    }
}

/// Without bookkeeping, and without a Secret's values.
pub(super) fn shown(mut object: Value) -> Value {
    for (parent, field) in [("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)]
    {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|it| it.remove(field));
    }
    if object["kind"] == "Secret"
        && let Some(Value::Object(data)) = object.get_mut("data")
    {
        data.values_mut().for_each(|value| *value = "***".into());
    }
    object
}
