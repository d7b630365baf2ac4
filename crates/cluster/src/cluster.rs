use std::{
    collections::HashMap,
    fmt,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use http::Request;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::client::Body;
use parking_lot::Mutex;
use tokio::time::Instant;
use tower::BoxError;

use crate::{
    ClusterConfig, Error, Key, Kind, Object, Result,
    cache::{Cache, Selection},
    config::program_name,
    custody::{Custodian, Custody},
    event::Recorder,
    fence::Fence,
    field_managers::FieldManagers,
    kind::check_segment,
    names::is_dns_label,
    scope::Scope,
    settled::Settled,
    transport::{Plugin, Transport, is_read},
};

/// A Kubernetes cluster: its client, its watches, and the verbs that read and write it.
///
/// Clones are cheap and share all of that.
///
/// # Reads
///
/// [`get`](Self::get) and [`list`](Self::list) come from the cache for kinds that
/// someone [watches](Self::watch), and from the server otherwise. Either way they
/// show every write made through this cluster's verbs at once.
///
/// # Writes
///
/// | Verb | For |
/// |---|---|
/// | [`create`](Self::create) | things made once |
/// | [`edit`](Self::edit) | objects that others write too, and any status |
/// | [`ensure`](Self::ensure) | children that we adopt and keep exact |
/// | [`apply`](Self::apply) | objects that are wholly ours |
/// | [`delete`](Self::delete) | |
///
/// None sends a write that would change nothing. Under a manager with an election,
/// only the leader may write, unless from work that was declared to run on every replica.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # async fn example() -> kube_manager_cluster::Result<()> {
/// let shop = kube_manager_cluster::Cluster::infer().await?.in_namespace("shop");
/// if let Some(settings) = shop.get::<ConfigMap>("settings").await? {
///     shop.edit(&settings, |settings| settings.immutable = Some(true)).await?;
/// }
/// # Ok(()) }
/// ```
pub struct Cluster {
    pub(crate) shared: Arc<Shared>,
    pub(crate) namespace: Option<Arc<str>>,
    pub(crate) kind: Option<Arc<Kind>>,
    pub(crate) live: bool,
    /// Takes the place of the task's scope.
    pub(crate) bound: Option<Scope>,
}

pub(crate) type Resources = Arc<[APIResource]>;

pub(crate) struct Shared {
    pub(crate) transport: Arc<Transport>,
    pub(crate) cache: Cache,
    pub(crate) managers: Arc<FieldManagers>,
    pub(crate) custody: Arc<Custody>,
    /// The resources of each API group, and when they were fetched.
    pub(crate) discovery: Arc<Mutex<HashMap<String, (Instant, Resources)>>>,
    pub(crate) settled: Mutex<Settled>,
    pub(crate) recorder: Recorder,
}

impl ClusterConfig {
    /// Checks the settings and reads the credentials. It sends no request, so
    /// it succeeds while the cluster is down.
    pub async fn connect(mut self) -> Result<Cluster> {
        // Clones of one config count apart.
        self.settings.stats = Default::default();
        let name = self.name.clone();
        let during = |error: Error| error.during(format_args!("cannot set up cluster {name}"));
        self.settings.plugin = Plugin::start(&name, &self.settings).await.map_err(during)?;
        tokio::task::spawn_blocking(|| Cluster::new(self))
            .await
            .unwrap_or_else(|cause| Err(Error::config(cause)))
            .map_err(during)
    }
}

impl Cluster {
    /// The cluster that [`ClusterConfig::infer`] finds, with default settings.
    pub async fn infer() -> Result<Self> {
        ClusterConfig::infer()?.connect().await
    }

    /// The current context of a kubeconfig file, with default settings.
    pub async fn from_kubeconfig(name: &str, path: impl AsRef<Path>) -> Result<Self> {
        ClusterConfig::from_kubeconfig(path)?.name(name).connect().await
    }

    pub(crate) fn new(config: ClusterConfig) -> Result<Self> {
        let transport = Transport::new(config.name.into(), config.settings)?;
        let custody = config.custody.unwrap_or_default();
        let managers = match config.field_manager {
            Some(chosen) => FieldManagers::new(chosen, config.earlier_managers),
            None => FieldManagers::new(program_name(), config.earlier_managers)
                .until_given_to(custody.clone()),
        };
        let shared = Arc::new(Shared {
            transport: Arc::new(transport),
            cache: Cache::default(),
            managers: Arc::new(managers),
            custody,
            discovery: Arc::default(),
            settled: Mutex::default(),
            recorder: Recorder::default(),
        });
        Ok(Self::whole(shared))
    }

    fn whole(shared: Arc<Shared>) -> Self {
        Self { shared, namespace: None, kind: None, live: false, bound: None }
    }

    pub(crate) fn upgrade(shared: &Weak<Shared>) -> Option<Self> {
        shared.upgrade().map(Self::whole)
    }

    /// The cluster's name in errors, logs and metrics.
    pub fn name(&self) -> &str {
        &self.shared.transport.cluster
    }

    /// The namespace that this handle is limited to.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// A handle limited to one namespace.
    ///
    /// Its watches and lists cover that namespace, keys and objects without a
    /// namespace get it, and those in another are an error. Cluster-scoped
    /// kinds are not affected.
    ///
    /// The empty name, as from a flag that is not set, leaves a handle without a limit as it
    /// is. On a limited one it is an error at each use, like any name that no namespace can have.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let is_limit = !namespace.is_empty() || self.namespace.is_some();
        Self { namespace: is_limit.then(|| namespace.into()), ..self.clone() }
    }

    /// A handle without a limit to a namespace.
    #[must_use]
    pub fn all_namespaces(&self) -> Self {
        Self { namespace: None, ..self.clone() }
    }

    /// A handle whose verbs work on `kind`, whichever Rust type views the objects.
    /// `DynamicObject` needs one.
    #[must_use]
    pub fn of_kind(&self, kind: Kind) -> Self {
        Self { kind: Some(Arc::new(kind)), ..self.clone() }
    }

    /// A handle that reads from the server even where the cache could serve.
    #[must_use]
    pub fn live(&self) -> Self {
        Self { live: true, ..self.clone() }
    }

    /// A plain `kube::Client` on this cluster's connection, credentials and rate limit.
    ///
    /// A client taken within a manager's task keeps that task's fence wherever it goes; any
    /// other is fenced like the cluster. The cache sees its writes when the watch does.
    pub fn client(&self) -> kube::Client {
        self.join_running_manager();
        let (transport, fence) = (self.shared.transport.clone(), self.scope().fence);
        let custody = self.shared.custody.clone();
        let namespace = self.namespace().unwrap_or(&transport.settings.kube.default_namespace);
        let namespace = namespace.to_owned();
        let service = tower::service_fn(move |request: Request<Body>| {
            let (transport, custody) = (transport.clone(), custody.clone());
            let fence = fence.clone();
            async move {
                let (head, body) = request.into_parts();
                let request = Request::from_parts(head, body.collect_bytes().await?);
                let fence = match fence.or_else(|| Scope::current().fence) {
                    None if !is_read(&request) => custody.awaited_fence().await?,
                    fence => fence,
                };
                let response = transport.send(request, fence.as_ref()).await?;
                Ok::<_, BoxError>(response.map(|body| transport.until_closed(body)))
            }
        });
        kube::Client::new(service, namespace)
    }

    /// The same server on connections of its own, with no rate limit. May block.
    pub(crate) fn detached(&self, agent_suffix: &str, timeout: Duration) -> Result<Self> {
        let ours = &self.shared.transport;
        ours.identity.as_ref().map_err(Clone::clone)?;
        let mut config = ClusterConfig::from(ours.settings.kube.clone())
            .name(self.name())
            .user_agent(format!("{}{agent_suffix}", ours.settings.user_agent))
            .timeout(timeout);
        config.settings.stats = ours.settings.stats.clone();
        config.settings.plugin = ours.settings.plugin.clone();
        Self::new(config)
    }

    pub(crate) fn scope(&self) -> Scope {
        self.bound.clone().unwrap_or_else(Scope::current)
    }

    /// Reads through this handle need a list that began no earlier than this.
    pub(crate) fn horizon(&self) -> Option<Instant> {
        self.bound.as_ref().map_or_else(|| Scope::peek(Scope::horizon)?, Scope::horizon)
    }

    /// What a write through this handle, from the running task, must pass.
    pub(crate) async fn fence(&self) -> Result<Option<Arc<Fence>>> {
        match self.scope().fence {
            None => self.shared.custody.awaited_fence().await,
            fence => Ok(fence),
        }
    }

    pub(crate) fn give_to(&self, custodian: &Arc<Custodian>) {
        if self.shared.custody.give_to(custodian) && self.shared.managers.is_renamed() {
            self.shared.cache.distrust();
        }
    }

    /// A manager learns of a cluster in a reconciler's own state only when its work uses it.
    pub(crate) fn join_running_manager(&self) {
        Scope::peek(|scope| scope.custodian.iter().for_each(|it| self.give_to(it)));
    }

    fn check_namespace(&self, kind: &Kind) -> Result<()> {
        match self.namespace().filter(|name| kind.is_namespaced() && !is_dns_label(name)) {
            None => Ok(()),
            Some("") => Err(Error::config(
                "a limited handle was given an empty namespace; to widen it, use all_namespaces",
            )),
            Some(name) => {
                Err(Error::config(format!("{name:?} is not a name that a namespace can have")))
            }
        }
    }

    pub(crate) fn kind_of<K: Object>(&self) -> Result<Kind> {
        self.kind.as_deref().cloned().or_else(K::static_kind).ok_or_else(|| {
            let view = std::any::type_name::<K>();
            Error::config(format!("{view} has no kind of its own; use Cluster::of_kind"))
        })
    }

    /// Everything of a kind within this handle's scope.
    pub(crate) fn selection<K: Object>(&self) -> Result<Selection> {
        let kind = self.kind_of::<K>()?;
        self.check_namespace(&kind).map_err(|error| {
            error.during(format_args!("cannot list {kind} in cluster {}", self.name()))
        })?;
        Ok(Selection {
            namespace: self.namespace.clone().filter(|_| kind.is_namespaced()),
            metadata_only: K::metadata_api(),
            ..Selection::all(kind)
        })
    }

    /// The key under which the cache and the server know an object.
    pub(crate) fn resolve(&self, kind: &Kind, key: Key) -> Result<Key> {
        check_segment(key.name())
            .and_then(|()| key.namespace().map_or(Ok(()), check_segment))
            .and_then(|()| self.check_namespace(kind))
            .map_err(|error| self.failed("use", kind, &key, error))?;
        let problem = match (kind.is_namespaced(), key.namespace(), self.namespace()) {
            (false, Some(_), _) => return Ok(Key::named(key.name())),
            (true, None, Some(ours)) => return Ok(Key::new(ours, key.name())),
            (true, None, None) => "it has no namespace".to_owned(),
            (true, Some(theirs), Some(ours)) if theirs != ours => {
                format!("this handle is limited to namespace {ours}")
            }
            _ => return Ok(key.local()),
        };
        Err(self.failed("use", kind, &key, Error::config(problem)))
    }

    pub(crate) fn failed(&self, verb: &str, kind: &Kind, key: &Key, error: Error) -> Error {
        error.during(format_args!("cannot {verb} {kind} {key} in cluster {}", self.name()))
    }
}

impl Clone for Cluster {
    fn clone(&self) -> Self {
        // The clone may be on its way into `tokio::spawn`, where the scope does not follow.
        self.join_running_manager();
        let Self { shared, namespace, kind, live, bound } = self;
        let (shared, namespace, kind) = (shared.clone(), namespace.clone(), kind.clone());
        Self { shared, namespace, kind, live: *live, bound: bound.clone() }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("name", &self.name())
            .field("namespace", &self.namespace)
            .finish_non_exhaustive()
    }
}
