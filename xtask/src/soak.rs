//! `cargo xtask soak`: the soak test, for longer and with a new seed.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::workspace;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How often to go through all the faults; a round takes about three minutes
    #[arg(long, default_value_t = 10)]
    rounds: u32,
    /// Repeats an earlier run's faults and changes; the default is the time
    #[arg(long)]
    seed: Option<u64>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let seed = args.seed.unwrap_or(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs());
    println!("Soaking for {} rounds with --seed {seed}", args.rounds);
    let status = workspace::cargo()
        .current_dir(workspace::root()?)
        .args(["test", "--package", "examples", "--test", "examples", "--locked"])
        .args(["--", "--no-capture", "soak::"])
        .env("SOAK_SEED", seed.to_string())
        .env("SOAK_ROUNDS", args.rounds.to_string())
        .status()
        .context("cannot run cargo test")?;
    ensure!(status.success(), "the soak failed with --seed {seed}");
    Ok(())
}
