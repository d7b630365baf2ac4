//! The routes under `/api/v1`.

mod actions;
mod audit;
mod download;
mod events;
mod filter;
mod inventory;
mod listing;
mod lists;
mod relations;
mod report;
mod resource;
mod rights;
mod workload;

use std::sync::Arc;

use axum::{
    body::Bytes,
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use serde::{Deserialize, de::DeserializeOwned};

pub(crate) use self::{
    actions::{resource_action, workload_action},
    download::{ARCHIVE, download},
    events::events,
    lists::{favorites, resources, search},
    report::report,
    resource::resource,
    workload::{workload, workloads},
};
use crate::{
    app::{App, Site},
    failure::{Failure, Result},
    user::User,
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

    fn missing(&self) -> Failure {
        let Self { kind, namespace, name } = self;
        Failure::not_found(format!("{kind}/{namespace}/{name} does not exist"))
    }
}

fn parse_body<T: DeserializeOwned>(body: &Bytes) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| Failure::bad_request(format!("bad body: {error}")))
}

fn at_most(limit: usize, what: &str, asked: Option<Vec<Named>>) -> Result<Vec<Named>> {
    let asked = asked.unwrap_or_default();
    if asked.len() > limit {
        let message = format!("a request may name {limit} {what} at most");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(asked)
}
