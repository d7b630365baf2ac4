mod document;
mod kubeconfig;
mod proxy;

use std::{fmt, path::Path, time::Duration};

use http::{HeaderName, HeaderValue};

pub(crate) use self::kubeconfig::Trust;
use crate::{
    Error, Result,
    transport::{Settings, certificates},
};

/// Headers that the client sets itself.
const RESERVED_HEADERS: [&str; 11] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "host",
    "te",
    "transfer-encoding",
    "upgrade",
    "user-agent",
];

/// How to reach a cluster, and as whom. [`connect`](Self::connect) turns it into a [`Cluster`](crate::Cluster).
///
/// ```no_run
/// # use kube_manager_cluster::ClusterConfig;
/// # async fn example(ca: &[u8]) -> kube_manager_cluster::Result<()> {
/// let hub = ClusterConfig::for_server("https://hub.example.com")?
///     .name("hub")
///     .certificate_authority(ca)?
///     .token_file("/var/run/hub/token")
///     .rate_limit(20.0, 30)
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClusterConfig {
    pub(crate) name: String,
    pub(crate) settings: Settings,
    pub(crate) field_manager: Option<String>,
    pub(crate) earlier_managers: Vec<String>,
    /// A pool's member shares that of the pool's home.
    pub(crate) custody: Option<std::sync::Arc<crate::custody::Custody>>,
}

impl ClusterConfig {
    /// Finds the cluster as Go programs do: the files in `$KUBECONFIG`, else the
    /// Pod's service account, else `~/.kube/config`.
    pub fn infer() -> Result<Self> {
        Self::from_kubeconfig_or_infer("")
    }

    /// For a `--kubeconfig` flag: that file or, if the path is empty, [`infer`](Self::infer).
    pub fn from_kubeconfig_or_infer(path: impl AsRef<Path>) -> Result<Self> {
        let path = Some(path.as_ref()).filter(|path| !path.as_os_str().is_empty());
        kubeconfig::infer(path, &|name| std::env::var_os(name)).map(Self::from)
    }

    /// The current context of a kubeconfig file of at most 4 MiB.
    pub fn from_kubeconfig(path: impl AsRef<Path>) -> Result<Self> {
        kubeconfig::from_files(&[path.as_ref().to_owned()]).map(Self::from)
    }

    pub(crate) fn from_kubeconfig_bytes(bytes: &[u8], trust: Trust) -> Result<Self> {
        kubeconfig::from_bytes(bytes, trust).map(Self::from)
    }

    /// A server without credentials, verified against the system's roots.
    /// A URL without a scheme means `https`. `HTTPS_PROXY` and `NO_PROXY` apply.
    pub fn for_server(url: &str) -> Result<Self> {
        let url = url.trim();
        let url = if url.contains("://") { url.to_owned() } else { format!("https://{url}") };
        let url = url.parse().map_err(|cause| Error::config(format!("not a URL: {cause}")))?;
        let mut config = Self::from(kube::Config::new(url));
        config.settings.check_url()?;
        config.settings.kube.proxy_url = proxy::from_env(&config.settings.kube.cluster_url);
        Ok(config)
    }

    /// The cluster's name in errors, logs and metrics. The default is `default`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Verifies the server against these PEM certificates alone.
    pub fn certificate_authority(mut self, pem: &[u8]) -> Result<Self> {
        self.settings.kube.root_cert = Some(certificates(pem)?);
        self.settings.kube.root_cert_file = None;
        Ok(self)
    }

    /// Accepts any certificate from the server.
    pub fn insecure_skip_verify(mut self) -> Self {
        self.settings.kube.accept_invalid_certs = true;
        self
    }

    /// Authenticates with the bearer token in a file. The file is read again
    /// every 10 seconds, and at once when the server refuses the token.
    pub fn token_file(mut self, path: impl AsRef<Path>) -> Self {
        self.settings.kube.auth_info.token_file = Some(path.as_ref().display().to_string());
        self
    }

    /// Adds a header to every request. A name may repeat. Headers that the
    /// client sets itself, such as `Authorization`, are refused.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        // A malformed line may be all secret, so neither part is quoted.
        let name = HeaderName::try_from(name)
            .map_err(|_| Error::config("a header's name is empty or has a forbidden character"))?;
        if RESERVED_HEADERS.contains(&name.as_str()) {
            return Err(Error::config(format!("the client sets header {name} itself")));
        }
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| Error::config(format!("header {name} has a forbidden character")))?;
        value.set_sensitive(true);
        self.settings.kube.headers.push((name, value));
        Ok(self)
    }

    /// Allows `per_second` requests on average and `burst` at once. Watches
    /// and leader election are exempt. The default, or a rate of zero or less, is no limit.
    pub fn rate_limit(mut self, per_second: f32, burst: u32) -> Self {
        self.settings.rate_limit = (per_second > 0.0).then_some((per_second, burst));
        self
    }

    /// How long one request may take. The default is 60 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// How long a credential plugin may run before it is killed. The default is 30 seconds, or
    /// 5 minutes where the plugin may ask questions on a terminal.
    pub fn plugin_timeout(mut self, timeout: Duration) -> Self {
        self.settings.plugin_timeout = Some(timeout);
        self
    }

    /// The `User-Agent`. The default starts with the program's file name.
    pub fn user_agent(mut self, agent: impl Into<String>) -> Self {
        self.settings.user_agent = agent.into();
        self
    }

    /// The field manager of every write. The default is the name of the first manager that
    /// the cluster is given to, and until then the program's file name.
    ///
    /// Keep it stable: [`Cluster::apply`](crate::Cluster::apply) removes only fields that this manager owns.
    pub fn field_manager(mut self, name: impl Into<String>) -> Self {
        self.field_manager = Some(name.into());
        self
    }

    /// Names a field manager whose work we take over. [`Cluster::apply`](crate::Cluster::apply) treats
    /// its fields as ours, and moves their ownership with the first real change.
    pub fn succeeds(mut self, earlier_manager: impl Into<String>) -> Self {
        self.earlier_managers.push(earlier_manager.into());
        self
    }
}

impl From<kube::Config> for ClusterConfig {
    fn from(mut kube: kube::Config) -> Self {
        kubeconfig::unset_empty(&mut kube);
        let program = program_name();
        let user_agent = format!(
            "{program} ({}/{}) kube-manager/{}",
            std::env::consts::OS,
            std::env::consts::ARCH,
            env!("CARGO_PKG_VERSION"),
        );
        let timeout = Duration::from_secs(60);
        Self {
            name: "default".into(),
            settings: Settings {
                kube,
                user_agent,
                timeout,
                rate_limit: None,
                stats: Default::default(),
                plugin_timeout: None,
                plugin: None,
            },
            field_manager: None,
            custody: None,
            earlier_managers: Vec::new(),
        }
    }
}

impl fmt::Debug for ClusterConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterConfig").field("name", &self.name).finish_non_exhaustive()
    }
}

pub(crate) fn program_name() -> String {
    let program = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_graphic).take(100).collect();
    if name.is_empty() { "kube-manager".into() } else { name }
}
