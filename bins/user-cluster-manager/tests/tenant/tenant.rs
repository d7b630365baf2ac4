//! A seed and a user cluster for each set of CRDs, and the manager that runs between them.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use corpus::Planned;
use futures::future::try_join_all;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{Event, Namespace, Node, Secret},
};
use kube::ResourceExt;
use kube_manager_testkit::{ControlPlane, Objects, Process, User, eventually, free_port, http_get};
use kube_manager_user_cluster_api::{
    applications::{ApplicationDefinition, ApplicationInstallation},
    constraints::Constraint,
    kubevirt::VirtualMachineInstance,
    machines::Machine,
    seed::{Addon, Cluster},
    stand_in_crds,
};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, SignatureAlgorithm};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// The Cluster's name, and its namespace on the seed.
pub(crate) const NAME: &str = "demo";
pub(crate) const NAMESPACE: &str = "cluster-demo";
pub(crate) const LEASE: &str = "kube-system/user-cluster-controller-leader-lock";
const SERVICES: &str = "10.96.0.0/16";
const ACCOUNT: &str = "user-cluster-manager";

pub(crate) struct Tenant {
    /// With upstream's CRDs, where they are.
    pub(crate) corpus: Option<PathBuf>,
    /// Also plays the KubeVirt cluster.
    pub(crate) seed: ControlPlane,
    pub(crate) user: ControlPlane,
    /// The manager's accounts.
    pub(crate) on_seed: User,
    pub(crate) on_infra: User,
    pub(crate) on_user: User,
    files: TempDir,
}

/// Runs a scenario on each set of CRDs, with no manager running yet.
///
/// The seed has the Cluster and its Secrets as new. The user cluster has no Nodes, Machines,
/// installations or Events, but keeps what else earlier scenarios left, its components above all.
pub(crate) fn scenario(body: impl AsyncFn(&Tenant) -> Result<()>) -> Result<()> {
    take_turn(async |tenant| {
        tenant.reset().await?;
        body(tenant).await
    })
}

/// Like [`scenario`], on a user cluster that no manager has seen. That takes some seconds more.
pub(crate) fn fresh_scenario(body: impl AsyncFn(&Tenant) -> Result<()>) -> Result<()> {
    take_turn(async |tenant| {
        let tenant = Tenant::new(tenant.corpus.clone(), tenant.seed.clone(), SERVICES).await?;
        tenant.reset().await?;
        body(&tenant).await
    })
}

/// A manager acts on the whole user cluster, so scenarios take turns.
fn take_turn(body: impl AsyncFn(&Tenant) -> Result<()>) -> Result<()> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static TENANTS: LazyLock<Mutex<Vec<Tenant>>> =
        LazyLock::new(|| Mutex::new(RUNTIME.block_on(start()).unwrap()));

    let tenants = TENANTS.lock().unwrap_or_else(PoisonError::into_inner);
    let runs = tenants.iter().map(async |tenant| {
        let crds = if tenant.corpus.is_some() { "upstream" } else { "generated" };
        Box::pin(body(tenant)).await.with_context(|| format!("on the {crds} CRDs"))
    });
    RUNTIME.block_on(try_join_all(runs)).map(drop)
}

async fn start() -> Result<Vec<Tenant>> {
    let corpus = corpus::or_skip("user-cluster-manager's scenarios on upstream's CRDs");
    let corpus = corpus.map(|dir| dir.join("user-cluster"));
    let sets = [None].into_iter().chain(corpus.map(Some));
    try_join_all(sets.map(|corpus| with_new_seed(corpus, SERVICES))).await
}

/// With no objects on the seed but for the manager's accounts. `services` is the user cluster's range.
pub(crate) async fn with_new_seed(corpus: Option<PathBuf>, services: &str) -> Result<Tenant> {
    let seed = ControlPlane::start().await?;
    if let Some(corpus) = &corpus {
        seed.install_crds_from(corpus.join("crds-2.31/seed")).await?;
        let instances = "crds/stand-ins/kubevirt.io_virtualmachineinstances.yaml";
        seed.install_crds_from(corpus.join(instances)).await?;
    } else {
        seed.install_crds(stand_in_crds()).await?;
    }
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}});
    seed.apply_yaml(&namespace.to_string()).await?;
    seed.apply_yaml(&manifest("seed-rbac.yaml")?).await?;
    seed.apply_yaml(&manifest("infra/rbac.yaml")?).await?;
    Tenant::new(corpus, seed, services).await
}

pub(crate) fn deploy_dir() -> PathBuf {
    let package = std::env::var_os("CARGO_MANIFEST_DIR").unwrap();
    Path::new(&package).join("../../deploy/user-cluster-manager")
}

pub(crate) fn manifest(name: &str) -> Result<String> {
    Ok(fs::read_to_string(deploy_dir().join(name))?)
}

/// The binary, with no listener and nothing of our environment but `PATH`.
pub(crate) fn bare_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_user-cluster-manager"));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args(["-metrics-listen-address=0", "-health-listen-address=0"]);
    command
}

/// A Secret's body with a new certificate authority, such as `&rcgen::PKCS_RSA_SHA256`.
pub(crate) fn authority(algorithm: &'static SignatureAlgorithm) -> Result<Value> {
    let (key, mut params) = (KeyPair::generate_for(algorithm)?, CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, "test authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key)?;
    Ok(json!({"stringData": {"ca.crt": certificate.pem(), "ca.key": key.serialize_pem()}}))
}

/// The conditions of a Cluster that this release of the platform has handled.
pub(crate) fn release(version: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    let condition =
        json!({"status": "True", "kubermaticVersion": version, "lastHeartbeatTime": time});
    json!({"ClusterControllerReconciledSuccessfully": condition})
}

/// The body of Secret `ca` as each scenario finds it.
pub(crate) fn cluster_authority() -> Value {
    static CA: LazyLock<Value> = LazyLock::new(|| authority(&rcgen::PKCS_RSA_SHA256).unwrap());
    CA.clone()
}

impl Tenant {
    /// With a seed of its own too, on the generated CRDs.
    pub(crate) async fn alone() -> Result<Self> {
        let tenant = with_new_seed(None, SERVICES).await?;
        tenant.reset().await?;
        Ok(tenant)
    }

    async fn new(corpus: Option<PathBuf>, seed: ControlPlane, services: &str) -> Result<Self> {
        // The manager's webhooks name hosts that only a real seed has.
        let no_webhooks =
            "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook";
        let user = ControlPlane::builder().apiserver_arg(no_webhooks);
        let user =
            user.apiserver_arg(format!("--service-cluster-ip-range={services}")).start().await?;
        user.apply_yaml(&manifest("user/rbac.yaml")?).await?;

        // Beside the kubeconfigs, which are removed though no destructor of a static runs.
        let files = TempDir::new_in(user.kubeconfig().parent().unwrap())?;
        fs::write(files.path().join("ca-bundle.pem"), seed.ca_pem())?;
        fs::create_dir(files.path().join("cache"))?;
        fs::create_dir(files.path().join("crds"))?;
        for folder in corpus.iter().flat_map(|dir| {
            ["crds/user", "crds/user-gatekeeper", "crds-2.31/user"].map(|name| dir.join(name))
        }) {
            for file in folder.read_dir()? {
                let file = file?;
                fs::copy(file.path(), files.path().join("crds").join(file.file_name()))?;
            }
        }
        Ok(Self {
            on_seed: seed.service_account(NAMESPACE, ACCOUNT).await?,
            on_infra: seed.service_account(NAMESPACE, "user-cluster-manager-infra").await?,
            on_user: user.service_account("kube-system", ACCOUNT).await?,
            corpus,
            seed,
            user,
            files,
        })
    }

    async fn reset(&self) -> Result<()> {
        let (seed, user) = (&self.seed, &self.user);
        user.purge::<Machine>("").await?;
        user.purge::<Node>("").await?;
        user.purge::<ApplicationInstallation>("").await?;
        user.purge::<Event>("").await?;
        // No controller finishes them here, and the manager may need one of the names again.
        let namespaces = user.api::<Namespace>("");
        for mut namespace in user.all::<Namespace>("").await? {
            if namespace.metadata.deletion_timestamp.is_some() {
                namespace.data["spec"]["finalizers"] = json!([]);
                let (name, options) = (namespace.name_any(), Default::default());
                namespaces.replace_subresource("finalize", &name, &options, &namespace).await?;
            }
        }
        if user.read::<Lease>(LEASE).await?.is_object() {
            user.delete::<Lease>(LEASE).await?;
        }
        seed.purge::<Cluster>("").await?;
        seed.purge::<Addon>("").await?;
        seed.purge::<Constraint>("").await?;
        seed.purge::<ApplicationDefinition>("").await?;
        seed.purge::<VirtualMachineInstance>("").await?;

        // The test kit's Secrets keep the accounts' tokens valid.
        let secrets = seed.api::<Secret>(NAMESPACE);
        for secret in secrets.list(&Default::default()).await? {
            let name = secret.metadata.name.unwrap();
            if !name.starts_with("testkit-") {
                secrets.delete(&name, &Default::default()).await?;
            }
        }
        static OTHER_CA: LazyLock<Value> =
            LazyLock::new(|| authority(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap());
        for (name, body) in [
            ("ca", cluster_authority()),
            ("openvpn-ca", OTHER_CA.clone()),
            ("mla-gateway-ca", OTHER_CA.clone()),
            ("cloud-config", json!({"stringData": {"config": "[Global]\n"}})),
        ] {
            seed.create::<Secret>(&format!("{NAMESPACE}/{name}"), body).await?;
        }
        self.create_cluster().await
    }

    /// The addresses in it are only ever copied into objects.
    pub(crate) async fn create_cluster(&self) -> Result<()> {
        let spec = json!({
            "humanReadableName": "Demo",
            "version": "1.35.7",
            "exposeStrategy": "NodePort",
            "cloud": {"dc": "lab", "providerName": "bringyourown"},
            "clusterNetwork": {
                "dnsDomain": "cluster.local",
                "proxyMode": "ipvs",
                "pods": {"cidrBlocks": ["172.25.0.0/16"]},
                "services": {"cidrBlocks": ["10.96.0.0/16"]},
            },
        });
        self.seed.create::<Cluster>(NAME, json!({"spec": spec})).await?;
        let version = "1.35.7";
        let status = json!({
            "namespaceName": NAMESPACE,
            "conditions": release("v2.31.0"),
            "address": {"ip": "192.0.2.10", "port": 31443},
            "versions": {
                "controlPlane": version,
                "apiserver": version,
                "controllerManager": version,
                "scheduler": version,
            },
        });
        self.seed.set_status::<Cluster>(NAME, status).await
    }

    /// The directory of `-application-cache`.
    pub(crate) fn cache_dir(&self) -> PathBuf {
        self.files.path().join("cache")
    }

    /// The manager with the least that it needs. Later flags override these.
    ///
    /// Keep Konnectivity on: without it the manager registers an APIService that makes
    /// the API server call a host outside the test.
    pub(crate) fn command(&self) -> Command {
        let mut command = bare_command();
        for (flag, path) in [
            ("-kubeconfig", self.on_user.kubeconfig()),
            ("-seed-kubeconfig", self.on_seed.kubeconfig()),
            ("-kv-infra-kubeconfig", self.on_infra.kubeconfig()),
            ("-ca-bundle", &self.files.path().join("ca-bundle.pem")),
            ("-application-cache", &self.cache_dir()),
        ] {
            command.arg(flag).arg(path);
        }
        if self.corpus.is_some() {
            command.arg("-crd-dir").arg(self.files.path().join("crds"));
        }
        command
            .args(["-namespace", NAMESPACE, "-cluster-name", NAME, "-version", "1.35.7"])
            .args(["-cluster-url", self.user.url(), "-dns-cluster-ip", "10.96.0.10"])
            .args(["-konnectivity-enabled", "-konnectivity-server-host", "127.0.0.1"])
            .args(["-log-format", "Console"]);
        command
    }

    pub(crate) async fn plan(&self, command: Command) -> Result<Planned> {
        let clusters = [("seed", &self.seed, &self.on_seed), ("user", &self.user, &self.on_user)];
        Planned::by(command, &clusters).await
    }

    /// Starts the manager with more flags.
    pub(crate) fn start(&self, flags: &[&str]) -> Result<Manager> {
        Manager::spawn(self.command().args(flags))
    }

    /// Starts it, and waits until it has installed the components.
    pub(crate) async fn start_ready(&self, flags: &[&str]) -> Result<Manager> {
        let manager = self.start(flags)?;
        manager.until_ready().await?;
        Ok(manager)
    }

    /// Fails unless the manager stops writing, to both clusters.
    pub(crate) async fn assert_settles(&self) -> Result<()> {
        let audit = |plane: &ControlPlane| {
            plane.audit().with_periods(Duration::from_millis(1500), Duration::from_secs(1))
        };
        let (user, seed) = (audit(&self.user), audit(&self.seed));
        tokio::try_join!(user.assert_settles(&self.on_user), seed.assert_settles(&self.on_seed))
            .map(drop)
    }
}

/// A running manager. Dropping it kills it.
pub(crate) struct Manager {
    process: Process,
    health_port: u16,
}

impl Manager {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let health_port = free_port()?;
        command.arg(format!("-health-listen-address=127.0.0.1:{health_port}"));
        Ok(Self { process: Process::spawn(command)?, health_port })
    }

    /// The status code of `/healthz` or `/readyz`, once the listener is up.
    pub(crate) async fn probe(&self, path: &str) -> Result<u16> {
        let url = format!("http://127.0.0.1:{}{path}", self.health_port);
        let response = eventually(&url, async || http_get(&url).await).await;
        Ok(response.with_context(|| self.log())?.status().as_u16())
    }

    pub(crate) async fn until_ready(&self) -> Result<()> {
        let ready = eventually("readiness", async || {
            let status = self.probe("/readyz").await?;
            ensure!(status == 200, "/readyz responds with {status}");
            Ok(())
        });
        ready.await.with_context(|| self.log())
    }

    /// Ends it with SIGTERM, which frees the Lease for the next one.
    pub(crate) async fn stop(self) -> Result<()> {
        self.process.stop().await
    }
}

impl Deref for Manager {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
