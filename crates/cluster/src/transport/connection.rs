//! Connections to one server: HTTP/2 where offered, checked for life.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderValue, Request, Response, Uri, header};
use http_body::{Frame, SizeHint};
use hyper::body::Incoming;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream,
    builderstates::WantsProtocols1,
};
use hyper_util::{
    client::legacy::{
        self, Client,
        connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::client::ConfigExt;
use parking_lot::Mutex;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};

use super::tls;
use crate::{Error, Result, error::chain, fence::Fence};

/// A silent connection is given up after the sum of these two.
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(8);
/// Covers the TLS handshake too, which a black hole would stall for ever.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds what a list buffers ahead of the cache, and so the memory it leaves behind.
const STREAM_WINDOW: u32 = 512 << 10;
/// kube-apiserver allows 100 streams on a connection. hyper queues further requests instead of
/// opening another, and behind watches they would wait for minutes.
const WATCHES_PER_CONNECTION: u32 = 50;

/// To the server or to its proxy, which may have TLS of its own.
type Wire = MaybeHttpsStream<TokioIo<TcpStream>>;
type Dialer = BoxCloneSyncService<Uri, Wire, BoxError>;
type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<Wire>, BoxError>;
type Pooled = Client<Connector, Outgoing>;

/// A server reached with one version of the credentials.
pub(super) struct Link {
    pub(super) generation: u64,
    service: BoxCloneSyncService<Request<Outgoing>, Response<Incoming>, BoxError>,
    pool: Arc<Mutex<Connections>>,
}

/// The connections that new requests use.
struct Connections {
    connector: Connector,
    client: Pooled,
    /// Those that have ended count too, which costs no more than an occasional new connection.
    watches_started: u32,
}

impl Connections {
    fn new(connector: Connector) -> Self {
        Self { client: pooled(connector.clone()), connector, watches_started: 0 }
    }

    fn request(&mut self, request: Request<Outgoing>) -> legacy::ResponseFuture {
        if super::is_watch(request.uri()) {
            if self.watches_started == WATCHES_PER_CONNECTION {
                self.replace();
            }
            self.watches_started += 1;
        }
        self.client.request(request)
    }

    fn replace(&mut self) {
        *self = Self::new(self.connector.clone());
    }
}

/// A request that got no response.
pub(super) struct Failure {
    pub(super) message: String,
    /// No connection was made, so the server cannot have seen it.
    pub(super) unsent: bool,
    /// A connection broke under it.
    pub(super) interrupted: bool,
}

impl Link {
    pub(super) fn new(config: &kube::Config, generation: u64) -> Result<Self> {
        let setting = |cause: kube::Error| Error::config(chain(&cause));
        let tls = tls::client_config(config)?;

        let pool = Arc::new(Mutex::new(Connections::new(connector(config, tls.clone(), true)?)));
        // Exec and port-forward upgrade to WebSocket, which needs HTTP/1.1.
        let upgrades = pooled(connector(config, tls, false)?);
        let requests = pool.clone();
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(config.auth_layer().map_err(setting)?)
            .layer(config.extra_headers_layer().map_err(setting)?)
            .map_err(BoxError::from)
            .service_fn(move |request: Request<Outgoing>| {
                if request.headers().contains_key(header::UPGRADE) {
                    upgrades.request(request)
                } else {
                    requests.lock().request(request)
                }
            });
        Ok(Self { generation, service: BoxCloneSyncService::new(service), pool })
    }

    pub(super) async fn send(
        &self,
        request: Request<Outgoing>,
    ) -> Result<Response<Incoming>, Failure> {
        self.service.clone().oneshot(request).await.map_err(|cause| {
            let sent = cause.downcast_ref().is_some_and(|e: &legacy::Error| !e.is_connect());
            Failure { message: chain(&*cause), unsent: !sent, interrupted: sent }
        })
    }

    /// Later requests use new connections. Open streams keep theirs.
    pub(super) fn reconnect(&self) {
        self.pool.lock().replace();
    }
}

fn pooled(connector: Connector) -> Pooled {
    Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http2_keep_alive_while_idle(true)
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .build(connector)
}

fn connector(config: &kube::Config, tls: rustls::ClientConfig, http2: bool) -> Result<Connector> {
    let (builder, dialer) = (secured(config, tls.clone())?, dialer(config, tls)?);
    let https = if http2 {
        builder.enable_all_versions().wrap_connector(dialer)
    } else {
        builder.enable_http1().wrap_connector(dialer)
    };
    Ok(BoxCloneSyncService::new(service_fn(move |server: Uri| {
        tokio::time::timeout(CONNECT_TIMEOUT, https.clone().oneshot(server)).map(|outcome| {
            outcome
                .unwrap_or_else(|_| Err(format!("no connection within {CONNECT_TIMEOUT:?}").into()))
        })
    })))
}

fn secured(
    config: &kube::Config,
    tls: rustls::ClientConfig,
) -> Result<HttpsConnectorBuilder<WantsProtocols1>> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    let Some(name) = &config.tls_server_name else { return Ok(builder) };
    let name = ServerName::try_from(name.clone())
        .map_err(|_| Error::config(format!("tls-server-name {name:?} is not a host name")))?;
    Ok(builder.with_server_name_resolver(FixedServerNameResolver::new(name)))
}

fn dialer(config: &kube::Config, tls: rustls::ClientConfig) -> Result<Dialer> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // What HTTP/1.1 has in place of pings.
    tcp.set_keepalive(Some(PING_AFTER));
    tcp.set_keepalive_interval(Some(PING_TIMEOUT / 4));
    tcp.set_keepalive_retries(Some(4));
    let plain = tcp.clone().map_response(Wire::Http).map_err(BoxError::from);

    let Some(proxy) = &config.proxy_url else { return Ok(Dialer::new(plain)) };
    match proxy.scheme_str() {
        Some("http" | "https") => {
            // client-go verifies a proxy as it does the server.
            let wire = secured(config, tls)?.enable_http1().wrap_connector(tcp);
            let mut tunnel = Tunnel::new(proxy.clone(), wire);
            if let Some((user, password)) = login(proxy) {
                let basic = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
                tunnel = tunnel.with_auth(HeaderValue::try_from(basic).map_err(Error::config)?);
            }
            Ok(Dialer::new(tunnel.map_err(BoxError::from)))
        }
        Some("socks5" | "socks5h") => {
            let (host, port) = (proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(1080));
            let address = format!("socks5://{host}:{port}").parse().map_err(Error::config)?;
            let mut socks = SocksV5::new(address, tcp);
            if let Some((user, password)) = login(proxy) {
                socks = socks.with_auth(user, password);
            }
            Ok(Dialer::new(socks.map_response(Wire::Http).map_err(BoxError::from)))
        }
        _ => Err(Error::config("the proxy's URL must start with http://, https:// or socks5://")),
    }
}

/// The user and password in a URL.
pub(crate) fn login(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy();
    Some((decode(user).into_owned(), decode(password).into_owned()))
}

/// A request body that asks the fence once more as it goes onto the wire.
///
/// Connecting can take seconds, and a server acts on no write before it has the body.
pub(super) struct Outgoing {
    data: Bytes,
    fence: Option<Arc<Fence>>,
}

impl Outgoing {
    pub(super) fn new(data: Bytes, fence: Option<Arc<Fence>>) -> Self {
        Self { data, fence }
    }
}

impl http_body::Body for Outgoing {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        if self.data.is_empty() {
            return Poll::Ready(None);
        }
        let allowed = self.fence.as_deref().map_or(Ok(()), Fence::check);
        Poll::Ready(Some(allowed.map(|()| Frame::data(std::mem::take(&mut self.data)))))
    }

    fn is_end_stream(&self) -> bool {
        self.data.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.data.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_body_is_withheld_when_the_fence_closed_while_connecting() {
        let fence = Arc::new(Fence::default());
        let body = Outgoing::new("{}".into(), Some(fence.clone()));
        fence.close();
        assert_eq!(body.collect().await.unwrap_err().kind(), crate::ErrorKind::NotLeader);
    }
}
