//! Crashing an operator at every write.

mod cluster;
mod expected;
mod journal;
mod masks;
mod report;
mod rerun;
mod run;
mod state;

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use serde_json::Value;

use self::cluster::Cluster;
use self::expected::{Expected, Trace};
use self::journal::ClusterTap;
use self::masks::Masks;
pub use self::report::CrashReport;
use self::rerun::Selection;
pub use self::run::CrashRun;
use self::run::Rig;
use crate::{ControlPlane, FaultProxy, User};

/// Runs a scenario without faults to learn the operator's writes and the state after each step,
/// and then again with a fault at each write. Every rerun must reach the same states.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap as Widget;
/// # use kube_manager_testkit::{ControlPlane, CrashTest, Objects};
/// # use serde_json::{Value, json};
/// # async fn test() -> anyhow::Result<()> {
/// let plane = ControlPlane::start().await?;
/// plane.install_crds_from("deploy/crds").await?;
/// let mut test = CrashTest::new().sample(5);
/// let mut operator = std::process::Command::new("target/debug/widgets");
/// operator.env("KUBECONFIG", test.kubeconfig(&plane.admin())?);
///
/// let (key, size) = ("default/blue", |size| json!({"spec": {"size": size}}));
/// let has = |size| plane.until::<Widget>(key, move |it| it["status"]["size"] == size);
/// test.run(operator, async |run| {
///     run.step("create", plane.create::<Widget>(key, size(1)), has(1)).await?;
///     run.step("change", plane.patch::<Widget>(key, size(2)), has(2)).await?;
///     run.step("delete", plane.delete::<Widget>(key), plane.until::<Widget>(key, Value::is_null)).await
/// })
/// .await?;
/// # Ok(()) }
/// ```
///
/// At each write the operator is killed just before it, killed just after it, and has its answer
/// lost. It is also killed before the write and left down until the next step has been taken, and
/// until the last. Other reruns hold back all watches, and those of each kind that it writes.
///
/// Times and generated names are masked. A value that differs between two runs without faults,
/// such as a uid or a password, is random: it may not change more often than it did in those
/// runs, and its copies must agree. Events and Leases count neither as writes nor as state.
///
/// The operator can be any program that reads a kubeconfig. Its Leases are deleted at a restart,
/// and its webhooks must be served by another process. After each run the control planes are put
/// back as they were before the first, so no other test may use them meanwhile.
#[must_use = "nothing happens until you call `run`"]
pub struct CrashTest<'a> {
    rig: Rig<'a>,
    ignored: Vec<String>,
    masked: Vec<String>,
    selection: Selection,
}

impl<'a> CrashTest<'a> {
    /// A test that makes every rerun.
    pub fn new() -> Self {
        let (ignored, masked) = Default::default();
        Self { rig: Rig::new(), ignored, masked, selection: Selection::All }
    }

    /// Stops when `count` faults have struck, the same ones each time.
    ///
    /// `KUBE_MANAGER_CRASHES` overrides this with `all`, a count, or text as for
    /// [`only`](Self::only). `KUBE_MANAGER_CRASH_SEED` picks another sample.
    pub fn sample(mut self, count: usize) -> Self {
        self.selection = Selection::Sample(count);
        self
    }

    /// Makes only the reruns whose description, as a report gives it, contains `text`.
    pub fn only(mut self, text: &str) -> Self {
        self.selection = Selection::Only(text.to_owned());
        self
    }

    /// Adds state outside Kubernetes, such as VMs or a registry's entries. The scenario must
    /// begin by emptying it, since a rerun that failed may have left something there.
    pub fn outside(mut self, name: &str, read: impl AsyncFn() -> Result<Value> + 'a) -> Self {
        let read = std::rc::Rc::new(read);
        let read = move || {
            let read = read.clone();
            async move { read().await }.boxed_local()
        };
        self.rig.outside.push((name.to_owned(), Box::new(read)));
        self
    }

    /// Leaves out the objects and fields that a regular expression finds. It sees them as a report
    /// names them: `widgets.example.com default/blue .status.attempts`.
    pub fn ignore(mut self, pattern: &str) -> Self {
        self.ignored.push(pattern.to_owned());
        self
    }

    /// Masks what a regular expression finds in names and values, such as a random suffix that
    /// the operator makes itself.
    pub fn mask(mut self, pattern: &str) -> Self {
        self.masked.push(pattern.to_owned());
        self
    }

    /// How long a rerun may stay in a wrong state without sending a request. The default is 20 s.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.rig.patience = patience;
        self
    }

    /// A kubeconfig for the operator. Its user's control plane becomes a part of the test.
    pub fn kubeconfig(&mut self, user: &User) -> Result<std::path::PathBuf> {
        self.proxy(&user.plane)?.kubeconfig(user)
    }

    /// The proxy through which the operator must reach this control plane, for one that takes an
    /// address instead of a [kubeconfig](Self::kubeconfig).
    pub fn proxy(&mut self, plane: &ControlPlane) -> Result<&FaultProxy> {
        ensure!(
            !plane.inner.settings.shared,
            "a crash test wipes its control planes, so it cannot use a shared one; use ControlPlane::start"
        );
        let Rig { clusters, journal, .. } = &mut self.rig;
        let known = clusters.iter().position(|it| Arc::ptr_eq(&it.proxy.plane.inner, &plane.inner));
        let cluster = known.unwrap_or(clusters.len());
        if known.is_none() {
            let tap = ClusterTap { journal: journal.clone(), cluster };
            clusters.push(Cluster::new(FaultProxy::with_tap(plane, Some(Box::new(tap)))?, cluster));
        }
        Ok(&clusters[cluster].proxy)
    }

    /// Runs the test, and prints its report. It fails with that report if a rerun went wrong, or
    /// if no fault struck at all.
    ///
    /// `scenario` is called once for each run. `operator` is started in its first step.
    pub async fn run(
        mut self,
        mut operator: Command,
        scenario: impl AsyncFn(&mut CrashRun<'_, 'a>) -> Result<()>,
    ) -> Result<CrashReport> {
        let (rig, operator) = (&mut self.rig, &mut operator);
        let selection = self.selection.or_from_env()?;
        let seed = env::var("KUBE_MANAGER_CRASH_SEED").unwrap_or_default();
        rig.prepare(Masks::new(&self.ignored, &self.masked)?).await?;

        // A busy machine can end a step early, so the first two need not agree.
        let (mut traces, mut disagreement) = (Vec::<Trace>::new(), String::new());
        let expected = loop {
            if traces.len() == 3 {
                bail!(
                    "runs without faults disagree; wait for more in that step, or use \
                     CrashTest::mask or CrashTest::ignore\n{disagreement}"
                );
            }
            let mut run = CrashRun::new(rig, operator, None);
            let outcome = Box::pin(scenario(&mut run)).await;
            let trace = run.finish(outcome).await?;
            if let Some(failure) = &trace.failure {
                bail!("the scenario fails without any fault: {failure}");
            }
            match traces.last().map(|last| Expected::learn(last, &trace)) {
                Some(Ok(expected)) => break expected,
                Some(Err(differences)) => disagreement = differences,
                None => {}
            }
            traces.push(trace);
        };

        let reruns = expected.reruns();
        let mut report = CrashReport::new(&expected, reruns.len());
        for rerun in selection.choose(reruns, &seed)? {
            let mut run = CrashRun::new(rig, operator, Some((&rerun, &expected)));
            let outcome = Box::pin(scenario(&mut run)).await;
            let trace = run.finish(outcome).await.with_context(|| format!("{report}\n{rerun}"))?;
            report.add(rerun.to_string(), trace);
            if selection.is_met_by(report.passed.len() + report.failed.len()) {
                break;
            }
        }
        ensure!(report.failed.is_empty() && !report.passed.is_empty(), "{report}");
        eprintln!("{report}");
        Ok(report)
    }
}

impl Default for CrashTest<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CrashTest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CrashTest").field("selection", &self.selection).finish_non_exhaustive()
    }
}
