//! Plays Patroni, on port 8008 of a loopback address of its own.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube_manager_testkit::eventually;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};

pub(crate) struct Stub {
    pub(crate) ip: String,
    state: Arc<Mutex<State>>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct State {
    config: Value,
    /// `None` never responds.
    status: Option<u16>,
    requests: usize,
    patches: Vec<Value>,
}

/// Binds Patroni's port on an address that nobody else is using.
pub(crate) async fn listen() -> Result<TcpListener> {
    let ip =
        || format!("127.{}.{}.{}", fastrand::u8(1..255), fastrand::u8(..), fastrand::u8(1..255));
    eventually("a free address", async || Ok(TcpListener::bind((ip(), 8008)).await?)).await
}

impl Stub {
    pub(crate) async fn start(config: Value) -> Result<Self> {
        let listener = listen().await?;
        let ip = listener.local_addr()?.ip().to_string();
        let state = Arc::new(Mutex::new(State { config, status: Some(200), ..State::default() }));
        let (shared, mut server) = (state.clone(), JoinSet::new());
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let state = shared.clone();
                let service = service_fn(move |request| respond(state.clone(), request));
                connections
                    .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { ip, state, _server: server })
    }

    pub(crate) fn set_config(&self, config: Value) {
        self.state.lock().unwrap().config = config;
    }

    pub(crate) fn respond_with(&self, status: Option<u16>) {
        self.state.lock().unwrap().status = status;
    }

    pub(crate) fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }

    pub(crate) fn patches(&self) -> Vec<Value> {
        self.state.lock().unwrap().patches.clone()
    }

    pub(crate) async fn until(&self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        eventually(what, async || {
            ensure!(holds(self), "{} requests, with {:?}", self.requests(), self.patches());
            Ok(())
        })
        .await
    }

    pub(crate) async fn gets_patch(&self, patch: &Value) -> Result<()> {
        self.until(&patch.to_string(), |stub| stub.patches().last() == Some(patch)).await
    }
}

async fn respond(
    state: Arc<Mutex<State>>,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    assert_eq!(head.uri, "/config");
    assert_eq!(head.headers["content-type"], "application/json");
    let body = body.collect().await.unwrap().to_bytes();
    let (status, config) = {
        let mut state = state.lock().unwrap();
        state.requests += 1;
        if head.method == "PATCH" {
            let patch = serde_json::from_slice(&body).unwrap();
            json_patch::merge(&mut state.config, &patch);
            state.patches.push(patch);
        }
        (state.status, state.config.to_string())
    };
    let Some(status) = status else { return std::future::pending().await };
    Ok(Response::builder().status(status).body(config.into()).unwrap())
}
