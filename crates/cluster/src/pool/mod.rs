//! Clusters that come and go with kubeconfig Secrets.

mod member;
mod namespaces;
mod secrets;

use std::{any::Any, collections::BTreeMap, fmt, sync::Arc, time::Duration};

use futures::{Stream, channel::mpsc};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use self::secrets::Form;
use crate::{Cluster, ClusterConfig, Error, Key, Result, config::Trust};

/// Clusters that come and go with kubeconfig Secrets, or [several namespaces](Self::namespaces) of one.
///
/// Each is connected and probed in the background, and reconnected when its
/// Secret changes. Disconnecting one ends its watches, frees its cache and fails
/// every call on it at once. The pool runs until its last clone is dropped.
///
/// ```no_run
/// # use kube_manager_cluster::{Cluster, Pool};
/// # async fn example(home: Cluster) -> kube_manager_cluster::Result<()> {
/// let pool = Pool::cluster_api(&home).start()?;
/// let workload = pool.get("team-a/staging")?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    /// Whatever keeps the members current.
    _supervisor: Arc<dyn Any + Send + Sync>,
}

/// The settings of a [`Pool`].
#[must_use]
pub struct PoolBuilder {
    home: Cluster,
    form: Form,
    trust: Trust,
    probe_interval: Duration,
    probe_timeout: Duration,
    probe_failures: u32,
    retry_interval: Duration,
    notify_after: Option<Duration>,
    own_pod: Option<(Key, String)>,
    configure: Box<dyn Fn(ClusterConfig) -> ClusterConfig + Send + Sync>,
}

struct Shared {
    settings: PoolBuilder,
    /// Then only the home cluster counts among the settings.
    has_namespaces: bool,
    members: Mutex<BTreeMap<Arc<str>, MemberStatus>>,
    listeners: Mutex<Vec<mpsc::UnboundedSender<String>>>,
}

/// A cluster of a pool as an operator's diagnostics show it.
#[derive(Clone, Debug, Default)]
pub struct MemberStatus {
    /// The cluster, while it is connected.
    pub cluster: Option<Cluster>,
    /// Why it is not connected, or why its last probe failed.
    pub failure: Option<String>,
    /// Probes that succeeded.
    pub good_probes: u64,
    /// Probes that failed.
    pub bad_probes: u64,
}

impl Pool {
    /// Follows Cluster API's Secrets within the scope of `home`: `<cluster>-kubeconfig`,
    /// labelled `cluster.x-k8s.io/cluster-name`, key `value`. A cluster is named `namespace/cluster`.
    pub fn cluster_api(home: &Cluster) -> PoolBuilder {
        PoolBuilder::new(home, Form::ClusterApi)
    }

    /// Follows multicluster-runtime's Secrets in the namespace that `home` is limited to:
    /// labelled `sigs.k8s.io/multicluster-runtime-kubeconfig=true`, key `kubeconfig`.
    /// A cluster has its Secret's name.
    pub fn multicluster_runtime(home: &Cluster) -> PoolBuilder {
        PoolBuilder::new(home, Form::MulticlusterRuntime)
    }

    /// A connected cluster. It never waits: any other is
    /// [`Unavailable`](crate::ErrorKind::Unavailable), with the reason.
    pub fn get(&self, name: &str) -> Result<Cluster> {
        let members = self.shared.members.lock();
        let cause = match members.get(name) {
            Some(MemberStatus { cluster: Some(cluster), .. }) => return Ok(cluster.clone()),
            Some(member) => member.failure.as_deref().unwrap_or("it is still connecting"),
            None if is_namespace_pool(self) => {
                return Err(Error::unavailable(format!("namespace {name} is not in the pool")));
            }
            None => "no kubeconfig Secret for it has been seen",
        };
        Err(Error::unavailable(format!("cluster {name} is not connected: {cause}")))
    }

    /// The clusters that are connected now.
    pub fn connected(&self) -> Vec<Cluster> {
        self.shared.members.lock().values().filter_map(|member| member.cluster.clone()).collect()
    }

    /// The name of each connected cluster, and then of each that connects or disconnects.
    pub fn changes(&self) -> impl Stream<Item = String> + Send + Unpin + use<> {
        let (listener, changes) = mpsc::unbounded();
        self.shared.listeners.lock().push(listener.clone());
        for (name, _) in self.shared.members.lock().iter().filter(|(_, it)| it.cluster.is_some()) {
            let _ = listener.unbounded_send(name.to_string());
        }
        changes
    }
}

/// Every cluster of a pool by name, connected or not. Namespaces are no clusters of their own.
pub fn pool_members(pool: &Pool) -> BTreeMap<Arc<str>, MemberStatus> {
    if is_namespace_pool(pool) { BTreeMap::new() } else { pool.shared.members.lock().clone() }
}

/// The namespaces that a pool has now, or `None` if its members are clusters.
pub fn pool_namespaces(pool: &Pool) -> Option<Vec<String>> {
    let members = pool.shared.members.lock();
    is_namespace_pool(pool).then(|| members.keys().map(ToString::to_string).collect())
}

/// Whether a pool's members are namespaces of its home cluster.
pub fn is_namespace_pool(pool: &Pool) -> bool {
    pool.shared.has_namespaces
}

/// The cluster that holds a pool's Secrets.
pub fn pool_home(pool: &Pool) -> &Cluster {
    &pool.shared.settings.home
}

/// Whether both handles are of one pool.
pub fn same_pool(a: &Pool, b: &Pool) -> bool {
    Arc::ptr_eq(&a.shared, &b.shared)
}

impl PoolBuilder {
    fn new(home: &Cluster, form: Form) -> Self {
        Self {
            home: home.clone(),
            form,
            trust: Trust::SelfContained,
            probe_interval: Duration::from_secs(10),
            probe_timeout: Duration::from_secs(5),
            probe_failures: 5,
            retry_interval: Duration::from_secs(30),
            notify_after: None,
            own_pod: None,
            configure: Box::new(|config| config),
        }
    }

    /// Lets kubeconfigs run programs and name local files.
    ///
    /// Whoever can write one of the Secrets can then run anything as this process.
    pub fn allow_programs_and_files(mut self) -> Self {
        self.trust = Trust::Local;
        self
    }

    /// Probes each cluster every `interval`, waits `timeout` for the response, and
    /// disconnects after `failures` in a row. The defaults are 10 s, 5 s and 5.
    pub fn probe(mut self, interval: Duration, timeout: Duration, failures: u32) -> Self {
        (self.probe_interval, self.probe_timeout) = (interval, timeout);
        self.probe_failures = failures;
        self
    }

    /// The pause between attempts to connect. The default is 30 s.
    pub fn retry_interval(mut self, interval: Duration) -> Self {
        self.retry_interval = interval;
        self
    }

    /// Also reports a cluster to [`Pool::changes`] once it has been failing for this long.
    pub fn notify_after(mut self, failing_for: Duration) -> Self {
        self.notify_after = Some(failing_for);
        self
    }

    /// Names the Pod that this process runs in. A cluster that has this Pod is the
    /// home cluster, and is reached at the home cluster's address.
    pub fn own_pod(mut self, pod: impl Into<Key>, uid: impl Into<String>) -> Self {
        self.own_pod = Some((pod.into(), uid.into()));
        self
    }

    /// Adjusts each cluster's settings. They start with the home cluster's user agent
    /// and field manager, 20 requests a second in bursts of 30, and a time limit of 10 s.
    pub fn configure(
        mut self,
        configure: impl Fn(ClusterConfig) -> ClusterConfig + Send + Sync + 'static,
    ) -> Self {
        self.configure = Box::new(configure);
        self
    }

    /// Starts following the Secrets. It needs `get`, `list` and `watch` on them.
    pub fn start(self) -> Result<Pool> {
        if [self.probe_interval, self.probe_timeout, self.retry_interval].contains(&Duration::ZERO)
        {
            return Err(Error::config("a pool's intervals and probe timeout must be above zero"));
        }
        let shared = Shared::new(self, false);
        let supervisor = AbortOnDropHandle::new(tokio::spawn(secrets::follow(shared.clone())?));
        Ok(Pool { shared, _supervisor: Arc::new(supervisor) })
    }
}

impl Shared {
    fn new(settings: PoolBuilder, has_namespaces: bool) -> Arc<Self> {
        Arc::new(Self {
            settings,
            has_namespaces,
            members: Mutex::default(),
            listeners: Mutex::default(),
        })
    }

    fn update(&self, name: &str, change: impl FnOnce(&mut MemberStatus)) {
        self.members.lock().get_mut(name).map(change);
    }

    fn announce(&self, name: &str) {
        self.listeners.lock().retain(|listener| listener.unbounded_send(name.to_owned()).is_ok());
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.shared.members.lock().keys()).finish()
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder").field("form", &self.form).finish_non_exhaustive()
    }
}
