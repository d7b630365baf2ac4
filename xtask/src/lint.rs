//! `cargo xtask lint`: every check runs, so that one failure hides no other.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::workspace::{self, cargo, find_program};
use crate::{gen_crds, gen_manifests, gen_protobuf, tools};

/// An operator on `kube-manager` alone gets no crate whose name has one of these parts: nothing
/// for templates, CEL, clouds or web pages, and nothing of a manager's.
const HEAVY: [&str; 14] = [
    "askama",
    "axum",
    "azure",
    "cel",
    "flux",
    "google",
    "jsonwebtoken",
    "mcs",
    "postgreslet",
    "reqwest",
    "sdk",
    "smithy",
    "template",
    "vsphere",
];

enum Outcome {
    Passed,
    Skipped(&'static str),
}

type Check = fn(&Path) -> Result<Outcome>;

const CHECKS: [(&str, Check); 11] = [
    ("rustfmt", rustfmt),
    ("clippy", clippy),
    ("rustdoc", rustdoc),
    ("gen-crds --check", crds),
    ("gen-manifests --check", manifests),
    ("gen-protobuf --check", protobuf),
    ("cargo-deny", deny),
    ("the library's dependencies", lean),
    ("cargo package --no-verify", packages),
    ("gofmt and go vet", go),
    ("tsc, eslint and prettier", pages),
];

pub(crate) fn run() -> Result<()> {
    let root = workspace::root()?;
    let outcomes = CHECKS.map(|(name, check)| {
        println!("==> {name}");
        (name, check(&root))
    });

    println!("\nSummary:");
    for (name, outcome) in &outcomes {
        match outcome {
            Ok(Outcome::Passed) => println!("  ok      {name}"),
            Ok(Outcome::Skipped(why)) => println!("  SKIPPED {name}: {why}"),
            Err(error) => println!("  FAILED  {name}: {error:#}"),
        }
    }
    let failed = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count();
    ensure!(failed == 0, "{failed} of {} checks failed", outcomes.len());
    Ok(())
}

fn passes(command: &mut Command) -> Result<Outcome> {
    workspace::run(command).map(|()| Outcome::Passed)
}

fn rustfmt(root: &Path) -> Result<Outcome> {
    passes(cargo().current_dir(root).args(["fmt", "--all", "--check"]))
}

fn clippy(root: &Path) -> Result<Outcome> {
    let with = |features: &[&str]| {
        let all = ["clippy", "--workspace", "--all-targets", "--locked"];
        passes(cargo().current_dir(root).args(all).args(features).args(["--", "-D", "warnings"]))
    };
    with(&[])?;
    with(&[&workspace::ordinary_features(root)?])
}

fn rustdoc(root: &Path) -> Result<Outcome> {
    let features = workspace::ordinary_features(root)?;
    let args = ["doc", "--workspace", "--no-deps", &features, "--locked", "--keep-going"];
    passes(cargo().current_dir(root).args(args).env("RUSTDOCFLAGS", "-D warnings"))
}

fn crds(root: &Path) -> Result<Outcome> {
    gen_crds::check(root).map(|()| Outcome::Passed)
}

fn manifests(root: &Path) -> Result<Outcome> {
    gen_manifests::check(root).map(|()| Outcome::Passed)
}

fn protobuf(root: &Path) -> Result<Outcome> {
    if find_program("go").is_none() {
        return skip_outside_ci("go is not on the PATH");
    }
    gen_protobuf::check(root).map(|()| Outcome::Passed)
}

fn deny(root: &Path) -> Result<Outcome> {
    let args = ["--locked", "check", "bans", "licenses", "sources"];
    passes(Command::new(tools::deny()?).current_dir(root).args(args))
}

fn lean(root: &Path) -> Result<Outcome> {
    let args = ["tree", "--locked", "--package=kube-manager", "--edges=normal", "--prefix=none"];
    let tree = workspace::output(cargo().current_dir(root).args(args))?;
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    let heavy: BTreeSet<&str> =
        names.filter(|name| name.split(['-', '_']).any(|part| HEAVY.contains(&part))).collect();
    ensure!(heavy.is_empty(), "kube-manager depends on {heavy:?}");
    Ok(Outcome::Passed)
}

/// Verifying would build everything once more for each package.
fn packages(root: &Path) -> Result<Outcome> {
    workspace::run(cargo().current_dir(root).args(["fetch", "--locked", "--quiet"]))?;
    let args = ["--no-verify", "--allow-dirty", "--offline", "--quiet"];
    // This package depends on one that is not published.
    let packages = ["package", "--workspace", "--exclude=xtask"];
    passes(cargo().current_dir(root).args(packages).args(args))
}

fn skip_outside_ci(why: &'static str) -> Result<Outcome> {
    ensure!(env::var_os("CI").is_none_or(|ci| ci.is_empty()), "{why}, and CI is set");
    Ok(Outcome::Skipped(why))
}

/// The JavaScript and CSS of flux-manager's web interface.
fn pages(root: &Path) -> Result<Outcome> {
    let Some(npm) = find_program("npm") else { return skip_outside_ci("npm is not on the PATH") };
    let npm = |args: &[&str]| {
        passes(Command::new(&npm).current_dir(root.join("crates/flux/web")).args(args))
    };
    npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"])?;
    npm(&["run", "--silent", "lint"])
}

fn go(root: &Path) -> Result<Outcome> {
    let folders = ["bench", "crates", "xtask"].into_iter().map(|it| go_modules(&root.join(it)));
    let modules = folders.collect::<Result<Vec<_>>>()?.concat();
    if modules.is_empty() {
        return Ok(Outcome::Skipped("there is no Go module"));
    }
    let (Some(go), Some(gofmt)) = (find_program("go"), find_program("gofmt")) else {
        return skip_outside_ci("go or gofmt is not on the PATH");
    };
    for module in modules {
        let unformatted = workspace::output(Command::new(&gofmt).arg("-l").arg(&module))?;
        ensure!(unformatted.is_empty(), "run `gofmt -w` on {}", unformatted.trim_end());
        workspace::run(Command::new(&go).current_dir(&module).args(["vet", "-trimpath", "./..."]))?;
    }
    Ok(Outcome::Passed)
}

fn go_modules(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut modules = Vec::new();
    if !dir.is_dir() || dir.ends_with("target") {
        return Ok(modules);
    }
    for entry in fs::read_dir(dir).with_context(|| format!("cannot list {}", dir.display()))? {
        let entry = entry?;
        if entry.file_name() == "go.mod" {
            modules.push(dir.to_owned());
        } else if entry.file_type()?.is_dir() {
            modules.extend(go_modules(&entry.path())?);
        }
    }
    modules.sort();
    Ok(modules)
}
