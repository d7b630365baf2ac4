//! Where the configuration comes from.

use std::{convert::Infallible, future::pending, path::PathBuf};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api,
    runtime::{WatchStreamExt, watcher},
};
use kube_manager::names::is_dns_subdomain;
use tokio::{fs::File, io::AsyncReadExt};

use super::{Config, document::SIZE_LIMIT};
use crate::app::App;

const KEY: &str = "config.yaml";

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Defaults,
    File(PathBuf),
    Secret(String),
}

/// Puts in force what can be known at once.
pub(crate) async fn load_at_start(app: &App) -> Result<()> {
    match &app.options.source {
        Source::Defaults => app.configure(Config::default()),
        Source::File(path) => {
            let load = async {
                let mut bytes = Vec::new();
                File::open(path).await?.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).await?;
                app.configure(Config::parse(&bytes)?)
            };
            load.await.with_context(|| format!("bad web configuration {}", path.display()))
        }
        Source::Secret(name) => {
            ensure!(is_dns_subdomain(name), "{name:?} cannot be the web configuration's Secret");
            Ok(())
        }
    }
}

/// Puts each valid state of the Secret in force.
pub(crate) async fn follow(app: &App) -> Infallible {
    let Source::Secret(name) = &app.options.source else { return pending().await };
    let secret = format!("{}/{name}", app.options.namespace);
    tracing::info!(secret, "the web API answers once this Secret holds a valid {KEY}");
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
    pending().await
}
