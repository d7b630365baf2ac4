//! A cluster of the test's own, since only one Flux fits in each.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Event, Namespace},
};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, GroupVersionKind},
    discovery::{Scope, pinned_kind},
};
use kube_manager::{ClusterConfig, Manager, Metrics};
use kube_manager_apply::Id;
use kube_manager_flux_api::{FluxInstance, keys};
use kube_manager_flux_controllers::lifecycle::Lifecycle;
use kube_manager_flux_controllers::{artifact, instance};
use kube_manager_testkit::{ControlPlane, Objects, User, eventually, metric};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::oneshot, task::JoinHandle};

pub(crate) const FLUX: &str = "flux-system/flux";

pub(crate) fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("sample")
}

/// The sample, and then the corpus's distribution if it is at hand. Both have 2.6.0 and 2.8.0.
pub(crate) fn storages() -> impl Iterator<Item = PathBuf> {
    [sample()].into_iter().chain(corpus::path().map(|it| it.join("flux/golden/distribution")))
}

pub(crate) async fn install_crds(plane: &ControlPlane) -> Result<()> {
    match corpus::path() {
        Some(corpus) => plane.install_crds_from(corpus.join("flux/crds-0.58")).await,
        None => plane.install_crds(kube_manager_flux_api::crds()).await,
    }
}

/// Serves on loopback, and gives the host with its port.
pub(crate) async fn serve(router: axum::Router) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let host = listener.local_addr()?.to_string();
    tokio::spawn(async { axum::serve(listener, router).await });
    Ok(host)
}

/// A manager whose events stay in the cluster.
pub(crate) struct Running {
    pub(crate) metrics: Metrics,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Result<()>>,
}

impl Running {
    pub(crate) async fn start(
        config: kube::Config,
        mount: impl FnOnce(Manager, &Lifecycle) -> Manager,
    ) -> Result<Self> {
        let config = ClusterConfig::from(config).field_manager(keys::MANAGER);
        let (cluster, metrics) = (config.connect().await?, Metrics::default());
        let lifecycle = Lifecycle::new(&cluster, &metrics)
            .backoff(Duration::from_millis(300), Duration::from_secs(1));
        let manager = mount(Manager::new("flux").registry(&metrics), &lifecycle);
        let (stop, stopped) = oneshot::channel();
        Ok(Self {
            metrics,
            stop,
            task: tokio::spawn(manager.run_until(async { _ = stopped.await })),
        })
    }

    /// Waits until a controller has had such a result.
    pub(crate) async fn reconciled(&self, controller: &str, result: &str) -> Result<()> {
        let labels = [("controller", controller), ("result", result)];
        eventually(result, async || {
            ensure!(
                metric(&self.metrics.render(), "controller_runtime_reconcile_total", &labels)?
                    > 0.0
            );
            Ok(())
        })
        .await
    }

    pub(crate) async fn stop(self) -> Result<()> {
        drop(self.stop);
        self.task.await?
    }
}

pub(crate) struct World {
    pub(crate) plane: ControlPlane,
    pub(crate) user: User,
}

impl World {
    pub(crate) async fn new() -> Result<Self> {
        let plane = ControlPlane::start().await?;
        install_crds(&plane).await?;
        plane.create::<Namespace>("flux-system", json!({})).await?;
        let user = plane.user("flux").allow("*", &["*"], &["*"]).await?;
        Ok(Self { plane, user })
    }

    pub(crate) async fn run(&self, storage: &Path) -> Result<Running> {
        Self::run_with(self.user.config(), storage).await
    }

    pub(crate) async fn run_with(config: kube::Config, storage: &Path) -> Result<Running> {
        let options = instance::Options {
            storage_path: storage.into(),
            preflight: true,
            ..Default::default()
        };
        let mount = |manager, lifecycle: &Lifecycle| {
            let manager = instance::add(manager, lifecycle, options);
            artifact::add(manager, lifecycle, artifact::Options::default())
        };
        Running::start(config, mount).await
    }

    pub(crate) async fn create(&self, version: &str) -> Result<Value> {
        let spec = json!({"distribution": {"version": version, "registry": "ghcr.io/fluxcd"}});
        self.plane.create::<FluxInstance>(FLUX, json!({"spec": spec})).await
    }

    /// Merges into the spec, and gives the status once `Ready` has this reason.
    pub(crate) async fn change(&self, spec: Value, reason: &str) -> Result<Value> {
        let request = format!("{:.9}", jiff::Timestamp::now());
        let patch =
            json!({"metadata": {"annotations": {keys::REQUESTED_AT: request}}, "spec": spec});
        self.plane.patch::<FluxInstance>(FLUX, patch).await?;
        self.until(|it| it["lastHandledReconcileAt"] == request && ready(it)["reason"] == reason)
            .await
    }

    pub(crate) async fn succeeded(&self) -> Result<Value> {
        self.until(|status| ready(status)["status"] == "True").await
    }

    /// Plays the kubelet while it waits for a status.
    pub(crate) async fn until(&self, accept: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually("the instance's status", async || {
            self.roll_out().await?;
            let status = self.plane.read::<FluxInstance>(FLUX).await?["status"].take();
            ensure!(accept(&status), "{}", status["conditions"]);
            Ok(status)
        })
        .await
    }

    pub(crate) async fn roll_out(&self) -> Result<()> {
        for deployment in self.plane.all::<Deployment>("").await? {
            let generation = json!(deployment.metadata.generation);
            if deployment.data["status"]["observedGeneration"] != generation {
                let status = json!({
                    "observedGeneration": generation,
                    "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
                    "conditions": [
                        {"type": "Available", "status": "True"},
                        {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
                    ],
                });
                let key = format!("{}/{}", deployment.namespace().unwrap(), deployment.name_any());
                self.plane.set_status::<Deployment>(&key, status).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn uninstall(&self) -> Result<()> {
        self.plane.delete::<FluxInstance>(FLUX).await?;
        self.plane.until::<FluxInstance>(FLUX, Value::is_null).await?;
        self.plane.purge::<Event>("").await
    }

    /// Waits for an event of the instance with such a message.
    pub(crate) async fn event(&self, reason: &str, part: &str) -> Result<()> {
        eventually(part, async || {
            let events = self.plane.all::<Event>("").await?;
            let events: Vec<_> = events.iter().filter(|it| it.data["reason"] == reason).collect();
            let messages = json!(events.iter().map(|it| &it.data["message"]).collect::<Vec<_>>());
            ensure!(messages.to_string().contains(part), "there are {messages}");
            Ok(())
        })
        .await
    }

    /// A kind's objects in `flux-system`, or in the cluster.
    pub(crate) async fn api(&self, api_version: &str, kind: &str) -> Result<Api<DynamicObject>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let (client, kind) = (self.plane.client(), GroupVersionKind::gvk(group, version, kind));
        let found = eventually(&kind.kind, async || Ok(pinned_kind(&client, &kind).await?)).await?;
        Ok(match found {
            (resource, it) if it.scope == Scope::Cluster => Api::all_with(client, &resource),
            (resource, _) => Api::namespaced_with(client, "flux-system", &resource),
        })
    }

    /// One field of the metadata of each object in a status's inventory.
    pub(crate) async fn metadata(
        &self,
        status: &Value,
        field: &str,
    ) -> Result<BTreeMap<String, Value>> {
        let mut found = BTreeMap::new();
        for entry in status["inventory"]["entries"].as_array().unwrap() {
            let id = Id::from_stored(entry["id"].as_str().unwrap())?;
            let api_version = format!("{}/{}", id.group(), entry["v"].as_str().unwrap());
            let object = self.api(&api_version, id.kind()).await?.get_metadata(id.name()).await?;
            found.insert(id.to_string(), json!(object.metadata)[field].take());
        }
        Ok(found)
    }
}

pub(crate) fn ready(status: &Value) -> &Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == "Ready").unwrap_or(&Value::Null)
}

#[track_caller]
pub(crate) fn assert_has(text: &Value, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is not in {text}");
}
