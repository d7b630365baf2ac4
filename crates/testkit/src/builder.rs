//! Settings of a control plane, and its start.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use crate::{ControlPlane, Programs};

/// Settings for a [`ControlPlane`].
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
    kubernetes: Option<String>,
}

impl ControlPlaneBuilder {
    pub(crate) fn new() -> Self {
        Self {
            garbage_collector: false,
            audit: true,
            apiserver_args: Vec::new(),
            shared: false,
            kubernetes: None,
        }
    }

    /// Runs this Kubernetes: a minor version such as `1.30`, or a release such as `1.30.3`.
    /// The default is `KUBE_MANAGER_KUBERNETES`, else 1.34.
    pub fn kubernetes(mut self, version: impl Into<String>) -> Self {
        self.kubernetes = Some(version.into());
        self
    }

    /// Also runs the controllers that delete dependents and empty deleted namespaces.
    pub fn garbage_collector(mut self) -> Self {
        self.garbage_collector = true;
        self
    }

    /// Whether to keep the log that [`ControlPlane::audit`] reads. On by default.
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

    /// Starts a control plane of its own and waits until it is ready.
    pub async fn start(mut self) -> Result<ControlPlane> {
        // More start-ups than cores only make each other miss internal deadlines.
        static STARTING: LazyLock<Semaphore> = LazyLock::new(|| {
            Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from))
        });
        let (collector, version) = (self.garbage_collector, self.kubernetes.clone());
        let (audit_args, programs) = tokio::task::spawn_blocking(move || {
            let programs =
                version.as_deref().map_or_else(Programs::locate, Programs::locate_version)?;
            let programs = if collector { programs.with_controller_manager()? } else { programs };
            anyhow::Ok((programs.audit_args()?, programs))
        })
        .await??;
        self.apiserver_args.splice(..0, audit_args.filter(|_| self.audit));

        let _turn = STARTING.acquire().await?;
        let mut tries = 1;
        loop {
            match ControlPlane::launch(&self, &programs).await {
                Err(error) if tries < 3 && format!("{error:#}").contains("already in use") => {
                    tries += 1;
                }
                outcome => return outcome.context("cannot start a control plane"),
            }
        }
    }

    /// The control plane that this test binary shares among all callers with
    /// equal settings. See [`ControlPlane::shared`].
    pub async fn shared(mut self) -> Result<ControlPlane> {
        type Slot = (ControlPlaneBuilder, Arc<OnceCell<ControlPlane>>);
        static PLANES: Mutex<Vec<Slot>> = Mutex::new(Vec::new());
        self.shared = true;
        let cell = {
            let mut planes = PLANES.lock();
            match planes.iter().find(|(settings, _)| *settings == self) {
                Some((_, cell)) => cell.clone(),
                None => planes.push_mut((self.clone(), Arc::default())).1.clone(),
            }
        };
        cell.get_or_try_init(|| self.start()).await.cloned()
    }
}
