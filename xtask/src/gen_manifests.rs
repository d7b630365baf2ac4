//! `cargo xtask gen-manifests`: the bases in `deploy/<binary>`, from each binary's wiring.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::generated::{Generated, list};
use crate::workspace;

const BINARIES: [&str; 5] =
    ["flux-manager", "mcs-manager", "postgreslet", "user-cluster-manager", "vsphere-manager"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is missing, differs or is left over
    #[arg(long)]
    check: bool,
    /// Run the binaries in this directory, and build none
    #[arg(long, value_name = "DIRECTORY")]
    binaries: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let root = workspace::root()?;
    let binaries = args.binaries.clone().map_or_else(|| build(&root), Ok)?;
    let generated = generate(&root, &binaries)?;
    if args.check { generated.check(&root) } else { generated.write(&root) }
}

pub(crate) fn check(root: &Path) -> Result<()> {
    generate(root, &build(root)?)?.check(root)
}

/// Gives the binaries' directory. With a test among the targets, cargo chooses the features as it
/// does for `cargo xtask test`, so the two share one build.
fn build(root: &Path) -> Result<PathBuf> {
    let features = workspace::ordinary_features(root)?;
    let mut args = vec!["--workspace", "--locked", &features, "--test", "deploy"];
    args.extend(BINARIES.iter().flat_map(|binary| ["--bin", binary]));
    workspace::run(workspace::cargo().current_dir(root).arg("build").args(args))?;
    let metadata = workspace::metadata(root)?;
    let target = metadata["target_directory"].as_str().context("cargo names no target folder")?;
    Ok(Path::new(target).join("debug"))
}

fn generate(root: &Path, binaries: &Path) -> Result<Generated> {
    let scratch = tempfile::tempdir()?;
    let (mut files, mut present) = (Vec::new(), Vec::new());
    for binary in BINARIES {
        let base = Path::new("deploy").join(binary);
        let image = format!("registry.example.com/{binary}:{}", env!("CARGO_PKG_VERSION"));
        workspace::run(
            Command::new(std::path::absolute(binaries.join(binary))?)
                // postgreslet would read replacements of its manifests from here.
                .current_dir(&scratch)
                .args(["manifests", "--shared-crds", "--image", &image, "--output"])
                .arg(&base),
        )?;
        for file in files_in(scratch.path(), &base)? {
            files.push((file.clone(), fs::read_to_string(scratch.path().join(file))?));
        }
        present.extend(files_in(root, &base)?);
    }
    Ok(Generated { command: "gen-manifests", what: "manifests", source: "wiring", files, present })
}

/// The YAML files below a folder, but for the CRDs.
fn files_in(root: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in list(root, folder)?.into_iter().filter(|it| !it.ends_with("crds")) {
        files.extend(files_in(root, &path)?);
        files.extend(path.extension().is_some_and(|end| end == "yaml").then_some(path));
    }
    Ok(files)
}
