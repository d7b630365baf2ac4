//! Deleting what a set no longer wants.

use std::collections::HashSet;

use kube_manager_cluster::ErrorKind;
use serde_json::Value;

use crate::{
    Applied, Applier, Change, Error, Id, Inventory, Result, Verb,
    remote::{Remote, RemoteResult},
    wait::SETTLING,
};

impl Applier {
    /// Deletes what the inventory has beside the `applied` objects. It goes on past a failure, so
    /// that one stuck object keeps no other alive.
    pub async fn prune_except(
        &self,
        applied: &Applied,
        inventory: &mut Inventory,
    ) -> Result<Vec<Change>> {
        let (mut changes, mut failures, mut is_transient) = (Vec::new(), Vec::new(), false);
        for first in [true, false] {
            let unwanted = inventory
                .filtered(|id| !applied.objects.contains(id) && (self.pruned_first)(id) == first);
            let mut deleted = Inventory::default();
            for (id, version) in unwanted.iter().rev() {
                match self.delete_if_ours(id, version, &applied.uids).await {
                    Ok(was_ours) => {
                        inventory.remove(id);
                        if was_ours {
                            deleted.insert(id.clone(), version);
                            changes.push(Change::logged(id.clone(), Verb::Deleted));
                        }
                    }
                    Err(refusal) => {
                        is_transient |= refusal.is(ErrorKind::Unavailable);
                        failures.push(format!("{id}: {refusal}"));
                    }
                }
            }
            if first && let Err(error) = self.wait_gone(&deleted, SETTLING).await {
                tracing::warn!("pruning goes on: {error}");
            }
        }
        if failures.is_empty() {
            return Ok(changes);
        }
        Err(Error::listing("cannot prune", &failures).transient(is_transient))
    }

    async fn delete_if_ours(
        &self,
        id: &Id,
        version: &str,
        kept: &HashSet<String>,
    ) -> RemoteResult<bool> {
        // It was expected, and its apply then failed for want of a namespace.
        if id.namespace().is_empty()
            && self.cluster.namespace().is_none()
            && let Ok(kind) = self.cluster.discover(&id.api_version(version), id.kind()).await
            && kind.is_namespaced()
        {
            return Ok(false);
        }
        let mut found = Remote::find(&self.cluster, id, version).await?;
        if found.is_none()
            && let Some(namesake) = id.stored_namesake()
        {
            found = Remote::find(&self.cluster, &namesake, version).await?;
        }
        let Some((remote, live)) = found else { return Ok(false) };
        let (meta, uid) = (&live["metadata"], &live["metadata"]["uid"]);
        let is_ours = self.owner.iter().all(|(key, value)| meta["labels"][key] == **value);
        if !is_ours || (self.spared)(&live) || uid.as_str().is_some_and(|uid| kept.contains(uid)) {
            return Ok(false);
        }
        if meta["deletionTimestamp"] == Value::Null {
            remote.delete(uid).await?;
        }
        Ok(true)
    }
}
