//! Objects that more than one set renders.

use std::collections::BTreeSet;

use kube::{Resource, core::ObjectMeta};
use kube_manager::{Change, Cluster, Index, Key, Watch};
use kube_manager_apply::Inventory;
use kube_manager_flux_api::ResourceSet;
use serde::{Deserialize, Serialize};

/// How many shared objects a condition names.
const NAMED: usize = 5;

/// A set's inventory alone, so that a set which does not decode still protects its objects.
#[derive(Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = ResourceSet)]
pub(super) struct Listing {
    metadata: ObjectMeta,
    status: Option<Status>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Status {
    inventory: Option<Entries>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entries {
    entries: Option<Vec<Entry>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    id: Option<String>,
}

/// The living sets, those of other replicas too, by the objects that their inventories list.
#[derive(Clone)]
pub(super) struct Sharing {
    pub(super) sets: Watch<Listing>,
    by_object: Index<Listing>,
}

impl Sharing {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let sets = cluster.watch();
        Self { by_object: sets.index(listed), sets }
    }

    fn others(&self, set: &Key, object: &str) -> impl Iterator<Item = Key> {
        self.by_object.known_keys(object).into_iter().filter(move |other| other != set)
    }

    /// The inventory without the unwanted objects that another set lists, which must stay.
    pub(super) fn leave_to_others(
        &self,
        set: &Key,
        inventory: &Inventory,
        wanted: &Inventory,
    ) -> Inventory {
        inventory.filtered(|id| {
            wanted.contains(id) || self.others(set, &id.to_stored()).next().is_none()
        })
    }

    /// Names the objects that other sets list too.
    pub(super) fn conflict(&self, set: &Key, inventory: &Inventory) -> Option<String> {
        let shared = inventory.iter().filter_map(|(id, _)| {
            let other = self.others(set, &id.to_stored()).min()?;
            Some(format!("{id} is also rendered by ResourceSet {other}"))
        });
        let mut lines: Vec<String> = shared.collect();
        if lines.len() > NAMED {
            let more = lines.drain(NAMED..).count();
            lines.push(format!("and {more} more"));
        }
        (!lines.is_empty()).then(|| lines.join("; "))
    }

    /// The other sets that list an object which the changed set has gained or lost.
    pub(super) fn concerned(&self, change: &Change<'_, Listing>) -> Vec<Key> {
        let [before, after] = [change.before(), change.after()]
            .map(|set| set.iter().flat_map(listed).collect::<BTreeSet<_>>());
        let objects = before.symmetric_difference(&after);
        objects.flat_map(|object| self.others(change.key(), object)).collect()
    }
}

fn listed(set: &Listing) -> Vec<String> {
    let entries = set.status.as_ref().and_then(|it| it.inventory.as_ref()?.entries.as_ref());
    let entries = entries.filter(|_| set.metadata.deletion_timestamp.is_none());
    entries.into_iter().flatten().filter_map(|it| it.id.clone()).collect()
}
