//! One run of a scenario: its steps, and the operator's life and death in them.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use anyhow::{Context, Result, bail, ensure};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;

use super::cluster::{Cluster, Scope};
use super::expected::{Checkpoint, Expected, Trace};
use super::journal::Journal;
use super::masks::Masks;
use super::rerun::{Fault, Rerun};
use super::state::State;
use crate::Process;

const TICK: Duration = Duration::from_millis(10);
/// Without a request for this long, the operator has done what it can for now.
const IDLE: Duration = Duration::from_millis(50);
/// Without a write for this long, a step that a fault bears on has ended. Being wrong about that
/// fails no rerun, which goes on until its state is right.
const QUIET: Duration = Duration::from_millis(250);
/// The same, while there is no state to wait for yet.
const QUIET_WHILE_LEARNING: Duration = Duration::from_millis(750);
const MOST_DIFFERENCES: usize = 20;

type Outside<'a> = Box<dyn Fn() -> LocalBoxFuture<'a, Result<Value>> + 'a>;

/// What all runs of a test share.
pub(super) struct Rig<'a> {
    pub(super) clusters: Vec<Cluster>,
    pub(super) journal: Arc<Mutex<Journal>>,
    pub(super) outside: Vec<(String, Outside<'a>)>,
    pub(super) patience: Duration,
}

impl Rig<'_> {
    pub(super) fn new() -> Self {
        let journal = Arc::new(Mutex::new(Journal::new(Masks::default())));
        Self {
            clusters: Vec::new(),
            journal,
            outside: Vec::new(),
            patience: Duration::from_secs(20),
        }
    }

    pub(super) async fn prepare(&mut self, masks: Masks) -> Result<()> {
        ensure!(!self.clusters.is_empty(), "give the operator a CrashTest::kubeconfig first");
        self.journal.lock().masks = masks;
        for cluster in &mut self.clusters {
            cluster.take_baseline().await?;
        }
        Ok(())
    }

    async fn observe(&mut self, step: &str, everything: bool) -> Result<Checkpoint> {
        let (written, mut objects) = (self.journal.lock().written.clone(), Vec::new());
        for cluster in &mut self.clusters {
            let scope = if everything { Scope::Everything } else { Scope::Active(&written) };
            objects.extend(cluster.changes(scope).await?);
        }
        for (name, read) in &self.outside {
            objects
                .push((name.clone(), read().await.with_context(|| format!("cannot read {name}"))?));
        }
        let Journal { masks, history, .. } = &mut *self.journal.lock();
        objects.iter().for_each(|(_, object)| masks.meet(object));
        let (state, changes) = (State::new(objects.into_iter(), masks), history.counts(masks));
        Ok(Checkpoint { step: step.to_owned(), state, changes })
    }
}

/// One run of a [`CrashTest`](crate::CrashTest)'s scenario.
pub struct CrashRun<'r, 'a> {
    rig: &'r mut Rig<'a>,
    command: &'r mut Command,
    operator: Option<Process>,
    /// None while learning.
    rerun: Option<(&'r Rerun, &'r Expected)>,
    holds: Vec<crate::Fault>,
    steps: usize,
    checkpoints: Vec<Checkpoint>,
}

impl<'r, 'a> CrashRun<'r, 'a> {
    pub(super) fn new(
        rig: &'r mut Rig<'a>,
        command: &'r mut Command,
        rerun: Option<(&'r Rerun, &'r Expected)>,
    ) -> Self {
        let mut holds = Vec::new();
        match rerun.map(|(rerun, _)| &rerun.fault) {
            Some(Fault::At { write, strike, .. }) => {
                rig.journal.lock().trap = Some((write.clone(), *strike));
            }
            Some(Fault::HoldWatches(resource)) => {
                let watches = rig.clusters.iter().map(|it| it.proxy.when());
                let chosen =
                    watches.map(|all| resource.iter().fold(all, |all, it| all.resource(it)));
                holds.extend(chosen.map(|it| it.hold_events()));
            }
            None => {}
        }
        Self { rig, command, operator: None, rerun, holds, steps: 0, checkpoints: Vec::new() }
    }

    /// Runs `action`, waits for `done` and for the operator to go quiet, and compares the state.
    ///
    /// `action` is what a user does. It must not wait for the operator, which may be down.
    /// `done` waits for the outcome, and plays any other controller that has a part in it. It is
    /// dropped in the steps that the operator misses.
    pub async fn step<A, D>(
        &mut self,
        name: &str,
        action: impl Future<Output = Result<A>>,
        done: impl Future<Output = Result<D>>,
    ) -> Result<()> {
        let (action, done) = (action.map_ok(drop).boxed_local(), done.map_ok(drop).boxed_local());
        self.take(name, action, done).boxed_local().await.with_context(|| format!("in {name:?}"))
    }

    async fn take(
        &mut self,
        name: &str,
        action: LocalBoxFuture<'_, Result<()>>,
        mut done: LocalBoxFuture<'_, Result<()>>,
    ) -> Result<()> {
        let step = self.steps;
        self.steps += 1;
        self.rig.journal.lock().step = step;
        action.await?;
        self.rig.journal.lock().stir();

        let (began, mut is_done, mut pause) = (Instant::now(), false, TICK);
        // Later than the plane's own waits give up, since their errors say more.
        let limit = self.rig.clusters[0].proxy.plane.timeout + self.rig.patience;
        let mut next_look = began;
        while self.supervise(step).await? {
            tokio::select! {
                outcome = &mut done, if !is_done => is_done = outcome.map(|()| true)?,
                () = sleep(TICK) => {}
            }
            let idle = self.rig.journal.lock().idle();
            let is_over =
                began.elapsed() > limit || (self.rerun.is_some() && idle > self.rig.patience);
            if !(is_over || (is_done && self.is_quiet(step) && Instant::now() >= next_look)) {
                continue;
            }

            let checkpoint = self.rig.observe(name, self.rerun.is_none()).await?;
            let mut problems = self.differences(step, &checkpoint);
            if is_done && problems.is_empty() && self.is_quiet(step) {
                self.checkpoints.push(checkpoint);
                return Ok(());
            }
            if is_over {
                problems.truncate(MOST_DIFFERENCES);
                if !self.rig.journal.lock().is_up {
                    problems.push("the operator sent nothing through the test's kubeconfig".into());
                } else if !is_done {
                    problems.push("the step's outcome never came".into());
                } else if problems.is_empty() {
                    problems.push("the operator never went quiet".into());
                }
                bail!("{}", problems.join("\n"));
            }
            pause = (pause * 2).min(Duration::from_secs(1));
            next_look = Instant::now() + pause;
        }
        Ok(())
    }

    /// Plays the kubelet, and lets held events through. False while the operator is to stay down.
    async fn supervise(&mut self, step: usize) -> Result<bool> {
        let (is_doomed, idle) = {
            let journal = self.rig.journal.lock();
            (journal.is_doomed, journal.idle())
        };
        if let Some(status) = self.operator.as_ref().and_then(Process::exit_status) {
            ensure!(self.has_struck(), "the operator ended with {status}");
            self.kill();
        } else if is_doomed {
            self.kill();
        }
        if self.operator.is_none() {
            if self.downtime().is_some_and(|restart| step < restart) {
                return Ok(false);
            }
            for cluster in &self.rig.clusters {
                cluster.expire_leases().await?;
            }
            self.rig.journal.lock().operator_starts();
            self.operator = Some(Process::spawn(self.command)?.quiet());
        } else if idle >= 2 * IDLE && self.holds_events() {
            self.rig.journal.lock().stir();
            self.rig.clusters.iter().for_each(|it| it.proxy.flush_events());
        }
        Ok(true)
    }

    fn kill(&mut self) {
        self.operator = None;
        self.rig.clusters.iter().for_each(|it| it.proxy.cut());
    }

    fn has_struck(&self) -> bool {
        self.rig.journal.lock().has_struck || self.holds.iter().any(|it| it.hits() > 0)
    }

    fn holds_events(&self) -> bool {
        self.rig.clusters.iter().any(|it| it.proxy.holds_events())
    }

    /// The later step in which an operator that was killed comes back.
    fn downtime(&self) -> Option<usize> {
        let Fault::At { write, restart, .. } = &self.rerun?.0.fault else { return None };
        (*restart > write.step && self.has_struck()).then_some(*restart)
    }

    fn is_quiet(&self, step: usize) -> bool {
        let quiet = match self.rerun.map(|(rerun, _)| &rerun.fault) {
            None => QUIET_WHILE_LEARNING,
            Some(Fault::At { write, restart, .. }) if ![write.step, *restart].contains(&step) => {
                IDLE
            }
            Some(_) => QUIET,
        };
        let journal = self.rig.journal.lock();
        // An operator may poll, so reads need not pause for as long as writes.
        let is_idle = journal.idle() >= quiet.min(QUIET) && journal.since_write() >= quiet;
        drop(journal);
        is_idle && !self.holds_events()
    }

    fn differences(&self, step: usize, checkpoint: &Checkpoint) -> Vec<String> {
        let Some((_, expected)) = self.rerun else { return Vec::new() };
        // What outlasts an object's deletion need not be made for one that is deleted at once.
        let may_lack = self.downtime() == Some(expected.steps().len() - 1);
        expected.differences(step, checkpoint, may_lack)
    }

    /// Ends the operator, and puts the control planes back.
    pub(super) async fn finish(mut self, outcome: Result<()>) -> Result<Trace> {
        let log = self.operator.as_ref().map(Process::tail).unwrap_or_default();
        let failure = outcome.err().map(|error| format!("{error:#}\n{log}"));
        let has_struck = self.has_struck();
        self.kill();

        let written = self.rig.journal.lock().written.clone();
        let is_routine = self.rerun.is_some() && failure.is_none();
        for cluster in &mut self.rig.clusters {
            cluster
                .wipe(if is_routine { Scope::Active(&written) } else { Scope::Everything })
                .await?;
        }
        let journal = &mut *self.rig.journal.lock();
        let Journal { writes, watched, .. } =
            mem::replace(journal, Journal::new(journal.masks.clone()));
        ensure!(
            !writes.is_empty() || self.rerun.is_some() || failure.is_some(),
            "the operator wrote nothing through the test's kubeconfig"
        );
        let cached = written.into_iter().map(|it| it.plural).filter(|it| watched.contains(it));
        let checkpoints = self.checkpoints;
        Ok(Trace { checkpoints, writes, cached: cached.collect(), has_struck, failure })
    }
}

impl fmt::Debug for CrashRun<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CrashRun").field("steps", &self.steps).finish_non_exhaustive()
    }
}
