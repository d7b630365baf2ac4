//! `cargo xtask bench <binary>`: one manager at two sizes, under the RBAC that it ships with.

mod flux;
mod postgreslet;
mod user_cluster;
mod vsphere;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use kube_manager_testkit::{
    Audit, AuditEntry, ControlPlane, Process, Signal, User, eventually_within, free_port, http_get,
};
use rustix::process::Pid;

use super::measure::Unit;
use super::{Args, report, usage};
use crate::workspace;

/// How long a manager may take over its objects.
const PATIENCE: Duration = Duration::from_secs(30 * 60);
/// How long its workers must rest before it counts as settled.
const REST: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Manager {
    /// 50 and 500 databases
    Postgreslet,
    /// 500 and 5,000 Nodes and Machines
    #[value(name = "user-cluster-manager")]
    UserCluster,
    /// 100 and 1,000 ResourceSets of 10 objects
    #[value(name = "flux-manager")]
    Flux,
    /// 30 and 300 machines
    #[value(name = "vsphere-manager")]
    Vsphere,
}

pub(super) fn run(manager: Manager, args: &Args) -> Result<()> {
    match manager {
        Manager::Flux => compare::<flux::Sets>(args),
        Manager::Vsphere => compare::<vsphere::Machines>(args),
        Manager::Postgreslet => compare::<postgreslet::Databases>(args),
        Manager::UserCluster => compare::<user_cluster::Workers>(args),
    }
}

/// Servers full of objects that a manager has not seen yet.
trait Workload: Sized {
    /// The binary, and its package.
    const BINARY: &str;
    /// What a size counts, in the plural.
    const OBJECTS: &str;
    const SIZES: [usize; 2];

    /// Starts the servers and creates `size` objects. `deploy` is the manager's folder of manifests.
    async fn prepare(deploy: &Path, size: usize) -> Result<Self>;

    /// The manager's command line, with its metrics at `metrics`. It is run twice.
    fn command(&self, program: &Path, metrics: &str) -> Result<Command>;

    /// Who the manager is on each server.
    fn accounts(&self) -> Vec<(&ControlPlane, &User)>;

    /// Plays the other actors, and ends once the servers show all the work done.
    async fn converge(&self) -> Result<()>;

    /// Named counts of what the manager has asked of servers other than Kubernetes.
    async fn outside(&self) -> Result<Vec<(&'static str, usize)>> {
        Ok(Vec::new())
    }

    /// Creates objects that the manager should not hold in memory, and says what they are.
    async fn add_bystanders(&self) -> Result<Option<&'static str>> {
        Ok(None)
    }
}

fn compare<W: Workload>(args: &Args) -> Result<()> {
    let root = workspace::root()?;
    let program = match &args.program {
        Some(program) => std::path::absolute(program)?,
        None => workspace::build(&root, &["--release", "--package", W::BINARY])?,
    };
    let (deploy, runtime) = (root.join("deploy").join(W::BINARY), tokio::runtime::Runtime::new()?);
    let mut rows = vec![vec!["Measure".to_owned()]];
    for size in W::SIZES.map(|size| (size * usize::from(args.scale) / 100).max(2)) {
        eprintln!("measuring {} with {size} {}", W::BINARY, W::OBJECTS);
        let figures = runtime.block_on(async {
            tokio::select! {
                figures = measure::<W>(&deploy, &program, size) => figures,
                _ = tokio::signal::ctrl_c() => Err(anyhow!("interrupted")),
            }
        })?;
        rows[0].push(format!("{size} {}", W::OBJECTS));
        for (at, (name, unit, value)) in figures.into_iter().enumerate() {
            match rows.get_mut(at + 1) {
                Some(row) => row.push(unit.show(value)),
                None => rows.push(vec![name, unit.show(value)]),
            }
        }
    }
    let table = report::table(&rows);
    println!("\n{table}");
    match &args.markdown {
        Some(path) => fs::write(path, table).context(format!("cannot write {}", path.display())),
        None => Ok(()),
    }
}

async fn measure<W: Workload>(
    deploy: &Path,
    program: &Path,
    size: usize,
) -> Result<Vec<(String, Unit, f64)>> {
    let workload = W::prepare(deploy, size).await?;
    let mut figures = Vec::new();
    let mut add = |name: &str, unit, value| figures.push((name.to_owned(), unit, value));

    let (first, started) = (Run::start(&workload, program)?, Instant::now());
    tokio::time::timeout(PATIENCE, workload.converge())
        .await
        .unwrap_or_else(|_| Err(anyhow!("the work was not done after {PATIENCE:?}")))
        .with_context(|| first.log())?;
    let (time, each) = (started.elapsed().as_secs_f64(), 1.0 / size as f64);
    first.settle().await?;
    let (cpu, requests) = (usage::cpu(first.pid)?.as_secs_f64(), first.requests().await?);
    add("Time until all is done", Unit::Seconds, time);
    add("Time, each", Unit::Seconds, time * each);
    add("CPU", Unit::Seconds, cpu);
    add("CPU, each", Unit::Seconds, cpu * each);
    add("Requests", Unit::Count, requests.len() as f64);
    add("Writes among them", Unit::Count, count(&requests, AuditEntry::is_write));
    add("Peak memory", Unit::Bytes, usage::memory(first.pid, "VmHWM")?);
    first.stop().await?;
    let outside = workload.outside().await?;
    outside.iter().for_each(|(name, count)| add(name, Unit::Count, *count as f64));

    let second = Run::start(&workload, program)?;
    second.settle().await?;
    let (cpu, requests) = (usage::cpu(second.pid)?.as_secs_f64(), second.requests().await?);
    add("Restart: CPU", Unit::Seconds, cpu);
    add("Restart: writes", Unit::Count, count(&requests, AuditEntry::is_write));
    add("Restart: dry runs", Unit::Count, count(&requests, |request| request.dry_run));
    for ((name, before), (_, now)) in outside.into_iter().zip(workload.outside().await?) {
        add(&format!("Restart: {name}"), Unit::Count, (now - before) as f64);
    }
    add("Restart: memory", Unit::Bytes, usage::memory(second.pid, "VmRSS")?);
    if let Some(what) = workload.add_bystanders().await? {
        second.settle().await?;
        add(
            &format!("Memory after adding {what}"),
            Unit::Bytes,
            usage::memory(second.pid, "VmRSS")?,
        );
    }
    second.stop().await?;
    Ok(figures)
}

fn count(requests: &[AuditEntry], counts: impl Fn(&AuditEntry) -> bool) -> f64 {
    requests.iter().filter(|request| counts(request)).count() as f64
}

/// The sum of a metric's samples over all their labels.
fn sum_of(page: &str, name: &str) -> f64 {
    let samples = page.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{'));
    samples.filter_map(|sample| sample.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}

/// One process of the manager.
struct Run<'a> {
    process: Process,
    pid: Pid,
    metrics: String,
    audits: Vec<(Audit, &'a User)>,
}

impl<'a> Run<'a> {
    fn start(workload: &'a impl Workload, program: &Path) -> Result<Self> {
        let audits = workload.accounts().into_iter().map(|(plane, user)| (plane.audit(), user));
        let (audits, metrics) = (audits.collect(), format!("127.0.0.1:{}", free_port()?));
        let process = Process::spawn(&mut workload.command(program, &metrics)?)?.quiet();
        let pid = Pid::from_raw(process.pid().try_into()?).context("the manager has no id")?;
        Ok(Self { process, pid, metrics, audits })
    }

    /// Ends when it has reconciled, and its workers have then been seen at rest throughout [`REST`].
    async fn settle(&self) -> Result<()> {
        let url = format!("http://{}/metrics", self.metrics);
        let at_rest = async || -> Result<()> {
            for _ in 0..6 {
                tokio::time::sleep(REST / 6).await;
                let page = http_get(&url).await?.into_body();
                let sum = |name| sum_of(&page, name);
                ensure!(sum("controller_runtime_reconcile_total") > 0.0, "nothing has run");
                let busy = sum("workqueue_depth") + sum("workqueue_unfinished_work_seconds");
                ensure!(busy == 0.0, "keys are due or running");
            }
            Ok(())
        };
        eventually_within(PATIENCE, "the manager to settle", async || {
            match self.process.exit_status() {
                Some(status) => Ok(Err(anyhow!("it ended with {status}"))),
                None => at_rest().await.map(Ok),
            }
        })
        .await
        .flatten()
        .with_context(|| self.log())
    }

    /// Everything that it has sent, but for its election.
    async fn requests(&self) -> Result<Vec<AuditEntry>> {
        let mut all = Vec::new();
        for (audit, user) in &self.audits {
            all.extend(audit.requests(user).await?);
        }
        // Winning a Lease is told in an Event that is named after it.
        let leases: Vec<String> = all
            .iter()
            .filter(|it| it.resource == "leases")
            .map(|it| format!("{}.", it.name))
            .collect();
        all.retain(|it| match it.resource.as_str() {
            "leases" => false,
            "events" => !leases.iter().any(|lease| it.name.starts_with(lease)),
            _ => true,
        });
        Ok(all)
    }

    async fn stop(self) -> Result<()> {
        self.process.signal(Signal::Term)?;
        let status = self.process.wait_exit().await?;
        ensure!(status.success(), "the manager ended with {status}; {}", self.log());
        Ok(())
    }

    fn log(&self) -> String {
        let log = self.process.log();
        let start = log.floor_char_boundary(log.len().saturating_sub(4000));
        format!("the manager's log ends:\n{}", &log[start..])
    }
}
