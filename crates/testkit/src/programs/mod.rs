//! Finding or installing the servers.

mod conda;
mod download;
mod release;
mod version;

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use self::version::Version;
use crate::{Process, servers};

const ETCD: &str = "3.4.16";
const NAMES: [&str; 4] = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

/// Where etcd and the Kubernetes programs are.
#[derive(Clone, Debug)]
pub struct Programs {
    pub(crate) etcd: PathBuf,
    apiserver: PathBuf,
    controller_manager: PathBuf,
    kubectl: PathBuf,
    wanted: Option<Version>,
}

impl Programs {
    /// Finds the programs, and installs them first if need be. This blocks.
    ///
    /// The version of Kubernetes is `KUBE_MANAGER_KUBERNETES`, else 1.34.
    ///
    /// 1. The directory `KUBEBUILDER_ASSETS`, if that is set, unless another version was asked
    ///    for than it holds. It must hold etcd and kube-apiserver; the other two may be missing.
    /// 2. The cache: `KUBE_MANAGER_CACHE`, else `kube-manager` in
    ///    `XDG_CACHE_HOME` or `~/.cache`.
    /// 3. They are installed into the cache, with progress on standard error: from
    ///    `KUBE_MANAGER_MIRROR` if that is set, else from conda-forge if it has them and
    ///    micromamba, mamba or conda is on the `PATH`, else from the projects' own releases.
    ///
    /// Any number of processes may call this at once. A failed or interrupted
    /// installation leaves nothing that a later call would use.
    pub fn locate() -> Result<Self> {
        let wanted = setting("KUBE_MANAGER_KUBERNETES");
        let wanted = wanted.map(|text| Version::parse(&text.to_string_lossy())).transpose();
        Self::find(wanted.context("KUBE_MANAGER_KUBERNETES")?)
    }

    /// [`locate`](Self::locate) for a minor version of Kubernetes such as `1.30`, or a release
    /// such as `1.30.3`. The release that was first installed for a minor version stays in use.
    pub fn locate_version(kubernetes: &str) -> Result<Self> {
        Self::find(Some(Version::parse(kubernetes)?))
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
            let cached = Self::cached(self.wanted).context("cannot get a controller manager")?;
            self.controller_manager = cached.controller_manager;
        }
        ensure!(
            self.controller_manager.is_file(),
            "Kubernetes releases no kube-controller-manager for macOS; build one, and put it at {}",
            self.controller_manager.display()
        );
        Ok(self)
    }

    fn find(wanted: Option<Version>) -> Result<Self> {
        let Some(assets) = setting("KUBEBUILDER_ASSETS") else { return Self::cached(wanted) };
        let programs = Self::inside(&std::path::absolute(assets)?, wanted);
        for program in [&programs.etcd, &programs.apiserver] {
            ensure!(
                program.is_file(),
                "KUBEBUILDER_ASSETS is set, but there is no {}; correct it, or unset it to have \
                 the programs installed",
                program.display()
            );
        }
        match wanted {
            Some(version) if !programs.are(version)? => Self::cached(wanted),
            _ => Ok(programs),
        }
    }

    /// 1.30 serves watches in a way that logs each as ended when it begins. Later versions
    /// have that off again.
    pub(crate) fn audit_args(&self) -> Result<Option<String>> {
        let affected = self.are(Version::parse("1.30")?)?;
        Ok(affected.then(|| "--feature-gates=APIServingWithRoutine=false".to_owned()))
    }

    fn are(&self, version: Version) -> Result<bool> {
        // It says "Kubernetes v1.30.3", perhaps with a suffix.
        let said = Process::output(servers::command(&self.apiserver).arg("--version"))?;
        let mut found = said.split([' ', '-', '+']).filter_map(|word| Version::parse(word).ok());
        Ok(found.any(|release| version.includes(release)))
    }

    fn inside(dir: &Path, wanted: Option<Version>) -> Self {
        let [etcd, apiserver, controller_manager, kubectl] = NAMES.map(|name| dir.join(name));
        Self { etcd, apiserver, controller_manager, kubectl, wanted }
    }

    fn cached(wanted: Option<Version>) -> Result<Self> {
        let cache = setting("KUBE_MANAGER_CACHE")
            .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("kube-manager")))
            .or_else(|| Some(env::home_dir()?.join(".cache/kube-manager")))
            .context("there is no home directory; set KUBE_MANAGER_CACHE")?;
        let root = std::path::absolute(cache)?.join("programs");
        let platform = Platform::detect()?;
        let Platform { os, arch } = platform;
        let newest = Version::DEFAULT.any_patch();
        let version = match wanted.unwrap_or(newest) {
            version if version == newest && os == "linux" => Version::DEFAULT,
            version => version,
        };
        let etcd = if os == "linux" { format!("etcd-{ETCD}") } else { "envtest".to_owned() };
        let dir = root.join(format!("kubernetes-{version}-{etcd}-{os}-{arch}"));
        if !platform.is_complete(&dir) {
            install(&root, &dir, version, platform).with_context(|| {
                format!("cannot install etcd and Kubernetes {version} into {}", root.display())
            })?;
        }
        Ok(Self::inside(&dir, wanted))
    }
}

/// What the programs must run on.
#[derive(Clone, Copy, PartialEq)]
struct Platform {
    os: &'static str,
    arch: &'static str,
}

impl Platform {
    /// conda-forge has both etcd and Kubernetes for no other.
    const OF_CONDA: Self = Self { os: "linux", arch: "x86_64" };

    /// The machine's own word, since the programs need not share the test binary's target.
    fn detect() -> Result<Self> {
        let uname = Process::output(Command::new("uname").arg("-sm"))?;
        let (os, arch) = match uname.trim() {
            "Linux x86_64" => ("linux", "x86_64"),
            "Linux aarch64" => ("linux", "aarch64"),
            "Darwin x86_64" => ("macos", "x86_64"),
            "Darwin arm64" => ("macos", "aarch64"),
            other => bail!("there is no kube-apiserver to get for {other}; set KUBEBUILDER_ASSETS"),
        };
        Ok(Self { os, arch })
    }

    fn programs(self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().filter(move |name| self.os == "linux" || !name.ends_with("manager"))
    }

    fn is_complete(self, dir: &Path) -> bool {
        self.programs().all(|name| dir.join(name).is_file())
    }
}

fn install(root: &Path, dir: &Path, version: Version, platform: Platform) -> Result<()> {
    fs::create_dir_all(root)?;
    let lock = File::create(root.join("lock"))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        progress("waiting for another installation");
    }
    lock.lock().context("cannot lock the cache")?;
    if platform.is_complete(dir) {
        return Ok(());
    }
    // One name under the lock, so that what a killed installation left is cleared.
    let staging = root.join("staging");
    let _ = fs::remove_dir_all(&staging);
    let bin = staging.join("bin");
    let outcome = stage(&bin, version, platform).and_then(|()| {
        let _ = fs::remove_dir_all(dir);
        Ok(fs::rename(bin, dir)?)
    });
    let _ = fs::remove_dir_all(&staging);
    outcome.inspect(|()| progress(&format!("installed into {}", dir.display())))
}

/// Fills `bin` with every program in working order. Other files go beside it.
fn stage(bin: &Path, version: Version, platform: Platform) -> Result<()> {
    fs::create_dir_all(bin)?;
    let mirror = setting("KUBE_MANAGER_MIRROR").map(|url| url.to_string_lossy().into_owned());
    let root = download::root(mirror.as_deref())?;
    let arch = if platform.arch == "x86_64" { "amd64" } else { "arm64" };
    let from_releases = || match platform.os {
        "linux" => release::install_on_linux(root, version, arch, bin),
        _ => release::install_on_mac(root, version, arch, bin),
    };
    match conda::find().filter(|_| mirror.is_none() && platform == Platform::OF_CONDA) {
        // conda-forge has only some releases.
        Some(tool) => conda::install(&tool, version, bin).or_else(|first| {
            progress("that failed; trying the projects' own releases");
            from_releases().with_context(|| format!("{first:#}\nand then"))
        })?,
        None => from_releases()?,
    }
    for name in platform.programs() {
        let args: &[&str] =
            if name == "kubectl" { &["version", "--client"] } else { &["--version"] };
        Process::run(servers::command(&bin.join(name)).args(args))
            .with_context(|| format!("{name} does not run on this machine"))?;
    }
    Ok(())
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
