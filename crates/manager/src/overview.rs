use std::sync::Arc;

use anyhow::{Result, bail};
use kube_manager_cluster::{Cluster, Pool, internal};
use parking_lot::Mutex;

use crate::{Task, controller, election::Standing, tls::Acceptor};

/// Everything of a running manager that its metrics and diagnostics report on.
pub(crate) struct Overview {
    pub(crate) name: String,
    pub(crate) leases: Vec<Arc<Standing>>,
    parts: Mutex<Parts>,
}

#[derive(Default)]
struct Parts {
    clusters: Vec<Cluster>,
    pools: Vec<Pool>,
    controllers: Vec<Arc<controller::Status>>,
    certificates: Vec<Acceptor>,
}

impl Overview {
    pub(crate) fn new(
        name: String,
        leases: Vec<Arc<Standing>>,
        clusters: Vec<Cluster>,
        pools: Vec<Pool>,
    ) -> Self {
        Self { name, leases, parts: Mutex::new(Parts { clusters, pools, ..Parts::default() }) }
    }

    /// Takes note of a task, unless it is badly wired.
    pub(crate) fn admit(&self, task: &Task) -> Result<()> {
        let (name, mut parts) = (&task.name, self.parts.lock());
        if let Some(problem) = &task.problem {
            bail!("controller {name}: {problem}");
        }
        if task.controller.is_some() && parts.controllers.iter().any(|other| other.name == *name) {
            bail!("two controllers are named {name}; rename one with Controller::named");
        }
        parts.controllers.extend(task.controller.clone());
        parts.clusters.extend(task.clusters.iter().cloned());
        parts.pools.extend(task.pools.iter().cloned());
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

    pub(crate) fn controllers(&self) -> Vec<Arc<controller::Status>> {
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
