//! Accepting HTTP connections, within limits, and closing them gracefully.

use std::{error::Error, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use hyper::{
    body::{Body, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use kube_manager_cluster::internal::Scope;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::tls::Acceptor;

/// For each listener. Further clients wait to be accepted.
const CONNECTION_LIMIT: usize = 1024;

pub(crate) type Handler<B> =
    Arc<dyn Fn(Request<Incoming>) -> BoxFuture<'static, Response<B>> + Send + Sync>;

/// What a listener allows each connection.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes in a request's headers.
    pub headers: u32,
    /// How long it is kept without a new request.
    pub idle: Duration,
    /// How long it then has for the requests under way.
    pub closing: Duration,
}

/// Serves plain HTTP/1.1 until it is dropped, or until `closing`: then it closes the port and
/// ends once the requests under way have their responses. `handler` has the calling task's fence.
pub async fn serve<B>(
    socket: TcpListener,
    limits: Limits,
    handler: impl Fn(Request<Incoming>) -> BoxFuture<'static, Response<B>> + Send + Sync + 'static,
    closing: CancellationToken,
) where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    Connections { tls: None, limits, handler: Arc::new(handler), closing }.accept(socket).await;
}

/// What the connections of one listener share.
pub(crate) struct Connections<B> {
    pub(crate) tls: Option<Acceptor>,
    pub(crate) limits: Limits,
    pub(crate) handler: Handler<B>,
    pub(crate) closing: CancellationToken,
}

impl<B> Connections<B>
where
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    /// See [`serve`].
    pub(crate) async fn accept(self, socket: TcpListener) {
        let (shared, mut open) = (Arc::new(self), JoinSet::new());
        let accepting = async {
            loop {
                while open.try_join_next().is_some() {}
                if open.len() >= CONNECTION_LIMIT {
                    open.join_next().await;
                }
                match socket.accept().await {
                    Ok((stream, _)) => {
                        _ = open.spawn(Scope::current().enter(shared.clone().open(stream)))
                    }
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(Duration::from_millis(200)).await;
                    }
                }
            }
        };
        shared.closing.run_until_cancelled(accepting).await;
        drop(socket);
        while open.join_next().await.is_some() {}
    }

    async fn open(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.converse(stream, false).await };
        match self.closing.run_until_cancelled(tls.accept(stream)).await {
            Some(Ok(stream)) => {
                let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                self.converse(stream, is_h2).await;
            }
            Some(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
            None => {}
        }
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin + 'static, is_h2: bool) {
        let Self { limits, handler, closing, .. } = self;
        let (asked, abandoned) = (Notify::new(), CancellationToken::new());
        // HTTP/2 responds on tasks of their own, which must not outlive the connection.
        let _abandon = abandoned.clone().drop_guard();
        let service = service_fn(|request| {
            asked.notify_one();
            let response = Scope::current().enter(handler(request));
            let response = abandoned.clone().run_until_cancelled_owned(response);
            response.map(|response| response.ok_or("the connection has ended"))
        });
        let http = auto::Builder::new(TokioExecutor::new());
        let mut http = if is_h2 { http.http2_only() } else { http.http1_only() };
        let mut http1 = http.http1();
        http1.timer(TokioTimer::new()).header_read_timeout(limits.idle);
        http1.max_buf_size(limits.headers as usize);
        http.http2().timer(TokioTimer::new()).max_header_list_size(limits.headers);

        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        let idle = async { while timeout(limits.idle, asked.notified()).await.is_ok() {} };
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = closing.cancelled() => {}
            () = idle => {}
        }
        connection.as_mut().graceful_shutdown();
        let _ = timeout(limits.closing, connection).await;
    }
}
