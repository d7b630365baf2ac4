//! `cargo xtask gen-protobuf`: the tables by which the cache reads protobuf.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

const TABLES: &str = "crates/cluster/src/cache/protobuf/tables.txt";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if the tables are out of date
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let root = workspace::root()?;
    if args.check {
        return check(&root);
    }
    fs::write(root.join(TABLES), tables(&root)?).with_context(|| format!("cannot write {TABLES}"))
}

pub(crate) fn check(root: &Path) -> Result<()> {
    let is_current = fs::read_to_string(root.join(TABLES)).ok() == Some(tables(root)?);
    ensure!(is_current, "{TABLES} is out of date; run `cargo xtask gen-protobuf`");
    Ok(())
}

fn tables(root: &Path) -> Result<String> {
    let go =
        workspace::find_program("go").context("the tables come from Go's types: install Go")?;
    let generator = root.join("xtask/protobuf-tables");
    workspace::output(Command::new(go).current_dir(generator).args(["run", "-trimpath", "."]))
}
