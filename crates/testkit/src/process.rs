//! Child processes that cannot outlive the test.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::process::{self, Pid, WaitId, WaitIdOptions};

use crate::wait::{DEFAULT_TIMEOUT, Deadline};
use crate::watchdog::{self, Watchdog};

const TAIL_LINES: usize = 40;
const TAIL_BYTES: u64 = 64 * 1024;

/// A running program whose output is captured.
///
/// The program and its descendants are killed when this is dropped, and also
/// when the test process dies, however it dies. Only a descendant that leaves
/// the process group escapes. Unless the program has exited with success, dropping it prints
/// the end of its log, which the test harness shows if the test fails.
///
/// ```no_run
/// # use kube_manager_testkit::{ControlPlane, Process};
/// # use std::{process::Command, time::Duration};
/// # async fn test(plane: ControlPlane) -> anyhow::Result<()> {
/// let operator = Process::spawn(Command::new("my-operator").env("KUBECONFIG", plane.kubeconfig()))?
///     .with_timeout(Duration::from_secs(120));
/// operator.wait_for_log("started").await?;
/// operator.stop().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: File,
    timeout: Duration,
    quiet: bool,
    watchdog: Watchdog,
}

/// A signal for [`Process::signal`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGTERM`, which is how a Pod is asked to stop.
    Term,
    /// `SIGINT`, as from Ctrl-C.
    Int,
    /// `SIGHUP`.
    Hup,
    /// `SIGSTOP`: freezes the process.
    Stop,
    /// `SIGCONT`: thaws it.
    Cont,
    /// `SIGKILL`: a crash.
    Kill,
}

impl Process {
    /// Starts `command`, replacing its standard streams and its process group.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let program = Path::new(command.get_program()).to_owned();
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let log = tempfile::tempfile().context("cannot create a log file")?;
        let watchdog = Watchdog::for_group()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = watchdog::spawn(command.process_group(watchdog.group().as_raw_pid()))
            .with_context(|| format!("cannot run {}", program.display()))?;
        let child = Mutex::new(child);
        Ok(Self { name, child, log, timeout: DEFAULT_TIMEOUT, quiet: false, watchdog })
    }

    /// Sets how long the waits on this process last. The default is 60 s.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// Sends a signal. Fails, showing the log, if the process has already exited.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        // Held throughout, so that the id cannot be reaped and reused meanwhile.
        let mut child = self.child.lock();
        if let Some(status) = child.try_wait()? {
            bail!("cannot signal {}: it has exited ({status})\n{}", self.name, self.tail());
        }
        let signal = match signal {
            Signal::Term => process::Signal::TERM,
            Signal::Int => process::Signal::INT,
            Signal::Hup => process::Signal::HUP,
            Signal::Stop => process::Signal::STOP,
            Signal::Cont => process::Signal::CONT,
            Signal::Kill => process::Signal::KILL,
        };
        process::kill_process(Pid::from_child(&child), signal)
            .with_context(|| format!("cannot signal {}", self.name))
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    /// Waits for the process to end.
    pub async fn wait_exit(&self) -> Result<ExitStatus> {
        let mut deadline = Deadline::after(self.timeout);
        loop {
            if let Some(status) = self.exit_status() {
                return Ok(status);
            }
            if !deadline.pause().await {
                bail!("{} still runs after {:?}\n{}", self.name, self.timeout, self.tail());
            }
        }
    }

    /// Sends `SIGTERM`, and fails unless the process then exits with success.
    pub async fn stop(&self) -> Result<()> {
        self.signal(Signal::Term)?;
        let status = self.wait_exit().await?;
        anyhow::ensure!(status.success(), "{} ended with {status}\n{}", self.name, self.tail());
        Ok(())
    }

    /// Everything written to standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&self.read_from(0)).into_owned()
    }

    /// Returns the first line of the log that contains `text`, waiting for it
    /// if need be. Fails at once if the process ends without writing it.
    pub async fn wait_for_log(&self, text: &str) -> Result<String> {
        let mut deadline = Deadline::after(self.timeout);
        loop {
            let exited = self.exit_status();
            let log = self.log();
            // A running process may be halfway through its last line.
            let whole = if exited.is_some() { log.len() } else { log.rfind('\n').unwrap_or(0) };
            if let Some(line) = log[..whole].lines().find(|line| line.contains(text)) {
                return Ok(line.to_owned());
            }
            if let Some(status) = exited {
                bail!("{} exited ({status}) without logging {text:?}\n{}", self.name, self.tail());
            }
            if !deadline.pause().await {
                bail!("{} did not log {text:?} in {:?}\n{}", self.name, self.timeout, self.tail());
            }
        }
    }

    /// Prints nothing when dropped: outside a test, or for a log that would bury a failure.
    #[must_use]
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }

    /// Sends `SIGSTOP`, and blocks until every thread has stopped.
    pub(crate) fn freeze(&self) -> Result<()> {
        self.signal(Signal::Stop)?;
        let pid = Pid::from_child(&self.child.lock());
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        rustix::io::retry_on_intr(|| process::waitid(WaitId::Pid(pid), options))?;
        self.ensure_running()
    }

    pub(crate) fn ensure_running(&self) -> Result<()> {
        match self.exit_status() {
            Some(status) => bail!("{} exited ({status})\n{}", self.name, self.tail()),
            None => Ok(()),
        }
    }

    /// Runs `command` to its end, blocking, and fails with its log unless it succeeds.
    pub(crate) fn run(command: &mut Command) -> Result<()> {
        Self::output(command).map(drop)
    }

    /// Like [`run`](Self::run), and returns the log.
    pub(crate) fn output(command: &mut Command) -> Result<String> {
        let process = Self::spawn(command)?.quiet();
        let status = process.child.lock().wait()?;
        anyhow::ensure!(status.success(), "{} exited ({status})\n{}", process.name, process.tail());
        Ok(process.log())
    }

    pub(crate) fn tail(&self) -> String {
        let length = self.log.metadata().map_or(0, |metadata| metadata.len());
        let bytes = self.read_from(length.saturating_sub(TAIL_BYTES));
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        format!("--- end of the log of {} ---\n{tail}", self.name)
    }

    /// Reads by position, since the child shares this file's offset.
    fn read_from(&self, start: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut chunk = vec![0; 64 * 1024];
        while let Ok(count @ 1..) = self.log.read_at(&mut chunk, start + bytes.len() as u64) {
            bytes.extend_from_slice(&chunk[..count]);
        }
        bytes
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let succeeded = self.exit_status().is_some_and(|status| status.success());
        if !self.quiet && (!succeeded || std::thread::panicking()) {
            eprintln!("{}", self.tail());
        }
        let _ = process::kill_process_group(self.watchdog.group(), process::Signal::KILL);
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
    }
}
