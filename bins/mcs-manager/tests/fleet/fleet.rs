//! A hub and a member for each set of CRDs, and the manager that runs between them.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use corpus::Planned;
use futures::future::try_join_all;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{Event, Service},
};
use kube_manager_mcs_api::{
    hub::{self, v1alpha1, v1beta1},
    member::{self, MultiClusterService, ServiceImport},
};
use kube_manager_testkit::{ControlPlane, Objects, Process, User};
use tempfile::NamedTempFile;
use tokio::runtime::Runtime;

use crate::objects::OURS;

pub(crate) const SYSTEM: &str = "fleet-system";
pub(crate) const EAST: &str = "fleet-member-east";
pub(crate) const LISTENERS: [&str; 4] = [
    "hub-metrics-bind-address",
    "metrics-bind-address",
    "hub-health-probe-bind-address",
    "health-probe-bind-address",
];

pub(crate) struct Fleet {
    crds: &'static str,
    pub(crate) hub: ControlPlane,
    pub(crate) member: ControlPlane,
    /// The manager's accounts.
    pub(crate) on_hub: User,
    pub(crate) on_member: User,
    token: NamedTempFile,
}

/// Runs a scenario in an empty fleet, on each set of CRDs.
///
/// A manager acts on all namespaces, so scenarios take turns.
pub(crate) fn scenario(body: impl AsyncFn(&Fleet) -> Result<()>) -> Result<()> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static FLEETS: LazyLock<Mutex<Vec<Fleet>>> =
        LazyLock::new(|| Mutex::new(RUNTIME.block_on(start()).unwrap()));

    let fleets = FLEETS.lock().unwrap_or_else(PoisonError::into_inner);
    let runs = fleets.iter().map(async |fleet| {
        fleet.empty().await?;
        body(fleet).await.with_context(|| format!("on the {} CRDs", fleet.crds))
    });
    RUNTIME.block_on(try_join_all(runs)).map(drop)
}

/// Two servers are enough for two fleets: the hub of one is the member of the other.
async fn start() -> Result<Vec<Fleet>> {
    let (one, two) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
    tokio::try_join!(one.install_crds(hub::crds()), two.install_crds(member::crds()))?;
    let mut fleets = vec![Fleet::new("generated", &one, &two).await?];

    if let Some(corpus) = corpus::or_skip("mcs-manager's scenarios on upstream's CRDs") {
        for file in corpus.join("mcs/crds").read_dir()? {
            let path = file?.path();
            let for_hub = path.to_string_lossy().ends_with("internalmemberclusters.yaml");
            if for_hub { &two } else { &one }.install_crds_from(path).await?;
        }
        fleets.push(Fleet::new("upstream", &two, &one).await?);
    }
    Ok(fleets)
}

pub(crate) fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../deploy/mcs-manager")
}

/// The binary, with nothing from our environment and no listener.
pub(crate) fn bare_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcs-manager"));
    command.env_clear().args(LISTENERS.map(|flag| format!("--{flag}=0")));
    command
}

impl Fleet {
    pub(crate) async fn new(
        crds: &'static str,
        hub: &ControlPlane,
        member: &ControlPlane,
    ) -> Result<Self> {
        let namespace =
            |name| format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}");
        for name in [SYSTEM, "work", "work-a", "1st"] {
            member.apply_yaml(&namespace(name)).await?;
        }
        for name in [EAST, "fleet-member-west"] {
            hub.apply_yaml(&namespace(name)).await?;
        }
        let manifest = |name| std::fs::read_to_string(deploy_dir().join(name));
        member.apply_yaml(&manifest("member-rbac.yaml")?).await?;
        hub.apply_yaml_in(EAST, &manifest("hub/rbac.yaml")?).await?;

        let on_hub = hub.service_account(EAST, "mcs-manager").await?;
        // Beside the kubeconfigs, which are removed though no destructor of a static runs.
        let token = NamedTempFile::new_in(hub.kubeconfig().parent().unwrap())?;
        std::fs::write(&token, on_hub.token())?;
        let on_member = member.service_account(SYSTEM, "mcs-manager").await?;
        Ok(Self { crds, hub: hub.clone(), member: member.clone(), on_hub, on_member, token })
    }

    async fn empty(&self) -> Result<()> {
        self.member.purge::<MultiClusterService>("").await?;
        self.member.purge::<ServiceImport>("").await?;
        self.member.purge::<Service>(OURS).await?;
        self.member.purge::<Lease>(OURS).await?;
        self.member.purge::<Event>("").await?;
        self.hub.purge::<v1beta1::InternalMemberCluster>("").await?;
        self.hub.purge::<v1alpha1::InternalMemberCluster>("").await
    }

    /// The manager with the arguments of the chart at c7c17c6. Later flags override these.
    pub(crate) fn command(&self) -> Command {
        let mut command = self.command_without_arguments();
        command.args(["--add_dir_header", "--v=2"]);
        command.args(["--enable-v1alpha1-apis=false", "--enable-v1beta1-apis=true"]);
        command
    }

    pub(crate) fn command_without_arguments(&self) -> Command {
        let mut command = bare_command();
        command
            .env("KUBECONFIG", self.on_member.kubeconfig())
            .env("HUB_SERVER_URL", self.hub.url())
            .env("HUB_CERTIFICATE_AUTHORITY", STANDARD.encode(self.hub.ca_pem()))
            .env("CONFIG_PATH", self.token.path())
            .env("MEMBER_CLUSTER_NAME", "east");
        command
    }

    pub(crate) async fn plan(&self, command: Command) -> Result<Planned> {
        let clusters =
            [("hub", &self.hub, &self.on_hub), ("member", &self.member, &self.on_member)];
        Planned::by(command, &clusters).await
    }

    pub(crate) fn start(&self) -> Result<Process> {
        Process::spawn(&mut self.command())
    }

    /// Fails unless the manager stops writing to the member.
    pub(crate) async fn assert_settles(&self) -> Result<()> {
        let audit =
            self.member.audit().with_periods(Duration::from_millis(1500), Duration::from_secs(1));
        audit.assert_settles(&self.on_member).await
    }
}
