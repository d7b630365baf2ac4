//! Clusters with a manager on them, and a namespace for each scenario.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, LazyLock, Mutex, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, ensure};
use axum::{Json, Router, routing::post};
use corpus::Planned;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider, keys};
use kube_manager_testkit::{ControlPlane, Objects, Process, User, eventually, free_port, http_get};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) plane: ControlPlane,
    /// The manager's account.
    pub(crate) account: User,
    /// The scenario's own namespace.
    pub(crate) ns: String,
}

/// Runs beside other scenarios, under one manager, on upstream's CRDs where they are at hand.
pub(crate) fn scenario(body: impl AsyncFnOnce(&World, &Manager) -> Result<()>) -> Result<()> {
    static SHARED: LazyLock<(World, Manager)> = LazyLock::new(|| {
        let crds = corpus::or_skip("flux-manager's scenarios on upstream's CRDs");
        let crds = crds.map_or(deploy_dir().join("crds"), |corpus| corpus.join("flux/crds-0.58"));
        let started = RUNTIME.block_on(async {
            let world = World::start(&crds).await?;
            let flags = ["--override-manager=legacy", "--concurrent=32", "--log-level=debug"];
            let manager = Manager::spawn(world.command().args(flags)).await?;
            anyhow::Ok((world, manager))
        });
        started.unwrap()
    });
    let (world, manager) = &*SHARED;
    RUNTIME.block_on(async { Box::pin(body(&world.in_new_namespace().await?, manager)).await })
}

/// Runs alone on a cluster with the generated CRDs, no sets and no manager.
pub(crate) fn alone(body: impl AsyncFnOnce(&World) -> Result<()>) -> Result<()> {
    static WORLD: LazyLock<Mutex<World>> = LazyLock::new(|| {
        Mutex::new(RUNTIME.block_on(World::start(&deploy_dir().join("crds"))).unwrap())
    });
    let world = WORLD.lock().unwrap_or_else(PoisonError::into_inner);
    RUNTIME.block_on(async {
        world.purge::<ResourceSet>("").await?;
        world.purge::<ResourceSetInputProvider>("").await?;
        Box::pin(body(&world.in_new_namespace().await?)).await
    })
}

pub(crate) fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../deploy/flux-manager")
}

pub(crate) fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A template of a ConfigMap.
pub(crate) fn map(name: &str, data: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "$NS"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
}

pub(crate) fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == type_).unwrap_or(&Value::Null)
}

pub(crate) fn message(object: &Value) -> &str {
    condition(object, "Ready")["message"].as_str().unwrap_or_default()
}

pub(crate) fn inventory(set: &Value) -> Vec<&str> {
    let entries = set["status"]["inventory"]["entries"].as_array().into_iter().flatten();
    entries.map(|entry| entry["id"].as_str().unwrap()).collect()
}

impl World {
    async fn start(crds: &Path) -> Result<Self> {
        let plane = ControlPlane::start().await?;
        plane.install_crds_from(crds).await?;
        Self::on(plane).await
    }

    /// For a cluster that has its CRDs.
    pub(crate) async fn on(plane: ControlPlane) -> Result<Self> {
        plane.create::<Namespace>("flux-system", json!({})).await?;
        plane.apply_yaml(&fs::read_to_string(deploy_dir().join("rbac.yaml"))?).await?;
        let account = plane.service_account("flux-system", "flux-operator").await?;
        Ok(Self { plane, account, ns: String::new() })
    }

    pub(crate) async fn in_new_namespace(&self) -> Result<Self> {
        Ok(Self { ns: self.plane.namespace("case").await?, ..self.clone() })
    }

    /// The binary, with no listener, no election and nothing of our environment. Sets in any
    /// namespace may act as the manager, as under flux-operator.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_flux-manager"));
        command.env_clear().env("KUBECONFIG", self.account.kubeconfig());
        command.env("NOTIFICATIONS_DISABLED", "1").env("WEB_SERVER_BIND_HOST", "127.0.0.1");
        command.env("TRUSTED_NAMESPACES", "*");
        command.args(["--metrics-addr=0", "--health-addr=0", "--web-server-port=0"]);
        command.args(["--enable-leader-election=false", "--min-retry-delay=200ms"]);
        command.arg("--max-retry-delay=1s");
        command
    }

    pub(crate) async fn plan(&self, command: Command) -> Result<Planned> {
        Planned::by(command, &[("default", &self.plane, &self.account)]).await
    }

    /// The key of an object in the scenario's namespace.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.ns)
    }

    /// The value with the scenario's namespace for each `$NS`.
    pub(crate) fn here(&self, value: &Value) -> Value {
        serde_json::from_str(&value.to_string().replace("$NS", &self.ns)).unwrap()
    }

    pub(crate) async fn add_set(&self, name: &str, mut spec: Value) -> Result<Value> {
        if ["resources", "resourcesTemplate", "steps"].iter().all(|it| spec[it].is_null()) {
            spec["resources"] = json!([]);
        }
        self.create::<ResourceSet>(&self.key(name), self.here(&json!({"spec": spec}))).await
    }

    pub(crate) async fn edit_set(&self, name: &str, spec: Value) -> Result<()> {
        self.patch::<ResourceSet>(&self.key(name), self.here(&json!({"spec": spec}))).await
    }

    pub(crate) async fn annotate_set(&self, name: &str, key: &str, value: &str) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.patch::<ResourceSet>(&self.key(name), patch).await
    }

    /// Waits for this reason of `Ready` at the set's present generation.
    pub(crate) async fn verdict(&self, name: &str, reason: &str) -> Result<Value> {
        self.until::<ResourceSet>(&self.key(name), |set| {
            let ready = condition(set, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == set["metadata"]["generation"]
        })
        .await
    }

    pub(crate) async fn ready(&self, name: &str) -> Result<Value> {
        self.verdict(name, "ReconciliationSucceeded").await
    }

    /// Asks for a reconcile, and gives the set as that one left it.
    pub(crate) async fn reconcile(&self, name: &str) -> Result<Value> {
        static REQUESTS: AtomicU32 = AtomicU32::new(0);
        let request = REQUESTS.fetch_add(1, Ordering::Relaxed).to_string();
        self.annotate_set(name, keys::REQUESTED_AT, &request).await?;
        let is_handled = |set: &Value| set["status"]["lastHandledReconcileAt"] == request;
        self.until::<ResourceSet>(&self.key(name), is_handled).await
    }

    pub(crate) async fn config_map(&self, name: &str) -> Result<Value> {
        self.read::<ConfigMap>(&self.key(name)).await
    }

    /// Waits until the namespace has just these ConfigMaps.
    pub(crate) async fn has_maps(&self, names: &[&str]) -> Result<()> {
        eventually(&format!("the ConfigMaps {names:?}"), async || {
            let found = self.api::<ConfigMap>(&self.ns).list(&Default::default()).await?.items;
            let found: Vec<_> = found.into_iter().filter_map(|it| it.metadata.name).collect();
            ensure!(found == names, "there are {found:?}");
            Ok(())
        })
        .await
    }

    /// Plays the Job controller, once the Job exists. Returns the Job as it was.
    pub(crate) async fn end_job(&self, name: &str, is_complete: bool) -> Result<Value> {
        let (job, time) =
            (self.until::<Job>(&self.key(name), Value::is_object).await?, "2026-01-01T00:00:00Z");
        let types = if is_complete {
            ["SuccessCriteriaMet", "Complete"]
        } else {
            ["FailureTarget", "Failed"]
        };
        let conditions = types.map(|it| json!({"type": it, "status": "True"}));
        let status = json!({"startTime": time, "completionTime": is_complete.then_some(time), "conditions": conditions});
        self.set_status::<Job>(&self.key(name), status).await.map(|()| job)
    }

    /// Plays a provider's controller, on a provider that the manager leaves alone.
    pub(crate) async fn export(
        &self,
        name: &str,
        labels: Value,
        inputs: Option<Value>,
    ) -> Result<()> {
        let key = self.key(name);
        if self.read::<ResourceSetInputProvider>(&key).await?.is_null() {
            let metadata = json!({"labels": labels, "annotations": {keys::RECONCILE: "disabled"}});
            let provider = json!({"metadata": metadata, "spec": {"type": "Static"}});
            self.create::<ResourceSetInputProvider>(&key, provider).await?;
            // The manager's one status write comes first.
            let is_seen = |it: &Value| condition(it, "Ready").is_object();
            self.until::<ResourceSetInputProvider>(&key, is_seen).await?;
        }
        let Some(inputs) = inputs else { return Ok(()) };
        let revision = format!("of {inputs}");
        let status = json!({"exportedInputs": inputs, "lastExportedRevision": revision});
        self.set_status::<ResourceSetInputProvider>(&key, status).await
    }
}

impl Deref for World {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

pub(crate) struct Manager {
    pub(crate) process: Process,
    metrics: String,
    health: String,
}

impl Manager {
    /// Gives it listeners, and waits until it answers both probes.
    pub(crate) async fn spawn(command: &mut Command) -> Result<Self> {
        let [metrics, health] =
            [free_port()?, free_port()?].map(|port| format!("127.0.0.1:{port}"));
        command.arg(format!("--metrics-addr={metrics}")).arg(format!("--health-addr={health}"));
        let manager = Self { process: Process::spawn(command)?, metrics, health };
        let answering = eventually("the probes", async || manager.probe().await).await;
        answering.with_context(|| manager.process.log())?;
        Ok(manager)
    }

    pub(crate) async fn probe(&self) -> Result<()> {
        for path in ["healthz", "readyz"] {
            let status = http_get(&format!("http://{}/{path}", self.health)).await?.status();
            ensure!(status == 200, "/{path} answers {status}");
        }
        Ok(())
    }

    pub(crate) async fn metrics(&self) -> Result<String> {
        Ok(http_get(&format!("http://{}/metrics", self.metrics)).await?.into_body())
    }

    pub(crate) async fn stop(self) -> Result<()> {
        self.process.stop().await
    }
}

/// Stands in for Flux's notification controller.
pub(crate) struct Receiver {
    pub(crate) address: String,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    pub(crate) async fn start() -> Result<Self> {
        let (listener, posts) =
            (TcpListener::bind("127.0.0.1:0").await?, Arc::<Mutex<Vec<_>>>::default());
        let receiver =
            Self { address: format!("http://{}/", listener.local_addr()?), posts: posts.clone() };
        let receive = async move |Json(event): Json<Value>| posts.lock().unwrap().push(event);
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
        Ok(receiver)
    }

    pub(crate) fn posts(&self) -> Vec<Value> {
        self.posts.lock().unwrap().clone()
    }
}

/// A template of a Job.
pub(crate) fn job(name: &str, annotations: Value) -> Value {
    let pod = yaml("{restartPolicy: Never, containers: [{name: a, image: a}]}");
    let metadata = json!({"name": name, "namespace": "$NS", "annotations": annotations});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}})
}

/// A namespaced CRD that takes any content, status included.
pub(crate) fn open_crd(group: &str, version: &str, kind: &str) -> Value {
    let gvk = kube::core::GroupVersionKind::gvk(group, version, kind);
    let plural = kube::api::ApiResource::from_gvk(&gvk).plural;
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    })
}

/// A template of a Deployment.
pub(crate) fn deployment(name: &str) -> Value {
    let mut deployment = yaml(
        "apiVersion: apps/v1
kind: Deployment
metadata: {namespace: $NS}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, ports: [{containerPort: 80}]}]",
    );
    deployment["metadata"]["name"] = name.into();
    deployment
}
