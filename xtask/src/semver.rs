//! `cargo xtask semver <rev>`: does a program written against that revision still compile?

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    tools,
    workspace::{self, cargo},
};

/// What cargo-semver-checks asks of rustdoc. Left to itself, it builds all dependencies anew for
/// each crate.
const RUSTDOC_FLAGS: &str = "-Z unstable-options --output-format=json --cap-lints=allow \
                             --document-private-items --document-hidden-items";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The git revision to compare the working tree with, such as the last release
    revision: String,
}

/// The published packages of one revision.
struct Release {
    /// What cargo-semver-checks does not see: packages, their features and their re-exports.
    names: BTreeSet<String>,
    /// Each library's rustdoc JSON.
    libraries: BTreeMap<String, PathBuf>,
}

pub(crate) fn run(Args { revision }: &Args) -> Result<()> {
    let root = workspace::root()?;
    let git = |args: &[&str]| workspace::output(Command::new("git").current_dir(&root).args(args));
    let commit = format!("{revision}^{{commit}}");
    let commit = git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])
        .with_context(|| format!("{revision:?} is no commit of this repository"))?;
    let checker = tools::semver_checks()?;
    let target = workspace::metadata(&root)?["target_directory"].as_str().map(PathBuf::from);
    let target = target.context("cargo named no target folder")?.join("semver");

    // Cargo tells the two apart by their files' times alone, so each is copied before its build.
    let scratch = tempfile::tempdir()?;
    let (old, new) = (scratch.path().join("old"), scratch.path().join("new"));
    git(&["clone", "--quiet", "--shared", "--no-checkout", ".", &old.to_string_lossy()])?;
    git(&["-C", &old.to_string_lossy(), "checkout", "--quiet", commit.trim_end()])?;
    let old = Release::document(&old, &target).with_context(|| format!("at {revision}"))?;
    let files = git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    for file in files.split('\0').filter(|file| root.join(file).is_file()) {
        let copy = new.join(file);
        fs::create_dir_all(copy.parent().unwrap_or(&new))?;
        fs::copy(root.join(file), &copy).with_context(|| format!("cannot copy {file}"))?;
    }
    let new = Release::document(&new, &target)?;

    let mut breaks: Vec<String> =
        old.names.difference(&new.names).map(|name| format!("{name} is gone")).collect();
    for (name, before) in &old.libraries {
        let Some(after) = new.libraries.get(name) else { continue };
        println!("==> {name}");
        // Whatever the version numbers say, no release may break an earlier one's users.
        let mut check = Command::new(&checker);
        check.args(["semver-checks", "--release-type=minor"]);
        check.arg("--baseline-rustdoc").arg(before).arg("--current-rustdoc").arg(after);
        if workspace::run(&mut check).is_err() {
            breaks.push(format!("{name} fails the checks above"));
        }
    }
    ensure!(breaks.is_empty(), "the API of {revision} is broken:\n  {}", breaks.join("\n  "));
    println!("\n{} libraries keep the API of {revision}", old.libraries.len());
    Ok(())
}

impl Release {
    fn document(tree: &Path, target: &Path) -> Result<Self> {
        let (metadata, docs) = (workspace::metadata(tree)?, target.join("doc"));
        if docs.exists() {
            fs::remove_dir_all(&docs)
                .with_context(|| format!("cannot clear {}", docs.display()))?;
        }
        workspace::run(
            (cargo().current_dir(tree))
                .args(["doc", "--workspace", "--lib", "--no-deps", "--locked"])
                .arg(workspace::ordinary_features(tree)?)
                .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTDOCFLAGS", RUSTDOC_FLAGS)])
                .env("CARGO_TARGET_DIR", target),
        )?;

        let mut release = Self { names: BTreeSet::new(), libraries: BTreeMap::new() };
        for package in workspace::published(&metadata) {
            let name = package["name"].as_str().context("a package has no name")?;
            let file = format!("{}.json", name.replace('-', "_"));
            let mut rustdoc = Value::Null;
            if let Ok(json) = fs::read(docs.join(&file)) {
                rustdoc = serde_json::from_slice(&json).with_context(|| format!("bad {file}"))?;
                fs::write(tree.join(&file), json)?;
                release.libraries.insert(name.to_owned(), tree.join(&file));
            }
            release.names.extend(names(name, package, &rustdoc));
        }
        Ok(release)
    }
}

fn names(name: &str, package: &Value, rustdoc: &Value) -> Vec<String> {
    let features = package["features"].as_object().into_iter().flat_map(|all| all.keys());
    let root = &rustdoc["index"][rustdoc["root"].to_string()]["inner"]["module"]["items"];
    let items = root.as_array().into_iter().flatten().map(|id| &rustdoc["index"][id.to_string()]);
    // An item may move between a module and the root without a change for its users.
    let exports = (items.filter(|item| item["visibility"] == "public"))
        .filter(|item| !item["attrs"].to_string().contains("doc(hidden)"))
        .filter_map(|item| item["inner"]["use"]["name"].as_str().or(item["name"].as_str()));
    std::iter::once(format!("package {name}"))
        .chain(features.map(|feature| format!("feature {feature} of {name}")))
        .chain(exports.map(|export| format!("{export} in {name}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_package_promises_its_features_and_what_its_root_shows() {
        let rustdoc = json!({"root": 0, "index": {
            "0": {"inner": {"module": {"items": [1, 2, 3, 4]}}},
            "1": {"visibility": "public", "inner": {"use": {"name": "Cluster"}}},
            "2": {"visibility": "public", "name": "metrics", "inner": {"module": {}}},
            "3": {"visibility": "crate", "name": "server"},
            "4": {"visibility": "public", "name": "internal", "attrs": [{"other": "#[doc(hidden)]"}]},
        }});
        assert_eq!(
            names("a", &json!({"features": {"otlp": []}}), &rustdoc),
            ["package a", "feature otlp of a", "Cluster in a", "metrics in a"]
        );
    }
}
