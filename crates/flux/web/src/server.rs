//! Connections: their limits, and the stop.

use std::{pin::pin, time::Duration};

use anyhow::{Result, anyhow};
use axum::Router;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// For reading a request, for answering it, and for waiting on the next.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// Further clients wait to be accepted.
const CONNECTION_LIMIT: usize = 1024;
/// Leaves room for ten session cookies.
const HEADER_LIMIT: usize = 128 << 10;

/// Serves until `stop`, then gives the requests under way `drain` to finish.
pub(crate) async fn serve(
    socket: TcpListener,
    router: Router,
    stop: impl Future<Output = ()>,
    drain: Duration,
) -> Result<()> {
    let (mut connections, closing) = (JoinSet::new(), CancellationToken::new());
    let accepting = async {
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= CONNECTION_LIMIT {
                connections.join_next().await;
            }
            match socket.accept().await {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, router.clone(), closing.clone()));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(200)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = stop => {}
    }
    drop(socket);
    closing.cancel();
    let finished = timeout(drain, async { while connections.join_next().await.is_some() {} }).await;
    finished.map_err(|_| anyhow!("{} web requests did not finish in {drain:?}", connections.len()))
}

async fn converse(stream: TcpStream, router: Router, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let asked = Notify::new();
    let service = service_fn(|request| {
        asked.notify_one();
        router.clone().oneshot(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(TIMEOUT)
            .max_buf_size(HEADER_LIMIT)
            .serve_connection(TokioIo::new(stream), service)
    );
    let idle = async { while timeout(TIMEOUT, asked.notified()).await.is_ok() {} };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = closing.cancelled() => {}
        () = idle => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(TIMEOUT, connection).await;
}
