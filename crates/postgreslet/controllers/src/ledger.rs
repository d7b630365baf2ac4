//! How each order's last pass went, for the check of Patroni that follows it.

use std::{collections::HashMap, sync::Arc};

use kube_manager::Key;
use kube_manager_postgreslet_api::Postgres;
use parking_lot::Mutex;

use crate::order::Order;

/// It holds the valid orders whose databases exist.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<HashMap<Key, Entry>>);

struct Entry {
    order: Arc<Order>,
    generation: Option<i64>,
    complete: bool,
    /// Something has happened since `Reconciled` was last said.
    news: bool,
}

impl Ledger {
    pub(crate) fn passed(&self, postgres: &Postgres, order: Order, complete: bool, wrote: bool) {
        let (mut entries, generation) = (self.0.lock(), postgres.metadata.generation);
        let earlier = entries.get(&order.key);
        let news =
            wrote || !complete || earlier.is_some_and(|it| it.news || it.generation != generation);
        entries
            .insert(order.key.clone(), Entry { order: order.into(), generation, complete, news });
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// The order, if a pass has dealt with this very spec.
    pub(crate) fn current(&self, postgres: &Postgres) -> Option<Arc<Order>> {
        let (entries, meta) = (self.0.lock(), &postgres.metadata);
        let entry = entries.get(&Key::of(postgres))?;
        let same =
            entry.generation == meta.generation && meta.uid.as_ref() == Some(&entry.order.uid);
        (same && meta.deletion_timestamp.is_none()).then(|| entry.order.clone())
    }

    /// Notes whether Patroni agrees, and says whether it is time for `Reconciled`.
    pub(crate) fn checked(&self, key: &Key, agrees: bool) -> bool {
        let mut entries = self.0.lock();
        let Some(entry) = entries.get_mut(key) else { return false };
        let settled = agrees && entry.complete;
        std::mem::replace(&mut entry.news, !settled) && settled
    }
}
