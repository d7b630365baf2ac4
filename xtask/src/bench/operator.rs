//! A running operator, driven through the line protocol of `bench/README.md`.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout, timeout_at};

use super::{Contender, usage};

/// The longest that any one step may take.
const PATIENCE: Duration = Duration::from_secs(300);
/// An operator is done once it uses less than `QUIET_CPU` in `QUIET_WINDOW`.
const QUIET_WINDOW: Duration = Duration::from_millis(300);
const QUIET_CPU: Duration = Duration::from_millis(2);

/// Killed when dropped.
pub(super) struct Operator {
    pub(super) contender: Contender,
    pub(super) started: Instant,
    child: Child,
    pid: Pid,
    stdin: ChildStdin,
    lines: mpsc::UnboundedReceiver<Line>,
    /// Lines that came while another was awaited.
    early: Vec<Line>,
    log: NamedTempFile,
}

pub(super) struct Line {
    pub(super) text: String,
    pub(super) at: Instant,
}

impl Operator {
    pub(super) fn start(
        contender: Contender,
        program: &Path,
        kubeconfig: &Path,
        env: &[(&str, &str)],
    ) -> Result<Self> {
        let log = NamedTempFile::new()?;
        let started = Instant::now();
        // No GOGC, MALLOC_ARENA_MAX or proxy of the caller's reaches a contender.
        let mut child = Command::new(program)
            .env_clear()
            .env("KUBECONFIG", kubeconfig)
            .envs(env.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.reopen()?)
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (Some(pid), Some(stdin), Some(stdout)) = (pid, child.stdin.take(), child.stdout.take())
        else {
            bail!("{} started without its pipes", program.display());
        };
        let (sender, lines) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut stdout = BufReader::new(stdout).lines();
            while let Ok(Some(text)) = stdout.next_line().await
                && sender.send(Line { text, at: Instant::now() }).is_ok()
            {}
        });
        Ok(Self { contender, started, child, pid, stdin, lines, early: Vec::new(), log })
    }

    /// Waits for a line that begins with these words, which may have come already.
    pub(super) async fn expect(&mut self, words: &str) -> Result<Line> {
        let wanted = |line: &Line| {
            line.text
                .strip_prefix(words)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            if let Some(index) = self.early.iter().position(wanted) {
                return Ok(self.early.remove(index));
            }
            match timeout_at(deadline, self.lines.recv()).await {
                Ok(Some(line)) => self.early.push(line),
                Ok(None) => return Err(self.failure(&format!("ended before it said `{words}`"))),
                Err(_) => return Err(self.failure(&format!("did not say `{words}` in time"))),
            }
        }
    }

    /// Sends a command and waits for its response.
    pub(super) async fn ask(&mut self, command: &str, response: &str) -> Result<Line> {
        let sent = self.stdin.write_all(format!("{command}\n").as_bytes()).await;
        sent.map_err(|error| self.failure(&format!("did not take `{command}`: {error}")))?;
        self.expect(response).await
    }

    /// Waits for trailing work to end, and returns the CPU seconds used since the start.
    pub(super) async fn cpu_when_quiet(&self) -> Result<f64> {
        let deadline = Instant::now() + PATIENCE;
        let mut before = usage::cpu(self.pid)?;
        while Instant::now() < deadline {
            sleep(QUIET_WINDOW).await;
            let now = usage::cpu(self.pid)?;
            if now.saturating_sub(before) < QUIET_CPU {
                return Ok(now.as_secs_f64());
            }
            before = now;
        }
        Err(self.failure("never came to rest"))
    }

    /// Resident bytes, once the operator is at rest and has answered `settle`.
    pub(super) async fn steady_rss(&mut self) -> Result<f64> {
        self.cpu_when_quiet().await?;
        self.ask("settle", "settled").await?;
        usage::memory(self.pid, "VmRSS")
    }

    pub(super) fn peak_rss(&self) -> Result<f64> {
        usage::memory(self.pid, "VmHWM")
    }

    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        kill_process(self.pid, signal).with_context(|| format!("cannot signal {}", self.contender))
    }

    /// Sends SIGTERM and expects a clean exit.
    pub(super) async fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        match timeout(PATIENCE, self.child.wait()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(status) => Err(self.failure(&format!("ended with {}", status?))),
            Err(_) => Err(self.failure("ignored SIGTERM")),
        }
    }

    /// An error with the end of the operator's log.
    pub(super) fn failure(&self, what: &str) -> Error {
        let log = std::fs::read(self.log.path()).unwrap_or_default();
        let tail = String::from_utf8_lossy(&log[log.len().saturating_sub(4096)..]);
        anyhow!("{}", format!("the {} operator {what}\n{tail}", self.contender).trim_end())
    }
}
