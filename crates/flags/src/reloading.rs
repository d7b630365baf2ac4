//! Values that follow files.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::watch;

/// A value parsed from files, and parsed again when their contents change.
///
/// The files are polled, so the symlink swap by which the kubelet updates a mounted
/// Secret is seen like any write. After a bad read the last good value stays, and the
/// cause is logged once. Polling ends when the last clone is dropped.
///
/// ```no_run
/// # async fn example() -> anyhow::Result<()> {
/// use kube_manager_flags::WatchedFiles;
///
/// let mut token = WatchedFiles::new(["/var/run/secrets/token"])
///     .load(|[bytes]| Ok(str::from_utf8(bytes).or(Err("not UTF-8"))?.trim().to_owned()))
///     .await?;
/// let now = token.get();
/// let next = token.changed().await;
/// # Ok(()) }
/// ```
pub struct Reloading<T> {
    value: watch::Receiver<Arc<T>>,
    counts: Arc<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    reads: AtomicU64,
    errors: AtomicU64,
}

impl<T> Reloading<T> {
    /// The latest good value.
    pub fn get(&self) -> Arc<T> {
        self.value.borrow().clone()
    }

    /// Waits for a value newer than the one that this handle last waited for, or than
    /// the first. Cancel-safe.
    pub async fn changed(&mut self) -> Arc<T> {
        if self.value.changed().await.is_err() {
            // The runtime that polled is gone, so nothing will change.
            std::future::pending::<()>().await;
        }
        self.value.borrow_and_update().clone()
    }

    /// How often the files were read, the first time and failures included.
    pub fn reads(&self) -> u64 {
        self.counts.reads.load(Relaxed)
    }

    /// How many of those reads failed.
    pub fn errors(&self) -> u64 {
        self.counts.errors.load(Relaxed)
    }
}

impl<T> Clone for Reloading<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), counts: self.counts.clone() }
    }
}

impl<T> fmt::Debug for Reloading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reloading").field("counts", &self.counts).finish_non_exhaustive()
    }
}

/// The files behind a [`Reloading`] value, and how to poll them.
#[derive(Clone, Debug)]
#[must_use]
pub struct WatchedFiles<const N: usize> {
    paths: [PathBuf; N],
    period: Duration,
}

/// Of one file, as of a Secret.
const MAX_SIZE: usize = 1 << 20;

type Contents<const N: usize> = [Vec<u8>; N];

impl<const N: usize> WatchedFiles<N> {
    /// Files that make up one value, such as a certificate and its key. Each may have 1 MiB.
    pub fn new(paths: [impl Into<PathBuf>; N]) -> Self {
        Self { paths: paths.map(Into::into), period: Duration::from_secs(10) }
    }

    /// The time between reads: 10 s by default, and 1 ms at least.
    pub fn every(self, period: Duration) -> Self {
        Self { period: period.max(Duration::from_millis(1)), ..self }
    }

    /// Reads the files and starts to poll them on the current tokio runtime.
    ///
    /// `parse` gets the contents in the order of the paths, without any UTF-8 byte order
    /// mark. Its error is a fixed text because it is logged: parsers' own errors tend to
    /// quote their input, which is often secret.
    ///
    /// # Errors
    ///
    /// If a file is missing, unreadable or too large, or `parse` fails. The error names the file.
    pub async fn load<T, F>(self, parse: F) -> Result<Reloading<T>>
    where
        T: Send + Sync + 'static,
        F: Fn([&[u8]; N]) -> Result<T, &'static str> + Send + Sync + 'static,
    {
        let source = Arc::new(Source { files: self, parse });
        let (contents, value) = source.read(None).await?.context("a first read gave nothing")?;
        let (sender, value) = watch::channel(Arc::new(value));
        let counts = Arc::new(Counts { reads: 1.into(), errors: 0.into() });
        let reloading = Reloading { value, counts: counts.clone() };
        tokio::spawn(async move {
            tokio::select! {
                () = sender.closed() => {}
                () = source.poll(contents, &sender, &counts) => {}
            }
        });
        Ok(reloading)
    }

    fn names(&self) -> String {
        self.paths.each_ref().map(|path| path.display().to_string()).join(" and ")
    }

    /// The contents, unless they equal `known`. Two passes must agree on them, so that a
    /// swap between one file and the next does not pair an old half with a new one.
    fn read_if_changed(&self, known: Option<&Contents<N>>) -> Result<Option<Contents<N>>> {
        let mut previous = None;
        for _ in 0..5 {
            let mut contents: Contents<N> = std::array::from_fn(|_| Vec::new());
            for (path, bytes) in self.paths.iter().zip(&mut contents) {
                *bytes =
                    read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
            }
            if known == Some(&contents) {
                return Ok(None);
            }
            if previous.as_ref() == Some(&contents) {
                return Ok(previous);
            }
            previous = Some(contents);
        }
        bail!("cannot read {}: the contents keep changing", self.names())
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would block for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = crate::input::read(File::open(path)?, MAX_SIZE)?;
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..3);
    }
    Ok(bytes)
}

struct Source<F, const N: usize> {
    files: WatchedFiles<N>,
    parse: F,
}

impl<T, F, const N: usize> Source<F, N>
where
    T: Send + Sync + 'static,
    F: Fn([&[u8]; N]) -> Result<T, &'static str> + Send + Sync + 'static,
{
    async fn read(
        self: &Arc<Self>,
        known: Option<Arc<Contents<N>>>,
    ) -> Result<Option<(Arc<Contents<N>>, T)>> {
        let this = self.clone();
        let read = tokio::task::spawn_blocking(move || {
            let Some(contents) = this.files.read_if_changed(known.as_deref())? else {
                return Ok(None);
            };
            let value = (this.parse)(contents.each_ref().map(Vec::as_slice))
                .map_err(|cause| anyhow!("cannot use {}: {cause}", this.files.names()))?;
            Ok(Some((Arc::new(contents), value)))
        });
        read.await
            .map_err(|_| anyhow!("cannot use {}: parsing was cut short", self.files.names()))?
    }

    async fn poll(
        self: &Arc<Self>,
        mut known: Arc<Contents<N>>,
        sender: &watch::Sender<Arc<T>>,
        counts: &Counts,
    ) {
        let mut logged = None;
        loop {
            tokio::time::sleep(self.files.period).await;
            let outcome = self.read(Some(known.clone())).await;
            counts.reads.fetch_add(1, Relaxed);
            match outcome {
                Ok(Some((contents, value))) => {
                    (known, logged) = (contents, None);
                    sender.send_replace(Arc::new(value));
                    tracing::info!(files = self.files.names(), "reloaded");
                }
                Ok(None) => {
                    if logged.take().is_some() {
                        tracing::info!(
                            files = self.files.names(),
                            "the last good contents are back"
                        );
                    }
                }
                Err(error) => {
                    counts.errors.fetch_add(1, Relaxed);
                    let error = format!("{error:#}");
                    if logged.as_ref() != Some(&error) {
                        tracing::warn!(error, "keeping the last good value");
                        logged = Some(error);
                    }
                }
            }
        }
    }
}
