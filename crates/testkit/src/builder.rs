//! Settings of a control plane.

/// Settings for a [`ControlPlane`](crate::ControlPlane).
///
/// ```no_run
/// # use kube_manager_testkit::ControlPlane;
/// # async fn test() -> anyhow::Result<()> {
/// let plane = ControlPlane::builder().garbage_collector().shared().await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ControlPlaneBuilder {
    pub(crate) garbage_collector: bool,
    pub(crate) audit: bool,
    pub(crate) apiserver_args: Vec<String>,
    pub(crate) shared: bool,
    pub(crate) kubernetes: Option<String>,
    pub(crate) etcd: Option<std::path::PathBuf>,
}

impl ControlPlaneBuilder {
    pub(crate) fn new() -> Self {
        Self {
            garbage_collector: false,
            audit: true,
            apiserver_args: Vec::new(),
            shared: false,
            kubernetes: None,
            etcd: None,
        }
    }

    /// Runs this Kubernetes: a minor version such as `1.30`, or a release such as `1.30.3`.
    /// The default is `KUBE_MANAGER_KUBERNETES`, else 1.34.
    pub fn kubernetes(mut self, version: impl Into<String>) -> Self {
        self.kubernetes = Some(version.into());
        self
    }

    /// Runs this program as etcd, in place of the kit's own.
    pub fn etcd(mut self, program: impl Into<std::path::PathBuf>) -> Self {
        self.etcd = Some(program.into());
        self
    }

    /// Also runs the controllers that delete dependents and empty deleted namespaces.
    pub fn garbage_collector(mut self) -> Self {
        self.garbage_collector = true;
        self
    }

    /// Whether to keep the log that [`ControlPlane::audit`](crate::ControlPlane::audit) reads. On by default.
    pub fn audit(mut self, enabled: bool) -> Self {
        self.audit = enabled;
        self
    }

    /// Adds an argument for kube-apiserver, after the kit's own.
    ///
    /// `--disable-admission-plugins=OwnerReferencesPermissionEnforcement` turns off the one
    /// plugin that the kit adds to the default set.
    pub fn apiserver_arg(mut self, arg: impl Into<String>) -> Self {
        self.apiserver_args.push(arg.into());
        self
    }
}
