use std::sync::Arc;

use anyhow::{Result, bail};
use kube_manager_cluster::{Cluster, Pool, internal};
use parking_lot::Mutex;

use crate::{election::Standing, slots::Slots, tls::Acceptor, workqueue};

/// Everything of a running manager that its metrics and diagnostics report on.
pub(crate) struct Overview {
    pub(crate) name: String,
    pub(crate) leases: Vec<Arc<Standing>>,
    pub(crate) slots: Option<Arc<Slots>>,
    parts: Mutex<Parts>,
}

#[derive(Default)]
struct Parts {
    clusters: Vec<Cluster>,
    pools: Vec<Pool>,
    controllers: Vec<Arc<workqueue::Status>>,
    certificates: Vec<Acceptor>,
}

impl Overview {
    pub(crate) fn new(
        name: String,
        leases: Vec<Arc<Standing>>,
        slots: Option<Arc<Slots>>,
        clusters: Vec<Cluster>,
        pools: Vec<Pool>,
    ) -> Self {
        Self {
            name,
            leases,
            slots,
            parts: Mutex::new(Parts { clusters, pools, ..Parts::default() }),
        }
    }

    /// Takes note of what a task uses, and of its controller unless that has the name of another.
    pub(crate) fn admit(
        &self,
        controller: Option<&Arc<workqueue::Status>>,
        clusters: &[Cluster],
        pools: &[Pool],
    ) -> Result<()> {
        let mut parts = self.parts.lock();
        if let Some(name) = controller.map(|it| &it.name)
            && parts.controllers.iter().any(|other| other.name == *name)
        {
            bail!("two controllers are named {name}; rename one with Controller::named");
        }
        parts.controllers.extend(controller.cloned());
        parts.clusters.extend_from_slice(clusters);
        parts.pools.extend_from_slice(pools);
        Ok(())
    }

    /// Takes note of a listener's certificate, if it has one.
    pub(crate) fn watch_certificate(&self, tls: Option<&Acceptor>) {
        self.parts.lock().certificates.extend(tls.cloned());
    }

    pub(crate) fn certificates(&self) -> Vec<Acceptor> {
        self.parts.lock().certificates.clone()
    }

    /// Every cluster that is not a pool's member, once.
    pub(crate) fn clusters(&self) -> Vec<Cluster> {
        let parts = self.parts.lock();
        let leases = self.leases.iter().map(|standing| &standing.lease.cluster);
        let all =
            parts.clusters.iter().chain(leases).chain(parts.pools.iter().map(internal::pool_home));
        distinct(all.cloned(), internal::same_cluster)
    }

    pub(crate) fn pools(&self) -> Vec<Pool> {
        distinct(self.parts.lock().pools.iter().cloned(), internal::same_pool)
    }

    pub(crate) fn controllers(&self) -> Vec<Arc<workqueue::Status>> {
        self.parts.lock().controllers.clone()
    }
}

pub(crate) fn distinct<T>(all: impl Iterator<Item = T>, same: fn(&T, &T) -> bool) -> Vec<T> {
    all.fold(Vec::new(), |mut kept, item| {
        if !kept.iter().any(|other| same(other, &item)) {
            kept.push(item);
        }
        kept
    })
}
