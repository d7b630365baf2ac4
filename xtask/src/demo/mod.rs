//! `cargo xtask demo`: a real manager at work on real API servers, step by step.

mod mcs;

use std::fmt::Display;
use std::time::Instant;

use anyhow::{Result, bail};
use kube_manager_testkit::Programs;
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Manager {
    /// Imports a service into a member cluster of a fleet
    #[value(name = "mcs-manager")]
    Mcs,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let Manager::Mcs = args.manager;
    println!("{}", mcs::INTRODUCTION);
    let (root, mut story) = (workspace::root()?, Story::new(2 + mcs::STEPS));

    story.step("Build mcs-manager (minutes, the first time)");
    let binary = workspace::build(&root, &["--package", "mcs-manager"])?;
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
        let fleet = tokio::select! {
            fleet = mcs::show(&mut story, &root, &binary) => fleet?,
            () = stop() => bail!("interrupted before the service was imported"),
        };
        println!("\nThe service is imported ({:.0?} in all).", story.started.elapsed());
        if args.keep {
            fleet.invite(programs.kubectl());
            tokio::select! {
                () = stop() => println!(),
                error = fleet.failure() => return Err(error),
            }
        } else {
            println!("Run `cargo xtask demo --keep` to look around with kubectl.");
        }
        fleet.stop().await?;
        println!("The manager and both clusters are stopped, and their data is removed.");
        Ok(())
    })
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
