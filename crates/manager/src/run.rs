//! Runs managers until a signal or a future says to stop.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use crate::{Manager, lifecycle, overview::Overview, signals::Signals};

impl Manager {
    /// Runs until SIGINT or SIGTERM, and then stops gracefully. A second signal
    /// ends it at once, with an error.
    pub async fn run(self) -> Result<()> {
        Self::run_all([self]).await
    }

    /// Runs until `stop` ends, and then stops gracefully. It handles no signals.
    pub async fn run_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        supervise(vec![self], stop, drop).await
    }

    /// [Runs](Self::run) several managers, and stops them all when one fails.
    pub async fn run_all(managers: impl IntoIterator<Item = Self>) -> Result<()> {
        until_signalled(managers.into_iter().collect(), Signals::listen()?).await
    }

    /// The rest of a `main`: awaits `set_up`, [runs](Self::run_all) the manager, or the
    /// array of managers, that it gives, and logs an error. A signal during the set-up ends
    /// it with success.
    ///
    /// ```no_run
    /// # use kube_manager::{Cluster, Lease, Manager};
    /// #[tokio::main]
    /// async fn main() -> std::process::ExitCode {
    ///     Manager::launch(async {
    ///         let home = Cluster::infer().await?;
    ///         Ok(Manager::new("widgets").elect(Lease::new(&home, "widgets")))
    ///     })
    ///     .await
    /// }
    /// ```
    pub async fn launch<M: Into<Vec<Self>>>(set_up: impl Future<Output = Result<M>>) -> ExitCode {
        let run = async {
            let mut signals = Signals::listen()?;
            let managers = tokio::select! {
                biased;
                _ = signals.next() => return Ok(()),
                managers = set_up => managers?.into(),
            };
            until_signalled(managers, signals).await
        };
        match run.await {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                tracing::error!("{error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

async fn until_signalled(managers: Vec<Manager>, mut signals: Signals) -> Result<()> {
    let stop = CancellationToken::new();
    let impatient = async {
        let signal = signals.next().await;
        tracing::info!("stopping on {signal}");
        stop.cancel();
        signals.next().await
    };
    tokio::select! {
        outcome = supervise(managers, stop.cancelled(), drop) => outcome,
        signal = impatient => bail!("stopped at once by a second signal, {signal}"),
    }
}

pub(crate) async fn supervise(
    managers: Vec<Manager>,
    stop_asked: impl Future<Output = ()>,
    started: impl FnOnce(Vec<Arc<Overview>>),
) -> Result<()> {
    // Every manager's settings are checked before any of them sends a request.
    let (stop, mut prepared) = (CancellationToken::new(), Vec::new());
    for manager in managers {
        prepared.push(lifecycle::prepare(manager, &stop).await?);
    }
    started(prepared.iter().map(|manager| manager.overview.clone()).collect());
    let mut running = std::pin::pin!(futures::future::join_all(
        prepared.into_iter().map(|manager| manager.run(stop.clone()))
    ));
    let outcomes = tokio::select! {
        biased;
        () = stop_asked => {
            stop.cancel();
            running.await
        }
        outcomes = &mut running => outcomes,
    };
    outcomes.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_waits_for_a_signal_also_when_nothing_is_logged() {
        let running = tokio::spawn(Manager::new("quiet").run());
        assert!(tokio::time::timeout(Duration::from_secs(3600), running).await.is_err());
    }
}
