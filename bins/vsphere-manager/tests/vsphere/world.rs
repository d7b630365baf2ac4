//! A management cluster for each mode, and for each scenario a namespace and managers of its own.
//!
//! Scenarios share a cluster and run side by side. Each one's managers have its namespace as
//! their own and as their watch filter, and [`World::add`] labels objects to match. One more
//! manager, which reconciles nothing, serves the webhooks for all.

use std::{
    fs,
    net::SocketAddr,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use kube_manager_testkit::{ControlPlane, Objects, Process, User, eventually, free_port, http_get};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    crds, keys,
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Govmomi,
    Supervisor,
}

pub(crate) struct World {
    pub(crate) plane: ControlPlane,
    /// The scenario's namespace, which also makes its cluster-scoped names unique.
    pub(crate) ns: String,
    /// Its managers' account.
    pub(crate) account: User,
    /// Has `tls.crt` and `tls.key`. A `credentials.yaml` written there is the managers'.
    pub(crate) files: Arc<TempDir>,
}

/// Runs on upstream's CRDs where they are at hand, with no manager of its own yet.
pub(crate) fn scenario(mode: Mode, body: impl AsyncFnOnce(&World) -> Result<()>) -> Result<()> {
    type Shared = LazyLock<(ControlPlane, Manager)>;
    static GOVMOMI: Shared = LazyLock::new(|| RUNTIME.block_on(start(Mode::Govmomi)).unwrap());
    static SUPERVISOR: Shared =
        LazyLock::new(|| RUNTIME.block_on(start(Mode::Supervisor)).unwrap());
    let (plane, _) = if mode == Mode::Govmomi { &*GOVMOMI } else { &*SUPERVISOR };
    RUNTIME.block_on(async { Box::pin(body(&World::on(plane, &[mode]).await?)).await })
}

async fn start(mode: Mode) -> Result<(ControlPlane, Manager)> {
    let plane = ControlPlane::start().await?;
    mode.install(&plane).await?;
    let world = World::on(&plane, &[mode]).await?;
    let webhooks = world.manager(&[]).await?;
    world.register_webhooks(mode, &webhooks).await?;
    Ok((plane, webhooks))
}

impl Mode {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Govmomi { "govmomi" } else { "supervisor" }
    }

    fn base(self) -> PathBuf {
        if self == Self::Govmomi { deploy_dir() } else { deploy_dir().join("supervisor") }
    }

    /// Installs the mode's CRDs and those of the projects around it.
    pub(crate) async fn install(self, plane: &ControlPlane) -> Result<()> {
        if let Some(corpus) = corpus::or_skip("vsphere-manager's scenarios on upstream's CRDs") {
            let others = if self == Self::Govmomi { &[][..] } else { &["vm-operator", "network"] };
            for folder in ["cluster-api"].iter().chain(others).chain([&self.name()]) {
                plane.install_crds_from(corpus.join("vsphere/crds").join(folder)).await?;
            }
            return Ok(());
        }
        plane.install_crds(crds::cluster_api_stand_ins()).await?;
        match self {
            Self::Govmomi => plane.install_crds(crds::govmomi()).await,
            Self::Supervisor => {
                plane
                    .install_crds([crds::supervisor(), crds::supervisor_stand_ins()].concat())
                    .await
            }
        }
    }
}

pub(crate) fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../deploy/vsphere-manager")
}

/// `Type: Reason (E)` for a false condition, `Type: True`, or `Type: absent`.
pub(crate) fn condition(object: &Value, type_: &str) -> String {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let Some(found) = conditions.find(|it| it["type"] == type_) else {
        return format!("{type_}: absent");
    };
    let text = |field: &str| found[field].as_str().unwrap_or_default();
    match text("status") {
        "False" => format!("{type_}: {} ({:.1})", text("reason"), text("severity")),
        status => format!("{type_}: {status}"),
    }
}

/// A plain owner reference to a stored object.
pub(crate) fn owned_by(owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}])
}

fn reference<K: Resource<DynamicType = ()>>(name: &str) -> Value {
    json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "name": name})
}

impl World {
    /// Its account has the rights of these modes alone.
    pub(crate) async fn on(plane: &ControlPlane, modes: &[Mode]) -> Result<Self> {
        let (ns, files) = (plane.namespace("case").await?, Arc::new(tempfile::tempdir()?));
        let mut rbac = fs::read_to_string(deploy_dir().join("common/rbac.yaml"))?;
        for mode in modes {
            rbac += "---\n";
            rbac += &fs::read_to_string(mode.base().join(format!("rbac-{}.yaml", mode.name())))?;
        }
        plane.apply_yaml(&rbac.replace("capv-system", &ns)).await?;
        let account = plane.service_account(&ns, "capv-controller-manager").await?;
        let world = Self { plane: plane.clone(), ns, account, files };
        world.renew_certificate()?;
        Ok(world)
    }

    /// Gives the new certificate.
    pub(crate) fn renew_certificate(&self) -> Result<String> {
        let certificate = self.serving_certificate()?;
        fs::write(self.files.path().join("tls.crt"), certificate.cert_pem())?;
        fs::write(self.files.path().join("tls.key"), certificate.key_pem())?;
        Ok(certificate.cert_pem().to_owned())
    }

    /// Sends the mode's webhooks to a manager: upstream's where they are at hand, else ours.
    pub(crate) async fn register_webhooks(&self, mode: Mode, manager: &Manager) -> Result<()> {
        let folder = corpus::path().map_or(mode.base(), |corpus| corpus.join("vsphere/manifests"));
        let text = fs::read_to_string(folder.join(format!("webhooks-{}.yaml", mode.name())))?;
        let port = manager.webhooks.parse::<SocketAddr>()?.port();
        self.install_webhooks(&text, port).await.map(drop)
    }

    /// The binary on loopback, with no election and nothing of our environment.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vsphere-manager"));
        command.env_clear().env("KUBECONFIG", self.account.kubeconfig());
        command.env("POD_NAMESPACE", &self.ns).env("WEBHOOK_BIND_HOST", "127.0.0.1");
        command.args(["--leader-elect=false", "--health-addr=0", "--diagnostics-address=0"]);
        command.args(["--kube-api-qps=-1", "--watch-filter", &self.ns]);
        command.arg("--webhook-cert-dir").arg(self.files.path());
        command.arg("--credentials-file").arg(self.files.path().join("credentials.yaml"));
        command
    }

    /// Starts a manager for the scenario's objects, and waits until it is ready.
    pub(crate) async fn manager(&self, flags: &[&str]) -> Result<Manager> {
        let manager = Manager::spawn(self, flags)?;
        manager.until_ready().await?;
        Ok(manager)
    }

    /// The key of an object in the scenario's namespace.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.ns)
    }

    /// Creates an object for the scenario's managers. `key` is as for [`Objects::create`].
    pub(crate) async fn add<K: Resource<DynamicType = ()>>(
        &self,
        key: &str,
        mut body: Value,
    ) -> Result<Value> {
        body["metadata"]["labels"][keys::WATCH_FILTER] = self.ns.clone().into();
        self.create::<K>(key, body).await
    }

    /// Plays Cluster API: a Cluster and its VSphereCluster `K`, both named `name`.
    pub(crate) async fn add_cluster<K: Resource<DynamicType = ()>>(
        &self,
        name: &str,
        spec: Value,
    ) -> Result<()> {
        let body = json!({"spec": {"infrastructureRef": reference::<K>(name)}});
        let cluster = self.create::<Cluster>(&self.key(name), body).await?;
        let metadata =
            json!({"labels": {keys::CLUSTER_NAME: name}, "ownerReferences": owned_by(&cluster)});
        self.add::<K>(&self.key(name), json!({"metadata": metadata, "spec": spec})).await.map(drop)
    }

    /// Plays Cluster API: a Machine of `cluster` with bootstrap data, and its VSphereMachine
    /// `K`, both named `name`. `machine` is laid over the Machine, and its labels go on both.
    pub(crate) async fn add_machine<K: Resource<DynamicType = ()>>(
        &self,
        (cluster, name): (&str, &str),
        machine: Value,
        spec: Value,
    ) -> Result<()> {
        let (key, secret) = (self.key(name), format!("{name}-bootstrap"));
        self.create::<Secret>(
            &self.key(&secret),
            json!({"stringData": {"value": "#cloud-config\n"}}),
        )
        .await?;
        let mut body = json!({
            "metadata": {"labels": {keys::CLUSTER_NAME: cluster}},
            "spec": {
                "clusterName": cluster,
                "version": "v1.31.0",
                "bootstrap": {"dataSecretName": secret},
                "infrastructureRef": reference::<K>(name),
            },
        });
        json_patch::merge(&mut body, &machine);
        let owner = self.create::<Machine>(&key, body).await?;
        let metadata =
            json!({"labels": owner["metadata"]["labels"], "ownerReferences": owned_by(&owner)});
        self.add::<K>(&key, json!({"metadata": metadata, "spec": spec})).await.map(drop)
    }

    /// Waits for a [`condition`], such as `VMProvisioned: Cloning (I)` or `Ready: True`.
    pub(crate) async fn reaches<K: Resource<DynamicType = ()>>(
        &self,
        key: &str,
        wanted: &str,
    ) -> Result<Value> {
        let type_ = wanted.split(':').next().unwrap();
        self.until::<K>(key, |object| condition(object, type_) == wanted)
            .await
            .context(wanted.to_owned())
    }

    /// Plays Cluster API: publishes how to reach a Cluster's own API server.
    pub(crate) async fn publish_kubeconfig(&self, cluster: &str, user: &User) -> Result<()> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": format!("{cluster}-kubeconfig"), "labels": {keys::CLUSTER_NAME: cluster}},
            "data": {"value": BASE64_STANDARD.encode(fs::read(user.kubeconfig())?)},
        });
        self.apply_yaml_in(&self.ns, &secret.to_string()).await
    }
}

impl Deref for World {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

/// A running manager. Dropping it kills it, which is quicker than a stop.
pub(crate) struct Manager {
    pub(crate) process: Process,
    /// Each is `127.0.0.1:port`.
    pub(crate) webhooks: String,
    pub(crate) diagnostics: String,
    pub(crate) health: String,
    _files: Arc<TempDir>,
}

impl Manager {
    /// Its metrics are open, unless `flags` say `--insecure-diagnostics=false`.
    pub(crate) fn spawn(world: &World, flags: &[&str]) -> Result<Self> {
        let ports = [free_port()?, free_port()?, free_port()?];
        let [webhooks, diagnostics, health] = ports.map(|port| format!("127.0.0.1:{port}"));
        let mut command = world.command();
        command.args(["--webhook-port", &ports[0].to_string(), "--health-addr", &health]);
        command.args(["--insecure-diagnostics", "--diagnostics-address", &diagnostics]).args(flags);
        let process = Process::spawn(&mut command)?;
        Ok(Self { process, webhooks, diagnostics, health, _files: world.files.clone() })
    }

    pub(crate) async fn until_ready(&self) -> Result<()> {
        let ready = eventually("the manager to be ready", async || {
            let status = http_get(&format!("http://{}/readyz", self.health)).await?.status();
            ensure!(status == 200, "/readyz responds with {status}");
            Ok(())
        });
        ready.await.with_context(|| self.process.log())
    }

    pub(crate) async fn stop(self) -> Result<()> {
        self.process.stop().await
    }
}
