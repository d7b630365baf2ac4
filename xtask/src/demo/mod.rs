//! `cargo xtask demo`: a real manager at work on real API servers, step by step.

pub(crate) mod flux;
mod mcs;
pub(crate) mod postgreslet;
mod user_cluster;
pub(crate) mod vsphere;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use kube_manager_testkit::{Process, Programs, Signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::workspace;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The manager to show
    #[arg(value_enum, default_value_t = Manager::Mcs)]
    manager: Manager,
    /// Stay up until Ctrl-C, and print kubeconfigs to try kubectl with
    #[arg(long)]
    keep: bool,
    /// Run this file instead of building the manager
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Manager {
    /// Imports a service into a member cluster of a fleet
    #[value(name = "mcs-manager")]
    Mcs,
    /// Turns an order for a PostgreSQL database into its objects
    Postgreslet,
    /// Sets a tenant cluster up, gives a Machine an address and installs a chart
    #[value(name = "user-cluster-manager")]
    UserCluster,
    /// Installs Flux, stamps out tenants from a ResourceSet and prunes one
    #[value(name = "flux-manager")]
    Flux,
    /// Takes a Cluster API Machine to a running VM in a simulated vCenter
    #[value(name = "vsphere-manager")]
    Vsphere,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    match args.manager {
        Manager::Mcs => play::<mcs::Fleet>(args),
        Manager::Flux => play::<flux::Tenants>(args),
        Manager::Vsphere => play::<vsphere::Provider>(args),
        Manager::Postgreslet => play::<postgreslet::Orders>(args),
        Manager::UserCluster => play::<user_cluster::Platform>(args),
    }
}

/// A manager and the servers around it. Dropping it ends every process.
trait Demo: Sized {
    /// The binary, and its package.
    const BINARY: &str;
    /// What it does, and which parts the demo plays itself.
    const INTRODUCTION: &str;
    /// The steps that `start` and `show` take together.
    const STEPS: usize;
    /// What the viewer has seen in the end, as a sentence without its full stop.
    const OUTCOME: &str;

    /// Starts the servers and the manager. `deploy` is its folder of manifests.
    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self>;

    /// Puts it to work. A line about the manager is said only once a server has shown it.
    async fn show(&self, story: &mut Story) -> Result<()>;

    /// Prints what to try while it stays up.
    fn invite(&self, kubectl: &Path);

    fn manager(&self) -> &Process;
}

fn play<D: Demo>(&Args { keep, ref program, .. }: &Args) -> Result<()> {
    println!("{}", D::INTRODUCTION);
    let (root, mut story) = (workspace::root()?, Story::new(2 + D::STEPS));

    let binary = match program {
        Some(program) => {
            story.step(&format!("Take {} from {}", D::BINARY, program.display()));
            std::path::absolute(program)?
        }
        None => {
            story.step(&format!("Build {} (minutes, the first time)", D::BINARY));
            workspace::build(&root, &["--package", D::BINARY])?
        }
    };
    story.step("Find etcd, kube-apiserver and kubectl (installed the first time)");
    let programs = Programs::locate()?;
    story.say("demo", format_args!("uses {}", programs.apiserver().display()));

    tokio::runtime::Runtime::new()?.block_on(async {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let mut stop = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
        };
        let shown = async {
            let demo = D::start(&mut story, &root.join("deploy").join(D::BINARY), &binary).await?;
            tokio::select! {
                shown = demo.show(&mut story) => {
                    shown.map_err(|error| anyhow!("{error:#}\n{}", log(&demo)))?;
                }
                error = failure(&demo) => return Err(error),
            }
            Ok(demo)
        };
        let demo = tokio::select! {
            demo = shown => demo?,
            () = stop() => bail!("interrupted before the end"),
        };
        println!("\n{} ({:.0?} in all).", D::OUTCOME, story.started.elapsed());
        if keep {
            demo.invite(programs.kubectl());
            tokio::select! {
                () = stop() => println!(),
                error = failure(&demo) => return Err(error),
            }
        } else {
            println!("Run `cargo xtask demo {} --keep` to look around with kubectl.", D::BINARY);
        }
        demo.manager().signal(Signal::Term)?;
        let status = demo.manager().wait_exit().await?;
        ensure!(status.success(), "{} ended with {status}\n{}", D::BINARY, log(&demo));
        drop(demo);
        println!("The manager and the clusters are stopped, and their data is removed.");
        Ok(())
    })
}

/// Ends if the manager does.
async fn failure<D: Demo>(demo: &D) -> anyhow::Error {
    loop {
        if let Some(status) = demo.manager().exit_status() {
            return anyhow!("{} ended with {status}\n{}", D::BINARY, log(demo));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

fn log<D: Demo>(demo: &D) -> String {
    format!("The log of {}:\n{}", D::BINARY, demo.manager().log())
}

/// A path as one word for a shell.
fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// Numbered steps, each with lines on who did what.
struct Story {
    step: usize,
    steps: usize,
    started: Instant,
}

impl Story {
    fn new(steps: usize) -> Self {
        Self { step: 0, steps, started: Instant::now() }
    }

    fn step(&mut self, title: &str) {
        self.step += 1;
        println!("\n[{}/{}] {title}", self.step, self.steps);
    }

    fn say(&self, actor: &str, deed: impl Display) {
        println!("      {actor:<12} {deed}");
    }
}
