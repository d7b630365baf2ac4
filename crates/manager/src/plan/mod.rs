//! `--plan`: runs managers on dry runs until they are quiet, and prints what they would change.

mod changes;
mod quiet;
mod report;
mod secrets;

use std::{
    io::{IsTerminal, Write},
    process::ExitCode,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use kube_manager_cluster::internal::plan;
use kube_manager_flags::GoDuration;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::report::Plan;
use crate::{Manager, controller::ledger, overview::Overview, run::supervise, signals::Signals};

/// How long a finished plan's managers may take to stop, as to log out of a service.
const STOPPING: Duration = Duration::from_secs(3);

/// `--plan` and `--plan-timeout`, to flatten into a program's flags and give to
/// [`Manager::launch_or_plan`]. The [standard flags](crate::StandardFlags) have them.
#[derive(clap::Args, Clone, Debug)]
#[command(about = None, long_about = None)]
#[doc(alias = "dry_run")]
pub struct PlanFlags {
    /// Print what a run would change, as text or json, and store nothing
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"], help_heading = "Flags")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    #[arg(hide_possible_values = true)]
    plan: Option<String>,
    /// When a plan gives up on what is still running
    #[arg(long, default_value = "5m", value_name = "DURATION", help_heading = "Flags")]
    plan_timeout: GoDuration,
}

impl PlanFlags {
    /// Whether `--plan` was given.
    pub fn is_on(&self) -> bool {
        self.plan.is_some()
    }
}

impl Manager {
    /// [`launch`](Self::launch), or under `--plan` a run that stores nothing and prints what a
    /// real one would change.
    ///
    /// From before `set_up`, every write through any [`Cluster`](crate::Cluster) of the process is
    /// a dry run, and [`Leadership`](crate::Leadership) refuses effects. No Lease is taken and no
    /// listener opened. The exit code is 0 for no change beyond status, 1 for changes, and 2 for an
    /// error or an incomplete plan.
    ///
    /// ```no_run
    /// # use kube_manager::{Manager, PlanFlags};
    /// # async fn example(flags: PlanFlags) -> std::process::ExitCode {
    /// Manager::launch_or_plan(&flags, async { Ok(Manager::new("widgets")) }).await
    /// # }
    /// ```
    pub async fn launch_or_plan<M: Into<Vec<Self>>>(
        flags: &PlanFlags,
        set_up: impl Future<Output = Result<M>>,
    ) -> ExitCode {
        let Some(format) = &flags.plan else { return Self::launch(set_up).await };
        plan::begin();
        tracing::info!("planning: nothing that the log tells of is stored");
        let plan = Box::pin(make(flags.plan_timeout.get(), set_up)).await;
        let text = if format == "json" { plan.json() } else { plan.text() };
        match std::io::stdout().write_all(text.as_bytes()) {
            Ok(()) => plan.exit_code().into(),
            Err(error) => {
                tracing::error!("cannot print the plan: {error}");
                report::INCOMPLETE.into()
            }
        }
    }

    /// Without its election and its listeners.
    pub(crate) fn for_a_plan(mut self) -> Self {
        self.clusters.extend(self.leases.drain(..).map(|lease| lease.cluster));
        (self.diagnostics, self.webhooks) = Default::default();
        (self.metrics_address, self.health_address) = Default::default();
        self
    }
}

/// The plan is taken while the managers still run, so that it has nothing of their stopping.
async fn make<M: Into<Vec<Manager>>>(
    limit: Duration,
    set_up: impl Future<Output = Result<M>>,
) -> Plan {
    let overviews = OnceLock::<Vec<Arc<Overview>>>::new();
    let known = || overviews.get().map_or(&[][..], Vec::as_slice);
    let stop = CancellationToken::new();
    let mut running = Box::pin(async {
        let started = |all| _ = overviews.set(all);
        supervise(set_up.await?.into(), stop.cancelled(), started).await
    });
    let interrupted = async {
        let signal = Signals::listen()?.next().await;
        anyhow::Ok(format!("it was stopped by {signal}"))
    };
    let cut_short = tokio::select! {
        () = quiet::reached(&overviews) => None,
        ended = &mut running => Some(ended.err().map_or("the manager stopped".into(), |it| format!("{it:#}"))),
        signal = interrupted => Some(signal.unwrap_or_else(|it| format!("{it:#}"))),
        () = sleep(limit) => Some(format!("it was not quiet within {limit:?}; raise --plan-timeout")),
        () = show_progress(known), if std::io::stderr().is_terminal() => None,
    };
    if std::io::stderr().is_terminal() {
        eprint!("\x1b[K");
    }
    let (skipped, mut unplanned) = ledger::read();
    unplanned.extend(quiet::obstacles(known(), cut_short.is_some()));
    let is_quiet = cut_short.is_none();
    unplanned.extend(cut_short.map(|cause| ledger::Unplanned::new("the plan", "cut short", cause)));
    let plan = Plan::new(plan::record(), skipped, unplanned);
    if is_quiet {
        stop.cancel();
        let _ = timeout(STOPPING, running).await;
    }
    plan
}

/// Never ends. The cursor goes back, so that a log line overwrites this one.
async fn show_progress<'a>(overviews: impl Fn() -> &'a [Arc<Overview>]) {
    let started = Instant::now();
    loop {
        sleep(Duration::from_secs(1)).await;
        let (seconds, writes) = (started.elapsed().as_secs(), plan::progress().writes);
        let (ran, left) = (ledger::keys(), quiet::keys_left(overviews()));
        eprint!("\x1b[Kplanning for {seconds} s: {ran} keys run, {left} to go, {writes} writes\r");
    }
}
