//! The routes under `/api/v1`.

mod actions;
mod applied;
mod audit;
mod download;
mod events;
mod filter;
mod inventory;
mod listing;
mod lists;
mod logs;
mod objects;
mod relations;
mod report;
mod resource;
mod rights;
mod values;
mod workload;

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub(crate) use self::{
    actions::{resource_action, workload_action},
    applied::{applied, search_applied},
    download::{ARCHIVE, download},
    events::events,
    lists::{favorites, resources, search},
    logs::logs,
    objects::objects,
    report::report,
    resource::resource,
    workload::{workload, workloads},
};
use crate::{
    app::{App, Site},
    failure::{Failure, Result},
    user::{PARALLEL, User},
    verb::Verb,
};

/// One API request's server, configuration and user.
#[derive(Clone)]
pub(crate) struct Call {
    app: Arc<App>,
    site: Arc<Site>,
    user: Arc<User>,
}

impl FromRequestParts<Arc<App>> for Call {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        match (parts.extensions.remove(), parts.extensions.remove()) {
            (Some(site), Some(user)) => Ok(Self { app: app.clone(), site, user }),
            _ => Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "the request has no user")),
        }
    }
}

/// An object, as a request names it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    kind: String,
    namespace: String,
    name: String,
}

impl Named {
    fn complete(self) -> Result<Self> {
        if [&self.kind, &self.namespace, &self.name].iter().any(|part| part.is_empty()) {
            return Err(Failure::bad_request("kind, namespace and name are all required"));
        }
        Ok(self)
    }
}

fn parse_body<T: DeserializeOwned>(body: &Bytes) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| Failure::bad_request(format!("bad body: {error}")))
}

/// Looks up the objects that the body lists under `key`, which may be `limit` at most.
async fn each_listed<F: Future<Output = Result<Value>>>(
    body: &Bytes,
    (key, limit): (&str, usize),
    look_up: impl FnMut(Named) -> F,
) -> Result<Vec<Value>> {
    let listed = parse_body::<Map<_, _>>(body)?.remove(key).unwrap_or_default();
    let listed: Option<Vec<Named>> =
        serde_json::from_value(listed).map_err(Failure::bad_request)?;
    let listed = listed.unwrap_or_default();
    if listed.len() > limit {
        let message = format!("a request may name {limit} {key} at most");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    stream::iter(listed).map(look_up).buffered(PARALLEL).try_collect().await
}
