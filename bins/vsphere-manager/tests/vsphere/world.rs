//! A management cluster for each mode, and for each scenario a namespace and managers of its own.
//!
//! Scenarios share a cluster and run side by side. Each one's managers have its namespace as
//! their own and as their watch filter, and [`World::add`] labels objects to match. One more
//! manager, which reconciles nothing, serves the webhooks and the conversion for all.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use corpus::Planned;
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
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
    /// Whether its managers migrate the CRDs, which they must not do to a shared cluster.
    pub(crate) migrates: bool,
}

/// Runs on upstream's CRDs where they are at hand, with no manager of its own yet.
pub(crate) fn scenario(mode: Mode, body: impl AsyncFnOnce(&World) -> Result<()>) -> Result<()> {
    type Shared = LazyLock<(World, Manager)>;
    static GOVMOMI: Shared =
        LazyLock::new(|| RUNTIME.block_on(World::start(Mode::Govmomi)).unwrap());
    static SUPERVISOR: Shared =
        LazyLock::new(|| RUNTIME.block_on(World::start(Mode::Supervisor)).unwrap());
    let (plane, _) = if mode == Mode::Govmomi { &*GOVMOMI } else { &*SUPERVISOR };
    RUNTIME.block_on(async { Box::pin(body(&World::on(plane, &[mode]).await?)).await })
}

impl Mode {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Govmomi { "govmomi" } else { "supervisor" }
    }

    fn base(self) -> PathBuf {
        if self == Self::Govmomi { deploy_dir() } else { deploy_dir().join("supervisor") }
    }

    /// Our CRDs, or upstream's in this folder of the corpus if that is at hand.
    pub(crate) fn crds(self, folder: &str) -> Result<Vec<Value>> {
        let Some(corpus) = corpus::path() else {
            let ours = if self == Self::Govmomi { crds::govmomi() } else { crds::supervisor() };
            return Ok(ours.iter().map(|it| json!(it)).collect());
        };
        let files = fs::read_dir(corpus.join(folder).join(self.name()))?;
        files.map(|file| Ok(serde_saphyr::from_slice(&fs::read(file?.path())?)?)).collect()
    }

    /// A new cluster with the CRDs of the projects around the mode.
    pub(crate) async fn plane(self) -> Result<ControlPlane> {
        const AROUND: [&str; 4] = [
            "vsphere/crds-1.16/cluster-api",
            "vsphere/crds-1.16/vm-operator",
            "vsphere/crds/network",
            "vsphere/crds/vm-operator/topology.tanzu.vmware.com_zones.yaml",
        ];
        let plane = ControlPlane::start().await?;
        if let Some(corpus) = corpus::or_skip("vsphere-manager's scenarios on upstream's CRDs") {
            for path in &AROUND[..if self == Self::Govmomi { 1 } else { 4 }] {
                plane.install_crds_from(corpus.join(path)).await?;
            }
        } else {
            plane
                .install_crds(
                    [crds::cluster_api_stand_ins(), crds::supervisor_stand_ins()].concat(),
                )
                .await?;
        }
        Ok(plane)
    }
}

/// A CRD with this version alone, which needs no conversion.
pub(crate) fn at_version(mut crd: Value, version: &str) -> Value {
    let spec = crd["spec"].as_object_mut().unwrap();
    spec.remove("conversion");
    spec["versions"].as_array_mut().unwrap().retain(|it| it["name"] == version);
    spec["versions"][0]["storage"] = true.into();
    crd
}

pub(crate) fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../deploy/vsphere-manager")
}

/// The conditions that `v1beta1` had.
pub(crate) fn legacy(object: &Value) -> &Value {
    &object["status"]["deprecated"]["v1beta1"]["conditions"]
}

/// Each of a list of conditions as `Type=Status/Reason`, with its severity if it has one.
pub(crate) fn verdicts(conditions: &Value) -> Vec<String> {
    let verdict = |it: &Value| {
        let parts =
            ["status", "reason", "severity"].into_iter().filter_map(|name| it[name].as_str());
        format!("{}={}", it["type"].as_str().unwrap(), Vec::from_iter(parts).join("/"))
    };
    conditions.as_array().into_iter().flatten().map(verdict).collect()
}

/// Whether a standard condition has this [verdict](verdicts).
pub(crate) fn reports(object: &Value, verdict: &str) -> bool {
    verdicts(&object["status"]["conditions"]).iter().any(|it| it == verdict)
}

/// What Cluster API reads of a cluster or a machine.
pub(crate) fn provisioned(object: &Value) -> &Value {
    &object["status"]["initialization"]["provisioned"]
}

/// `Type: Reason (E)` for a false legacy condition, `Type: True`, or `Type: absent`.
pub(crate) fn condition(object: &Value, type_: &str) -> String {
    let mut conditions = legacy(object).as_array().into_iter().flatten();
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

pub(crate) fn reference<K: Resource<DynamicType = ()>>(name: &str) -> Value {
    json!({"apiGroup": K::group(&()), "kind": K::kind(&()), "name": name})
}

impl World {
    /// On a cluster of its own, with the manager that [serves](Self::install) it.
    pub(crate) async fn start(mode: Mode) -> Result<(Self, Manager)> {
        let world = Self::on(&mode.plane().await?, &[mode]).await?;
        let webhooks = world.install(mode, &[]).await?;
        Ok((world, webhooks))
    }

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
        let world = Self { plane: plane.clone(), ns, account, files, migrates: false };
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

    /// Applies the mode's CRDs and webhooks, upstream's where they are at hand, and starts the
    /// manager that serves them.
    pub(crate) async fn install(&self, mode: Mode, flags: &[&str]) -> Result<Manager> {
        let folder =
            corpus::path().map_or(mode.base(), |it| it.join("vsphere/crds-1.16/manifests"));
        let mut text = fs::read_to_string(folder.join(format!("webhooks-{}.yaml", mode.name())))?;
        for mut crd in mode.crds("vsphere/crds-1.16")? {
            // As upstream's release has them.
            if crd["spec"]["names"]["kind"] != "VSphereClusterIdentity" && corpus::path().is_some()
            {
                crd["spec"]["conversion"] = json!(crds::govmomi()[0].spec.conversion);
            }
            text += &format!("\n---\n{crd}");
        }
        let port = free_port()?;
        self.install_webhooks(&text, port).await?;
        let manager = Manager::spawn_at(self, port, flags)?;
        manager.until_ready().await?;
        Ok(manager)
    }

    /// The API for an object's version, kind and namespace.
    pub(crate) fn api_for(&self, object: &Value) -> Api<DynamicObject> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap());
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        match object["metadata"]["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(self.client(), namespace, &resource),
            None => Api::all_with(self.client(), &resource),
        }
    }

    /// What an object is now, in its version.
    pub(crate) async fn latest(&self, object: &Value) -> Result<Value> {
        let name = object["metadata"]["name"].as_str().unwrap();
        Ok(json!(self.api_for(object).get_opt(name).await?))
    }

    /// Plays Cluster API: a Cluster learns that its infrastructure is there.
    pub(crate) async fn provision(&self, cluster: &str) -> Result<()> {
        let status = json!({"initialization": {"infrastructureProvisioned": true}});
        self.set_status::<Cluster>(&self.key(cluster), status).await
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
        if !self.migrates {
            command.arg("--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields");
        }
        command
    }

    pub(crate) async fn plan(&self, flags: &[&str]) -> Result<Planned> {
        let mut command = self.command();
        command.args(flags);
        Planned::by(command, &[("management", &self.plane, &self.account)]).await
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
        Self::spawn_at(world, free_port()?, flags)
    }

    fn spawn_at(world: &World, webhooks: u16, flags: &[&str]) -> Result<Self> {
        let ports = [webhooks, free_port()?, free_port()?];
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
