//! Taking etcd's data back to an earlier time.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::watchdog::Scratch;
use crate::{ControlPlane, Process, Signal, http_get, servers};

/// etcd's data at one moment, for [`ControlPlane::restore`]. Its files go when it is dropped.
#[derive(Debug)]
pub struct Snapshot {
    dir: Scratch,
    origin: String,
}

impl ControlPlane {
    /// Takes a snapshot of etcd, with every write that has been answered.
    ///
    /// Requests wait for a moment, and no connection is closed.
    ///
    /// ```no_run
    /// # async fn test(plane: kube_manager_testkit::ControlPlane) -> anyhow::Result<()> {
    /// let snapshot = plane.snapshot().await?;
    /// plane.namespace("forgotten").await?;
    /// plane.restore(&snapshot).await?;
    /// # Ok(()) }
    /// ```
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = Snapshot { dir: Scratch::new()?, origin: self.url().to_owned() };
        // etcd may answer a write before it has logged it. This read queues behind the logging.
        http_get(&self.inner.ports.etcd_health()).await?;
        let (inner, target) = (self.inner.clone(), snapshot.dir.join("etcd"));
        let copied = tokio::task::spawn_blocking(move || {
            let etcd = inner.etcd.lock();
            let etcd = etcd.as_ref().context("etcd is not running")?;
            etcd.freeze()?;
            let copied = copy(&inner.dir.join("etcd"), &target);
            etcd.signal(Signal::Cont).and(copied)
        });
        copied.await?.context("cannot take a snapshot of etcd")?;
        Ok(snapshot)
    }

    /// Kills the servers, puts the snapshot's data back, and waits until the API server is ready
    /// at its old address.
    ///
    /// Resource versions go back too, as after `etcdutl snapshot restore` without
    /// `--bump-revision`. Users and tokens that were made after the snapshot are gone. A snapshot
    /// can be restored many times. A shared control plane refuses.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        ensure!(
            snapshot.origin == self.url(),
            "the snapshot is of the control plane at {}, not of this one",
            snapshot.origin
        );
        self.stop_apiserver().await?;
        let (inner, source) = (self.inner.clone(), snapshot.dir.join("etcd"));
        let replaced = tokio::task::spawn_blocking(move || {
            *inner.collector.lock() = Default::default();
            *inner.etcd.lock() = None;
            std::fs::remove_dir_all(inner.dir.join("etcd"))?;
            copy(&source, &inner.dir.join("etcd"))
        });
        replaced.await?.context("cannot restore the snapshot of etcd")?;

        let inner = &self.inner;
        let etcd = servers::start_etcd(inner.programs.etcd(), &inner.dir, &inner.ports).await?;
        *inner.etcd.lock() = Some(etcd);
        self.start_servers().await
    }
}

fn copy(source: &Path, target: &Path) -> Result<()> {
    Process::run(Command::new("cp").arg("-Rp").arg(source).arg(target))
}
