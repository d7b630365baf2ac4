//! The routes, and the rules that hold for all of them.

use std::sync::Arc;

use axum::{
    Router,
    body::HttpBody,
    extract::{DefaultBodyLimit, Request},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::{any, get, post},
};
use tokio::time::timeout;
use tower_http::compression::{
    CompressionLayer, CompressionLevel, DefaultPredicate, Predicate, predicate::NotForContentType,
};

use crate::{
    api,
    app::App,
    failure::{Failure, Result},
    pages,
    reach::TIMEOUT,
    sign_in,
};

const BODY_LIMIT: usize = 1 << 20;

const ALWAYS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("x-xss-protection", "1; mode=block"),
    ("referrer-policy", "strict-origin-when-cross-origin"),
    ("permissions-policy", "geolocation=(), microphone=(), camera=()"),
    ("x-robots-tag", "noindex, nofollow"),
];

pub(crate) fn router(app: Arc<App>) -> Router {
    let unknown = any(async || Failure::not_found("no such API route"));
    let api = Router::new()
        .route("/api/v1/report", get(api::report))
        .route("/api/v1/resources", get(api::resources))
        .route("/api/v1/search", get(api::search))
        .route("/api/v1/events", get(api::events))
        .route("/api/v1/resource", get(api::resource))
        .route("/api/v1/favorites", post(api::favorites))
        .route("/api/v1/workload", get(api::workload))
        .route("/api/v1/workload/logs", get(api::logs))
        .route("/api/v1/workloads", get(api::applied).post(api::workloads))
        .route("/api/v1/workloads/search", get(api::search_applied))
        .route("/api/v1/inventory/objects", post(api::objects))
        .route("/api/v1/resource/action", post(api::resource_action))
        .route("/api/v1/workload/action", post(api::workload_action))
        .route("/api/v1/artifact/download", get(api::download))
        .route("/api/", unknown.clone())
        .route("/api/{*rest}", unknown)
        .route_layer(from_fn_with_state(app.clone(), sign_in::require_user));
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Precise(3))
        .compress_when(DefaultPredicate::new().and(NotForContentType::new(api::ARCHIVE)));
    api.route("/oauth2/authorize", get(sign_in::authorize))
        .route("/oauth2/callback", get(sign_in::callback))
        .route("/logout", post(sign_in::logout))
        .route("/assets/{*path}", get(pages::asset))
        .fallback(get(pages::application))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .layer(from_fn(frame))
        .layer(compression)
        .with_state(app)
}

/// Checks a request before any route sees it, and completes every response.
async fn frame(request: Request, next: Next) -> Response {
    let late = |_| Failure::new(StatusCode::GATEWAY_TIMEOUT, "the request took over 60 s");
    let mut response = match admit(&request) {
        Ok(()) => timeout(TIMEOUT, next.run(request)).await.map_err(late).into_response(),
        Err(failure) => failure.into_response(),
    };
    let headers = response.headers_mut();
    for (name, value) in ALWAYS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let uncached = HeaderValue::from_static("no-cache, no-store, must-revalidate");
    headers.entry(header::CACHE_CONTROL).or_insert(uncached);
    response
}

/// Refuses what another site could make a browser send.
fn admit(request: &Request) -> Result<()> {
    if request.method().is_safe() {
        return Ok(());
    }
    let site = request.headers().get("sec-fetch-site");
    if site.is_some_and(|site| site == "cross-site" || site == "same-site") {
        return Err(Failure::new(StatusCode::FORBIDDEN, "requests from other sites are refused"));
    }
    if !request.body().is_end_stream() && !is_json(request.headers()) {
        let message = "the body must be application/json";
        return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    Ok(())
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = value.and_then(|value| value.split(';').next());
    essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case("application/json"))
}
