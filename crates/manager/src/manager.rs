use std::{fmt, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use kube_manager_cluster::{Cluster, Pool};
use tokio_util::sync::CancellationToken;

use crate::{
    Diagnostics, Lease, Metrics, Task, Webhooks, health::Health, lifecycle, signals::Signals,
};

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

    /// Runs until SIGINT or SIGTERM, and then stops gracefully. A second signal
    /// ends it at once, with an error.
    pub async fn run(self) -> Result<()> {
        Self::run_all([self]).await
    }

    /// Runs until `stop` ends, and then stops gracefully. It handles no signals.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        supervise(vec![self], stop).await
    }

    /// [Runs](Self::run) several managers, and stops them all when one fails.
    pub async fn run_all(managers: impl IntoIterator<Item = Self>) -> Result<()> {
        until_signalled(managers.into_iter().collect(), Signals::listen()?).await
    }

    /// The rest of a `main`: awaits `set_up`, [runs](Self::run_all) the manager, or the
    /// array of managers, that it gives, and logs an error. A signal during the set-up ends
    /// it with success.
    ///
    /// ```no_run
    /// # use kube_manager::{Cluster, Lease, Manager};
    /// #[tokio::main]
    /// async fn main() -> std::process::ExitCode {
    ///     Manager::launch(async {
    ///         let home = Cluster::infer().await?;
    ///         Ok(Manager::new("widgets").elect(Lease::new(&home, "widgets")))
    ///     })
    ///     .await
    /// }
    /// ```
    pub async fn launch<M: Into<Vec<Self>>>(set_up: impl Future<Output = Result<M>>) -> ExitCode {
        let run = async {
            let mut signals = Signals::listen()?;
            let managers = tokio::select! {
                biased;
                _ = signals.next() => return Ok(()),
                managers = set_up => managers?.into(),
            };
            until_signalled(managers, signals).await
        };
        match run.await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

impl From<Manager> for Vec<Manager> {
    fn from(manager: Manager) -> Self {
        vec![manager]
    }
}

async fn until_signalled(managers: Vec<Manager>, mut signals: Signals) -> Result<()> {
    let stop = CancellationToken::new();
    let impatient = async {
        let signal = signals.next().await;
        tracing::info!("stopping on {signal}");
        stop.cancel();
        signals.next().await
    };
    tokio::select! {
        outcome = supervise(managers, stop.cancelled()) => outcome,
        signal = impatient => bail!("stopped at once by a second signal, {signal}"),
    }
}

async fn supervise(managers: Vec<Manager>, stop_asked: impl Future<Output = ()>) -> Result<()> {
    // Every manager's settings are checked before any of them sends a request.
    let (stop, mut prepared) = (CancellationToken::new(), Vec::new());
    for manager in managers {
        prepared.push(lifecycle::prepare(manager, &stop).await?);
    }
    let mut running = std::pin::pin!(futures::future::join_all(
        prepared.into_iter().map(|manager| manager.run(stop.clone()))
    ));
    let outcomes = tokio::select! {
        biased;
        () = stop_asked => {
            stop.cancel();
            running.await
        }
        outcomes = &mut running => outcomes,
    };
    outcomes.into_iter().collect()
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_waits_for_a_signal_also_when_nothing_is_logged() {
        let running = tokio::spawn(Manager::new("quiet").run());
        assert!(tokio::time::timeout(Duration::from_secs(3600), running).await.is_err());
    }
}
