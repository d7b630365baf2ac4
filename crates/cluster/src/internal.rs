//! What `kube-manager` builds on. The two crates are released together, and
//! nothing here is covered by the promise of compatibility.

use std::{sync::Arc, time::Duration};

use crate::{Cluster, Kind, Object, Result, Watch};
pub use crate::{
    cache::{WatchStatus, decode},
    change::{Subscription, controllers, is_replay},
    events::flush_events,
    fence::Fence,
    pool::{MemberStatus, pool_home, pool_members, same_pool},
    scope::{Inheritance, Scope},
    transport::{LATENCY_BUCKETS, Latency, RequestStats},
    write::merge,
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

/// Where an object is that a watch does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    /// It does not exist.
    Nowhere,
    /// It exists outside the watch's selectors.
    Outside,
    /// It exists, and the watch will deliver it.
    Arriving,
}

/// Tells a deletion from a departure. Their events are alike, so that takes a live read.
pub async fn whereabouts<K: Object>(watch: &Watch<K>, key: &crate::Key) -> Result<Whereabouts> {
    let (cluster, selection) = (&watch.cluster, watch.selection.as_ref().map_err(Clone::clone)?);
    if !selection.is_filtered() {
        return Ok(Whereabouts::Nowhere);
    }
    let key = cluster.resolve(&selection.kind, key.clone())?;
    Ok(match cluster.fetch(&selection.kind, &key).await? {
        None => Whereabouts::Nowhere,
        Some(object) if selection.matches(&object) => Whereabouts::Arriving,
        Some(_) => Whereabouts::Outside,
    })
}
