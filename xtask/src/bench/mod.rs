//! `cargo xtask bench`: one operator, written three ways, on a real API server.
//!
//! `docs/performance.md` has the method, and `bench/README.md` the contract
//! with the operators.

mod cache;
mod chart;
mod contender;
mod handover;
mod managers;
mod measure;
mod operator;
mod pods;
mod pool;
mod relay;
mod report;
mod server;
mod shards;
mod usage;
mod widgets;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use contender::Contender;
use measure::{Measure, Results};
use operator::Operator;
use server::Server;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Measure this manager at two sizes instead
    #[arg(value_enum, conflicts_with_all = ["json", "chart", "only", "large", "contenders", "runs"])]
    #[arg(conflicts_with_all = ["ours", "controller_runtime", "kube_rs"])]
    manager: Option<managers::Manager>,
    /// Run this program as the manager instead of building it
    #[arg(long, value_name = "FILE", requires = "manager")]
    program: Option<PathBuf>,
    /// Write the medians, in bytes and seconds
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the tables as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write a chart of the ratios as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The groups of measures to run
    #[arg(long, value_name = "GROUPS", value_delimiter = ',')]
    #[arg(default_value = "idle,pool,cache,churn,converge,apply,handover")]
    only: Vec<Group>,
    /// Also run the `large` group, which takes about as long as all the others
    #[arg(long)]
    large: bool,
    /// The operators to run
    #[arg(long, value_delimiter = ',', default_value = "ours,controller-runtime,kube-rs")]
    contenders: Vec<Contender>,
    /// How often to take each measure
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Shrink every workload to this percentage, for a smoke run
    #[arg(long, value_name = "PERCENT", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    scale: u8,
    /// Run this program as ours instead of building it
    #[arg(long, value_name = "FILE")]
    ours: Option<PathBuf>,
    /// Run this program as controller-runtime instead of building it
    #[arg(long, value_name = "FILE")]
    controller_runtime: Option<PathBuf>,
    /// Run this program as kube-rs instead of building it
    #[arg(long, value_name = "FILE")]
    kube_rs: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Group {
    /// Memory with nothing to do
    Idle,
    /// Memory per idle pool cluster
    Pool,
    /// First sync, memory, reads and a relist with 10,000 Pods
    Cache,
    /// 20,000 Pod updates
    Churn,
    /// 3,000 Widgets with ConfigMaps, and a restart on them
    Converge,
    /// A restart on 1,000 Widgets with applied Deployments
    Apply,
    /// From SIGTERM to the standby's first reconcile
    Handover,
    /// Four replicas of ours that share 20,000 Widgets
    Shards,
    /// First sync and memory with 100,000 Pods
    Large,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads Linux's process accounting");
    if let Some(manager) = args.manager {
        return managers::run(manager, args);
    }
    let mut bench = Bench {
        programs: BTreeMap::new(),
        groups: args.only.iter().copied().chain(args.large.then_some(Group::Large)).collect(),
        runs: args.runs.into(),
        scale: args.scale.into(),
        started: Instant::now(),
        results: Results::default(),
    };
    let copies = tempfile::tempdir()?;
    let is_ours_alone = bench.groups == [Group::Shards];
    for &contender in args.contenders.iter().filter(|it| !is_ours_alone || **it == Contender::Ours)
    {
        let prebuilt = match contender {
            Contender::Ours => &args.ours,
            Contender::ControllerRuntime => &args.controller_runtime,
            Contender::KubeRs => &args.kube_rs,
        };
        let program = prebuilt.clone().map_or_else(|| contender.build(), Ok)?;
        let copy = copies.path().join(contender.to_string());
        let size = usage::copy_by_pages(&program, &copy);
        let size = size.with_context(|| format!("cannot copy {}", program.display()))?;
        bench.results.add(measure::BINARY_SIZE, contender, size as f64);
        bench.programs.insert(contender, copy);
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        tokio::select! {
            outcome = bench.run() => outcome,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        }
    });

    // What was measured before a failure is worth seeing, but not keeping.
    let mut tables = report::markdown(&bench.results);
    if bench.scale < 100 || bench.runs < 3 {
        let Bench { scale, runs, .. } = bench;
        tables += &format!("\nA trial only: workloads at {scale}%, runs: {runs}.\n");
    }
    println!("\n{tables}");
    outcome?;
    for (path, text) in [
        (&args.json, format!("{:#}\n", report::json(&bench.results))),
        (&args.markdown, tables),
        (&args.chart, chart::svg(&bench.results)),
    ] {
        if let Some(path) = path {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(())
}

/// One invocation: who runs, how much, and the figures so far.
struct Bench {
    programs: BTreeMap<Contender, PathBuf>,
    groups: Vec<Group>,
    runs: usize,
    scale: usize,
    started: Instant,
    results: Results,
}

impl Bench {
    async fn run(&mut self) -> Result<()> {
        self.started = Instant::now();
        // The Pod groups watch all namespaces, so the Widgets get a server of their own.
        if self.wants(&[Group::Idle, Group::Pool, Group::Cache, Group::Churn, Group::Large]) {
            let mut server = Server::start().await?;
            if self.wants(&[Group::Idle, Group::Cache, Group::Large]) {
                cache::idle(self, &server).await?;
            }
            if self.wants(&[Group::Pool]) {
                pool::run(self, &server).await?;
            }
            cache::run(self, &mut server).await?;
        }
        if self.wants(&[Group::Converge, Group::Apply, Group::Handover]) {
            let server = Server::start().await?;
            if self.wants(&[Group::Handover]) {
                handover::run(self, &server).await?;
            }
            if self.wants(&[Group::Converge]) {
                widgets::converge(self, &server).await?;
            }
            if self.wants(&[Group::Apply]) {
                widgets::apply(self, &server).await?;
            }
        }
        if self.wants(&[Group::Shards]) {
            shards::run(self, &Server::start().await?).await?;
        }
        Ok(())
    }

    fn wants(&self, any_of: &[Group]) -> bool {
        any_of.iter().any(|group| self.groups.contains(group))
    }

    fn scaled(&self, full_size: usize) -> usize {
        (full_size * self.scale / 100).max(2)
    }

    /// The contenders in the order of this run, so that each gets to go first.
    fn order(&self, run: usize) -> Vec<Contender> {
        let all = self.programs.keys().copied();
        all.cycle().skip(run).take(self.programs.len()).collect()
    }

    /// Every contender's turn in every run.
    fn turns(&self) -> Vec<(usize, Contender)> {
        let turns = |run| self.order(run).into_iter().map(move |contender| (run, contender));
        (0..self.runs).flat_map(turns).collect()
    }

    fn start(&self, who: Contender, server: &Server, env: &[(&str, &str)]) -> Result<Operator> {
        Operator::start(who, &self.programs[&who], server.kubeconfig_path(), env)
    }

    fn record(&mut self, measure: Measure, contender: Contender, value: f64) {
        self.note(&format!("{} of {contender}: {}", measure.name, measure.unit.show(value)));
        self.results.add(measure, contender, value);
    }

    fn note(&self, text: &str) {
        let seconds = self.started.elapsed().as_secs();
        eprintln!("[{:2}:{:02}] {text}", seconds / 60, seconds % 60);
    }
}
