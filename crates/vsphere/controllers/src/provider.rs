//! What every controller is given.

use std::time::Duration;

use anyhow::Result;
use kube::{Resource, ResourceExt};
use kube_manager::{Cluster, Controller, Pool};
use kube_manager_vsphere_api::{capi, keys};

use crate::{Modes, strict::Own, supervisor::network::NetworkProvider};

/// The clusters and settings that the controllers share. Clones are cheap.
#[derive(Clone, Debug)]
#[must_use]
pub struct Provider {
    /// The management cluster, whole, for reads and writes.
    pub(crate) home: Cluster,
    /// The same within `--namespace`, for watches.
    pub(crate) watched: Cluster,
    /// The manager's own namespace, which holds the identities' Secrets.
    pub(crate) namespace: String,
    /// The workload clusters, each named `namespace/cluster`.
    pub(crate) pool: Pool,
    modes: Modes,
    pub(crate) filter: Option<String>,
    pub(crate) network: NetworkProvider,
    sync_period: Duration,
}

impl Provider {
    /// Only objects in the scope of `home` are reconciled, though others are read where they
    /// are needed. `namespace` is the manager's own, and `pool` a [`Pool::cluster_api`].
    pub fn new(home: &Cluster, namespace: &str, modes: Modes, pool: Pool) -> Self {
        Self {
            home: home.all_namespaces(),
            watched: home.clone(),
            namespace: namespace.to_owned(),
            pool,
            modes,
            filter: None,
            network: NetworkProvider::None,
            sync_period: Duration::from_secs(600),
        }
    }

    /// Reconciles only objects whose watch-filter label has this value; empty is all.
    pub fn watch_filter(self, value: &str) -> Self {
        Self { filter: Some(value.to_owned()).filter(|value| !value.is_empty()), ..self }
    }

    /// Supervisor mode's networks: `vsphere-network`, `NSX`, `NSX-VPC` or
    /// `DummyLBNetworkProvider`. Empty means no network and no load balancer, and any other
    /// name is an error.
    pub fn network_provider(self, name: &str) -> Result<Self> {
        Ok(Self { network: NetworkProvider::named(name)?, ..self })
    }

    /// How often everything is reconciled at the least. The default is ten minutes.
    pub fn sync_period(self, sync_period: Duration) -> Self {
        Self { sync_period, ..self }
    }

    /// The modes that are on.
    pub fn modes(&self) -> Modes {
        self.modes
    }

    /// A controller named for its kind. Where both modes have the kind and run, the
    /// supervisor's name ends in `-supervisor`.
    pub(crate) fn controller<K: Own>(&self, workers: usize) -> Controller<K> {
        let clashes = self.modes.govmomi && K::group(&()).starts_with("vmware.");
        let name = K::kind(&()).to_lowercase() + if clashes { "-supervisor" } else { "" };
        // The library spreads a resync by a tenth either way.
        let period = self.sync_period / 11 * 10;
        Controller::new(&self.watched)
            .named(name)
            .strict(self.strict::<K>())
            .workers(workers)
            .resync(period)
    }

    /// Whether nothing may be written for an object: it is another manager's, or it or its
    /// Cluster is paused.
    pub(crate) fn leaves_alone(
        &self,
        object: &impl Resource,
        cluster: Option<&capi::Cluster>,
    ) -> bool {
        self.filter.is_some() && object.labels().get(keys::WATCH_FILTER) != self.filter.as_ref()
            || object.annotations().contains_key(keys::PAUSED)
            || cluster.is_some_and(|cluster| cluster.spec.paused)
    }

    /// The workload cluster of a Cluster. It never waits, and fails if that is not connected.
    pub(crate) fn workload(&self, cluster: &capi::Cluster) -> Result<Cluster> {
        let name = format!("{}/{}", cluster.namespace().unwrap_or_default(), cluster.name_any());
        Ok(self.pool.get(&name)?)
    }
}
