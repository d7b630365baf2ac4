//! A running etcd and kube-apiserver.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Client, Config};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{OnceCell, Semaphore};

use crate::endpoint::{self, Endpoint};
use crate::pki::{Authority, random_token};
use crate::presence::Presence;
use crate::rest::{Rest, explain};
use crate::servers::{self, ADMIN, COLLECTOR, Ports, START_TIMEOUT};
use crate::wait::DEFAULT_TIMEOUT;
use crate::watchdog::Scratch;
use crate::{Certificate, ControlPlaneBuilder, Process, Programs};

/// A real etcd and kube-apiserver on loopback, with RBAC and an audit log.
///
/// There are no nodes and no controllers: a Pod is stored but never runs. This
/// is a cheap handle that belongs to no runtime. The servers stop and their data
/// goes when the last clone is dropped, or when the test process dies.
/// A [`User`](crate::User)(crate::User) holds a clone; a [`Client`] does not.
#[derive(Clone)]
pub struct ControlPlane {
    pub(crate) inner: Arc<Inner>,
    pub(crate) timeout: Duration,
}

/// Fields drop in order: the servers, then their ports and files.
pub(crate) struct Inner {
    pub(crate) collector: Mutex<Collector>,
    apiserver: Mutex<Option<Process>>,
    pub(crate) etcd: Mutex<Option<Process>>,
    apiserver_args: Vec<OsString>,
    pub(crate) programs: Programs,
    serial: AtomicU64,
    pub(crate) presence: Mutex<Presence>,
    collector_kubeconfig: PathBuf,
    pub(crate) admin_token: String,
    pub(crate) admin_kubeconfig: PathBuf,
    pub(crate) settings: ControlPlaneBuilder,
    pub(crate) endpoint: Endpoint,
    pub(crate) authority: Authority,
    pub(crate) ports: Ports,
    pub(crate) dir: Scratch,
}

#[derive(Default)]
pub(crate) struct Collector {
    process: Option<Process>,
    /// The uids of the CRDs that existed when it started.
    known: BTreeSet<String>,
}

impl ControlPlaneBuilder {
    /// Starts a control plane of its own and waits until it is ready.
    pub async fn start(mut self) -> Result<ControlPlane> {
        // More start-ups than cores only make each other miss internal deadlines.
        static STARTING: LazyLock<Semaphore> = LazyLock::new(|| {
            Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from))
        });
        let (collector, version) = (self.garbage_collector, self.kubernetes.clone());
        let (audit_args, mut programs) = tokio::task::spawn_blocking(move || {
            let programs =
                version.as_deref().map_or_else(Programs::locate, Programs::locate_version)?;
            let programs = if collector { programs.with_controller_manager()? } else { programs };
            anyhow::Ok((programs.audit_args()?, programs))
        })
        .await??;
        programs.etcd = self.etcd.clone().unwrap_or(programs.etcd);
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

impl ControlPlane {
    /// Starts a control plane with default settings and waits until it is ready.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// The control plane that all tests of this binary share. It starts on
    /// first use and lasts until the process ends.
    ///
    /// Keep tests apart with [`namespace`](Self::namespace) and [`user`](Self::user).
    pub async fn shared() -> Result<Self> {
        Self::builder().shared().await
    }

    /// Settings for a control plane, at their defaults.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::new()
    }

    async fn launch(settings: &ControlPlaneBuilder, programs: &Programs) -> Result<Self> {
        let (dir, ports, authority) = (Scratch::new()?, Ports::reserve()?, Authority::new()?);
        let endpoint = Endpoint::new(ports.apiserver.number, &authority)?;
        let (admin_token, collector_token) = (random_token()?, random_token()?);
        let tokens = [(ADMIN, admin_token.as_str()), (COLLECTOR, collector_token.as_str())];
        let apiserver_args =
            servers::apiserver_args(&dir, &ports, &authority.serving()?, &tokens, settings)?;

        let inner = Inner {
            etcd: Mutex::new(Some(servers::start_etcd(programs.etcd(), &dir, &ports).await?)),
            collector: Mutex::default(),
            apiserver: Mutex::default(),
            apiserver_args,
            programs: programs.clone(),
            serial: AtomicU64::new(1),
            presence: Mutex::default(),
            collector_kubeconfig: dir
                .write("collector.kubeconfig", &endpoint.kubeconfig(&collector_token))?,
            admin_kubeconfig: dir.write("admin.kubeconfig", &endpoint.kubeconfig(&admin_token))?,
            admin_token,
            settings: settings.clone(),
            endpoint,
            authority,
            ports,
            dir,
        };
        let plane = Self { inner: Arc::new(inner), timeout: DEFAULT_TIMEOUT };
        plane.start_servers().await?;
        Ok(plane)
    }

    /// Starts what runs on top of etcd.
    pub(crate) async fn start_servers(&self) -> Result<()> {
        self.start_apiserver().await?;
        if self.inner.settings.garbage_collector {
            self.start_collector(&mut self.inner.collector.lock())?;
            self.wait_for_collector().await?;
        }
        Ok(())
    }

    /// A handle to the same control plane whose waits last `timeout` instead of 60 s.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { inner: self.inner.clone(), timeout }
    }

    /// The API server's address, as `https://127.0.0.1:<port>`.
    pub fn url(&self) -> &str {
        &self.inner.endpoint.url
    }

    /// The authority behind the server's certificate and all that this plane issues.
    pub fn ca_pem(&self) -> &str {
        &self.inner.authority.pem
    }

    /// The administrator's client settings.
    pub fn config(&self) -> Config {
        self.inner.endpoint.config(&self.inner.admin_token)
    }

    /// A new client for the administrator, tied to the current runtime.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn client(&self) -> Client {
        endpoint::client(self.config())
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.inner.admin_kubeconfig
    }

    /// Creates a namespace named `<prefix>-<number>` that no other caller gets.
    pub async fn namespace(&self, prefix: &str) -> Result<String> {
        let name = self.unique(prefix);
        (self.rest().create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await)
            .map_err(explain)
            .with_context(|| format!("cannot create Namespace {name}"))?;
        Ok(name)
    }

    /// A new certificate by which the API server knows its holder as `user`.
    /// With a [`User`](crate::User)'s name, it has that user's rules.
    pub fn client_certificate(&self, user: impl AsRef<str>) -> Result<Certificate> {
        self.inner.presence.lock().introduce(user.as_ref());
        self.inner.authority.client(user.as_ref())
    }

    /// A new certificate for a server on `127.0.0.1` or `localhost`, such as a webhook.
    pub fn serving_certificate(&self) -> Result<Certificate> {
        self.inner.authority.serving()
    }

    /// Kills the API server, as a crash would. etcd keeps its data.
    ///
    /// A shared control plane refuses, since other tests are using it.
    pub async fn stop_apiserver(&self) -> Result<()> {
        ensure!(
            !self.inner.settings.shared,
            "cannot stop the API server of a shared control plane; use ControlPlane::start"
        );
        let server = self.inner.apiserver.lock().take();
        tokio::task::spawn_blocking(move || drop(server)).await?;
        if self.inner.settings.audit {
            self.presence(Presence::end_watches)?;
        }
        Ok(())
    }

    /// Starts a stopped API server on its old port and waits until it is ready.
    pub async fn start_apiserver(&self) -> Result<()> {
        let inner = &self.inner;
        ensure!(inner.apiserver.lock().is_none(), "the API server is already running");
        inner.etcd.lock().as_ref().context("etcd is not running")?.ensure_running()?;
        let mut config = self.config();
        config.default_retry = false;
        let (program, admin) = (inner.programs.apiserver(), endpoint::client(config));
        let server = servers::start_apiserver(program, &inner.apiserver_args, admin).await?;
        *inner.apiserver.lock() = Some(server);
        Ok(())
    }

    /// The process id of the API server, while it runs.
    pub fn apiserver_pid(&self) -> Option<u32> {
        self.inner.apiserver.lock().as_ref().map(Process::pid)
    }

    /// Where etcd listens, to store what the API server would refuse.
    pub fn etcd_url(&self) -> String {
        self.inner.ports.etcd_url()
    }

    /// [`stop_apiserver`](Self::stop_apiserver), then [`start_apiserver`](Self::start_apiserver).
    pub async fn restart_apiserver(&self) -> Result<()> {
        self.stop_apiserver().await?;
        self.start_apiserver().await
    }

    pub(crate) fn rest(&self) -> Rest {
        Rest(self.client())
    }

    pub(crate) fn unique(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.inner.serial.fetch_add(1, Ordering::Relaxed))
    }

    /// The garbage collector looks for new kinds only every 30 s, but also at its start.
    pub(crate) fn tell_collector(&self, crd_uids: Vec<String>) -> Result<()> {
        let mut collector = self.inner.collector.lock();
        if collector.process.is_none() || crd_uids.iter().all(|uid| collector.known.contains(uid)) {
            return Ok(());
        }
        collector.known.extend(crd_uids);
        self.start_collector(&mut collector)
    }

    fn start_collector(&self, collector: &mut Collector) -> Result<()> {
        let args = [
            "--controllers=garbagecollector,namespace",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ];
        let program = self.inner.programs.controller_manager();
        let process =
            servers::controller_manager(program, &self.inner.collector_kubeconfig, &args)?.quiet();
        collector.process = Some(process.quiet());
        Ok(())
    }

    /// The collector is at work once it has removed an object whose owner never existed.
    async fn wait_for_collector(&self) -> Result<()> {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "none"});
        let orphan = json!({"metadata": {"name": "orphan", "ownerReferences": [owner]}});
        self.rest().create("/api/v1/namespaces/kube-system/configmaps", &orphan).await?;
        let patient = self.with_timeout(START_TIMEOUT);
        let running =
            || self.inner.collector.lock().process.as_ref().map_or(Ok(()), Process::ensure_running);
        let crashed = async {
            while running().is_ok() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            () = crashed => running(),
            gone = patient.wait_gone::<ConfigMap>("kube-system", "orphan") => gone.with_context(|| {
                let tail = self.inner.collector.lock().process.as_ref().map(Process::tail);
                format!("the garbage collector does nothing\n{}", tail.unwrap_or_default())
            }),
        }
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane").field("url", &self.url()).finish_non_exhaustive()
    }
}
