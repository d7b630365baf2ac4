//! Objects that more than one set renders.

use std::collections::BTreeSet;

use kube::api::DynamicObject;
use kube_manager::{Change, Cluster, Index, Key, Kind, Watch};
use kube_manager_apply::Inventory;
use kube_manager_flux_api::ResourceSet;

/// How many shared objects a condition names.
const NAMED: usize = 5;

/// The living sets, by the objects that their inventories list. It is untyped, so that a
/// set which does not decode still protects its objects.
#[derive(Clone)]
pub(super) struct Sharing {
    pub(super) sets: Watch<DynamicObject>,
    by_object: Index<DynamicObject>,
}

impl Sharing {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let sets = cluster.of_kind(Kind::of::<ResourceSet>()).watch();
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
    pub(super) fn concerned(&self, change: &Change<'_, DynamicObject>) -> Vec<Key> {
        let [before, after] = [change.before(), change.after()]
            .map(|set| set.iter().flat_map(listed).collect::<BTreeSet<_>>());
        let objects = before.symmetric_difference(&after);
        objects.flat_map(|object| self.others(change.key(), object)).collect()
    }
}

fn listed(set: &DynamicObject) -> Vec<String> {
    let entries = set.data["status"]["inventory"]["entries"].as_array();
    let entries = entries.filter(|_| set.metadata.deletion_timestamp.is_none());
    entries.into_iter().flatten().filter_map(|it| Some(it["id"].as_str()?.to_owned())).collect()
}
