//! OpenID providers: a mock that signs whatever it is told to, and a real one.

use std::{collections::HashMap, fs, path::Path, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::{
    digest::{SHA256, digest},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use axum::{
    Form, Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use kube_manager_testkit::{Process, free_port};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::flux::merged;

/// The configuration of a server on `port` that signs users in at `issuer`.
pub(crate) fn config(port: u16, issuer: &str) -> Value {
    let client = json!({"provider": "OIDC", "clientID": "flux", "clientSecret": "a secret: with & signs+", "issuerURL": issuer});
    json!({"baseURL": format!("http://127.0.0.1:{port}"), "authentication": {"type": "OAuth2", "oauth2": client}})
}

pub(crate) struct Mock {
    pub(crate) url: String,
    pub(crate) state: Mutex<MockState>,
}

pub(crate) struct MockState {
    pub(crate) key: (String, EcdsaKeyPair),
    /// The ID token that each code or refresh token gives, once. A code is its PKCE challenge.
    pub(crate) grants: HashMap<String, String>,
    pub(crate) is_down: bool,
}

pub(crate) fn key(id: &str) -> Result<(String, EcdsaKeyPair)> {
    Ok((id.into(), EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?))
}

impl Mock {
    pub(crate) async fn start() -> Result<Arc<Self>> {
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let state = MockState { key: key("first")?, grants: HashMap::new(), is_down: false };
        let mock =
            Arc::new(Self { url: format!("http://{}", socket.local_addr()?), state: state.into() });
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/keys", get(keys))
            .route("/token", post(token));
        tokio::spawn(axum::serve(socket, routes.with_state(mock.clone())).into_future());
        Ok(mock)
    }

    /// A good token, but for these claims.
    pub(crate) fn token(&self, claims: Value) -> Result<String> {
        self.signed(&self.state.lock().key, claims)
    }

    pub(crate) fn signed(
        &self,
        (id, key): &(String, EcdsaKeyPair),
        claims: Value,
    ) -> Result<String> {
        let now = Timestamp::now().as_second();
        let good = json!({"iss": self.url, "aud": "flux", "sub": "1", "iat": now, "exp": now + 3600, "email": "dev@example.com"});
        let parts = [json!({"alg": "ES256", "kid": id}), merged(good, claims)];
        let content = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = key.sign(&SystemRandom::new(), content.as_bytes())?;
        Ok(format!("{content}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

async fn discovery(State(mock): State<Arc<Mock>>) -> Result<Json<Value>, StatusCode> {
    if mock.state.lock().is_down {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    let at = |path| format!("{}/{path}", mock.url);
    Ok(Json(json!({
        "issuer": mock.url, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
    })))
}

async fn keys(State(mock): State<Arc<Mock>>) -> Json<Value> {
    let (id, key) = &mock.state.lock().key;
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let (x, y) = (URL_SAFE_NO_PAD.encode(x), URL_SAFE_NO_PAD.encode(y));
    Json(json!({"keys": [{"kty": "EC", "crv": "P-256", "use": "sig", "kid": id, "x": x, "y": y}]}))
}

async fn token(
    State(mock): State<Arc<Mock>>,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut state = mock.state.lock();
    if state.is_down {
        return (StatusCode::SERVICE_UNAVAILABLE, Json(json!({})));
    }
    let challenge =
        form.get("code_verifier").map(|it| URL_SAFE_NO_PAD.encode(digest(&SHA256, it.as_bytes())));
    let grant = challenge.or(form.get("refresh_token").cloned()).unwrap_or_default();
    match state.grants.remove(&grant) {
        Some(id) => {
            let answer = json!({"access_token": "a", "token_type": "Bearer", "id_token": id, "refresh_token": format!("after-{grant}")});
            (StatusCode::OK, Json(answer))
        }
        None => (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))),
    }
}

/// Starts npm's oidc-provider for a server on `port`, and gives its URL.
pub(crate) async fn real(port: u16) -> Result<(Process, String)> {
    static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("oidc-provider");
    let install = async || {
        let source = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("tests/provider");
        fs::create_dir_all(&home)?;
        for file in ["package.json", "package-lock.json", "provider.js"] {
            fs::copy(source.join(file), home.join(file))?;
        }
        let mut npm = tokio::process::Command::new("npm");
        npm.args(["ci", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])
            .current_dir(&home);
        let output = npm.output().await.context("cannot run npm")?;
        ensure!(
            output.status.success(),
            "npm ci failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    };
    INSTALLED.get_or_try_init(install).await?;
    let (own, callback) = (free_port()?, format!("http://127.0.0.1:{port}/oauth2/callback"));
    let process = Process::spawn(
        Command::new("node").arg(home.join("provider.js")).args([own.to_string(), callback]),
    )?;
    process.wait_for_log("the provider listens").await?;
    Ok((process, format!("http://127.0.0.1:{own}")))
}
