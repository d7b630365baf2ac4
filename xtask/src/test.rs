//! `cargo xtask test`: every test in the workspace, then a summary.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::workspace;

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
    if args.all {
        for_tests.push("--include-ignored".into());
    }
    let mut summary = Summary::default();
    let mut succeeded = summary.add_run(&root, &for_cargo, &for_tests)?;

    // Only a run tells what an ignored test needs.
    let is_missing = |program: &&str| workspace::find_program(program).is_none();
    let can_run = |test: &mut Ignored| {
        test.programs().next().is_some() && !test.programs().any(|it| is_missing(&it))
    };
    let runnable = summary.ignored.extract_if(.., can_run).map(|test| test.name.into());
    let names: Vec<OsString> = runnable.collect();
    if !names.is_empty() {
        let for_tests = [vec!["--ignored".into(), "--exact".into()], names].concat();
        succeeded &= summary.add_run(&root, &["--tests".into()], &for_tests)?;
    }

    let Summary { passed, failures, ignored } = summary;
    let (failed, not_run, seconds) = (failures.len(), ignored.len(), started.elapsed().as_secs());
    println!("\nSummary: {passed} passed, {failed} failed, {not_run} not run, in {seconds} s");
    for name in failures {
        println!("  FAILED {name}");
    }
    for Ignored { name, reason } in &ignored {
        println!("  NOT RUN {name}: {reason}");
    }
    let missing: BTreeSet<&str> =
        ignored.iter().flat_map(Ignored::programs).filter(is_missing).collect();
    if !missing.is_empty() {
        println!("  to run those, put on the PATH: {}", Vec::from_iter(missing).join(", "));
    }
    if std::env::var_os("KUBE_MANAGER_CORPUS").is_none_or(|dir| dir.is_empty()) {
        println!("  not compared with upstream's CRDs: KUBE_MANAGER_CORPUS is not set");
    }
    ensure!(succeeded, "cargo test failed");
    ensure!(passed > 0, "no test ran");
    Ok(())
}

/// Totals over all test binaries.
#[derive(Debug, Default)]
struct Summary {
    passed: u64,
    failures: Vec<String>,
    ignored: Vec<Ignored>,
}

/// A test marked `#[ignore = "needs A, B and C"]`, for programs that we cannot install.
#[derive(Debug)]
struct Ignored {
    name: String,
    reason: String,
}

impl Summary {
    /// Says whether cargo succeeded.
    fn add_run(
        &mut self,
        root: &Path,
        for_cargo: &[OsString],
        for_tests: &[OsString],
    ) -> Result<bool> {
        let mut cargo = workspace::cargo()
            .current_dir(root)
            .args(["test", "--workspace", "--locked", "--no-fail-fast"])
            .arg(workspace::ordinary_features(root)?)
            .args(for_cargo)
            .arg("--")
            .args(for_tests)
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run cargo test")?;
        let stdout = cargo.stdout.take().context("cargo test has no output")?;
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            println!("{line}");
            self.read(&line);
        }
        Ok(cargo.wait().context("cannot wait for cargo test")?.success())
    }

    fn read(&mut self, line: &str) {
        if let Some(counts) = line.strip_prefix("test result: ") {
            let passed = counts.split_once(" passed;").and_then(|(it, _)| it.rsplit(' ').next());
            self.passed += passed.and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
        } else if let Some(test) = line.strip_prefix("test ") {
            self.failures.extend(test.strip_suffix(" ... FAILED").map(str::to_owned));
            self.ignored.extend(test.split_once(" ... ignored").map(|(name, reason)| Ignored {
                name: name.to_owned(),
                reason: reason.trim_start_matches(", ").to_owned(),
            }));
        }
    }
}

impl Ignored {
    fn programs(&self) -> impl Iterator<Item = &str> {
        let list = self.reason.strip_prefix("needs ").unwrap_or_default();
        list.split([' ', ',']).filter(|word| !matches!(*word, "" | "and"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_add_up_over_binaries_and_an_ignored_test_names_its_programs() {
        let mut summary = Summary::default();
        for line in [
            "test a::b ... ok",
            "test a::c ... FAILED",
            "test a::d ... ignored, needs helm, git and docker-registry",
            "test a::e ... ignored",
            "test result: FAILED. 1 passed; 1 failed; 2 ignored; 0 measured; 9 filtered out",
            "test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        ] {
            summary.read(line);
        }
        assert_eq!((summary.passed, summary.failures), (5, vec!["a::c".to_owned()]));
        let ignored: Vec<(&str, Vec<&str>)> =
            summary.ignored.iter().map(|it| (&*it.name, it.programs().collect())).collect();
        assert_eq!(ignored, [("a::d", vec!["helm", "git", "docker-registry"]), ("a::e", vec![])]);
    }
}
