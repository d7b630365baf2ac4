//! The three operators, and how each is built.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Contender {
    Ours,
    ControllerRuntime,
    KubeRs,
}

impl Contender {
    pub(super) const ALL: [Self; 3] = [Self::Ours, Self::ControllerRuntime, Self::KubeRs];

    /// Builds the operator optimised, with symbols and without debug information.
    pub(super) fn build(self) -> Result<PathBuf> {
        let name = format!("bench-{self}");
        if self == Self::ControllerRuntime {
            return build_with_go("controller-runtime");
        }
        let root = workspace::root()?;
        workspace::build(&root, &["--release", "--package", "bench-operators", "--bin", &name])
    }
}

/// Builds the Go module in this folder of `bench`.
pub(super) fn build_with_go(name: &str) -> Result<PathBuf> {
    let go =
        workspace::find_program("go").with_context(|| format!("{name} needs Go: install it"))?;
    let program = workspace::cache_dir()?.join("bench").join(format!("bench-{name}"));
    workspace::run(
        Command::new(go)
            .current_dir(workspace::root()?.join("bench").join(name))
            .env("CGO_ENABLED", "0")
            .args(["build", "-trimpath", "-ldflags=-w", "-o"])
            .arg(&program),
    )?;
    Ok(program)
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ours => "kube-manager",
            Self::ControllerRuntime => "controller-runtime",
            Self::KubeRs => "kube-rs",
        })
    }
}
