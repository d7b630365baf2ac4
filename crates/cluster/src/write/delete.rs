use std::sync::Arc;

use serde_json::json;

use super::{Target, Write, is_finalized};
use crate::{
    Cluster, ErrorKind, Object, Result,
    cache::{Intake, Stored},
};

impl Cluster {
    /// Deletes an object, leaving its dependents to the garbage collector, and
    /// says whether there was anything to do.
    ///
    /// Nothing is sent for an object that is absent or terminating. If `object`
    /// has a uid, another object of the same name is left alone.
    pub async fn delete<K: Object>(&self, object: &K) -> Result<bool> {
        self.delete_when(object, None::<fn(&K) -> bool>).await
    }

    /// Like [`delete`](Self::delete), but only if `condition` holds for the
    /// object at the moment the server deletes it.
    pub async fn delete_if<K: Object>(
        &self,
        object: &K,
        condition: impl Fn(&K) -> bool,
    ) -> Result<bool> {
        self.delete_when(object, Some(condition)).await
    }

    async fn delete_when<K: Object>(
        &self,
        object: &K,
        condition: Option<impl Fn(&K) -> bool>,
    ) -> Result<bool> {
        let mut target = Target::of(self, "delete", object)?;
        let mut attempt = 0;
        loop {
            let Some(hit) = target.current(attempt).await?.filter(|hit| !hit.object.terminating)
            else {
                return Ok(false);
            };
            if let Some(condition) = &condition
                && !condition(&hit.decode(&target.kind)?)
            {
                return Ok(false);
            }
            target.uid = Some(hit.object.uid.to_string());
            match target.delete(&hit.object, condition.is_some()).await {
                Err(error) if Target::should_retry(&error, attempt) => attempt += 1,
                outcome => return outcome.map_err(|error| target.failed(error)),
            }
        }
    }
}

impl Target<'_> {
    pub(super) async fn delete(&self, seen: &Arc<Stored>, at_this_version: bool) -> Result<bool> {
        let version = seen.meta::<&str>("resourceVersion").filter(|_| at_this_version);
        let body = &json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            // Without this, a Job's Pods would be orphaned.
            "propagationPolicy": "Background",
            "preconditions": {"uid": seen.uid, "resourceVersion": version},
        });
        let (write, shared) = (Write::delete(body), &self.cluster.shared);

        let unknown = self.doubt_unless_answered();
        let answer = match self.request(write, "").await {
            Ok(answer) => Some(Intake::one(&self.kind, &shared.managers, &answer)?),
            Err(error) if error.is(ErrorKind::NotFound) => None,
            Err(error) => return Err(unknown.failed(error).await),
        };
        let deleted = answer.is_some();
        // The answer is a Status, or the object, which may be terminating or gone.
        match answer.filter(|object| object.terminating && !is_finalized(&self.kind, object)) {
            Some(terminating) => self.learn(&terminating.into(), seen.version, false),
            None => self.learn(seen, seen.version, true),
        }
        unknown.answered(&self.key);
        Ok(deleted)
    }
}
