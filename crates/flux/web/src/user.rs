//! Who is asking, and which namespaces they see.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::{api::ListParams, core::ApiResource};
use kube_manager::Cluster;
use kube_manager_flux_controllers::report::text;
use serde::Serialize;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    failure::Result,
    store::{Store, builtin},
};

const REMEMBER: Duration = Duration::from_secs(20);
/// How many requests to the API server one web request has under way.
pub(crate) const PARALLEL: usize = 8;

/// The sender of one request. It serializes as the report's `userInfo`.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct User {
    /// For display.
    pub(crate) username: String,
    /// Absent without authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) impersonation: Option<Subject>,
    #[serde(rename = "provider", skip_serializing_if = "Option::is_none")]
    pub(crate) claims: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_start: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) access: Arc<Access>,
}

/// An identity to impersonate: trimmed, sorted, and not empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Subject {
    #[serde(skip_serializing_if = "String::is_empty")]
    username: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    groups: Vec<String>,
}

impl Subject {
    pub(crate) fn new(username: &str, groups: &[String]) -> anyhow::Result<Self> {
        let username = username.trim().to_owned();
        let mut groups: Vec<_> = groups.iter().map(|group| group.trim().to_owned()).collect();
        groups.sort();
        anyhow::ensure!(groups.iter().all(|group| !group.is_empty()), "a group is empty");
        anyhow::ensure!(
            !username.is_empty() || !groups.is_empty(),
            "there is neither a username nor a group"
        );
        anyhow::ensure!(
            groups.iter().chain([&username]).all(|name| !name.contains(char::is_control)),
            "the username or a group has a control character"
        );
        Ok(Self { username, groups })
    }

    /// Kubernetes impersonates groups only together with a user, so one stands in.
    pub(crate) fn username(&self) -> &str {
        if self.username.is_empty() { "flux-web:unnamed" } else { &self.username }
    }

    pub(crate) fn groups(&self) -> &[String] {
        &self.groups
    }
}

/// What is kept between the requests of one identity.
pub(crate) struct Access {
    store: Store,
    visible: Mutex<Option<(Instant, Arc<Visible>)>>,
}

impl Access {
    pub(crate) fn new(cluster: &Cluster) -> Arc<Self> {
        Arc::new(Self { store: Store::new(cluster), visible: Mutex::default() })
    }
}

/// The namespaces in which a user may get ResourceSets.
pub(crate) struct Visible {
    pub(crate) all: bool,
    pub(crate) names: BTreeSet<String>,
    /// Whether the user may list a kind in a namespace, as far as that has been asked.
    lists: parking_lot::Mutex<HashMap<(String, String), bool>>,
}

impl Visible {
    pub(crate) fn has(&self, namespace: &str) -> bool {
        self.all || self.names.contains(namespace)
    }

    /// Where to list for a request that names `namespace`, or none. `None` is the whole cluster.
    pub(crate) fn scopes(&self, namespace: &str) -> Vec<Option<String>> {
        match namespace {
            "" if self.all => vec![None],
            "" => self.names.iter().cloned().map(Some).collect(),
            named => self.has(named).then(|| Some(named.to_owned())).into_iter().collect(),
        }
    }
}

impl User {
    pub(crate) fn store(&self) -> &Store {
        &self.access.store
    }

    pub(crate) async fn visible(&self, manager: &Store) -> Result<Arc<Visible>> {
        let mut slot = self.access.visible.lock().await;
        if let Some((_, visible)) = slot.as_ref().filter(|(at, _)| at.elapsed() < REMEMBER) {
            return Ok(visible.clone());
        }
        let mut names = BTreeSet::new();
        let keep = |namespace: Value| _ = names.insert(text(&namespace, "/metadata/name").into());
        manager.list(&builtin::<Namespace>(), None, ListParams::default(), keep).await?;
        let all = self.impersonation.is_none() || self.sees("").await?;
        if !all {
            names = stream::iter(names)
                .map(|name: String| async move {
                    self.sees(&name).await.map(|sees| sees.then_some(name))
                })
                .buffer_unordered(PARALLEL)
                .try_filter_map(async |name| Ok(name))
                .try_collect()
                .await?;
        }
        let visible = Arc::new(Visible { all, names, lists: Default::default() });
        *slot = Some((Instant::now(), visible.clone()));
        Ok(visible)
    }

    /// An empty namespace is the whole cluster. The response is remembered as long as `visible`.
    pub(crate) async fn may_list(
        &self,
        visible: &Visible,
        kind: &ApiResource,
        namespace: &str,
    ) -> Result<bool> {
        let key = (kind.kind.clone(), namespace.to_owned());
        if let Some(known) = visible.lists.lock().get(&key) {
            return Ok(*known);
        }
        let allowed = self.impersonation.is_none()
            || self.store().may("list", (&kind.group, &kind.plural), namespace, "").await?;
        visible.lists.lock().insert(key, allowed);
        Ok(allowed)
    }

    async fn sees(&self, namespace: &str) -> Result<bool> {
        self.store().may("get", ("fluxcd.controlplane.io", "resourcesets"), namespace, "").await
    }
}
