//! The one path of every write: through the fence, and with its response into the cache.

use std::{fmt::Write as _, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use serde_json::Value;

use super::{Part, Target, is_finalized};
use crate::{
    Error, ErrorKind, Key, Result,
    cache::{Intake, Stored},
    kind::escape,
    own_writes::Transition,
    transport::{JSON, Terms, request},
};

/// How long a write whose response was lost is given to land before its caller hears of it.
const LANDING_TIME: Duration = Duration::from_secs(1);
pub(crate) const MERGE_PATCH: &str = "application/merge-patch+json";
pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
pub(crate) const APPLY_PATCH: &str = "application/apply-patch+yaml";

pub(super) struct Write<'a> {
    method: Method,
    pub(super) part: Part,
    content_type: &'static str,
    body: &'a Value,
}

impl<'a> Write<'a> {
    pub(super) fn create(body: &'a Value) -> Self {
        Self { method: Method::POST, part: Part::Main, content_type: JSON, body }
    }

    pub(super) fn delete(options: &'a Value) -> Self {
        Self { method: Method::DELETE, ..Self::create(options) }
    }

    /// A JSON patch if `body` is a list, else a merge patch.
    pub(super) fn patch(part: Part, body: &'a Value) -> Self {
        let content_type = if body.is_array() { JSON_PATCH } else { MERGE_PATCH };
        Self { method: Method::PATCH, part, content_type, body }
    }

    pub(super) fn strategic(part: Part, body: &'a Value) -> Self {
        Self { content_type: "application/strategic-merge-patch+json", ..Self::patch(part, body) }
    }

    pub(super) fn post(part: Part, body: &'a Value) -> Self {
        Self { part, ..Self::create(body) }
    }

    pub(super) fn apply(part: Part, body: &'a Value) -> Self {
        Self { content_type: APPLY_PATCH, ..Self::patch(part, body) }
    }
}

impl Target<'_> {
    /// Sends a write to the object at version `from`, and records its response in the cache.
    pub(super) async fn send(&self, write: Write<'_>, from: u64) -> Result<Arc<Stored>> {
        Ok(self.exchange(write, from).await?.0)
    }

    /// Like [`send`](Self::send), and also gives the response whole.
    pub(super) async fn exchange(
        &self,
        write: Write<'_>,
        from: u64,
    ) -> Result<(Arc<Stored>, Bytes)> {
        let shared = &self.cluster.shared;
        let baseline = shared.cache.baseline(&self.kind, &self.key);
        let unknown = self.invalidate_unless_answered();
        let json = match self.request(write, "").await {
            Ok(json) => json,
            Err(error) => return Err(unknown.failed(error).await),
        };
        let response = Arc::new(Intake::one(&self.kind, &shared.managers, &json)?);
        baseline.check(&response);
        self.learn(&response, from, is_finalized(&self.kind, &response));
        unknown.responded(&response.key);
        Ok((response, json))
    }

    /// Tells the cache, and the reconcile that wrote, what became of the object.
    pub(super) fn learn(&self, object: &Arc<Stored>, from: u64, is_gone: bool) {
        let cache = &self.cluster.shared.cache;
        match is_gone {
            true => cache.learn_gone(&self.kind, object),
            false => cache.learn(&self.kind, object),
        }
        self.record(Transition::new(object.uid(), from, if is_gone { 0 } else { object.version }));
    }

    pub(super) fn record(&self, transition: Transition) {
        if let Some(writes) = self.cluster.scope().writes {
            writes.record(transition);
        }
    }

    /// The object as a write would leave it.
    pub(super) async fn dry_run(&self, write: Write<'_>) -> Result<Bytes> {
        self.request(write, "&dryRun=All").await
    }

    pub(super) async fn request(&self, write: Write<'_>, dry_run: &str) -> Result<Bytes> {
        let Write { method, part, content_type, body } = write;
        let path = match method {
            Method::POST if part == Part::Main => self.kind.collection_path(self.key.namespace()),
            _ => self.kind.object_path(&self.key)?,
        };
        let subresource = match part {
            Part::Main => "",
            Part::Status => "/status",
            Part::Other(path) => path,
        };
        let manager = escape(self.cluster.shared.managers.ours());
        let (force, text) = match content_type {
            APPLY_PATCH => ("&force=true", as_yaml(body)),
            _ => ("", body.to_string()),
        };
        let url = format!("{path}{subresource}?fieldManager={manager}{force}{dry_run}");

        let mut request = request(method, &url, JSON)?;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        *request.body_mut() = text.into();
        // Boxed, so that a reconcile that writes nothing does not carry a request's state.
        Box::pin(async {
            let fence = self.cluster.fence().await?;
            let terms = Terms { fence: fence.as_ref(), sensitive: self.kind.is_secret() };
            match self.cluster.shared.transport.call(request, terms).await {
                Err(error) if error.is(ErrorKind::Forbidden) => {
                    Err(self.name_missing_rule(error, body).await)
                }
                response => response,
            }
        })
        .await
    }

    /// The admission plugin OwnerReferencesPermissionEnforcement names neither verb nor resource.
    async fn name_missing_rule(&self, error: Error, body: &Value) -> Error {
        let mut rules = Vec::new();
        if error.server_message().contains("you can't delete") {
            rules.push(format!(
                "delete on {} in API group {:?}",
                self.kind.plural(),
                self.kind.group()
            ));
        } else if error.server_message().contains("you can't set finalizers on") {
            let owners = body["metadata"]["ownerReferences"].as_array().into_iter().flatten();
            for owner in owners.filter(|owner| owner["blockOwnerDeletion"] == true) {
                let text = |field: &str| owner[field].as_str().unwrap_or_default();
                if let Ok(kind) = self.cluster.discover(text("apiVersion"), text("kind")).await {
                    let (plural, group) = (kind.plural(), kind.group());
                    rules.push(format!("update on {plural}/finalizers in API group {group:?}"));
                }
            }
        }
        match rules.is_empty() {
            true => error,
            false => error.advise(&format!("add {} to its role", rules.join(" and "))),
        }
    }

    pub(super) fn invalidate_unless_answered(&self) -> Unknown<'_> {
        Unknown(Some(self))
    }
}

/// JSON that means the same to the server's YAML parser, which folds some characters as line
/// breaks and refuses others. They occur only within strings, where both know `\u`.
pub(crate) fn as_yaml(body: &Value) -> String {
    let is_special = |c| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let json = body.to_string();
    if !json.contains(is_special) {
        return json;
    }
    json.chars().fold(String::new(), |mut yaml, c| {
        match is_special(c) {
            true => _ = write!(yaml, "\\u{:04x}", u32::from(c)),
            false => yaml.push(c),
        }
        yaml
    })
}

/// Marks the object as invalidated when dropped, as it is when a write fails or is cancelled midway.
pub(super) struct Unknown<'a>(Option<&'a Target<'a>>);

impl Unknown<'_> {
    pub(super) fn responded(mut self, key: &Key) {
        if let Some(Target { cluster, verb, kind, .. }) = self.0.take() {
            tracing::debug!(cluster = cluster.name(), "{verb} {kind} {key}");
        }
    }

    pub(super) async fn failed(mut self, error: Error) -> Error {
        // No refusal shows the cache to be behind on an object that has no name yet.
        let is_named = self.0.is_some_and(|target| !target.key.name().is_empty());
        if !(error.may_have_landed() || is_named && error.is_race()) {
            self.0 = None;
        } else if let (Some(target), None | Some(504)) = (self.0, error.code()) {
            // The server may still be at it, and a live read that overtook the write would
            // make it valid again. So the object is invalidated now, and again after the wait.
            drop(target.invalidate_unless_answered());
            tokio::time::sleep(LANDING_TIME).await;
        }
        error
    }
}

impl Drop for Unknown<'_> {
    fn drop(&mut self) {
        if let Some(target) = self.0 {
            target.cluster.shared.cache.invalidate(&target.kind, &target.key);
        }
    }
}
