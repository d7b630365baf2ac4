//! The verbs that write. Each request goes through [`Target::send`], which tells the cache.

mod apply;
mod create;
mod delete;
mod edit;
mod fields;
mod managers;
mod merge;
mod settled;

use std::{ops::Deref, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use serde_json::Value;

pub use self::fields::unite as unite_fields;
pub use self::{edit::Verdict, merge::merge};
pub(crate) use self::{managers::FieldManagers, settled::Settled};
use crate::{
    Cluster, Error, ErrorKind, Key, Kind, Object, Result,
    cache::{Intake, Stored},
    kind::escape,
    read::Hit,
    transport::{JSON, Terms, request},
};

/// How often a write is tried against others who keep changing the object.
const ATTEMPTS: u32 = 10;
/// How long a write whose answer was lost is given to land before its caller hears of it.
const LANDING_TIME: Duration = Duration::from_secs(1);
const MERGE_PATCH: &str = "application/merge-patch+json";

/// An object as a write left it. It dereferences to the object.
#[derive(Clone, Debug)]
pub struct Written<K> {
    object: K,
    effect: Effect,
}

/// What a write did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// The object did not exist.
    Created,
    /// The object changed.
    Updated,
    /// The object was as wanted already.
    Unchanged,
}

impl<K> Written<K> {
    /// What the write did.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Whether the object was created or changed.
    pub fn changed(&self) -> bool {
        self.effect != Effect::Unchanged
    }

    /// The object.
    pub fn into_inner(self) -> K {
        self.object
    }
}

impl<K> Deref for Written<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.object
    }
}

/// The object that a verb works on.
struct Target<'a> {
    cluster: &'a Cluster,
    verb: &'static str,
    kind: Kind,
    key: Key,
    /// The uid and version of the caller's copy, if that came from the server.
    uid: Option<String>,
    version: u64,
    metadata_only: bool,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
enum Part {
    Main,
    Status,
}

struct Write<'a> {
    method: Method,
    part: Part,
    content_type: &'static str,
    /// Further query parameters, each with its leading `&`.
    options: &'static str,
    body: &'a Value,
}

impl<'a> Write<'a> {
    fn merge_patch(part: Part, body: &'a Value) -> Self {
        Self { method: Method::PATCH, part, content_type: MERGE_PATCH, options: "", body }
    }
}

impl<'a> Target<'a> {
    fn of<K: Object>(cluster: &'a Cluster, verb: &'static str, object: &K) -> Result<Self> {
        let (kind, meta) = (cluster.kind_of::<K>()?, object.meta());
        Ok(Self {
            key: cluster.resolve(&kind, Key::of(object))?,
            uid: meta.uid.clone().filter(|uid| !uid.is_empty()),
            version: meta.resource_version.as_ref().and_then(|v| v.parse().ok()).unwrap_or(0),
            metadata_only: K::metadata_api(),
            cluster,
            verb,
            kind,
        })
    }

    fn failed(&self, error: Error) -> Error {
        self.cluster.failed(self.verb, &self.kind, &self.key, error)
    }

    fn gone(&self) -> Error {
        self.failed(Error::new(ErrorKind::NotFound, "it no longer exists"))
    }

    /// The object to base a write on. A namesake of the caller's copy counts as absent.
    async fn current(&self, attempt: u32) -> Result<Option<Hit>> {
        let is_ours = |hit: &Hit| self.uid.as_deref().is_none_or(|uid| *hit.object.uid == *uid);
        if attempt == 0 {
            match self.cluster.current(&self.kind, &self.key, self.metadata_only).await? {
                Some(hit) if hit.is_live() => return Ok(Some(hit).filter(is_ours)),
                Some(hit) if is_ours(&hit) && hit.object.version >= self.version => {
                    return Ok(Some(hit));
                }
                None if self.uid.is_none() => return Ok(None),
                // The caller may have read ahead of the cache, through a plain client.
                _ => {}
            }
        } else if attempt > 1 {
            let longest = Duration::from_millis(2 << attempt.min(8));
            tokio::time::sleep(longest.mul_f32(fastrand::f32())).await;
        }
        Ok(self.cluster.fetch(&self.kind, &self.key).await?.map(Hit::live).filter(is_ours))
    }

    /// Whether a write that failed should be planned again from a live read.
    fn should_retry(error: &Error, attempt: u32) -> bool {
        let raced = matches!(
            error.kind(),
            ErrorKind::Conflict | ErrorKind::AlreadyExists | ErrorKind::NotFound
        );
        raced && attempt + 1 < ATTEMPTS
    }

    /// The JSON of a caller's object, named as the server expects and with its inherited labels.
    fn render<K: Object>(&self, object: &K) -> Result<Value> {
        let mut json = self.serialize(object)?;
        if !json["metadata"].is_object() {
            return Err(self.failed(Error::config("it does not serialize with its metadata")));
        }
        json["apiVersion"] = self.kind.api_version().into();
        json["kind"] = self.kind.name().into();
        if let Some(namespace) = self.key.namespace() {
            json["metadata"]["namespace"] = namespace.into();
        }
        self.inherit(&mut json);
        Ok(json)
    }

    fn serialize<K: Object>(&self, object: &K) -> Result<Value> {
        let mut json = serde_json::to_value(object).map_err(|e| self.failed(Error::config(e)))?;
        merge::normalize(&mut json, self.kind.is_secret());
        Ok(json)
    }

    fn inherit(&self, json: &mut Value) {
        if let Some(inheritance) = self.cluster.scope().inheritance {
            inheritance.bestow(json);
        }
    }

    fn written<K: Object>(&self, object: &Stored, effect: Effect) -> Result<Written<K>> {
        Ok(Written { object: object.decode(&self.kind)?, effect })
    }

    /// Sends a write, and records its answer in the cache.
    async fn send(&self, write: Write<'_>) -> Result<Arc<Stored>> {
        let shared = &self.cluster.shared;
        let unknown = self.doubt_unless_answered();
        let answer = match self.request(write, "").await {
            Ok(answer) => Arc::new(Intake::one(&self.kind, &shared.managers, &answer)?),
            Err(error) => return Err(unknown.failed(error).await),
        };
        if is_finalized(&self.kind, &answer) {
            shared.cache.learn_gone(&self.kind, &answer);
        } else {
            shared.cache.learn(&self.kind, &answer);
        }
        unknown.answered(&answer.key);
        Ok(answer)
    }

    async fn request(&self, write: Write<'_>, dry_run: &str) -> Result<Bytes> {
        let Write { method, part, content_type, options, body } = write;
        let path = match method {
            Method::POST => self.kind.collection_path(self.key.namespace()),
            _ => self.kind.object_path(&self.key)?,
        };
        let subresource = if part == Part::Status { "/status" } else { "" };
        let manager = escape(self.cluster.shared.managers.ours());
        let url = format!("{path}{subresource}?fieldManager={manager}{options}{dry_run}");

        let mut request = request(method, &url, JSON)?;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        *request.body_mut() = serde_json::to_vec(body).map_err(Error::config)?.into();
        let fence = self.cluster.scope().fence;
        let terms = Terms { fence: fence.as_ref(), sensitive: self.kind.is_secret() };
        // Boxed, so that a reconcile that writes nothing does not carry a request's state.
        Box::pin(self.cluster.shared.transport.call(request, terms)).await
    }

    fn doubt_unless_answered(&self) -> Unknown<'_> {
        Unknown(Some(self))
    }
}

/// Marks the object as doubted when dropped, as it is when a write fails or is cancelled midway.
struct Unknown<'a>(Option<&'a Target<'a>>);

impl Unknown<'_> {
    fn answered(mut self, key: &Key) {
        if let Some(Target { cluster, verb, kind, .. }) = self.0.take() {
            tracing::debug!(cluster = cluster.name(), "{verb} {kind} {key}");
        }
    }

    async fn failed(mut self, error: Error) -> Error {
        if !error.casts_doubt() {
            self.0 = None;
        } else if let (Some(target), None | Some(504)) = (self.0, error.code()) {
            // The server may still be at it, and a live read that overtook the write would
            // clear the doubt. So the object is doubted now, and again after the wait.
            drop(target.doubt_unless_answered());
            tokio::time::sleep(LANDING_TIME).await;
        }
        error
    }
}

impl Drop for Unknown<'_> {
    fn drop(&mut self) {
        if let Some(target) = self.0 {
            target.cluster.shared.cache.doubt(&target.kind, &target.key);
        }
    }
}

/// Whether nothing holds a terminating object any more. The server answers the
/// write that freed it with the object, at its old version, though it is gone.
fn is_finalized(kind: &Kind, object: &Stored) -> bool {
    let held = |path| object.body.field::<Vec<&str>>(path).is_some_and(|held| !held.is_empty());
    object.terminating
        && object.meta("deletionGracePeriodSeconds").unwrap_or(0) == 0
        && !held(&["metadata", "finalizers"])
        && !(kind.is_core("namespaces") && held(&["spec", "finalizers"]))
}

/// Makes a patch fail unless the object is still as we saw it.
fn add_preconditions(patch: &mut Value, seen: &Stored) {
    patch["metadata"]["uid"] = (*seen.uid).into();
    patch["metadata"]["resourceVersion"] = seen.meta::<&str>("resourceVersion").into();
}
