//! Writes that are sent as the caller words them: patches and subresources.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{Part, Target, Write};
use crate::{Cluster, IgnoreNotFound, Key, Object, Result};

/// A patch for [`Cluster::patch`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Patch {
    /// A JSON merge patch: maps merge, a null removes, and a list replaces.
    Merge(Value),
    /// A JSON patch, as a list of operations.
    Json(Vec<Value>),
    /// A strategic merge patch, which only built-in kinds take.
    Strategic(Value),
}

impl Cluster {
    /// Sends a patch, whether or not it changes anything, and returns the object.
    /// [`edit`](Self::edit) is usually better: it sends nothing needless, and checks for conflicts.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Node;
    /// # use kube_manager_cluster::{Cluster, Patch, Result};
    /// # async fn example(home: Cluster) -> Result<()> {
    /// let cordon = Patch::Merge(serde_json::json!({"spec": {"unschedulable": true}}));
    /// let node: Node = home.patch("node-1", cordon).await?;
    /// # Ok(()) }
    /// ```
    pub async fn patch<K: Object>(&self, key: impl Into<Key>, patch: Patch) -> Result<K> {
        self.send_patch(Part::Main, key.into(), patch).await
    }

    /// Like [`patch`](Self::patch), for the status subresource.
    pub async fn patch_status<K: Object>(&self, key: impl Into<Key>, patch: Patch) -> Result<K> {
        self.send_patch(Part::Status, key.into(), patch).await
    }

    async fn send_patch<K: Object>(&self, part: Part, key: Key, patch: Patch) -> Result<K> {
        let target = Target::named(self, "patch", self.kind_of::<K>()?, key)?;
        let operations;
        let write = match &patch {
            Patch::Merge(body) => Write::patch(part, body),
            Patch::Strategic(body) => Write::strategic(part, body),
            Patch::Json(list) => {
                operations = json!(list);
                Write::patch(part, &operations)
            }
        };
        let patched = target.send(write, 0).await.map_err(|error| target.failed(error))?;
        patched.decode(&target.kind)
    }

    /// Sets the number of replicas, through the `scale` subresource that any scalable kind has.
    pub async fn scale<K: Object>(&self, key: impl Into<Key>, replicas: i32) -> Result<()> {
        let target = Target::named(self, "scale", self.kind_of::<K>()?, key.into())?;
        let patch = json!({"spec": {"replicas": replicas}});
        target.call(Write::patch(Part::Other("/scale"), &patch)).await
    }

    /// Evicts a Pod. It gives `false` while a PodDisruptionBudget forbids that, and `true` once
    /// the Pod is terminating or gone. A successor of the same name is a conflict.
    pub async fn evict(&self, pod: &Pod) -> Result<bool> {
        let target = Target::of(self, "evict", pod)?;
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": target.key.name()},
            "deleteOptions": {"preconditions": {"uid": target.uid}},
        });
        match target.call(Write::post(Part::Other("/eviction"), &eviction)).await {
            Err(error) if error.code() == Some(429) => Ok(false),
            evicted => evicted.ignore_not_found().map(|_| true),
        }
    }
}

impl Target<'_> {
    /// The response does not show what became of the object, so the next read asks the server.
    async fn call(&self, write: Write<'_>) -> Result<()> {
        let unknown = self.invalidate_unless_answered();
        match self.request(write, "").await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.failed(unknown.failed(error).await)),
        }
    }
}
