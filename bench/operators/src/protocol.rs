use std::borrow::Borrow;
use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::sync::mpsc;

use crate::{Settings, Widget};

const ECHO: &str = "bench.example.com/echo";
const REVISION: &str = "bench.example.com/revision";

/// Sends the harness one line: `ready`, `settled` or `clusters`.
pub fn say(line: &str) {
    println!("{line}");
}

/// Tells the harness when the expected work is done.
#[derive(Debug)]
pub struct Progress {
    pods: usize,
    pods_done: AtomicUsize,
    widgets_seen: Vec<AtomicBool>,
    widgets_done: AtomicUsize,
}

impl Progress {
    /// Expects the Pods and Widgets that `settings` counts.
    pub fn new(settings: &Settings) -> Self {
        Self {
            pods: settings.pods,
            pods_done: AtomicUsize::new(0),
            widgets_seen: (0..settings.widgets).map(|_| AtomicBool::new(false)).collect(),
            widgets_done: AtomicUsize::new(0),
        }
    }

    /// Says how many different Widgets have been reconciled.
    pub fn report(&self) {
        say(&format!("counted {}", self.widgets_done.load(Relaxed)));
    }

    /// Call in each reconcile of a Pod.
    pub fn pod(&self, pod: &Pod) {
        if self.pods_done.fetch_add(1, Relaxed) + 1 == self.pods {
            say("pods");
        }
        if let Some(word) = pod.annotations().get(ECHO) {
            say(&format!("echo {word}"));
        }
    }

    /// Call at the end of each reconcile of a Widget that succeeds.
    pub fn widget(&self, widget: &Widget) {
        let seen = self.widgets_seen.get(widget.spec.index);
        if seen.is_some_and(|seen| !seen.swap(true, Relaxed))
            && self.widgets_done.fetch_add(1, Relaxed) + 1 == self.widgets_seen.len()
        {
            say("widgets");
        }
    }
}

/// A line from the harness.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Memory is about to be read. Answer `settled`.
    Settle,
    /// Answer with [`Progress::report`].
    Count,
    /// Answer with [`report_reads`].
    Read {
        /// How often to walk the cache.
        rounds: usize,
    },
}

/// The harness's commands, from standard input.
#[derive(Debug)]
pub struct Commands(mpsc::UnboundedReceiver<std::io::Result<String>>);

impl Commands {
    /// Starts reading. Tokio's `stdin` would hold up the runtime's shutdown,
    /// so this uses a plain thread.
    pub fn from_stdin() -> Self {
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
        Self(lines)
    }

    /// The next command, or `None` at the end of the input.
    pub async fn next(&mut self) -> Result<Option<Command>> {
        let Some(line) = self.0.recv().await.transpose()? else { return Ok(None) };
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["settle"] => Ok(Some(Command::Settle)),
            ["count"] => Ok(Some(Command::Count)),
            ["read", rounds] => {
                let rounds = rounds.parse().context("read takes a number of rounds")?;
                Ok(Some(Command::Read { rounds }))
            }
            _ => bail!("unknown command {line:?}"),
        }
    }
}

/// Answers [`Command::Read`]. `keys` names every cached Pod, and `get` is one
/// typed cached read.
pub async fn report_reads<K, P: Borrow<Pod>>(
    mut keys: Vec<K>,
    rounds: usize,
    get: impl AsyncFn(&K) -> Result<P>,
) -> Result<()> {
    let (mut containers, mut revisions) = (0, 0);
    for key in &keys {
        let pod = get(key).await?;
        let pod: &Pod = pod.borrow();
        let statuses = pod.status.as_ref().and_then(|status| status.container_statuses.as_ref());
        containers += pod.spec.as_ref().map_or(0, |spec| spec.containers.len());
        containers += statuses.map_or(0, Vec::len);
        revisions += pod.annotations().get(REVISION).map_or(Ok(0), |text| text.parse::<usize>())?;
    }

    let mut spent = Duration::ZERO;
    for _ in 0..rounds {
        fastrand::shuffle(&mut keys);
        let start = Instant::now();
        for key in &keys {
            drop(black_box(get(key).await?));
        }
        spent += start.elapsed();
    }
    say(&format!("read {} {containers} {revisions} {}", keys.len(), spent.as_nanos()));
    Ok(())
}
