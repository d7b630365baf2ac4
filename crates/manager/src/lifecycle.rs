//! A manager's start and stop, in order.

use std::{future::ready, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use futures::{
    FutureExt,
    future::{OptionFuture, join_all},
};
use kube_manager_cluster::internal::{self, Custodian, Fence, Scope};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{
    Diagnostics, Leadership, Manager, Metrics, Task, TaskContext,
    controller::panic_error,
    election::{self, CloseOnDrop, Election},
    overview::Overview,
    server::{self, Handler, Listener},
    sharing::{Membership, share_out},
    slots::Keeper,
    task,
    webhook::Serving,
};

/// How long a stopping manager waits for its last events to be sent.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);
/// How long it waits for dropped tasks to end, which takes time only if one blocks its thread.
const ABORT_LIMIT: Duration = Duration::from_millis(200);

/// A manager whose settings are good and whose ports are bound. It has sent no request.
pub(crate) struct Prepared {
    pub(crate) overview: Arc<Overview>,
    tasks: Vec<Task>,
    keeper: Option<Keeper>,
    listeners: Vec<Listener>,
    webhooks: Vec<Serving>,
    metrics: Metrics,
    grace_period: Duration,
}

pub(crate) async fn prepare(manager: Manager, stop: &CancellationToken) -> Result<Prepared> {
    let manager = if internal::plan::is_on() { manager.for_a_plan() } else { manager };
    let name = manager.name.clone();
    let span = tracing::info_span!("manager", manager = name);
    Prepared::new(manager, stop)
        .instrument(span)
        .await
        .with_context(|| format!("cannot start {name}"))
}

impl Prepared {
    async fn new(manager: Manager, stop: &CancellationToken) -> Result<Self> {
        let Manager {
            name, leases, mut tasks, clusters, pools, metrics, health, grace_period, ..
        } = manager;
        if let Some(problem) = manager.problem.or_else(|| metrics.problem()) {
            return Err(anyhow!(problem));
        }
        let identity = election::new_identity();
        let leases: Vec<_> =
            leases.into_iter().map(|lease| lease.resolve(&identity)).collect::<Result<_>>()?;
        let keeper = share_out(&mut tasks, &manager.slotted, &leases)?;
        tasks.iter_mut().filter_map(|task| task.announce.take()).for_each(|announce| announce());
        let slots = keeper.as_ref().map(|keeper| keeper.slots.clone());
        let overview = Arc::new(Overview::new(name, leases, slots, clusters, pools));
        tasks.iter().try_for_each(|task| task.report_to(&overview))?;
        metrics.include(&overview);

        let (mut listeners, mut webhooks) = (Vec::new(), Vec::new());
        for listener in
            manager.diagnostics.into_iter().chain([Diagnostics::new(manager.metrics_address)])
        {
            listeners.extend(listener.bind(&overview, &metrics).await?);
        }
        // A watch may need a conversion webhook of this very process, so these serve from now on.
        for server in manager.webhooks {
            webhooks.extend(server.bind(&metrics).await?);
        }
        listeners.iter().for_each(|it| overview.watch_certificate(it.tls.as_ref()));
        webhooks.iter().for_each(|it| overview.watch_certificate(it.tls.as_ref()));

        let mut health = health.with_defaults();
        if !webhooks.is_empty() {
            health.ready_until("webhook", stop.clone());
        }
        let probes: Handler = Arc::new(move |request| {
            let response = health.respond(request.uri());
            ready(
                response
                    .map_or_else(server::not_found, |(status, body)| server::text(status, body)),
            )
            .boxed()
        });
        let socket = server::bind("probes", &manager.health_address)?;
        listeners.extend(socket.map(|socket| Listener { socket, tls: None, handler: probes }));
        Ok(Self { overview, tasks, keeper, listeners, webhooks, metrics, grace_period })
    }

    /// Runs until `stop` is cancelled, and cancels it on failure.
    pub(crate) async fn run(self, stop: CancellationToken) -> Result<()> {
        let Self { overview, tasks, keeper, listeners, webhooks, metrics, grace_period } = self;
        let _stop_the_others = stop.clone().drop_guard();

        // The listeners come first and go last, so that probes are served all the way through.
        let mut servers = JoinSet::new();
        for listener in listeners {
            servers.spawn(listener.serve(CancellationToken::new()));
        }

        let shared =
            Arc::new(task::Shared { stop: stop.clone(), metrics, reconciles: Default::default() });
        let leader = CloseOnDrop(Arc::default());
        let election = Election::start(&overview.leases, &leader.0, &stop)?;
        let contested =
            (!overview.leases.is_empty()).then(|| (leader.0.clone(), election.elected.clone()));
        let custodian = Arc::new(Custodian::new(&overview.name, contested));
        overview.clusters().iter().for_each(|cluster| internal::give(cluster, &custodian));
        let membership = keeper.map(|keeper| Membership::start(keeper, &stop)).transpose()?;
        let mut work = Work {
            overview: overview.clone(),
            shared,
            custodian,
            leader,
            replica: CloseOnDrop(Arc::default()),
            unelected: Some(Vec::new()),
            running: JoinSet::new(),
        };
        let keeping = membership.as_ref().map(Membership::task);
        tasks.into_iter().chain(keeping).for_each(|task| work.start(task));

        let outcome = work.until_stopped(&election).await;
        stop.cancel();
        let stop_asked = Instant::now();
        let outcome = outcome.and(work.drain(&election, grace_period).await);
        if work.abort(membership.as_ref().map(Membership::fence)).await {
            let leaving = OptionFuture::from(membership.map(Membership::release));
            tokio::join!(election.release(), leaving);
        }
        // After the release, so that the next leader does not wait for our webhooks' clients.
        join_all(webhooks.into_iter().map(|server| server.drain(stop_asked, grace_period))).await;
        tracing::info!(manager = overview.name, "stopped");
        outcome.with_context(|| format!("{} stopped", overview.name))
    }
}

/// A manager's tasks.
struct Work {
    overview: Arc<Overview>,
    shared: Arc<task::Shared>,
    custodian: Arc<Custodian>,
    leader: CloseOnDrop,
    /// Has no Lease, and so closes only when the manager has stopped.
    replica: CloseOnDrop,
    /// The leader's tasks, until the election is won.
    unelected: Option<Vec<Task>>,
    running: JoinSet<Result<()>>,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.custodian.stopped();
    }
}

impl Work {
    fn start(&mut self, task: Task) {
        if let Some(unelected) = self.unelected.as_mut().filter(|_| task.leader_only) {
            return unelected.push(task);
        }
        let Task { name, leader_only, event_source, body, .. } = task;
        let fence: &Arc<Fence> = if leader_only { &self.leader.0 } else { &self.replica.0 };
        let component = event_source.as_deref().unwrap_or(&name).into();
        let scope = Scope {
            fence: Some(fence.clone()),
            component: Some(component),
            custodian: Some(self.custodian.clone()),
            ..Scope::default()
        };
        let leadership = Leadership::new(fence.clone());
        let cx = TaskContext {
            shared: self.shared.clone(),
            scope: scope.clone(),
            leadership,
            leaving: None,
        };
        self.running.spawn(scope.enter(async move {
            let ended = AssertUnwindSafe(async { body(cx).await }).catch_unwind().await;
            ended
                .unwrap_or_else(|panic| Err(panic_error(&*panic)))
                .context(format!("{name} failed"))
        }));
    }

    async fn until_stopped(&mut self, election: &Election) -> Result<()> {
        loop {
            tokio::select! {
                biased;
                () = self.leader.0.closed() => return Err(election.loss()),
                () = self.shared.stop.cancelled() => return Ok(()),
                () = election.elected.cancelled(), if self.unelected.is_some() => {
                    self.unelected.take().into_iter().flatten().for_each(|task| self.start(task));
                }
                Some(ended) = self.running.join_next() => ended??,
            }
        }
    }

    /// Lets running work end, for as long as the grace period and the Leases last.
    async fn drain(&mut self, election: &Election, grace_period: Duration) -> Result<()> {
        let Self { overview, leader, running, .. } = self;
        let mut outcome = Ok(());
        let draining = async {
            while let Some(ended) = running.join_next().await {
                let ended = ended.unwrap_or_else(|cause| Err(cause.into()));
                outcome = std::mem::replace(&mut outcome, Ok(())).and(ended);
            }
            let clusters = overview.clusters();
            let _ =
                timeout(FLUSH_LIMIT, join_all(clusters.iter().map(internal::flush_events))).await;
        };
        tokio::select! {
            biased;
            () = leader.0.closed() => return Err(election.loss()),
            () = draining => {}
            () = sleep(grace_period) => {
                tracing::warn!(manager = overview.name, "dropping work that outlasted {grace_period:?}");
            }
        }
        outcome
    }

    /// Ends all writes and all tasks. Says whether the next leader may start at once.
    async fn abort(&mut self, slots: Option<&Fence>) -> bool {
        let (fence, lost) = (&self.leader.0, self.leader.0.check().is_err());
        fence.close();
        self.replica.0.close();
        slots.into_iter().for_each(Fence::close);
        let ending = async {
            self.running.shutdown().await;
            self.shared.reconciles.close();
            self.shared.reconciles.wait().await;
        };
        let ended = timeout(ABORT_LIMIT, ending).await.is_ok();
        let term = self.overview.leases.iter().map(|standing| standing.lease.term()).max();
        let mut fences = slots.into_iter().chain([&**fence]);
        let outstanding =
            term.is_some_and(|term| !ended || fences.any(|it| it.has_outstanding_write(term)));
        if outstanding && !lost {
            tracing::warn!(
                manager = self.overview.name,
                "work may still take effect, so the next leader must wait for the Lease to expire"
            );
        }
        !lost && !outstanding
    }
}
