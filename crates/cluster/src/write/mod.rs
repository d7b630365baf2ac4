//! The verbs that write. Each request goes through [`Target::send`], which tells the cache.

mod apply;
mod create;
mod delete;
mod edit;
pub(crate) mod fields;
pub(crate) mod merge;
pub(crate) mod nulls;
mod patch;
mod raw;
mod request;
mod untyped;

use std::{ops::Deref, time::Duration};

use kube::core::ObjectMeta;
use serde_json::Value;

use self::request::Write;
pub(crate) use self::{
    apply::ONLY_IF_ABSENT,
    request::{APPLY_PATCH, JSON_PATCH, MERGE_PATCH, as_yaml},
};
pub use self::{
    apply::apply_unless, delete::Propagation, edit::Verdict, fields::unite as unite_fields,
    merge::merge_view, raw::Patch, untyped::Untyped,
};
use crate::{Cluster, Error, ErrorKind, Key, Kind, Object, Result, cache::Stored, read::Hit};

/// How often a write is tried against others who keep changing the object.
const ATTEMPTS: u32 = 10;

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
    /// Says why an apply must leave the stored object alone.
    objection: Option<&'a Objection<'a>>,
}

type Objection<'a> = dyn Fn(&ObjectMeta) -> Option<String> + Sync + 'a;

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
enum Part {
    Main,
    Status,
    /// A subresource whose response is not the object.
    Other(&'static str),
}

impl<'a> Target<'a> {
    fn of<K: Object>(cluster: &'a Cluster, verb: &'static str, object: &K) -> Result<Self> {
        let meta = object.meta();
        Ok(Self {
            uid: meta.uid.clone().filter(|uid| !uid.is_empty()),
            version: meta.resource_version.as_ref().and_then(|v| v.parse().ok()).unwrap_or(0),
            metadata_only: K::metadata_api(),
            ..Self::named(cluster, verb, cluster.kind_of::<K>()?, Key::of(object))?
        })
    }

    fn named(cluster: &'a Cluster, verb: &'static str, kind: Kind, key: Key) -> Result<Self> {
        cluster.join_running_manager();
        if let Some(writes) = cluster.scope().writes {
            writes.began_verb();
        }
        let key = cluster.resolve(&kind, key)?;
        Ok(Self {
            cluster,
            verb,
            kind,
            key,
            uid: None,
            version: 0,
            metadata_only: false,
            objection: None,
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
        let is_ours = |hit: &Hit| self.uid.as_deref().is_none_or(|uid| hit.object.uid() == uid);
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
        error.is_race() && attempt + 1 < ATTEMPTS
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

    /// Like [`serialize`](Self::serialize), without the fields that are unset.
    fn stated<K: Object>(&self, object: &K) -> Result<Value> {
        let mut json = self.serialize(object)?;
        nulls::remove_unset(&mut json, object, &self.kind);
        Ok(json)
    }

    fn inherit(&self, json: &mut Value) {
        if let Some(inheritance) = self.cluster.scope().inheritance {
            inheritance.label(json);
        }
    }

    fn written<K: Object>(&self, object: &Stored, effect: Effect) -> Result<Written<K>> {
        Ok(Written { object: object.decode(&self.kind)?, effect })
    }
}

/// Whether nothing holds a terminating object any more. The server responds to the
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
    patch["metadata"]["uid"] = seen.uid().into();
    patch["metadata"]["resourceVersion"] = seen.meta::<&str>("resourceVersion").into();
}
