//! `cargo xtask test`: every test in the workspace, then a summary.

mod summary;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::summary::{Ignored, Summary};
use crate::workspace;

const CORPUS: &str = "KUBE_MANAGER_CORPUS";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also run the tests whose programs are missing, which then fail
    #[arg(long)]
    all: bool,
    /// Passed on to `cargo test`, such as a part of a test's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    cargo_args: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (started, root) = (Instant::now(), workspace::root()?);
    let mut halves = args.cargo_args.splitn(2, |arg| arg == "--").map(<[_]>::to_vec);
    let (for_cargo, mut for_tests) =
        (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let has_corpus = std::env::var_os(CORPUS).is_some_and(|dir| !dir.is_empty());
    if args.all && has_corpus {
        for_tests.push("--include-ignored".into());
    }
    let mut summary = Summary::default();
    let mut succeeded = add_run(&mut summary, &root, &for_cargo, &for_tests)?;

    if for_cargo.contains(&"--no-run".into()) {
        ensure!(succeeded, "the tests do not build");
        return Ok(());
    }

    // Only a run tells what an ignored test needs.
    let is_missing = |need: &&str| match *need {
        CORPUS => !has_corpus,
        program => !args.all && workspace::find_program(program).is_none(),
    };
    let can_run = |test: &mut Ignored| {
        test.needs().next().is_some() && !test.needs().any(|it| is_missing(&it))
    };
    let runnable = summary.ignored.extract_if(.., can_run).map(|test| test.name.into());
    let names: Vec<OsString> = runnable.collect();
    if !names.is_empty() {
        let for_tests = [vec!["--ignored".into(), "--exact".into()], names].concat();
        succeeded &= add_run(&mut summary, &root, &["--tests".into()], &for_tests)?;
    }

    let Summary { passed, failures, ignored, partial, .. } = summary;
    let (failed, not_run, seconds) = (failures.len(), ignored.len(), started.elapsed().as_secs());
    println!("\nSummary: {passed} passed, {failed} failed, {not_run} not run, in {seconds} s");
    for name in failures {
        println!("  FAILED {name}");
    }
    for Ignored { name, reason } in &ignored {
        println!("  NOT RUN {name}: {reason}");
    }
    for part in partial {
        println!("  LEFT OUT {part}");
    }
    let needs = ignored.iter().flat_map(Ignored::needs);
    let missing: BTreeSet<&str> = needs.filter(|it| *it != CORPUS && is_missing(it)).collect();
    if !missing.is_empty() {
        println!("  to run those, put on the PATH: {}", Vec::from_iter(missing).join(", "));
    }
    ensure!(succeeded && failed == 0, "cargo test failed");
    ensure!(passed > 0, "no test ran");
    Ok(())
}

/// Says whether cargo succeeded.
fn add_run(
    summary: &mut Summary,
    root: &Path,
    for_cargo: &[OsString],
    for_tests: &[OsString],
) -> Result<bool> {
    // One pipe keeps the order: cargo names each binary on standard error.
    let (output, input) = std::io::pipe()?;
    let mut cargo = workspace::cargo()
        .current_dir(root)
        .args(["test", "--workspace", "--locked", "--no-fail-fast"])
        .arg(workspace::ordinary_features(root)?)
        .args(for_cargo)
        .arg("--")
        .args(for_tests)
        .env("CARGO_TERM_COLOR", "never")
        .stdout(input.try_clone()?)
        .stderr(input)
        .spawn()
        .context("cannot run cargo test")?;
    for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        println!("{line}");
        summary.read(&line);
    }
    summary.end_binary();
    Ok(cargo.wait().context("cannot wait for cargo test")?.success())
}
