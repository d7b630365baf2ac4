//! `cargo xtask test`: every test in the workspace, then a summary.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::workspace;

/// What the tests marked `#[ignore = "needs ..."]` run. We cannot install these.
const PROGRAMS: [&str; 9] = [
    "chromedriver",
    "docker-registry",
    "git",
    "gitea",
    "helm",
    "kustomize",
    "node",
    "npm",
    "patroni",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Fail if a test cannot run because its program is missing
    #[arg(long)]
    all: bool,
    /// Passed on to `cargo test`, such as a part of a test's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    cargo_args: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (started, root) = (Instant::now(), workspace::root()?);
    let missing: Vec<&str> =
        PROGRAMS.into_iter().filter(|name| workspace::find_program(name).is_none()).collect();
    let mut cargo_args = args.cargo_args.clone();
    if missing.is_empty() && !cargo_args.iter().any(|arg| arg == "--ignored") {
        if !cargo_args.iter().any(|arg| arg == "--") {
            cargo_args.push("--".into());
        }
        cargo_args.push("--include-ignored".into());
    }
    let mut cargo = workspace::cargo()
        .current_dir(&root)
        .args(["test", "--workspace", "--locked", "--no-fail-fast"])
        .arg(workspace::ordinary_features(&root)?)
        .args(cargo_args)
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot run cargo test")?;

    let mut summary = Summary::default();
    let stdout = cargo.stdout.take().context("cargo test has no output")?;
    for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        println!("{line}");
        summary.read(&line);
    }
    let status = cargo.wait().context("cannot wait for cargo test")?;

    let Summary { passed, failed, ignored, failures, not_run } = summary;
    let seconds = started.elapsed().as_secs();
    println!("\nSummary: {passed} passed, {failed} failed, {ignored} ignored, in {seconds} s");
    for name in failures {
        println!("  FAILED {name}");
    }
    for name in not_run {
        println!("  NOT RUN {name}");
    }
    if ignored > 0 {
        println!("  to run those, put on the PATH: {}", missing.join(", "));
    }
    if std::env::var_os("KUBE_MANAGER_CORPUS").is_none_or(|dir| dir.is_empty()) {
        println!("  not compared with upstream's CRDs: KUBE_MANAGER_CORPUS is not set");
    }
    ensure!(status.success(), "cargo test ended with {status}");
    ensure!(passed > 0, "no test ran");
    ensure!(ignored == 0 || !args.all, "{ignored} tests did not run");
    Ok(())
}

/// Totals over all test binaries.
#[derive(Debug, Default, PartialEq)]
struct Summary {
    passed: u64,
    failed: u64,
    ignored: u64,
    failures: Vec<String>,
    /// Each with its reason.
    not_run: Vec<String>,
}

impl Summary {
    fn read(&mut self, line: &str) {
        if let Some(counts) = line.strip_prefix("test result: ") {
            let words: Vec<&str> = counts.split(' ').collect();
            for [count, what] in words.array_windows() {
                let Ok(count) = count.parse::<u64>() else { continue };
                match *what {
                    "passed;" => self.passed += count,
                    "failed;" => self.failed += count,
                    "ignored;" => self.ignored += count,
                    _ => {}
                }
            }
        } else if let Some(test) = line.strip_prefix("test ") {
            self.failures.extend(test.strip_suffix(" ... FAILED").map(str::to_owned));
            let ignored = test.split_once(" ... ignored");
            self.not_run.extend(ignored.map(|(name, reason)| format!("{name}{reason}")));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_add_up_over_binaries() {
        let mut summary = Summary::default();
        for line in [
            "test a::b ... ok",
            "test a::c ... FAILED",
            "test a::d ... ignored, needs helm",
            "test result: FAILED. 1 passed; 1 failed; 2 ignored; 0 measured; 9 filtered out",
            "test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        ] {
            summary.read(line);
        }
        let failures = vec!["a::c".to_owned()];
        let not_run = vec!["a::d, needs helm".to_owned()];
        assert_eq!(summary, Summary { passed: 5, failed: 1, ignored: 2, failures, not_run });
    }
}
