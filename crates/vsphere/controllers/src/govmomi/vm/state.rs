//! What the controller keeps between reconciles. A restart may lose all of it.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Index, Key};
use kube_manager_vsphere_api::{
    capi::IPAddressClaim,
    govmomi::{VSphereCluster, VSphereVM},
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{Options, wake::Waker};
use crate::{
    Provider,
    govmomi::credentials::{Account, VCenters},
};

/// How long a cluster's VMs share one reading of its Secret.
const SHARED: Duration = Duration::from_secs(2);

pub(super) struct State {
    pub(super) provider: Provider,
    pub(super) vcenters: VCenters,
    pub(super) anti_affinity: bool,
    pub(super) waker: Waker,
    /// By their VSphereVM's `namespace/name`.
    pub(super) claims: Index<IPAddressClaim>,
    /// By their BIOS UUID, in lower case.
    pub(super) holders: Index<VSphereVM>,
    workers: usize,
    lanes: Mutex<HashMap<String, Weak<Lane>>>,
    notes: Mutex<HashMap<Key, (Option<String>, Notes)>>,
    accounts: Mutex<HashMap<Version, (Account, Instant)>>,
}

/// An object's uid and generation.
type Version = (Option<String>, Option<i64>);

/// The reconciles at one vCenter.
pub(super) struct Lane {
    pub(super) turns: Semaphore,
    /// Held while a VM group is rewritten.
    pub(super) groups: tokio::sync::Mutex<()>,
}

/// What this process has learnt of one VSphereVM.
#[derive(Default)]
pub(super) struct Notes {
    /// The running tasks of which one may be its clone. `None` until that has been looked into.
    pub(super) suspects: Option<Vec<String>>,
    /// vCenter may be slow to report a policy that a task has given.
    pub(super) policy_applied: bool,
}

impl State {
    pub(super) fn new(vcenters: &VCenters, waker: Waker, options: &Options) -> Self {
        let vms = vcenters.provider.watched.watch::<VSphereVM>();
        Self {
            holders: vms.index(|it| [it.spec.bios_uuid.to_lowercase()]),
            provider: vcenters.provider.clone(),
            vcenters: vcenters.clone(),
            anti_affinity: options.node_anti_affinity,
            waker,
            claims: vcenters.provider.by_owner::<VSphereVM, _>(),
            workers: options.workers.min(Semaphore::MAX_PERMITS),
            lanes: Mutex::default(),
            notes: Mutex::default(),
            accounts: Mutex::default(),
        }
    }

    pub(super) fn lane(&self, server: &str) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        lanes.get(server).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::new(Lane { turns: Semaphore::new(self.workers), groups: ().into() });
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(server.into(), Arc::downgrade(&lane));
            lane
        })
    }

    pub(super) fn note<T>(&self, vm: &VSphereVM, visit: impl FnOnce(&mut Notes) -> T) -> T {
        let mut all = self.notes.lock();
        let (uid, notes) = all.entry(Key::of(vm)).or_default();
        if *uid != vm.metadata.uid {
            (*uid, *notes) = (vm.uid(), Notes::default());
        }
        visit(notes)
    }

    pub(super) fn forget(&self, key: &Key) {
        self.notes.lock().remove(key);
    }

    /// Secrets are not cached, and a fleet that retries must not use up the API's rate limit.
    pub(super) async fn account(&self, cluster: Option<&VSphereCluster>) -> Result<Account> {
        let Some(cluster) = cluster.filter(|it| it.spec.identity_ref.is_some()) else {
            return self.vcenters.account(cluster).await;
        };
        let version = (cluster.uid(), cluster.metadata.generation);
        self.accounts.lock().retain(|_, (_, read)| read.elapsed() < SHARED);
        if let Some((account, _)) = self.accounts.lock().get(&version) {
            return Ok(account.clone());
        }
        let account = self.vcenters.account(Some(cluster)).await?;
        self.accounts.lock().insert(version, (account.clone(), Instant::now()));
        Ok(account)
    }
}
