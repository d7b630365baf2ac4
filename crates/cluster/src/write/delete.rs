use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::{Target, Write, is_finalized};
use crate::{
    Cluster, ErrorKind, Key, Object, Result,
    cache::{Intake, Stored},
    own_writes::Transition,
};

/// What a deletion does to the objects that the deleted one owns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Propagation {
    /// The garbage collector deletes them afterwards.
    #[default]
    Background,
    /// The object stays, terminating, until they are gone.
    Foreground,
    /// They stay, and lose their owner reference.
    Orphan,
}

impl Cluster {
    /// Deletes an object, leaving its dependents to the garbage collector, and
    /// says whether there was anything to do.
    ///
    /// Nothing is sent for an object that is absent or terminating. If `object`
    /// has a uid, another object of the same name is left alone.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<bool> {
        self.delete_with(object, Propagation::Background).await
    }

    /// Like [`delete`](Self::delete), with a say in what becomes of the dependents.
    pub async fn delete_with<K: Object>(
        &self,
        object: &K,
        propagation: Propagation,
    ) -> Result<bool> {
        Target::of(self, "delete", object)?.delete_when(None::<fn(&K) -> bool>, propagation).await
    }

    /// Like [`delete`](Self::delete), for whichever object has this name.
    pub async fn delete_key<K: Object>(&self, key: impl Into<Key>) -> Result<bool> {
        let target = Target::named(self, "delete", self.kind_of::<K>()?, key.into())?;
        let target = Target { metadata_only: true, ..target };
        target.delete_when(None::<fn(&K) -> bool>, Propagation::Background).await
    }

    /// Like [`delete`](Self::delete), but only if `condition` holds for the
    /// object at the moment the server deletes it.
    pub async fn delete_if<K: Object>(
        &self,
        object: &K,
        condition: impl Fn(&K) -> bool,
    ) -> Result<bool> {
        Target::of(self, "delete", object)?
            .delete_when(Some(condition), Propagation::Background)
            .await
    }
}

impl Target<'_> {
    async fn delete_when<K: Object>(
        mut self,
        condition: Option<impl Fn(&K) -> bool>,
        propagation: Propagation,
    ) -> Result<bool> {
        let mut attempt = 0;
        loop {
            let Some(hit) = self.current(attempt).await?.filter(|hit| !hit.object.terminating)
            else {
                return Ok(false);
            };
            if let Some(condition) = &condition
                && !condition(&hit.decode(&self.kind)?)
            {
                return Ok(false);
            }
            self.uid = Some(hit.object.uid().into());
            match self.delete(&hit.object, condition.is_some(), propagation).await {
                Err(error) if Self::should_retry(&error, attempt) => attempt += 1,
                outcome => return outcome.map_err(|error| self.failed(error)),
            }
        }
    }

    pub(super) async fn delete(
        &self,
        seen: &Arc<Stored>,
        at_this_version: bool,
        propagation: Propagation,
    ) -> Result<bool> {
        let version = seen.meta::<&str>("resourceVersion").filter(|_| at_this_version);
        let body = &json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            // Always stated, since a Job's default is to orphan its Pods.
            "propagationPolicy": propagation,
            "preconditions": {"uid": seen.uid(), "resourceVersion": version},
        });
        let (write, shared) = (Write::delete(body), &self.cluster.shared);

        let unknown = self.invalidate_unless_answered();
        let response = match self.request(write, "").await {
            Ok(response) => Some(Intake::one(&self.kind, &shared.managers, &response)?),
            Err(error) if error.is(ErrorKind::NotFound) => None,
            Err(error) => return Err(unknown.failed(error).await),
        };
        let deleted = response.is_some();
        // The response is a Status, or the object, which may be terminating or gone.
        match response.filter(|object| object.terminating && !is_finalized(&self.kind, object)) {
            Some(terminating) => {
                shared.cache.learn(&self.kind, &terminating.into());
                // As a deletion, it still wakes the reconcile's key, which may have to clean up.
                self.record(Transition::new(seen.uid(), seen.version, 0));
            }
            None => self.learn(seen, seen.version, true),
        }
        unknown.responded(&self.key);
        Ok(deleted)
    }
}
