//! A control and a service cluster for each set of CRDs, and the manager between them.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use corpus::Planned;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Service;
use kube_manager_testkit::{
    Audit, AuditEntry, ControlPlane, Objects, Process, User, eventually, free_port, http_get,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    kinds::ClusterwideNetworkPolicy,
    objects::{At, at, label, merged},
};

pub(crate) const HOME: &str = "postgreslet-system";
pub(crate) const SECRET_KEY: &str = "very-secret-key";
const ORDERS_CRD: &str = "postgres.database.fits.cloud.yaml";
pub(crate) const POD_MONITORS_CRD: &str = "crds-0.27/podmonitors.monitoring.coreos.com.yaml";
const INPUTS: &str = include_str!("../fixtures/inputs.yaml");
pub(crate) const STAND_INS: &str = include_str!("../fixtures/stand-in-crds.yaml");

/// One scenario's surroundings. What earlier ones left belongs to other partitions.
#[derive(Clone)]
pub(crate) struct World {
    /// Set where the CRDs and the two manifests are upstream's.
    pub(crate) corpus: Option<PathBuf>,
    pub(crate) control: ControlPlane,
    pub(crate) service: ControlPlane,
    /// The manager's accounts.
    pub(crate) on_control: User,
    pub(crate) on_service: User,
    directory: PathBuf,
    /// The partition, the tenant, the project and the orders' namespace.
    pub(crate) id: String,
}

/// Runs a scenario on each set of CRDs. Scenarios take turns, since they share ports and roles.
pub(crate) fn scenario(body: impl AsyncFn(&World) -> Result<()>) -> Result<()> {
    run(usize::MAX, body)
}

/// For a scenario in which the CRDs play no part.
pub(crate) fn scenario_once(body: impl AsyncFn(&World) -> Result<()>) -> Result<()> {
    run(1, body)
}

fn run(sets: usize, body: impl AsyncFn(&World) -> Result<()>) -> Result<()> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static WORLDS: LazyLock<Mutex<(usize, Vec<World>)>> =
        LazyLock::new(|| Mutex::new((0, RUNTIME.block_on(start()).unwrap())));

    let (count, worlds) = &mut *WORLDS.lock().unwrap_or_else(PoisonError::into_inner);
    *count += 1;
    let runs = worlds.iter().take(sets).map(async |world| {
        let world = World { id: format!("s{count}"), ..world.clone() };
        world.prepare().await?;
        let crds = if world.corpus.is_some() { "upstream" } else { "generated" };
        body(&world).await.with_context(|| format!("on the {crds} CRDs"))
    });
    RUNTIME.block_on(try_join_all(runs)).map(drop)
}

/// Two servers are enough for two worlds: one's control cluster is the other's service cluster.
async fn start() -> Result<Vec<World>> {
    let (one, two) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
    let generated = kube_manager_postgreslet_api::crds();
    tokio::try_join!(one.install_crds(generated), two.apply_yaml(STAND_INS))?;
    let mut worlds = vec![World::new(None, &one, &two).await?];

    if let Some(corpus) = corpus::or_skip("postgreslet's scenarios on upstream's CRDs") {
        let corpus = std::path::absolute(corpus)?.join("postgreslet");
        // As the chart has them, before an operator has overwritten the postgresql's.
        for file in corpus.join("crds").read_dir()? {
            let path = file?.path();
            if !path.ends_with(ORDERS_CRD) {
                one.install_crds_from(path).await?;
            }
        }
        one.install_crds_from(corpus.join(POD_MONITORS_CRD)).await?;
        two.install_crds_from(corpus.join("crds-0.27").join(ORDERS_CRD)).await?;
        worlds.push(World::new(Some(corpus), &two, &one).await?);
    }
    Ok(worlds)
}

pub(crate) fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../deploy/postgreslet")
}

impl World {
    pub(crate) async fn new(
        corpus: Option<PathBuf>,
        control: &ControlPlane,
        service: &ControlPlane,
    ) -> Result<Self> {
        for (plane, rbac) in [(control, "control/rbac.yaml"), (service, "service-rbac.yaml")] {
            plane.apply_yaml(INPUTS).await?;
            plane.apply_yaml(&std::fs::read_to_string(deploy_dir().join(rbac))?).await?;
        }
        // Beside the kubeconfigs, which are removed though no destructor of a static runs.
        let directory = service.kubeconfig().with_file_name("postgreslet");
        std::fs::create_dir(&directory)?;
        if let Some(corpus) = &corpus {
            std::os::unix::fs::symlink(corpus.join("manifests"), directory.join("external"))?;
        }
        Ok(Self {
            on_control: control.service_account(HOME, "postgreslet-control").await?,
            on_service: service.service_account(HOME, "postgreslet").await?,
            control: control.clone(),
            service: service.clone(),
            id: String::new(),
            corpus,
            directory,
        })
    }

    /// The image of the databases, in the built-in manifest or in upstream's of v0.17.
    pub(crate) fn spilo_image(&self) -> &'static str {
        if self.corpus.is_some() {
            "ghcr.io/zalando/spilo-16:3.2-p2"
        } else {
            "ghcr.io/zalando/spilo-17:4.0-p3"
        }
    }

    /// Frees every port, and restores the inputs.
    pub(crate) async fn prepare(&self) -> Result<()> {
        let managed = format!("{}=postgreslet", label("managed-by"));
        self.service.purge::<Service>(&managed).await?;
        self.service.purge::<ClusterwideNetworkPolicy>("").await?;
        self.service.apply_yaml(INPUTS).await?;
        at(&self.control, "Namespace", "", &self.id).create(json!({})).await.map(drop)
    }

    /// The manager with no listener, and with nothing from our environment.
    pub(crate) fn command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_postgreslet"));
        (command.env_clear().current_dir(&self.directory))
            .env("KUBECONFIG", self.on_service.kubeconfig())
            .env("CONTROLPLANE_KUBECONFIG", self.on_control.kubeconfig())
            .env("CONTROL_PLANE_NAMESPACE", "metal-extension-postgres")
            .env("PARTITION_ID", &self.id)
            .env("METRICS_ADDR_SVC_MGR", "0")
            .env("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "false")
            .env("REPLICATION_CHANGE_REQUEUE_TIME_IN_SECONDS", "1")
            .envs(variables.iter().copied());
        command
    }

    pub(crate) async fn plan(&self, variables: &[(&str, &str)]) -> Result<Planned> {
        let clusters = [
            ("control", &self.control, &self.on_control),
            ("service", &self.service, &self.on_service),
        ];
        Planned::by(self.command(variables), &clusters).await
    }

    pub(crate) fn start(&self, variables: &[(&str, &str)]) -> Result<Running> {
        let address = format!("127.0.0.1:{}", free_port()?);
        let process =
            Process::spawn(self.command(variables).env("METRICS_ADDR_SVC_MGR", &address))?;
        Ok(Running { process, metrics: format!("http://{address}/metrics") })
    }

    /// An object beside the orders.
    pub(crate) fn beside(&self, kind: &'static str, name: &str) -> At {
        at(&self.control, kind, &self.id, name)
    }

    pub(crate) fn home(&self, kind: &'static str, name: &str) -> At {
        at(&self.service, kind, HOME, name)
    }

    pub(crate) fn binding(&self) -> At {
        at(&self.service, "ClusterRoleBinding", "", "postgres-operator")
    }

    /// Writes the backup Secret `name`, whose bucket has that name too.
    pub(crate) async fn backup(&self, name: &str, changes: Value) -> Result<()> {
        let config = json!({
            "id": 7, "s3endpoint": "https://s3.example", "s3bucketname": name, "s3region": "eu-1",
            "s3accesskey": format!("{name}-access"), "s3secretkey": SECRET_KEY,
            "schedule": "15 2 * * *", "retention": "7",
        });
        self.secret(name, json!({"config": merged(config, changes).to_string()})).await
    }

    /// Creates a Secret beside the orders, or sets keys in it.
    pub(crate) async fn secret(&self, name: &str, texts: Value) -> Result<()> {
        let (secret, body) = (self.beside("Secret", name), json!({"stringData": texts}));
        if secret.read().await?.is_null() {
            secret.create(body).await.map(drop)
        } else {
            secret.patch(body).await
        }
    }

    pub(crate) fn mark(&self) -> Mark<'_> {
        Mark { world: self, control: self.control.audit(), service: self.service.audit() }
    }
}

/// A moment from which the manager's writes are told. Events do not count.
pub(crate) struct Mark<'a> {
    world: &'a World,
    control: Audit,
    service: Audit,
}

impl Mark<'_> {
    pub(crate) async fn service_writes(&self) -> Result<Vec<String>> {
        Ok(describe(self.service.writes(&self.world.on_service).await?))
    }

    pub(crate) async fn writes(&self) -> Result<Vec<String>> {
        let control = describe(self.control.writes(&self.world.on_control).await?);
        Ok([control, self.service_writes().await?].concat())
    }

    pub(crate) async fn assert_no_writes(&self) -> Result<()> {
        let writes = self.writes().await?;
        ensure!(writes.is_empty(), "it wrote: {writes:#?}");
        Ok(())
    }
}

fn describe(writes: Vec<AuditEntry>) -> Vec<String> {
    let writes = writes.into_iter().filter(|write| write.resource != "events");
    writes.map(|it| format!("{} {} {}", it.verb, it.resource, it.name)).collect()
}

/// Where `write` is among the writes.
#[track_caller]
pub(crate) fn place(writes: &[String], write: &str) -> usize {
    let place = writes.iter().position(|it| it == write);
    place.with_context(|| format!("no {write} in {writes:#?}")).unwrap()
}

/// A process of the manager.
pub(crate) struct Running {
    process: Process,
    metrics: String,
}

impl Running {
    /// Waits until `postgres` and `status` have run, and have then been seen at rest for a while.
    pub(crate) async fn rests(&self) -> Result<()> {
        let rest = eventually("the manager to rest", async || {
            let mut first = None;
            for _ in 0..4 {
                let page = http_get(&self.metrics).await?.into_body();
                let sum = |name: &str, controller: &str| -> f64 {
                    let lines = page.lines().filter(|it| it.starts_with(name));
                    let lines = lines.filter(|it| it.contains(&format!("\"{controller}\"")));
                    lines.map(|it| it.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
                };
                let passes = ["postgres", "status"].map(|it| {
                    let busy =
                        sum("workqueue_depth", it) + sum("controller_runtime_active_workers", it);
                    (busy == 0.0).then(|| sum("controller_runtime_reconcile_total", it))
                });
                ensure!(passes.iter().all(|it| it.is_some_and(|n| n > 0.0)), "passes: {passes:?}");
                ensure!(*first.get_or_insert(passes) == passes, "it is still at work");
                tokio::time::sleep(Duration::from_millis(150)).await;
            }
            Ok(())
        });
        rest.await.with_context(|| self.log())
    }

    pub(crate) async fn stop(self) -> Result<String> {
        self.process.stop().await?;
        Ok(self.log())
    }
}

impl Deref for Running {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
