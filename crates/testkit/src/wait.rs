//! Waits whose failures say what was seen instead.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Calls `check` until it succeeds. After 60 s, fails with its last error.
///
/// Say what is still wrong with [`anyhow::ensure!`], or with
/// [`anyhow::Context::context`] on an `Option`:
///
/// ```no_run
/// # use anyhow::{Context, ensure};
/// # use k8s_openapi::api::core::v1::Pod;
/// # use kube_manager_testkit::eventually;
/// # async fn test(pods: kube::Api<Pod>) -> anyhow::Result<()> {
/// let pod = eventually("a single Pod", async || {
///     let mut found = pods.list(&Default::default()).await?.items;
///     ensure!(found.len() < 2, "there are {}", found.len());
///     found.pop().context("there is none")
/// })
/// .await?;
/// # Ok(()) }
/// ```
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(DEFAULT_TIMEOUT, what, check).await
}

/// [`eventually`] with another time limit.
pub async fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let mut deadline = Deadline::after(limit);
    loop {
        if let Some(value) = deadline.attempt(what, check()).await? {
            return Ok(value);
        }
    }
}

/// [`eventually_within`] for the kit's own futures, which must stay `Send`:
/// the compiler cannot prove that through an `AsyncFnMut`.
pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(
    limit: Duration,
    what: &str,
    check: impl Fn() -> F,
) -> Result<T> {
    let mut deadline = Deadline::after(limit);
    loop {
        if let Some(value) = deadline.attempt(what, check()).await? {
            return Ok(value);
        }
    }
}

/// Paces a polling loop: quick at first, then gently.
pub(crate) struct Deadline {
    start: Instant,
    limit: Duration,
    pause: Duration,
    last_error: Option<anyhow::Error>,
}

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit, pause: Duration::from_millis(5), last_error: None }
    }

    /// Sleeps before the next try; false when time is up.
    pub(crate) async fn pause(&mut self) -> bool {
        if self.start.elapsed() >= self.limit {
            return false;
        }
        sleep(self.pause).await;
        self.pause = (self.pause * 2).min(Duration::from_millis(100));
        true
    }

    /// One try and the pause after it. `None` asks for another.
    async fn attempt<T>(
        &mut self,
        what: &str,
        check: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        // Even the last try gets long enough to report something.
        let left = self.limit.saturating_sub(self.start.elapsed()).max(Duration::from_secs(5));
        match timeout(left, check).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => self.last_error = Some(error),
            Err(_) => {}
        }
        if self.pause().await {
            return Ok(None);
        }
        let cause = self.last_error.take().unwrap_or_else(|| anyhow!("the check never returned"));
        Err(anyhow!("waited {:?} for {what}: {cause:#}", self.limit))
    }
}
