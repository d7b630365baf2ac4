//! Builds the Go program in `vcsim/` into the project's cache.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, process::Command};

use anyhow::{Context, Result, ensure};

const SOURCES: [(&str, &str); 7] = [
    ("go.mod", include_str!("../vcsim/go.mod")),
    ("go.sum", include_str!("../vcsim/go.sum")),
    ("main.go", include_str!("../vcsim/main.go")),
    ("front.go", include_str!("../vcsim/front.go")),
    ("tasks.go", include_str!("../vcsim/tasks.go")),
    ("control.go", include_str!("../vcsim/control.go")),
    ("inventory.go", include_str!("../vcsim/inventory.go")),
];

/// The program for these sources, which is built on first use.
pub(crate) fn locate() -> Result<PathBuf> {
    let setting = |name| env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let cache = setting("KUBE_MANAGER_CACHE")
        .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("kube-manager")))
        .or_else(|| Some(env::home_dir()?.join(".cache/kube-manager")))
        .context("there is no home directory; set KUBE_MANAGER_CACHE")?;
    let root = std::path::absolute(cache)?.join("programs");
    let mut hasher = DefaultHasher::new();
    SOURCES.hash(&mut hasher);
    let program = root.join(format!("vcsim-{:016x}", hasher.finish()));

    fs::create_dir_all(&root)?;
    let lock = File::create(root.join("vcsim.lock"))?;
    lock.lock()?;
    if !program.exists() {
        let sources = tempfile::tempdir_in(&root)?;
        SOURCES.iter().try_for_each(|(name, text)| fs::write(sources.path().join(name), text))?;
        let built = Command::new("go")
            .args(["build", "-buildvcs=false", "-o", "vcsim", "."])
            .envs([("CGO_ENABLED", "0"), ("GOWORK", "off")])
            .current_dir(&sources)
            .output()
            .context("cannot run go, which must be on the PATH")?;
        ensure!(built.status.success(), "go failed: {}", String::from_utf8_lossy(&built.stderr));
        fs::rename(sources.path().join("vcsim"), &program)?;
    }
    Ok(program)
}
