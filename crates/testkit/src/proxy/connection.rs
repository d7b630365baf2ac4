//! The proxy's side of each client connection.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::forward::Forwarder;
use super::state::{Admission, Shared, Switches};
use crate::ControlPlane;

pub(super) struct Server {
    tls: TlsAcceptor,
    forwarder: Forwarder,
    shared: Arc<Shared>,
}

impl Server {
    pub(super) fn new(plane: &ControlPlane, shared: Arc<Shared>) -> Result<Arc<Self>> {
        let certificate = plane.serving_certificate()?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut tls = rustls::ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(certificate.cert_pem().as_bytes())?],
                PrivateKeyDer::from_pem_slice(certificate.key_pem().as_bytes())?,
            )?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let forwarder = Forwarder::new(plane, provider, shared.clone())?;
        Ok(Arc::new(Self { tls: Arc::new(tls).into(), forwarder, shared }))
    }

    pub(super) async fn accept(self: Arc<Self>, listener: TcpListener) {
        for id in 1.. {
            let Ok((socket, _)) = listener.accept().await else {
                // Out of descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let switches = Switches::default();
            let mut state = self.shared.state.lock();
            match state.admission {
                Admission::Refuse => continue,
                Admission::BlackHole => switches.swallow.cancel(),
                Admission::Serve => {}
            }
            state.connections.insert(id, switches.clone());
            let server = self.clone();
            tokio::spawn(async move {
                switches.close.run_until_cancelled(server.run(id, socket, &switches)).await;
                server.shared.state.lock().connections.remove(&id);
            });
        }
    }

    async fn run(self: &Arc<Self>, id: u64, socket: TcpStream, switches: &Switches) -> Result<()> {
        socket.set_nodelay(true)?;
        // A second descriptor keeps the socket open, with not a byte said, when
        // TLS and HTTP are dropped from under a black-holed connection.
        let socket = socket.into_std()?;
        let spare = socket.try_clone()?;
        {
            let mut serving = pin!(self.serve(id, TcpStream::from_std(socket)?, switches));
            let guarded = poll_fn(|cx| {
                let _moving = self.shared.traffic.lock();
                if switches.close.is_cancelled() || switches.swallow.is_cancelled() {
                    return Poll::Ready(Ok(()));
                }
                serving.as_mut().poll(cx)
            });
            switches.swallow.run_until_cancelled(guarded).await;
        }
        if switches.swallow.is_cancelled() {
            tokio::io::copy(&mut TcpStream::from_std(spare)?, &mut tokio::io::sink()).await?;
        }
        Ok(())
    }

    async fn serve(
        self: &Arc<Self>,
        id: u64,
        socket: TcpStream,
        switches: &Switches,
    ) -> io::Result<()> {
        let stream = TokioIo::new(self.tls.accept(socket).await?);
        let (server, switches) = (self.clone(), switches.clone());
        let service = service_fn(move |request| {
            let (server, switches) = (server.clone(), switches.clone());
            async move { server.forwarder.handle(request, id, &switches).await }
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http2().max_concurrent_streams(1000);
        http.serve_connection(stream, service).await.map_err(io::Error::other)
    }
}
