//! Notices, from a response, that the server has gone back in time, as after a restore of etcd.

use std::sync::Arc;

use super::{Cache, Running, Stored};
use crate::{Key, Kind};

/// What the watches knew of one object before a request about it was sent.
pub(crate) struct Baseline(Vec<Known>);

struct Known {
    watch: Arc<Running>,
    position: u64,
    version: Option<u64>,
}

impl Cache {
    pub(crate) fn baseline(&self, kind: &Kind, key: &Key) -> Baseline {
        let watches = self.select(|watch| watch.kind == *kind && watch.spans(key.namespace()));
        let known = watches.into_iter().map(|watch| {
            let (position, version) = {
                let store = &watch.informer.state().store;
                (store.position(), store.watched().get(key).map(|object| object.version))
            };
            Known { watch, position, version }
        });
        Baseline(known.collect())
    }
}

impl Baseline {
    /// A watch that had passed the response's version must have had the object at that version.
    pub(crate) fn check(self, response: &Stored) {
        for Known { watch, position, version } in self.0 {
            let selection = &watch.informer.selection;
            let differs = match version {
                Some(version) => version != response.version,
                // Only the server knows for certain what a field selector selects.
                None if !selection.fields.is_empty() || selection.share.is_some() => false,
                None => selection.matches(response),
            };
            if differs && (1..=position).contains(&response.version) {
                watch.informer.rewound();
            }
        }
    }
}
