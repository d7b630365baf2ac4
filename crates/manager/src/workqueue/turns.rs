use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
};

use foldhash::HashMap;
use kube_manager_cluster::Key;

/// The order of due keys: by priority, then in turns between clusters, then in
/// turns between a cluster's namespaces, then by arrival.
#[derive(Default)]
pub(crate) struct Turns {
    levels: BTreeMap<Reverse<i32>, Ring<Ring<VecDeque<Key>>>>,
}

/// Named lanes, none of them empty, with the one whose turn it is in front.
#[derive(Default)]
struct Ring<L> {
    order: VecDeque<Box<str>>,
    lanes: HashMap<Box<str>, L>,
}

impl Turns {
    pub(crate) fn push(&mut self, priority: i32, key: Key) {
        let clusters = self.levels.entry(Reverse(priority)).or_default();
        let namespaces = clusters.lane(key.cluster().unwrap_or(""));
        namespaces.lane(key.namespace().unwrap_or("")).push_back(key);
    }

    /// The next key of a cluster that has room for it.
    pub(crate) fn pop(&mut self, has_room: impl Fn(&str) -> bool) -> Option<(i32, Key)> {
        let (level, key) = self.levels.iter_mut().find_map(|(level, clusters)| {
            let turn = clusters.order.iter().position(|cluster| has_room(cluster))?;
            let key = clusters.take(turn, |namespaces| {
                let key = namespaces.take(0, |keys| (keys.pop_front(), keys.is_empty()));
                (key, namespaces.order.is_empty())
            })?;
            Some((*level, key))
        })?;
        self.levels.retain(|_, clusters| !clusters.order.is_empty());
        Some((level.0, key))
    }
}

impl<L: Default> Ring<L> {
    fn lane(&mut self, name: &str) -> &mut L {
        self.lanes.entry(name.into()).or_insert_with(|| {
            self.order.push_back(name.into());
            L::default()
        })
    }

    /// Gives a lane its turn. `take` also says whether that emptied the lane.
    fn take(
        &mut self,
        turn: usize,
        take: impl FnOnce(&mut L) -> (Option<Key>, bool),
    ) -> Option<Key> {
        let name = self.order.remove(turn)?;
        let (key, emptied) = take(self.lanes.get_mut(&name)?);
        if emptied {
            self.lanes.remove(&name);
        } else {
            self.order.push_back(name);
        }
        key
    }
}
