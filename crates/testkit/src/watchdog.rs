//! Clean-up that happens even when no destructor runs.
//!
//! A watchdog is a shell that blocks on a pipe which only this process can
//! write. The kernel closes the pipe however we die, and the shell then tidies
//! up. It leads a process group of its own, so Ctrl-C does not take it first.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::process::Pid;
use tempfile::TempDir;

/// Dropping a watchdog dismisses it without running its script.
#[derive(Debug)]
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Kills its own process group. A child joins that group before `exec`
    /// closes its copy of the pipe, so it is never unguarded.
    pub(crate) fn for_group() -> Result<Self> {
        Self::start("kill -s KILL 0", None)
    }

    fn start(script: &str, argument: Option<&Path>) -> Result<Self> {
        // An orphaned group with a frozen member is sent SIGHUP.
        let script = format!("trap '' HUP INT TERM; read -r _; {script}");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &script, "kube-manager-watchdog"]).args(argument).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        spawn(&mut command).map(Self).context("cannot run /bin/sh as a watchdog")
    }

    pub(crate) fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Spawns one child at a time: macOS marks a new pipe close-on-exec in a second
/// step, and a child that inherited a watchdog's pipe would keep it waiting.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _turn = SPAWNING.lock();
    command.spawn()
}

/// A private temporary directory that is removed on drop or after our death.
#[derive(Debug)]
pub(crate) struct Scratch {
    dir: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("kube-manager-test-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary directory")?;
        // Twice, because servers that are being killed may still add a file.
        let script = r#"rm -rf -- "$1"; sleep 2; rm -rf -- "$1""#;
        Ok(Self { _watchdog: Watchdog::start(script, Some(dir.path()))?, dir })
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.join(name);
        std::fs::write(&path, contents)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
