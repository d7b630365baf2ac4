//! A server on loopback that answers with a function.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use anyhow::Result;
use axum::{extract::Request, response::Response, serve::Listener};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use http::{HeaderMap, Method};
use kube_manager_testkit::ControlPlane;
use parking_lot::Mutex;
use rustls::{pki_types::pem::PemObject, server::WebPkiClientVerifier};
use serde_json::Value;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use url::form_urlencoded;

#[derive(Clone, Debug)]
pub(crate) struct Asked {
    pub(crate) method: Method,
    /// Still escaped.
    pub(crate) path: String,
    pub(crate) body: String,
    /// Those of the query and of a form.
    fields: HashMap<String, String>,
    headers: HeaderMap,
}

impl Asked {
    pub(crate) fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |it| it)
    }

    pub(crate) fn number(&self, name: &str, default: usize) -> usize {
        self.field(name).parse().unwrap_or(default)
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |it| it.to_str().unwrap())
    }
}

type Fault = Box<dyn Fn(&Asked) -> Option<Response> + Send>;

pub(crate) struct Mock {
    pub(crate) url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    fault: Arc<Mutex<Fault>>,
}

impl Mock {
    pub(crate) async fn start(
        respond: impl Fn(&Asked) -> Response + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::serve("http", TcpListener::bind("127.0.0.1:0").await?, respond)
    }

    /// With a certificate from the control plane's authority. It demands one of its clients too.
    pub(crate) async fn with_mutual_tls(
        respond: impl Fn(&Asked) -> Response + Send + Sync + 'static,
    ) -> Result<Self> {
        let own = ControlPlane::shared().await?.serving_certificate()?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut roots = rustls::RootCertStore::empty();
        roots.add(PemObject::from_pem_slice(own.ca_pem().as_bytes())?)?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients.build()?)
            .with_single_cert(
                vec![PemObject::from_pem_slice(own.cert_pem().as_bytes())?],
                PemObject::from_pem_slice(own.key_pem().as_bytes())?,
            )?;
        let listener =
            TlsListener(TcpListener::bind("127.0.0.1:0").await?, Arc::new(config).into());
        Self::serve("https", listener, respond)
    }

    fn serve(
        scheme: &str,
        listener: impl Listener<Addr = SocketAddr>,
        respond: impl Fn(&Asked) -> Response + Send + Sync + 'static,
    ) -> Result<Self> {
        let url = format!("{scheme}://{}", listener.local_addr()?);
        let mock =
            Self { url, asked: Arc::default(), fault: Arc::new(Mutex::new(Box::new(|_| None))) };
        let (log, fault, respond) = (mock.asked.clone(), mock.fault.clone(), Arc::new(respond));
        let app = axum::Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
            let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            let fields = query
                .chain(form_urlencoded::parse(&body))
                .map(|(a, b)| (a.into(), b.into()))
                .collect();
            let asked = Asked {
                method: head.method,
                path: head.uri.path().into(),
                body: String::from_utf8_lossy(&body).into(),
                fields,
                headers: head.headers,
            };
            log.lock().push(asked.clone());
            fault.lock()(&asked).unwrap_or_else(|| respond(&asked))
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        Ok(mock)
    }

    /// From now on this answers first.
    pub(crate) fn interpose(&self, fault: impl Fn(&Asked) -> Option<Response> + Send + 'static) {
        *self.fault.lock() = Box::new(fault);
    }

    /// The requests since the last call.
    pub(crate) fn take(&self) -> Vec<Asked> {
        std::mem::take(&mut self.asked.lock())
    }
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// Headers without a value are left out.
pub(crate) fn reply(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Response {
    let headers = headers.iter().filter(|(_, value)| !value.is_empty());
    let head = headers.fold(Response::builder(), |head, (name, value)| head.header(*name, *value));
    head.status(status).body(body.to_string().into()).unwrap()
}

pub(crate) fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{username}:{password}")))
}

pub(crate) fn claims(jwt: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1).unwrap()).unwrap())
        .unwrap()
}

pub(crate) fn in_an_hour() -> jiff::Timestamp {
    jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)
}
