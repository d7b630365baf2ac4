//! What `kube-manager` builds on. The two crates are released together, and
//! nothing here is covered by the promise of compatibility.

use std::{sync::Arc, time::Duration};

use crate::{Cluster, Kind, Object, Result, Watch};
pub use crate::{
    cache::WatchStatus,
    change::{Subscription, controllers, is_replay},
    events::flush_events,
    fence::Fence,
    pool::{MemberStatus, pool_home, pool_members, same_pool},
    scope::{Inheritance, Scope},
    transport::{LATENCY_BUCKETS, Latency, RequestStats},
};

/// A handle that stays in `scope` whichever task uses it.
pub fn bind(cluster: &Cluster, scope: Scope) -> Cluster {
    let mut cluster = cluster.clone();
    cluster.bound = Some(scope);
    cluster
}

/// A handle for every kind, where `cluster` may be fixed to one.
pub fn any_kind(cluster: &Cluster) -> Cluster {
    let mut cluster = cluster.clone();
    cluster.kind = None;
    cluster
}

/// The same server on connections of its own, with no rate limit. May block.
pub fn detach(cluster: &Cluster, agent_suffix: &str, timeout: Duration) -> Result<Cluster> {
    cluster.detached(agent_suffix, timeout)
}

/// Whether both handles share one client and cache.
pub fn same_cluster(a: &Cluster, b: &Cluster) -> bool {
    Arc::ptr_eq(&a.shared, &b.shared)
}

/// The server's host and port.
pub fn host(cluster: &Cluster) -> &str {
    let url = &cluster.shared.transport.settings.kube.cluster_url;
    url.authority().map_or("", |authority| authority.as_str())
}

/// What the cluster's client has sent.
pub fn request_stats(cluster: &Cluster) -> RequestStats {
    cluster.shared.transport.settings.stats.lock().clone()
}

/// The cluster's running watches.
pub fn watches(cluster: &Cluster) -> Vec<WatchStatus> {
    cluster.shared.cache.select(|_| true).iter().map(|watch| watch.informer.status()).collect()
}

/// The kind that a watch holds, without starting it.
pub fn kind_of<K>(watch: &Watch<K>) -> Result<Kind> {
    watch.selection.as_ref().map(|selection| selection.kind.clone()).map_err(Clone::clone)
}

/// Whether an object of the watched kind exists, within the selectors or not.
pub async fn exists<K: Object>(watch: &Watch<K>, key: &crate::Key) -> Result<bool> {
    let (cluster, kind) = (&watch.cluster, kind_of(watch)?);
    Ok(cluster.current(&kind, &cluster.resolve(&kind, key.clone())?, true).await?.is_some())
}
