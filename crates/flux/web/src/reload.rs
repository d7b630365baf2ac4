//! Where the configuration comes from.

use std::{convert::Infallible, future::pending, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    runtime::{WatchStreamExt, watcher},
};
use kube_manager::{internal::input, names::is_dns_subdomain};
use tokio::time::sleep;

use crate::{
    app::App,
    config::{Config, SIZE_LIMIT},
    options::Source,
};

const KEY: &str = "config.yaml";
/// How often a file is read until it is valid.
const REREAD: Duration = Duration::from_secs(2);

/// Puts in force what can be known at once.
pub(crate) fn load_at_start(app: &App) -> Result<()> {
    match &app.options.config {
        Source::Defaults => app.configure(Config::defaults()?),
        Source::File(path) => match load(app, path) {
            Err(error) if !app.options.stop_on_bad_file => {
                tracing::error!("the web API responds with 503 until this is corrected: {error:#}");
                Ok(())
            }
            outcome => outcome,
        },
        Source::Secret(name) => {
            ensure!(is_dns_subdomain(name), "{name:?} cannot be the web configuration's Secret");
            Ok(())
        }
    }
}

fn load(app: &App, path: &Path) -> Result<()> {
    let load = || app.configure(Config::parse(input::read_file(path, SIZE_LIMIT)?.as_bytes())?);
    load().with_context(|| format!("bad web configuration {}", path.display()))
}

/// Puts in force the first valid state of a file, or each of a Secret.
pub(crate) async fn follow(app: &App) -> Infallible {
    match &app.options.config {
        Source::Defaults => {}
        Source::File(path) => {
            while app.site().is_err() {
                sleep(REREAD).await;
                if load(app, path).is_ok() {
                    tracing::info!("the web configuration is in force");
                }
            }
        }
        Source::Secret(name) => follow_secret(app, name).await,
    }
    pending().await
}

async fn follow_secret(app: &App, name: &str) {
    let secret = format!("{}/{name}", app.options.namespace);
    tracing::info!(secret, "the web API responds once this Secret holds a valid {KEY}");
    let api = Api::<Secret>::namespaced(app.cluster.client(), &app.options.namespace);
    let only = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut states = watcher(api, only).default_backoff().applied_objects().boxed();
    // A relist or a new label must not empty the users' caches.
    let mut last = None;
    while let Some(state) = states.next().await {
        let bytes = match state {
            Ok(state) => state.data.unwrap_or_default().remove(KEY).unwrap_or_default().0,
            Err(error) => {
                tracing::warn!(secret, "cannot watch the web configuration: {error}");
                continue;
            }
        };
        if last.as_ref() == Some(&bytes) {
            continue;
        }
        match Config::parse(&bytes).and_then(|config| app.configure(config)) {
            Ok(()) => tracing::info!(secret, "the web configuration is in force"),
            Err(error) => {
                tracing::error!(secret, "{KEY} is refused and changes nothing: {error:#}")
            }
        }
        last = Some(bytes);
    }
}
