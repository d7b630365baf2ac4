//! What every controller is given.

use std::time::Duration;

use anyhow::Result;
use futures::{Stream, StreamExt, stream};
use kube::{Resource, ResourceExt};
use kube_manager::{Cluster, Controller, Key, Pool};
use kube_manager_vsphere_api::{
    capi::{self as api, Machine},
    keys,
};

use crate::{Modes, capi, strict::Own, supervisor::network::NetworkProvider};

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

    /// A controller for the objects that this manager [looks after](Self::looks_after) and that
    /// pass `predicate`. It is named for its kind. Where both modes have the kind and run, the
    /// supervisor's name ends in `-supervisor`.
    pub(crate) fn controller<K: Own>(
        &self,
        workers: usize,
        predicate: fn(&K) -> bool,
    ) -> Controller<K> {
        let clashes = self.modes.govmomi && K::group(&()).starts_with("vmware.");
        let name = K::kind(&()).to_lowercase() + if clashes { "-supervisor" } else { "" };
        // The library spreads a resync by a tenth either way.
        let period = self.sync_period / 11 * 10;
        let (provider, same) = (self.clone(), self.clone());
        let strict =
            K::strict().only(move |object| {
                let provider = same.clone();
                async move {
                    Ok(!is_managed_externally(&object) && provider.looks_after(&object).await?)
                }
            });
        let controller = Controller::new(&self.watched).named(name).workers(workers).resync(period);
        controller.strict(strict).only(move |object, _| {
            let provider = provider.clone();
            async move { Ok(predicate(&object) && provider.looks_after(&object).await?) }
        })
    }

    /// False for an object that is another manager's, is paused, or has a paused Cluster.
    pub(crate) async fn looks_after(&self, object: &(impl Resource + Sync)) -> Result<bool> {
        if self.filter.is_some() && object.labels().get(keys::WATCH_FILTER) != self.filter.as_ref()
            || object.annotations().contains_key(keys::PAUSED)
        {
            return Ok(false);
        }
        let mut clusters = capi::cluster_keys(object);
        if clusters.is_empty() {
            let machine = capi::owner::<Machine>(&self.home, object).await?;
            clusters.extend(machine.as_ref().and_then(capi::cluster_key));
        }
        for key in clusters.iter().filter(|key| key.namespace().is_some()) {
            if self.home.get::<api::Cluster>(key).await?.is_some_and(|it| it.spec.paused) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The keys of a workload cluster's `K`s, each time it connects or disconnects.
    pub(crate) fn connections<K: Own>(&self) -> impl Stream<Item = Key> + Send + use<K> {
        let by_cluster = capi::by_cluster::<K>(self);
        self.pool.changes().flat_map(move |name| stream::iter(by_cluster.known_keys(&name)))
    }
}

pub(crate) fn is_managed_externally(object: &impl Resource) -> bool {
    object.annotations().contains_key(keys::MANAGED_BY)
}
