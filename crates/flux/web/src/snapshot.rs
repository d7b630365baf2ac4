//! The state of the whole cluster, as the manager last saw it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube_manager::Cluster;
use kube_manager_apply::Id;
use kube_manager_flux_controllers::report::{self, Row, Snapshot, items, text};
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::{
    Options,
    failure::{Failure, Result},
    store::{Store, builtin, shown_kind},
    usage::Resources,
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
    /// Each applier that has workloads in this cluster, with those.
    pub(crate) workloads: Vec<(Row, Vec<Id>)>,
    /// The pods of Flux and of the manager, by name.
    pub(crate) pods: Vec<(String, Resources)>,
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
            let mut workloads = Vec::new();
            let taken =
                Snapshot::take(cluster, &options, &mut |it| workloads.extend(applied_by(it))).await;
            match taken {
                Ok(snapshot) => {
                    let pods =
                        own_pods(&manager, &options.namespace, &snapshot).await.unwrap_or_default();
                    self.latest.send_replace(Some(Arc::new(Taken { snapshot, workloads, pods })));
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

fn applied_by(object: &Value) -> Option<(Row, Vec<Id>)> {
    let entries = items(object, "/status/inventory/entries").iter();
    let ids = entries.filter_map(|entry| Id::from_stored(text(entry, "/id")).ok());
    let workloads: Vec<_> =
        ids.filter(|id| shown_kind(id.kind()).is_some_and(|it| it.group == id.group())).collect();
    (!workloads.is_empty() && object["spec"]["kubeConfig"].is_null())
        .then(|| (Row::of(object), workloads))
}

async fn own_pods(
    manager: &Store,
    home: &str,
    snapshot: &Snapshot,
) -> Result<Vec<(String, Resources)>> {
    let (mut pods, components) = (Vec::new(), snapshot.report(|_| false).components);
    let keep = |pod: Value| {
        let label = |key: &str| pod["metadata"]["labels"][key].as_str().unwrap_or_default();
        if label("app.kubernetes.io/part-of") == "flux"
            || matches!(label("app.kubernetes.io/name"), "flux-operator" | "flux-manager")
            || components.iter().any(|component| component.name == label("app"))
        {
            pods.push((text(&pod, "/metadata/name").to_owned(), Resources::of(&pod)));
        }
    };
    manager.list(&builtin::<Pod>(), Some(home), ListParams::default(), keep).await?;
    Ok(pods)
}
