use std::{fmt, time::Duration};

use anyhow::Result;
use kube::Resource;
use kube_manager_cluster::{Cluster, Kind, Pool};

use crate::{Diagnostics, Lease, Metrics, Task, Webhooks, health::Health};

/// Runs controllers and other tasks, under leader election, with probes and metrics.
///
/// It starts its listeners, then the tasks for every replica, then the election,
/// and once elected the leader's tasks. To stop, it tells every task at once and
/// keeps renewing its Leases until they have ended or the grace period has. It
/// then refuses further writes, and releases the Leases unless a write is outstanding.
/// Webhooks are served until the tasks have ended.
///
/// Several managers can share a process.
///
/// ```no_run
/// # use kube_manager::{Cluster, Lease, Manager, Task};
/// # async fn example(home: Cluster, controller: Task) -> anyhow::Result<()> {
/// Manager::new("widgets").elect(Lease::new(&home, "widgets")).health(":8081").add(controller).run().await
/// # }
/// ```
#[must_use]
pub struct Manager {
    pub(crate) name: String,
    pub(crate) leases: Vec<Lease>,
    pub(crate) tasks: Vec<Task>,
    /// The kinds whose controllers the replicas share.
    pub(crate) slotted: Vec<Kind>,
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) pools: Vec<Pool>,
    pub(crate) metrics: Metrics,
    pub(crate) metrics_address: String,
    pub(crate) diagnostics: Vec<Diagnostics>,
    pub(crate) webhooks: Vec<Webhooks>,
    pub(crate) health: Health,
    pub(crate) health_address: String,
    pub(crate) grace_period: Duration,
    /// Bad wiring, which is reported at the start.
    pub(crate) problem: Option<String>,
}

impl Manager {
    /// A manager with no election, no listeners and no tasks.
    ///
    /// The name is the default [field manager](crate::ClusterConfig::field_manager) of its
    /// clusters, so keep it stable.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            leases: Vec::new(),
            tasks: Vec::new(),
            slotted: Vec::new(),
            clusters: Vec::new(),
            pools: Vec::new(),
            metrics: Metrics::unlisted(),
            metrics_address: String::new(),
            diagnostics: Vec::new(),
            webhooks: Vec::new(),
            health: Health::default(),
            health_address: String::new(),
            grace_period: Duration::from_secs(28),
            problem: None,
        }
    }

    /// Runs the leader's tasks only while holding this Lease; `None` changes nothing.
    /// Several Leases are taken in order, and all are needed. Losing one stops the
    /// manager with an error.
    pub fn elect(mut self, lease: impl Into<Option<Lease>>) -> Self {
        self.leases.extend(lease.into());
        self
    }

    /// Has the replicas share the controllers of `K`, where otherwise the leader runs them.
    ///
    /// Each key is in one of 64 slots, and each slot has a Lease beside the [election's](Self::elect)
    /// and a fence of its own. A replica caches only its slots' objects and their children. Without
    /// an election, this changes nothing.
    ///
    /// Replicas do not see each other's writes at once. So a controller of `K` that hands out
    /// something unique, such as ports, must say [`unsharded`](crate::Controller::unsharded).
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Service;
    /// # use kube_manager::{Cluster, Lease, Manager, Task};
    /// # fn example(home: &Cluster, services: Task) {
    /// let manager = Manager::new("dns").elect(Lease::new(home, "dns")).slots::<Service>().add(services);
    /// # }
    /// ```
    #[doc(alias = "shard", alias = "sharding")]
    pub fn slots<K: Resource<DynamicType = (), Scope: 'static>>(mut self) -> Self {
        self.slotted.push(Kind::of::<K>());
        self
    }

    /// Adds a [controller](crate::Controller::run) or another task.
    #[expect(clippy::should_implement_trait, reason = "it is no sum")]
    pub fn add(mut self, mut task: Task) -> Self {
        if let Some((name, check)) = task.readiness.take() {
            self = self.readiness_check(&name, check);
        }
        self.tasks.push(task);
        self
    }

    /// Refuses to start, with `problem` as the error, unless `holds`.
    /// It lets a function that adds controllers check what it was given.
    pub fn require(mut self, holds: bool, problem: impl fmt::Display) -> Self {
        self.problem = self.problem.or_else(|| (!holds).then(|| problem.to_string()));
        self
    }

    /// Serves `/metrics` on an address such as `:8080`; `0` is off.
    /// For TLS or more routes, use [`diagnostics`](Self::diagnostics) instead.
    pub fn metrics(mut self, address: impl fmt::Display) -> Self {
        self.metrics_address = address.to_string();
        self
    }

    /// Adds a listener for `/metrics` and debugging routes.
    pub fn diagnostics(mut self, listener: Diagnostics) -> Self {
        self.diagnostics.push(listener);
        self
    }

    /// Adds a webhook server.
    pub fn webhooks(mut self, server: Webhooks) -> Self {
        self.webhooks.push(server);
        self
    }

    /// Counts in this set of metrics, which may hold the author's own and be shared with other managers.
    pub fn registry(mut self, metrics: &Metrics) -> Self {
        self.metrics = metrics.clone();
        self
    }

    /// Serves `/healthz` and `/readyz` on an address such as `:8081`; `0` is off.
    /// A probe without checks passes.
    pub fn health(mut self, address: impl fmt::Display) -> Self {
        self.health_address = address.to_string();
        self
    }

    /// Adds a check to `/healthz`. It runs on each request, so it must be quick.
    pub fn liveness_check(
        mut self,
        name: &str,
        check: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        if self.health.live.insert(name.into(), Box::new(check)).is_some() {
            self.problem = Some(format!("two liveness checks are named {name}"));
        }
        self
    }

    /// Adds a check to `/readyz`. It runs on each request, so it must be quick.
    pub fn readiness_check(
        mut self,
        name: &str,
        check: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        if self.health.ready.insert(name.into(), Box::new(check)).is_some() {
            self.problem = Some(format!("two readiness checks are named {name}"));
        }
        self
    }

    /// How long running work may go on after a stop is asked for. Make it two
    /// seconds less than the Pod's grace period. The default is 28 s.
    pub fn grace_period(mut self, period: Duration) -> Self {
        self.grace_period = period;
        self
    }

    /// Fences a cluster, reports on it, and delivers its events before stopping. Clusters
    /// that a controller watches or that hold a Lease are known without this.
    pub fn uses(mut self, cluster: &Cluster) -> Self {
        self.clusters.push(cluster.clone());
        self
    }

    /// Reports on a pool that no controller watches.
    pub fn uses_pool(mut self, pool: &Pool) -> Self {
        self.pools.push(pool.clone());
        self
    }
}

impl From<Manager> for Vec<Manager> {
    fn from(manager: Manager) -> Self {
        vec![manager]
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").field("name", &self.name).finish_non_exhaustive()
    }
}
