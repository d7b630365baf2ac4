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
        let root = workspace::root()?;
        if self == Self::ControllerRuntime {
            let go = workspace::find_program("go").context(
                "the controller-runtime operator needs Go: install it, or choose other --contenders",
            )?;
            let program = workspace::cache_dir()?.join("bench").join(name);
            workspace::run(
                Command::new(go)
                    .current_dir(root.join("bench/controller-runtime"))
                    .env("CGO_ENABLED", "0")
                    .args(["build", "-trimpath", "-ldflags=-w", "-o"])
                    .arg(&program),
            )?;
            return Ok(program);
        }
        workspace::build(&root, &["--release", "--package", "bench-operators", "--bin", &name])
    }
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
