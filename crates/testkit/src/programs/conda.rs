//! Installing from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::version::Version;
use super::{ETCD, NAMES, progress};
use crate::Process;

pub(super) fn find() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    ["micromamba", "mamba", "conda"]
        .iter()
        .flat_map(|tool| env::split_paths(&path).map(move |dir| dir.join(tool)))
        .find(|candidate| candidate.is_file())
}

pub(super) fn install(tool: &Path, version: Version, bin: &Path) -> Result<()> {
    progress(&format!(
        "installing Kubernetes {version} and etcd {ETCD} from conda-forge with {}",
        tool.display()
    ));
    let prefix = bin.with_file_name("conda");
    let spec = if version.is_release() { format!("=={version}") } else { format!("={version}.*") };
    let mut create = Command::new(tool);
    create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    Process::run(create.arg(&prefix).args([
        format!("kubernetes-server{spec}"),
        format!("kubernetes-client{spec}"),
        format!("etcd=={ETCD}"),
    ]))?;
    // The programs are self-contained, so the rest of the environment can go.
    for name in NAMES {
        let source = (prefix.join("bin").join(name).canonicalize())
            .with_context(|| format!("the conda-forge packages have no {name}"))?;
        if fs::hard_link(&source, bin.join(name)).is_err() {
            Process::run(Command::new("cp").arg(source).arg(bin.join(name)))?;
        }
    }
    Ok(())
}
