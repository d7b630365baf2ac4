//! Patroni's `/config`, over plain HTTP.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use kube_manager::Leadership;
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};

pub(crate) const PORT: u16 = 8008;
/// For a whole exchange, from connecting to the response's last byte.
const TIME_LIMIT: Duration = Duration::from_secs(4);
const MAX_BYTES: usize = 1 << 20;

pub(super) async fn get_config(ip: IpAddr) -> Result<Value> {
    let response = call(ip, Method::GET, Bytes::new(), None).await?;
    let config = serde_json::from_slice(&response).ok().filter(Value::is_object);
    config.with_context(|| format!("Patroni at {ip} responded to GET /config with no JSON object"))
}

pub(super) async fn patch_config(ip: IpAddr, patch: &Value, leader: &Leadership) -> Result<()> {
    call(ip, Method::PATCH, patch.to_string().into(), Some(leader)).await.map(drop)
}

/// No error quotes a response, since a configuration can hold credentials.
async fn call(
    ip: IpAddr,
    method: Method,
    body: Bytes,
    leader: Option<&Leadership>,
) -> Result<Bytes> {
    let address = SocketAddr::new(ip, PORT);
    let exchange = async {
        let request = Request::builder()
            .method(&method)
            .uri("/config")
            .header(header::HOST, address.to_string())
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::new(body))?;
        let stream = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        if let Some(leader) = leader {
            leader.check_for(format_args!("{method} /config of Patroni at {address}"))?;
        }
        let response = async move {
            let response = sender.send_request(request).await?;
            ensure!(response.status().is_success(), "it responded with {}", response.status());
            let body = Limited::new(response.into_body(), MAX_BYTES).collect().await;
            Ok(body.map_err(|cause| anyhow!("cannot read its response: {cause}"))?.to_bytes())
        };
        // The connection ends when the response is dropped, and its failure is the response's too.
        tokio::join!(response, connection).0
    };
    (timeout(TIME_LIMIT, exchange).await)
        .unwrap_or_else(|_| Err(anyhow!("no response within {TIME_LIMIT:?}")))
        .with_context(|| format!("cannot {method} /config of Patroni at {address}"))
}
