//! Ranges against Go's results, and the client against servers on loopback.

mod ranges;
mod repository;
mod transport;

use std::sync::{Arc, Mutex};

use crate::registry::http::{Client, Tls};
use axum::extract::Request;
use axum::response::Response;
use tokio::net::TcpListener;

/// A server that responds with a function, and remembers each request's target and credential.
struct Server {
    host: String,
    seen: Arc<Mutex<Vec<(String, String)>>>,
}

impl Server {
    /// `respond` gets the target with any body after it, the credential, and the server's host.
    async fn start(respond: impl Fn(&str, &str, &str) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let (seen, respond) = (Arc::new(Mutex::new(Vec::new())), Arc::new(respond));
        let server = Self { host: host.clone(), seen: seen.clone() };
        let app = axum::Router::new().fallback(async move |request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 1 << 20).await.unwrap();
            let target = format!("{} {}", head.uri, String::from_utf8_lossy(&body));
            let credential =
                head.headers.get("authorization").map_or("", |it| it.to_str().unwrap());
            seen.lock().unwrap().push((target.trim().to_owned(), credential.to_owned()));
            respond(target.trim(), credential, &host)
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        server
    }

    fn url(&self, path: &str) -> url::Url {
        format!("http://{}{path}", self.host).parse().unwrap()
    }

    fn seen(&self) -> Vec<(String, String)> {
        self.seen.lock().unwrap().clone()
    }
}

fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> Response {
    let head = Response::builder().status(status);
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    head.body(body.to_owned().into()).unwrap()
}

fn client() -> Client {
    Client::new("test", &Tls::default()).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: anyhow::Result<T>, cause: &str) {
    let error = format!("{:#}", outcome.unwrap_err());
    assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
}

pub(crate) fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
