//! The settings of the web server.

use std::{collections::HashMap, net::SocketAddr, path::PathBuf, time::Duration};

use kube_manager::flags::Address;
use kube_manager_flux_controllers::lifecycle::Events;

/// Where the web server listens and where its configuration comes from.
#[derive(Clone, Debug)]
pub struct Options {
    /// The namespace that Flux runs in.
    pub namespace: String,
    /// The manager's own version.
    pub version: String,
    /// Where to listen; port 9080 by default. Under a configuration without authentication, the
    /// server listens on that port of localhost instead.
    pub address: Address,
    /// Where the configuration is.
    pub config: Source,
    /// Whether a bad file stops the manager, as it should where the web server is all that runs.
    pub stop_on_bad_file: bool,
    /// Where to download the artifacts whose URL names a host. That may be on loopback: a
    /// forwarded port of source-controller, for a manager that runs outside the cluster.
    pub artifact_servers: HashMap<String, SocketAddr>,
    /// What the pages show as the user's name when there is no authentication.
    pub host_name: String,
    /// How long requests may take to finish at a stop; 10 s by default. Past it the manager
    /// ends with an error, provided that its own grace period is longer.
    pub drain: Duration,
    /// Where audit events go. By default they are only recorded in the cluster.
    pub events: Option<Events>,
}

/// Where the configuration is. Until it is valid the API responds with 503.
#[derive(Clone, Debug)]
pub enum Source {
    /// There is none, and so no authentication.
    Defaults,
    /// In this file. Later changes need a restart.
    File(PathBuf),
    /// Under the key `config.yaml` of this Secret in Flux's namespace, which is followed.
    Secret(String),
}

impl Options {
    /// With the defaults.
    pub fn new(namespace: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            version: version.into(),
            address: Address::new(None, 9080),
            config: Source::Defaults,
            stop_on_bad_file: false,
            artifact_servers: HashMap::new(),
            host_name: "flux-manager".into(),
            drain: Duration::from_secs(10),
            events: None,
        }
    }
}
