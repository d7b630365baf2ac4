//! What `kube-manager` and `kube-manager-apply` build on. They are released together, and
//! nothing here is covered by the promise of compatibility.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::Request;

use crate::{Cluster, Kind, Object, Result, Watch};
pub use crate::{
    cache::{WatchStatus, decode},
    change::{Subscription, controllers, is_replay},
    events::flush_events,
    fence::Fence,
    pool::{MemberStatus, pool_home, pool_members, same_pool},
    scope::{Inheritance, Scope},
    transport::{LATENCY_BUCKETS, Latency, RequestStats},
    write::{merge, unite_fields},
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

/// The path of an object, with its name and namespace checked and escaped.
pub fn object_path(cluster: &Cluster, kind: &Kind, key: crate::Key) -> Result<String> {
    kind.object_path(&cluster.resolve(kind, key)?)
}

/// The field manager of the cluster's writes, and the same as a query value.
pub fn field_manager(cluster: &Cluster) -> (&str, String) {
    let name = cluster.shared.managers.ours();
    (name, crate::kind::escape(name).to_string())
}

/// Sends a request through the fence, past the cache, and reads whatever the server answers.
pub async fn exchange(cluster: &Cluster, request: Request<Bytes>) -> Result<(u16, Bytes)> {
    let transport = &cluster.shared.transport;
    let answer = transport.send(request, cluster.scope().fence.as_ref()).await?;
    Ok((answer.status().as_u16(), transport.collect(answer.into_body()).await?))
}

/// The error for an answer about an object of `kind`. It quotes no value of a Secret.
pub fn refusal(kind: &Kind, code: u16, body: &[u8]) -> crate::Error {
    crate::Error::from_answer(code, body, kind.is_secret())
}
