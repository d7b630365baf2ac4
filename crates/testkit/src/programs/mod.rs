//! Finding or installing the servers.

mod conda;
mod release;

use std::env::{self, consts};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{Process, servers};

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "3.4.16";
const NAMES: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

/// Where etcd and the Kubernetes programs are.
#[derive(Clone, Debug)]
pub struct Programs {
    etcd: PathBuf,
    apiserver: PathBuf,
    controller_manager: PathBuf,
    kubectl: PathBuf,
}

impl Programs {
    /// Finds the programs, and installs them first if need be. This blocks.
    ///
    /// 1. The directory `KUBEBUILDER_ASSETS`, if that is set. It must hold etcd
    ///    and kube-apiserver; the other two may be missing.
    /// 2. The cache: `KUBE_MANAGER_CACHE`, else `kube-manager` in
    ///    `XDG_CACHE_HOME` or `~/.cache`.
    /// 3. Pinned versions are installed into the cache, with progress on standard
    ///    error: from `KUBE_MANAGER_MIRROR` if that is set, else from conda-forge
    ///    if micromamba, mamba or conda is on the `PATH`, else from the projects'
    ///    own releases.
    ///
    /// Any number of processes may call this at once. A failed or interrupted
    /// installation leaves nothing that a later call would use.
    pub fn locate() -> Result<Self> {
        let Some(assets) = setting("KUBEBUILDER_ASSETS") else { return Self::cached() };
        let programs = Self::inside(&std::path::absolute(assets)?);
        for program in [&programs.etcd, &programs.apiserver] {
            ensure!(
                program.is_file(),
                "KUBEBUILDER_ASSETS is set, but there is no {}; correct it, or unset it to have \
                 the programs installed",
                program.display()
            );
        }
        Ok(programs)
    }

    /// The path of `etcd`.
    pub fn etcd(&self) -> &Path {
        &self.etcd
    }

    /// The path of `kube-apiserver`.
    pub fn apiserver(&self) -> &Path {
        &self.apiserver
    }

    /// The path of `kube-controller-manager`.
    pub(crate) fn controller_manager(&self) -> &Path {
        &self.controller_manager
    }

    /// The path of `kubectl`.
    pub fn kubectl(&self) -> &Path {
        &self.kubectl
    }

    /// envtest's bundles have no controller manager, so ours fills the gap.
    pub(crate) fn with_controller_manager(mut self) -> Result<Self> {
        if !self.controller_manager.is_file() {
            let cached = Self::cached().context("KUBEBUILDER_ASSETS has no controller manager")?;
            self.controller_manager = cached.controller_manager;
        }
        Ok(self)
    }

    fn inside(dir: &Path) -> Self {
        let [etcd, apiserver, controller_manager, kubectl] = NAMES.map(|name| dir.join(name));
        Self { etcd, apiserver, controller_manager, kubectl }
    }

    fn cached() -> Result<Self> {
        let cache = setting("KUBE_MANAGER_CACHE")
            .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("kube-manager")))
            .or_else(|| Some(env::home_dir()?.join(".cache/kube-manager")))
            .context("there is no home directory; set KUBE_MANAGER_CACHE")?;
        let root = std::path::absolute(cache)?.join("programs");
        let dir = root.join(format!(
            "kubernetes-{KUBERNETES}-etcd-{ETCD}-{}-{}",
            consts::OS,
            consts::ARCH
        ));
        if !complete(&dir) {
            install(&root, &dir).with_context(|| {
                format!("cannot install etcd and Kubernetes into {}", root.display())
            })?;
        }
        Ok(Self::inside(&dir))
    }
}

fn complete(dir: &Path) -> bool {
    NAMES.iter().all(|name| dir.join(name).is_file())
}

fn install(root: &Path, dir: &Path) -> Result<()> {
    fs::create_dir_all(root)?;
    let lock = File::create(root.join("lock"))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        progress("waiting for another installation");
    }
    lock.lock().context("cannot lock the cache")?;
    if complete(dir) {
        return Ok(());
    }
    // One name under the lock, so that what a killed installation left is cleared.
    let staging = root.join("staging");
    let _ = fs::remove_dir_all(&staging);
    let outcome = stage(&staging).and_then(|bin| {
        let _ = fs::remove_dir_all(dir);
        Ok(fs::rename(bin, dir)?)
    });
    let _ = fs::remove_dir_all(&staging);
    outcome.inspect(|()| progress(&format!("installed into {}", dir.display())))
}

/// Returns a directory in `staging` with every program in working order.
fn stage(staging: &Path) -> Result<PathBuf> {
    let bin = staging.join("bin");
    fs::create_dir_all(&bin)?;
    let mirror = setting("KUBE_MANAGER_MIRROR");
    match (mirror, conda::find()) {
        (None, Some(tool)) => conda::install(&tool, staging, &bin)?,
        (mirror, _) => release::install(mirror.as_deref().and_then(Path::to_str), staging, &bin)?,
    }
    for name in NAMES {
        let args: &[&str] =
            if name == "kubectl" { &["version", "--client"] } else { &["--version"] };
        Process::run(servers::command(&bin.join(name)).args(args))
            .with_context(|| format!("{name} does not run on this machine"))?;
    }
    Ok(bin)
}

/// A variable's value without stray spaces. Empty means unset.
fn setting(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    let value = value.to_str().map_or_else(|| PathBuf::from(&value), |text| text.trim().into());
    (!value.as_os_str().is_empty()).then_some(value)
}

/// Goes past the test harness's capture, which would make a download look like a hang.
fn progress(message: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "kube-manager-testkit: {message}");
}
