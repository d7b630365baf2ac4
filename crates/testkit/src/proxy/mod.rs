//! A proxy in front of the API server that fails on command.

mod body;
mod connection;
mod forward;
mod request;
mod rule;
mod state;
mod tap;
mod watch;

use std::fmt;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use kube::{Client, Config};
use tokio_util::sync::CancellationToken;

pub use self::request::ProxiedRequest;
pub use self::rule::{Fault, FaultBuilder};
use self::state::{Admission, Shared};
pub(crate) use self::tap::{Tap, Verdict, Write};
use crate::endpoint::{self, Endpoint};
use crate::{ControlPlane, User};

/// A TLS proxy for one control plane that injects faults and records requests.
///
/// It speaks HTTP/2 and HTTP/1.1, and passes bearer tokens on, so RBAC and the
/// audit log see the real user. Client certificates and upgraded connections
/// (exec, port forwarding) do not pass. It runs on a thread of its own until it
/// is dropped. While the API server is down, a request closes its connection.
///
/// A fault is in force when the call that sets it returns, and affects every
/// client of this proxy. Give each test its own.
///
/// ```no_run
/// # use kube_manager_testkit::{ControlPlane, FaultProxy, User};
/// # async fn test(plane: ControlPlane, operator: User) -> anyhow::Result<()> {
/// let proxy = FaultProxy::start(&plane)?;
/// let client = proxy.client(&operator);
///
/// let held = proxy.when().resource("configmaps").hold_events();
/// // The operator's cache is stale here.
/// held.lift();
///
/// let failing = proxy.when().user_agent("widgets").verb("patch").times(2).answer(500);
/// failing.wait_for_hits(2).await?;
/// # Ok(()) }
/// ```
pub struct FaultProxy {
    pub(crate) plane: ControlPlane,
    endpoint: Endpoint,
    shared: Arc<Shared>,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl FaultProxy {
    /// Starts a healthy proxy on a loopback port.
    pub fn start(plane: &ControlPlane) -> Result<Self> {
        Self::with_tap(plane, None)
    }

    pub(crate) fn with_tap(plane: &ControlPlane, tap: Option<Box<dyn Tap>>) -> Result<Self> {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot start a proxy")?;
        listener.set_nonblocking(true)?;
        let endpoint = Endpoint::new(listener.local_addr()?.port(), &plane.inner.authority)?;
        let (shared, stop) =
            (Arc::new(Shared { tap, ..Default::default() }), CancellationToken::new());
        let server = connection::Server::new(plane, shared.clone())?;

        let (report, started) = std::sync::mpsc::channel();
        let stopped = stop.clone();
        let thread =
            std::thread::Builder::new().name("fault-proxy".to_owned()).spawn(move || {
                let run = || {
                    let runtime =
                        tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                    runtime.block_on(async {
                        let listener = tokio::net::TcpListener::from_std(listener)?;
                        let _ = report.send(Ok(()));
                        stopped.run_until_cancelled(server.accept(listener)).await;
                        std::io::Result::Ok(())
                    })
                };
                let _ = report.send(run());
            })?;
        started.recv()?.context("cannot start a proxy")?;
        Ok(Self { plane: plane.clone(), endpoint, shared, stop, thread: Some(thread) })
    }

    /// The proxy's address, as `https://127.0.0.1:<port>`.
    pub fn url(&self) -> &str {
        &self.endpoint.url
    }

    /// The authority behind the proxy's certificate, which is the control plane's.
    pub fn ca_pem(&self) -> &str {
        self.plane.ca_pem()
    }

    /// Client settings for `user` through the proxy.
    ///
    /// kube's own retries are off in them, so that a test sees each fault.
    pub fn config(&self, user: &User) -> Config {
        let mut config = self.endpoint.config(user.token());
        config.default_retry = false;
        config
    }

    /// A new client with [`config`](Self::config), tied to the current runtime.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn client(&self, user: &User) -> Client {
        endpoint::client(self.config(user))
    }

    /// Writes a self-contained kubeconfig for `user` through the proxy. The file
    /// lasts as long as the control plane.
    pub fn kubeconfig(&self, user: &User) -> Result<PathBuf> {
        let name = format!("{}.kubeconfig", self.plane.unique("proxy"));
        self.plane.inner.dir.write(&name, &self.endpoint.kubeconfig(user.token()))
    }

    /// Closes every open connection, black-holed ones too. New ones are unaffected.
    pub fn cut(&self) {
        self.shared.cut();
    }

    /// Closes each new connection before its TLS handshake, until
    /// [`heal`](Self::heal). Open ones go on; add [`cut`](Self::cut) for an outage.
    pub fn refuse(&self) {
        self.shared.state.lock().admission = Admission::Refuse;
    }

    /// Makes every open connection swallow all bytes, HTTP/2 pings included, and
    /// stay open. Such a connection never recovers. New ones are unaffected.
    pub fn black_hole(&self) {
        self.shared.black_hole();
    }

    /// Like [`black_hole`](Self::black_hole), and also for each new connection
    /// until [`heal`](Self::heal).
    pub fn black_hole_all(&self) {
        self.shared.state.lock().admission = Admission::BlackHole;
        self.shared.black_hole();
    }

    /// Begins a fault for certain requests. It matches all until you narrow it.
    pub fn when(&self) -> FaultBuilder {
        FaultBuilder::new(self.shared.clone(), self.plane.timeout)
    }

    /// Lifts every [`Fault`] and serves new connections again.
    pub fn heal(&self) {
        self.shared.state.lock().admission = Admission::Serve;
        self.shared.lift(|_| true);
    }

    /// Whether any watch has events that are held back.
    pub(crate) fn holds_events(&self) -> bool {
        self.shared.state.lock().watches.values().any(|watch| watch.is_behind)
    }

    /// Delivers the events that are held back now. Later ones are held again.
    pub(crate) fn flush_events(&self) {
        self.shared.flushes.fetch_add(1, Ordering::SeqCst);
        self.shared.lifted.notify_waiters();
    }

    /// The requests that have arrived, oldest first, up to the latest 100,000.
    pub fn requests(&self) -> Vec<ProxiedRequest> {
        self.shared.state.lock().requests.iter().map(|request| (**request).clone()).collect()
    }

    /// The watches that the server has accepted and that are still open.
    pub fn open_watches(&self) -> Vec<ProxiedRequest> {
        self.shared.state.lock().watches.values().map(|watch| (*watch.request).clone()).collect()
    }

    /// How many client connections are open, black-holed ones included.
    pub fn open_connections(&self) -> usize {
        self.shared.state.lock().connections.len()
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for FaultProxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FaultProxy").field("url", &self.url()).finish_non_exhaustive()
    }
}
