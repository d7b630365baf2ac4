//! The web interface of flux-manager: its pages, their API, and sign-in.
//!
//! ```no_run
//! # use kube_manager::{Cluster, Manager};
//! # async fn example() -> anyhow::Result<()> {
//! use kube_manager_flux_web::{Options, add};
//!
//! let cluster = Cluster::infer().await?;
//! let options = Options::new("flux-system", "v1.0.0").config_secret("flux-web");
//! add(Manager::new("flux-web"), &cluster, options).run().await
//! # }
//! ```
//!
//! ```text
//! server ─▶ routes ─┬─▶ pages
//!                   └─▶ auth ─▶ User ─▶ api ─┬─▶ Store, as the user
//!                        ▲                   └─▶ snapshot, cut to the user's namespaces
//!                      config
//! ```

mod api;
mod app;
mod auth;
mod config;
mod failure;
mod kinds;
mod pages;
mod routes;
mod server;
mod snapshot;
mod store;
mod user;

use std::{collections::HashMap, fmt, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use kube_manager::{Cluster, Manager, Task, TaskContext, flags::Address};
use kube_manager_flux_controllers::lifecycle::Events;

use crate::{app::App, config::Source};

/// Where the web server listens and where its configuration comes from.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    namespace: String,
    version: String,
    address: String,
    source: Source,
    stop_on_bad_file: bool,
    artifact_servers: HashMap<String, SocketAddr>,
    host_name: String,
    drain: Duration,
    events: Option<Events>,
}

impl Options {
    /// Port 9080, without authentication and so on localhost. `namespace` is the one that
    /// Flux runs in, and `version` is the manager's own.
    pub fn new(namespace: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            version: version.into(),
            address: ":9080".into(),
            source: Source::Defaults,
            stop_on_bad_file: false,
            artifact_servers: HashMap::new(),
            host_name: "flux-manager".into(),
            drain: Duration::from_secs(10),
            events: None,
        }
    }

    /// Where to listen, as an [`Address`] is written. `0` turns the server off. Under a
    /// configuration without authentication, the server listens on that port of localhost instead.
    pub fn address(mut self, address: impl fmt::Display) -> Self {
        self.address = address.to_string();
        self
    }

    /// Reads the configuration from this file. Until it is valid the API answers 503; later
    /// changes need a restart.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.source = Source::File(path.into());
        self
    }

    /// Whether a bad file stops the manager, as it should where the web server is all that runs.
    pub fn stop_on_bad_file(mut self, stop: bool) -> Self {
        self.stop_on_bad_file = stop;
        self
    }

    /// Downloads the artifacts whose URL names `host` from `address`, which may be on loopback:
    /// a forwarded port of source-controller, for a manager that runs outside the cluster.
    pub fn artifact_server(mut self, host: impl Into<String>, address: SocketAddr) -> Self {
        self.artifact_servers.insert(host.into(), address);
        self
    }

    /// Follows the key `config.yaml` of this Secret in Flux's namespace.
    pub fn config_secret(mut self, name: impl Into<String>) -> Self {
        self.source = Source::Secret(name.into());
        self
    }

    /// What the pages show as the user's name when there is no authentication.
    pub fn host_name(mut self, name: impl Into<String>) -> Self {
        self.host_name = name.into();
        self
    }

    /// How long requests may take to finish at a stop; 10 s by default. Past it the manager
    /// ends with an error, provided that its own grace period is longer.
    pub fn drain(mut self, limit: Duration) -> Self {
        self.drain = limit;
        self
    }

    /// Where audit events go. By default they are only recorded in the cluster.
    pub fn events(mut self, events: &Events) -> Self {
        self.events = Some(events.clone());
        self
    }
}

/// Adds the web server, as a task named `web` on every replica.
///
/// `cluster` must not be limited to a namespace. With authentication, its identity must be
/// allowed to impersonate the users and their groups, and with OIDC to get, create and patch
/// the Secret `flux-web-sign-outs` in Flux's namespace.
pub fn add(manager: Manager, cluster: &Cluster, options: Options) -> Manager {
    let limited = "the web server needs a cluster that is not limited to a namespace";
    let (manager, cluster) =
        (manager.require(cluster.namespace().is_none(), limited), cluster.clone());
    manager.add(Task::every_replica("web", |cx| run(cluster, options, cx)))
}

async fn run(cluster: Cluster, options: Options, cx: TaskContext) -> Result<()> {
    let address: Address = (options.address.parse())
        .with_context(|| format!("bad web server address {:?}", options.address))?;
    if address.is_off() {
        return Ok(());
    }
    let app = Arc::new(App::new(cx.bind(&cluster), options));
    config::load_at_start(&app).await?;
    tokio::select! {
        outcome = server::serve(&app, &address, &cx) => outcome,
        never = config::follow(&app) => match never {},
        never = snapshot::keep_fresh(&app) => match never {},
        never = auth::keep_discovering(&app) => match never {},
        never = auth::keep_signing_out(&app) => match never {},
    }
}
