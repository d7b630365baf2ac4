//! The state of the whole cluster, as the manager last saw it.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{
    api::ListParams,
    core::{ApiResource, GroupVersionKind},
};
use kube_manager::{Amount, Cluster};
use kube_manager_flux_controllers::report::{self, Snapshot, items, text};
use serde::Serialize;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::{
    Options,
    failure::{Failure, Result},
    store::{Store, builtin},
};

const PERIOD: Duration = Duration::from_secs(20);
/// The least time between two snapshots, however many actions ask for one.
const PAUSE: Duration = Duration::from_secs(2);
const FIRST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Snapshots {
    latest: watch::Sender<Option<Arc<Taken>>>,
    wanted: Notify,
}

pub(crate) struct Taken {
    pub(crate) snapshot: Snapshot,
    pub(crate) usage: Vec<Usage>,
}

/// What one container of Flux uses, in cores and bytes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Usage {
    pod: String,
    namespace: String,
    container: String,
    cpu: f64,
    memory: i64,
    cpu_limit: f64,
    memory_limit: i64,
}

impl Snapshots {
    pub(crate) fn refresh_soon(&self) {
        self.wanted.notify_one();
    }

    /// The latest, after a wait for the first.
    pub(crate) async fn latest(&self) -> Result<Arc<Taken>> {
        let mut latest = self.latest.subscribe();
        let _ = timeout(FIRST_WAIT, async { latest.wait_for(Option::is_some).await.is_ok() }).await;
        let taken = latest.borrow().clone();
        taken.ok_or_else(|| Failure::unavailable("the cluster's state has not been read yet"))
    }

    /// Takes a snapshot once there is a configuration, and again ever after.
    pub(crate) async fn keep_fresh(&self, cluster: &Cluster, options: &Options) -> Infallible {
        let options = report::Options::new(&options.namespace, &options.version);
        let manager = Store::new(cluster);
        self.wanted.notified().await;
        loop {
            match Snapshot::take(cluster, &options, &mut |_| {}).await {
                Ok(snapshot) => {
                    let usage =
                        usage(&manager, &options.namespace, &snapshot).await.unwrap_or_default();
                    self.latest.send_replace(Some(Arc::new(Taken { snapshot, usage })));
                }
                Err(error) => {
                    tracing::warn!("the web interface keeps its last snapshot: {error:#}");
                    self.refresh_soon();
                }
            }
            sleep(PAUSE).await;
            let _ = timeout(PERIOD - PAUSE, self.wanted.notified()).await;
        }
    }
}

/// Nothing, without a metrics API.
async fn usage(manager: &Store, home: &str, snapshot: &Snapshot) -> Result<Vec<Usage>> {
    let namespace = Some(home);
    let kind = GroupVersionKind::gvk("metrics.k8s.io", "v1beta1", "PodMetrics");
    let (kind, mut samples) = (ApiResource::from_gvk_with_plural(&kind, "pods"), Vec::new());
    manager.list(&kind, namespace, ListParams::default(), |pod| samples.push(pod)).await?;
    if samples.is_empty() {
        return Ok(Vec::new());
    }

    let (mut pods, components) = (HashMap::new(), snapshot.report(|_| false).components);
    let keep = |mut pod: Value| {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str().unwrap_or_default();
        if label("app.kubernetes.io/part-of") == "flux"
            || matches!(label("app.kubernetes.io/name"), "flux-operator" | "flux-manager")
            || components.iter().any(|component| component.name == label("app"))
        {
            pods.insert(text(&pod, "/metadata/name").to_owned(), pod["spec"].take());
        }
    };
    manager.list(&builtin::<Pod>(), namespace, ListParams::default(), keep).await?;

    let mut usage = Vec::new();
    for sample in &samples {
        let pod = text(sample, "/metadata/name");
        let Some(spec) = pods.get(pod) else { continue };
        for used in items(sample, "/containers") {
            let declared = items(spec, "/containers").iter().find(|it| it["name"] == used["name"]);
            let limits = declared.map_or(&Value::Null, |it| &it["resources"]["limits"]);
            let cpu = cores(text(used, "/usage/cpu")).unwrap_or_default();
            let memory = bytes(text(used, "/usage/memory")).unwrap_or_default();
            usage.push(Usage {
                pod: pod.into(),
                namespace: home.into(),
                container: text(used, "/name").into(),
                cpu,
                memory,
                cpu_limit: cores(text(limits, "/cpu")).unwrap_or(cpu * 2.0),
                memory_limit: bytes(text(limits, "/memory")).unwrap_or(memory.saturating_mul(2)),
            });
        }
    }
    Ok(usage)
}

fn cores(quantity: &str) -> Option<f64> {
    Some(quantity.parse::<Amount>().ok()?.checked_mul(1_000_000_000)?.ceil()? as f64 / 1e9)
}

fn bytes(quantity: &str) -> Option<i64> {
    quantity.parse::<Amount>().ok()?.ceil()
}
