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
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::Redirect,
    routing::{get, post},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use kube_manager_testkit::{Process, User, free_port};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::flux::merged;

const SECRET: &str = "a secret: with & signs+";

/// The tests' users are ServiceAccounts, whose reserved names no claim can supply.
pub(crate) const AS_ACCOUNT: &str = "'system:serviceaccount:' + claims.sub";

/// The claim that [`AS_ACCOUNT`] makes this user of.
pub(crate) fn subject(user: &User) -> &str {
    user.name().trim_start_matches("system:serviceaccount:")
}

/// The configuration of a server on `port` that signs users in at `issuer`.
pub(crate) fn config(port: u16, issuer: &str) -> Value {
    let client = json!({"provider": "OIDC", "clientID": "flux", "clientSecret": SECRET, "issuerURL": issuer});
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
    /// The client is registered for `client_secret_post`, and not for `client_secret_basic`.
    pub(crate) wants_post: bool,
    /// Merged into the discovery document and into each response with tokens.
    pub(crate) quirks: Value,
    /// The claims of whoever comes to `/authorize`.
    pub(crate) visitor: Value,
    pub(crate) revoked: Vec<String>,
}

pub(crate) fn key(id: &str) -> Result<(String, EcdsaKeyPair)> {
    Ok((id.into(), EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?))
}

impl Mock {
    pub(crate) async fn start() -> Result<Arc<Self>> {
        let socket = TcpListener::bind("127.0.0.1:0").await?;
        let state = MockState {
            key: key("first")?,
            grants: HashMap::new(),
            is_down: false,
            wants_post: false,
            quirks: json!({}),
            visitor: json!({}),
            revoked: Vec::new(),
        };
        let mock =
            Arc::new(Self { url: format!("http://{}", socket.local_addr()?), state: state.into() });
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(discovery))
            .route("/keys", get(keys))
            .route("/authorize", get(authorize))
            .route("/revoke", post(revoke))
            .route("/token", post(token));
        tokio::spawn(axum::serve(socket, routes.with_state(mock.clone())).into_future());
        Ok(mock)
    }

    /// A good token, but for these claims.
    pub(crate) fn token(&self, claims: Value) -> Result<String> {
        self.signed(&self.state.lock().key, claims)
    }

    /// A good token, but for these fields of its header.
    pub(crate) fn with_header(&self, header: Value) -> Result<String> {
        self.sign(&self.state.lock().key, header, json!({}))
    }

    pub(crate) fn signed(&self, key: &(String, EcdsaKeyPair), claims: Value) -> Result<String> {
        self.sign(key, json!({"typ": "JWT"}), claims)
    }

    fn sign(
        &self,
        (id, key): &(String, EcdsaKeyPair),
        header: Value,
        claims: Value,
    ) -> Result<String> {
        let now = Timestamp::now().as_second();
        let good = json!({"iss": self.url, "aud": "flux", "sub": "1", "iat": now, "exp": now + 3600, "email": "dev@example.com"});
        let parts = [merged(json!({"alg": "ES256", "kid": id}), header), merged(good, claims)];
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
    let metadata = json!({
        "revocation_endpoint": at("revoke"), "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        "issuer": mock.url, "authorization_endpoint": at("authorize"), "token_endpoint": at("token"), "jwks_uri": at("keys"),
        "response_types_supported": ["code"], "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256", "HS256", "none"],
    });
    Ok(Json(merged(metadata, mock.state.lock().quirks.clone())))
}

async fn keys(State(mock): State<Arc<Mock>>) -> Json<Value> {
    let (id, key) = &mock.state.lock().key;
    let (x, y) = key.public_key().as_ref()[1..].split_at(32);
    let (x, y) = (URL_SAFE_NO_PAD.encode(x), URL_SAFE_NO_PAD.encode(y));
    Json(json!({"keys": [{"kty": "EC", "crv": "P-256", "use": "sig", "kid": id, "x": x, "y": y}]}))
}

async fn authorize(
    State(mock): State<Arc<Mock>>,
    Query(asked): Query<HashMap<String, String>>,
) -> Redirect {
    let claims = merged(mock.state.lock().visitor.clone(), json!({"nonce": asked["nonce"]}));
    let token = mock.token(claims).unwrap_or_default();
    mock.state.lock().grants.insert(asked["code_challenge"].clone(), token);
    Redirect::to(&format!("{}?code=c&state={}", asked["redirect_uri"], asked["state"]))
}

async fn revoke(
    State(mock): State<Arc<Mock>>,
    Form(form): Form<HashMap<String, String>>,
) -> StatusCode {
    let mut state = mock.state.lock();
    if state.is_down {
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    state.revoked.push(form["token"].clone());
    StatusCode::OK
}

async fn token(
    State(mock): State<Arc<Mock>>,
    headers: HeaderMap,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut state = mock.state.lock();
    if state.is_down {
        return (StatusCode::SERVICE_UNAVAILABLE, Json(json!({})));
    }
    let ways = (
        headers.contains_key("authorization"),
        form.get("client_secret").is_some_and(|it| it == SECRET),
    );
    if ways != (!state.wants_post, state.wants_post) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"})));
    }
    let challenge =
        form.get("code_verifier").map(|it| URL_SAFE_NO_PAD.encode(digest(&SHA256, it.as_bytes())));
    let grant = challenge.or(form.get("refresh_token").cloned()).unwrap_or_default();
    match state.grants.remove(&grant) {
        Some(id) => {
            let response = json!({"access_token": "a", "token_type": "Bearer", "id_token": id, "refresh_token": format!("after-{grant}")});
            (StatusCode::OK, Json(merged(response, state.quirks.clone())))
        }
        None => (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))),
    }
}

/// Starts npm's oidc-provider for a server on `port`, and gives its URL.
pub(crate) async fn real(port: u16) -> Result<(Process, String)> {
    let own = free_port()?;
    let url = format!("http://127.0.0.1:{own}");
    Ok((real_at(own, &url, &format!("http://127.0.0.1:{port}")).await?, url))
}

/// The same on `port`, where it is known as `url` and its client as `site`.
pub(crate) async fn real_at(port: u16, url: &str, site: &str) -> Result<Process> {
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
    let args = [port.to_string(), url.into(), format!("{site}/oauth2/callback")];
    let process = Process::spawn(Command::new("node").arg(home.join("provider.js")).args(args))?;
    process.wait_for_log("the provider listens").await?;
    Ok(process)
}
