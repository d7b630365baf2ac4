//! Connections: their limits, and the stop.

use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::Router;
use futures::FutureExt;
use kube_manager::internal::{self, Limits};
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// For reading a request, for answering it, and for waiting on the next.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// The headers have room for ten session cookies.
const LIMITS: Limits = Limits { headers: 128 << 10, idle: TIMEOUT, closing: TIMEOUT };

/// Serves until `stop`, then gives the requests under way `drain` to finish.
pub(crate) async fn serve(
    socket: TcpListener,
    router: Router,
    stop: impl Future<Output = ()>,
    drain: Duration,
) -> Result<()> {
    let answer = move |request| router.clone().oneshot(request).map(|Ok(answer)| answer).boxed();
    let closing = CancellationToken::new();
    let overdue = async {
        stop.await;
        closing.cancel();
        sleep(drain).await;
    };
    tokio::select! {
        biased;
        () = internal::serve(socket, LIMITS, answer, closing.clone()) => Ok(()),
        () = overdue => Err(anyhow!("web requests did not finish in {drain:?}")),
    }
}
