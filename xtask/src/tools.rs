//! Cargo subcommands, installed into the cache on first use.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::workspace::{self, cargo, find_program};

pub(crate) fn deny() -> Result<PathBuf> {
    let conda = ["micromamba", "mamba", "conda"].into_iter().find_map(find_program);
    find_program("cargo-deny").map_or_else(|| installed("cargo-deny", "0.19.0", conda), Ok)
}

/// Never the one on the `PATH`, since each version reads the JSON of only a few rustdocs.
/// conda-forge has none.
pub(crate) fn semver_checks() -> Result<PathBuf> {
    installed("cargo-semver-checks", "0.51.0", None)
}

fn installed(name: &str, version: &str, conda: Option<PathBuf>) -> Result<PathBuf> {
    let prefix = workspace::cache_dir()?.join(format!("{name}-{version}"));
    let program = prefix.join("bin").join(format!("{name}{}", env::consts::EXE_SUFFIX));
    if program.is_file() {
        return Ok(program);
    }
    println!("installing {name} {version} into {}", prefix.display());
    if prefix.exists() {
        // conda refuses the remains of an interrupted installation.
        fs::remove_dir_all(&prefix)
            .with_context(|| format!("cannot clear {}", prefix.display()))?;
    }
    let outcome = match conda {
        Some(conda) => workspace::run(
            Command::new(conda)
                .args(["create", "--yes", "--quiet", "--override-channels", "-c", "conda-forge"])
                .arg("--prefix")
                .arg(&prefix)
                .arg(format!("{name}=={version}")),
        ),
        None => workspace::run(
            cargo()
                .args(["install", name, "--locked", "--version", version, "--root"])
                .arg(&prefix),
        ),
    };
    outcome.map(|()| program).with_context(|| format!("cannot install {name}"))
}
