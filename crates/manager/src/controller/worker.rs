//! One reconcile: its span, its time limit, its panic and its metrics.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use futures::FutureExt;
use kube_manager_cluster::{
    Cluster, Key,
    internal::{OwnWrites, plan},
};
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::{
    Action, Outcome, Report,
    action::Next,
    driver::{Member, Members},
    load::Reconcile,
};
use crate::{
    TaskContext,
    metrics::{Counter, Histogram, Metrics, QUEUE_BUCKETS},
    workqueue::{
        Status,
        queue::{Ending, Job},
    },
};

const RECONCILE_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9,
    1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0,
    25.0, 30.0, 40.0, 50.0, 60.0,
];

/// How much of a failing key's error is kept for the diagnostics.
const ERROR_LIMIT: usize = 2048;

pub(super) struct Worker {
    pub(super) status: Arc<Status>,
    pub(super) members: Members,
    pub(super) reconciler: Arc<dyn Reconcile>,
    /// Zero is no limit.
    pub(super) timeout: Duration,
    pub(super) instruments: Instruments,
    pub(super) task: TaskContext,
}

impl Worker {
    pub(super) async fn work(self: Arc<Self>, mut job: Job) {
        let turn = self.status.slots.get().map(|slots| slots.turn(&job.key));
        let mut task = match &turn {
            None => self.task.clone(),
            Some(Some(turn)) => self.task.behind(&turn.fence, &turn.leaving),
            // Its next holder runs it.
            Some(None) => return self.finish(job, Ending::Done),
        };
        let writes = Arc::new(OwnWrites::default());
        task.scope.writes = Some(writes.clone());
        let task = &task;
        let working = async {
            match self.status.shape.member(&job.key) {
                None => Some(self.reconcile(&job, None, task).await),
                Some(name) => self.reconcile_in_member(&job, name, task).await,
            }
        };
        // The author's code also runs when a reconcile is dropped at its time limit and when
        // its error is shown. A panic there must not keep the key and its worker for ever.
        let outcome = AssertUnwindSafe(working).catch_unwind().await.unwrap_or_else(|panic| {
            self.instruments.panics.inc();
            Some(self.span(&job).in_scope(|| self.judge(Err(panic_error(&*panic)))))
        });
        // Reconcilers often return after adding their finalizer, and count on its event.
        let is_unheard = self.status.shape.filtered && writes.ended_with_finalizer();
        let outcome = match outcome.unwrap_or(Ending::Done) {
            Ending::Done | Ending::After(_) if is_unheard => Ending::After(Duration::ZERO),
            outcome => outcome,
        };
        job.writes = writes.take();
        self.finish(job, outcome);
    }

    fn finish(&self, job: Job, outcome: Ending) {
        self.status.queue.lock().finish(job, outcome, Instant::now());
        self.status.wake.notify_one();
    }

    /// `None` if the cluster is not connected. Connecting again triggers all of its keys.
    async fn reconcile_in_member(
        &self,
        job: &Job,
        name: &str,
        task: &TaskContext,
    ) -> Option<Ending> {
        let member = self.members.lock().get(&(0, name.to_owned())).cloned()?;
        let Member { cluster, subscriptions, disconnected } = &*member;
        // Namespaces share their workers, so one whose watch is refused must not hold any.
        let gives_way = self.status.shape.by_namespace
            && !subscriptions.iter().all(|watch| watch.is_synced(self.task.scope()));
        if gives_way {
            self.status.queue.lock().release_worker(&job.key);
            self.status.wake.notify_one();
        }
        let synced = subscriptions.iter().map(|watch| watch.synced(self.task.scope()));
        tokio::select! {
            biased;
            () = disconnected.cancelled() => return None,
            () = self.task.stopping() => return None,
            _ = futures::future::join_all(synced) => {}
        }
        if gives_way {
            return Some(Ending::After(Duration::ZERO));
        }
        let outcome = self.reconcile(job, Some(cluster), task).await;
        (!disconnected.is_cancelled()).then_some(outcome)
    }

    async fn reconcile(&self, job: &Job, member: Option<&Cluster>, task: &TaskContext) -> Ending {
        let Instruments { queue_time, work_time, reconcile_time, .. } = &self.instruments;
        queue_time.observe((job.started - job.due_since).as_secs_f64());
        let (span, started) = (self.span(job), Instant::now());
        #[cfg(feature = "otlp")]
        crate::traces::queued(&span, started - job.due_since);
        let running = task.scope().clone().enter(self.guarded(&job.key, member, task));
        let result = running.instrument(span.clone()).await;
        let took = started.elapsed().as_secs_f64();
        work_time.observe(took);
        reconcile_time.observe(took);
        if plan::is_on() {
            let writes = task.scope().writes.as_deref();
            super::ledger::ran(&self.status.name, &job.key, &Report::of(&result), writes);
        }
        span.in_scope(|| self.judge(result))
    }

    async fn guarded(
        &self,
        key: &Key,
        member: Option<&Cluster>,
        task: &TaskContext,
    ) -> Result<Action> {
        let running = AssertUnwindSafe(self.reconciler.reconcile(key, member, task, &self.status))
            .catch_unwind();
        let ended = match self.timeout {
            Duration::ZERO => Ok(running.await),
            limit => tokio::time::timeout(limit, running).await,
        };
        let error = match ended {
            Ok(Ok(result)) => return result,
            Ok(Err(panic)) => {
                self.instruments.panics.inc();
                panic_error(&*panic)
            }
            Err(_) => {
                self.instruments.timeouts.inc();
                let limit = self.timeout;
                anyhow!(
                    "the reconcile took longer than {limit:?}, the limit of Controller::timeout"
                )
            }
        };
        self.reconciler.abandoned(key, member, task, &self.status, error).await
    }

    fn judge(&self, result: Result<Action>) -> Ending {
        let counters = &self.instruments;
        let Report { outcome, action, mut message, .. } = Report::of(&result);
        if outcome >= Outcome::Stalled {
            let terminal = outcome == Outcome::Stalled;
            tracing::error!(error = message, terminal, "the reconcile failed");
            message.truncate(message.floor_char_boundary(ERROR_LIMIT));
            counters.errors.inc();
            counters.error.inc();
            if !terminal {
                return Ending::Failed(message);
            }
            counters.terminal_errors.inc();
            return Ending::Terminal(message);
        }
        match result {
            Ok(_) => tracing::debug!("reconciled"),
            Err(_) => tracing::debug!("waiting: {message}"),
        }
        let (counter, ending) = match action.0 {
            Next::Wait => (&counters.success, Ending::Done),
            Next::After(delay) => (&counters.requeue_after, Ending::After(delay)),
            Next::Retry => (&counters.requeue, Ending::Retry),
        };
        counter.inc();
        ending
    }

    fn span(&self, job: &Job) -> Span {
        let Status { name, shape, .. } = &*self.status;
        tracing::info_span!(
            parent: None,
            "reconcile",
            controller = name,
            controllerGroup = shape.kind.group(),
            controllerKind = shape.kind.name(),
            cluster = job.key.cluster(),
            namespace = job.key.namespace(),
            name = job.key.name(),
            reconcileID = %uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid(),
            trigger = %job.trigger,
        )
    }
}

pub(crate) fn panic_error(panic: &(dyn Any + Send)) -> anyhow::Error {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
    anyhow!("panicked: {}", text.unwrap_or("no message"))
}

/// The series that a controller counts as it goes. The rest are read from its queue at each scrape.
pub(super) struct Instruments {
    success: Counter,
    error: Counter,
    requeue: Counter,
    requeue_after: Counter,
    errors: Counter,
    terminal_errors: Counter,
    panics: Counter,
    timeouts: Counter,
    reconcile_time: Histogram,
    queue_time: Histogram,
    work_time: Histogram,
}

impl Instruments {
    pub(super) fn new(metrics: &Metrics, name: &str) -> Self {
        let results = metrics.counter(
            "controller_runtime_reconcile_total",
            "Reconciles by their result.",
            ["controller", "result"],
        );
        let counter = |metric, help| metrics.counter(metric, help, ["controller"]).with([name]);
        let queue = |metric, help| {
            metrics
                .histogram(metric, help, ["name", "controller"], QUEUE_BUCKETS)
                .with([name, name])
        };
        Self {
            success: results.with([name, "success"]),
            error: results.with([name, "error"]),
            requeue: results.with([name, "requeue"]),
            requeue_after: results.with([name, "requeue_after"]),
            errors: counter("controller_runtime_reconcile_errors_total", "Reconciles that failed."),
            terminal_errors: counter(
                "controller_runtime_terminal_reconcile_errors_total",
                "Reconciles that failed and are not retried.",
            ),
            panics: counter(
                "controller_runtime_reconcile_panics_total",
                "Reconciles that panicked.",
            ),
            timeouts: counter(
                "controller_runtime_reconcile_timeouts_total",
                "Reconciles that overran their time limit.",
            ),
            reconcile_time: metrics
                .histogram(
                    "controller_runtime_reconcile_time_seconds",
                    "How long reconciles take.",
                    ["controller"],
                    RECONCILE_BUCKETS,
                )
                .with([name]),
            queue_time: queue("workqueue_queue_duration_seconds", "How long due keys wait."),
            work_time: queue("workqueue_work_duration_seconds", "How long keys are worked on."),
        }
    }
}
