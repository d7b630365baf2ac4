//! Deleting what a set no longer wants.

use std::collections::HashSet;

use kube_manager_cluster::ErrorKind;
use serde_json::Value;

use crate::{
    Applier, Change, Error, Id, Inventory, Result, Verb,
    applier::Progress,
    remote::{Remote, RemoteResult},
    wait::SETTLING,
};

impl Applier {
    /// Goes on past a failure, so that one stuck object keeps no other alive.
    pub(crate) async fn prune_unwanted(&self, progress: &mut Progress<'_>) -> Result<()> {
        let (mut failures, mut is_transient) = (Vec::new(), false);
        for first in [true, false] {
            let unwanted = (progress.inventory)
                .filtered(|id| !progress.wanted.contains(id) && (self.pruned_first)(id) == first);
            let mut deleted = Inventory::default();
            for (id, version) in unwanted.iter().rev() {
                match self.delete_if_ours(id, version, &progress.uids).await {
                    Ok(was_ours) => {
                        progress.inventory.remove(id);
                        if was_ours {
                            deleted.insert(id.clone(), version);
                            progress.changes.push(Change::logged(id.clone(), Verb::Deleted));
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
            return Ok(());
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
