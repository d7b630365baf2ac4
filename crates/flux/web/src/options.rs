//! The settings of the web server.

use std::{collections::HashMap, fmt, net::SocketAddr, path::PathBuf, time::Duration};

use kube_manager_flux_controllers::lifecycle::Events;

/// Where the web server listens and where its configuration comes from.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) namespace: String,
    pub(crate) version: String,
    pub(crate) address: String,
    pub(crate) source: Source,
    pub(crate) stop_on_bad_file: bool,
    pub(crate) artifact_servers: HashMap<String, SocketAddr>,
    pub(crate) host_name: String,
    pub(crate) drain: Duration,
    pub(crate) events: Option<Events>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Defaults,
    File(PathBuf),
    Secret(String),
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

    /// Where to listen, as an [`Address`](kube_manager::flags::Address) is written. `0` turns the server off. Under a
    /// configuration without authentication, the server listens on that port of localhost instead.
    pub fn address(mut self, address: impl fmt::Display) -> Self {
        self.address = address.to_string();
        self
    }

    /// Reads the configuration from this file. Until it is valid the API responds with 503; later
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
