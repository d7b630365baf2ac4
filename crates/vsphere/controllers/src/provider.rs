//! What every controller is given.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::{Stream, StreamExt, future, stream};
use kube::{Resource, ResourceExt};
use kube_manager::{Cluster, Controller, Index, Key, Kind, NotReady, Pool, Source};
use kube_manager_vsphere_api::{
    capi::{self as api, Machine},
    conditions::{Condition, PAUSED},
    keys,
    vm_operator::VirtualMachine,
};

use crate::{
    Modes,
    capi::{self, Typed},
    conditions::Reported,
    strict::Own,
};

/// The verbs for a kind that we make and own. Under `OwnerReferencesPermissionEnforcement`,
/// changing an object's owners takes `delete`.
pub(crate) const KEEP: &[&str] = &["create", "patch", "delete"];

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
    pub(crate) multi_networks: bool,
    pub(crate) auto_placement: bool,
    vm_operator_version: String,
    sync_period: Duration,
}

/// What `--network-provider` chooses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NetworkProvider {
    None,
    LoadBalancerOnly,
    VSphere,
    Nsx,
    NsxVpc,
}

impl Provider {
    /// Every name that [`network_provider`](Self::network_provider) takes.
    pub const NETWORK_PROVIDERS: [&str; 5] =
        ["", "DummyLBNetworkProvider", "vsphere-network", "NSX", "NSX-VPC"];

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
            multi_networks: false,
            auto_placement: false,
            vm_operator_version: VirtualMachine::version(&()).into(),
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
        let network = match name {
            "" => NetworkProvider::None,
            "DummyLBNetworkProvider" => NetworkProvider::LoadBalancerOnly,
            "vsphere-network" => NetworkProvider::VSphere,
            "NSX" => NetworkProvider::Nsx,
            "NSX-VPC" => NetworkProvider::NsxVpc,
            _ => bail!("{name:?} is not vsphere-network, NSX, NSX-VPC or DummyLBNetworkProvider"),
        };
        Ok(Self { network, ..self })
    }

    /// The version of every request to vm-operator: `v1alpha5`, the default, or `v1alpha2`.
    pub fn vm_operator_version(self, version: &str) -> Result<Self> {
        ensure!(
            matches!(version, "v1alpha2" | "v1alpha5"),
            "{version:?} is not v1alpha5 or v1alpha2"
        );
        Ok(Self { vm_operator_version: version.into(), ..self })
    }

    /// Whether the webhooks admit supervisor machines with interfaces of their own.
    pub fn multi_networks(self, multi_networks: bool) -> Self {
        Self { multi_networks, ..self }
    }

    /// Whether supervisor mode's workers wait for their [group](crate::supervisor::group).
    pub fn auto_placement(self, auto_placement: bool) -> Self {
        Self { auto_placement, ..self }
    }

    /// How often everything is reconciled at the least. The default is ten minutes.
    pub fn sync_period(self, sync_period: Duration) -> Self {
        Self { sync_period, ..self }
    }

    /// The modes that are on.
    pub fn modes(&self) -> Modes {
        self.modes
    }

    /// [`home`](Self::home), with vm-operator's kinds at the chosen version.
    pub(crate) fn home_of<K: Typed>(&self) -> Cluster {
        if K::group(&()) != VirtualMachine::group(&()) {
            return self.home.clone();
        }
        let api_version = format!("{}/{}", K::group(&()), self.vm_operator_version);
        let kind = Kind::new(&api_version, &K::kind(&()), &K::plural(&()));
        self.home.of_kind(if Kind::of::<K>().is_namespaced() {
            kind
        } else {
            kind.cluster_scoped()
        })
    }

    /// The same for [`watched`](Self::watched).
    pub(crate) fn watched_of<K: Typed>(&self) -> Cluster {
        self.home_of::<K>().in_namespace(self.watched.namespace().unwrap_or_default())
    }

    /// A controller for the objects that this manager [looks after](Self::looks_after) and that
    /// pass `predicate`.
    pub(crate) fn controller<K: Own>(
        &self,
        workers: usize,
        predicate: fn(&K) -> bool,
    ) -> Controller<K> {
        let provider = self.clone();
        self.strict_controller(workers).only(move |object, _| {
            let provider = provider.clone();
            async move { Ok(predicate(&object) && provider.looks_after(&object).await?) }
        })
    }

    /// A controller that keeps its objects' `Ready`. It also gets paused objects, to give them its
    /// finalizer, so its reconciler and its clean-up must start with [`Self::unless_paused`].
    pub(crate) fn reporting<K: Reported>(
        &self,
        workers: usize,
        predicate: fn(&K) -> bool,
    ) -> Controller<K> {
        let provider = self.clone();
        (self.strict_controller::<K>(workers))
            .only(move |object, _| future::ok(predicate(&object) && provider.is_ours(&object)))
            .reports_with(|object, report| object.summarise(report.generation))
    }

    /// It is named for its kind. Where both modes have the kind and run, the supervisor's name
    /// ends in `-supervisor`.
    fn strict_controller<K: Own>(&self, workers: usize) -> Controller<K> {
        let clashes = self.modes.govmomi && K::group(&()).starts_with("vmware.");
        let name = K::kind(&()).to_lowercase() + if clashes { "-supervisor" } else { "" };
        let provider = self.clone();
        let strict =
            K::strict().only(move |object| {
                let provider = provider.clone();
                async move {
                    Ok(!is_managed_externally(&object) && provider.looks_after(&object).await?)
                }
            });
        Controller::new(&self.watched)
            .named(name)
            .workers(workers)
            .resync(self.resync())
            .strict(strict)
            // To tell whether an object is paused.
            .may::<api::Cluster>(&self.home, &["get"])
            .may::<Machine>(&self.home, &["get"])
    }

    /// The library spreads a resync by a tenth either way.
    pub(crate) fn resync(&self) -> Duration {
        self.sync_period / 11 * 10
    }

    /// False for an object that is another manager's.
    pub(crate) fn is_ours(&self, object: &impl Resource) -> bool {
        self.filter.is_none() || object.labels().get(keys::WATCH_FILTER) == self.filter.as_ref()
    }

    /// False also for one that is paused.
    pub(crate) async fn looks_after(&self, object: &(impl Resource + Sync)) -> Result<bool> {
        Ok(self.is_ours(object) && self.pause(object).await?.is_none())
    }

    /// Sets `Paused`, and waits if that is true.
    pub(crate) async fn unless_paused(&self, object: &mut impl Reported) -> Result<()> {
        let why = self.pause(object).await?;
        let reason = if why.is_some() { PAUSED } else { "NotPaused" };
        object.conditions().set(PAUSED, Condition::new(why.is_some(), reason, why.unwrap_or("")));
        why.map_or(Ok(()), |why| Err(NotReady::waiting(why).into()))
    }

    /// Why an object is paused, if it is.
    async fn pause(&self, object: &(impl Resource + Sync)) -> Result<Option<&'static str>> {
        if object.annotations().contains_key(keys::PAUSED) {
            return Ok(Some("it has the annotation cluster.x-k8s.io/paused"));
        }
        let mut clusters = capi::cluster_keys(object);
        if clusters.is_empty() {
            let machine = capi::owner::<Machine>(&self.home, object).await?;
            clusters.extend(machine.as_ref().and_then(capi::cluster_key));
        }
        for key in clusters.iter().filter(|key| key.namespace().is_some()) {
            if self.home.get::<api::Cluster>(key).await?.is_some_and(|it| it.spec.paused) {
                return Ok(Some("its Cluster has spec.paused"));
            }
        }
        Ok(None)
    }

    /// The watched `K`s by their Cluster's `namespace/name`, which is also its name in the pool.
    pub(crate) fn by_cluster<K: Typed>(&self) -> Index<K> {
        self.watched.watch::<K>().index(|it| capi::cluster_key(it).map(|key| key.to_string()))
    }

    /// The watched `K`s by the `namespace/name` of their owners of kind `O`.
    pub(crate) fn by_owner<O: Typed, K: Typed>(&self) -> Index<K> {
        let all = self.watched_of::<K>().watch::<K>();
        all.index(|it| capi::owners::<O>(it).into_iter().map(|key| key.to_string()))
    }

    /// Clusters, when they come, go, pause, or reach a step that machines wait for.
    pub(crate) fn cluster_steps(&self) -> Source<api::Cluster> {
        Source::from(&self.watched).filter(|change| {
            change.differs(|api::Cluster { spec, status, .. }| {
                (spec, capi::is_initialised(&status), status.initialization)
            })
        })
    }

    /// The keys of a workload cluster's `K`s, each time it connects or disconnects.
    pub(crate) fn connections<K: Own>(&self) -> impl Stream<Item = Key> + Send + use<K> {
        let by_cluster = self.by_cluster::<K>();
        self.pool.changes().flat_map(move |name| stream::iter(by_cluster.known_keys(&name)))
    }
}

pub(crate) fn is_managed_externally(object: &impl Resource) -> bool {
    object.annotations().contains_key(keys::MANAGED_BY)
}
