//! What `kube-manager` and `kube-manager-apply` build on. They are released together, and
//! nothing here is covered by the promise of compatibility.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::Method;

use crate::{
    Cluster, Error, Kind, Object, Result, Watch,
    field_managers::Role,
    transport::{JSON, Terms, request},
};
pub use crate::{
    cache::{Share, WatchStatus, decode, from_value, read_anything},
    change::{Subscription, is_replay, metadata, transition},
    custody::Custodian,
    fence::Fence,
    kind::is_built_in,
    own_writes::{OwnWrites, Transition},
    owner::{check_controller, set_owner},
    pool::{MemberStatus, is_namespace_pool, pool_home, pool_members, pool_namespaces, same_pool},
    recording::flush_events,
    scope::{Inheritance, Scope},
    transport::{LATENCY_BUCKETS, Latency, RequestStats, Trust},
    undecoded::{Undecoded, our_managed_fields},
    watch::{expect, share, view},
    write::{Untyped, apply_unless, merge_view as merge, unite_fields},
};

/// A process whose writes are dry runs.
pub mod plan {
    pub use crate::plan::{Planned, Progress, Record, begin, is_on, progress, record, skip};
}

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

/// Whether both handles reach the same URL, on one client or on two.
pub fn same_server(a: &Cluster, b: &Cluster) -> bool {
    a.shared.transport.settings.kube.cluster_url == b.shared.transport.settings.kube.cluster_url
}

/// Puts writes that come from outside a manager's tasks behind its fence, and under its name.
pub fn give(cluster: &Cluster, manager: &Arc<Custodian>) {
    cluster.give_to(manager);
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

/// Has the watches that failed try again now.
pub fn retry_watches(cluster: &Cluster) {
    cluster.shared.cache.select(|_| true).iter().for_each(|watch| watch.informer.retry());
}

/// The kind that a watch holds, without starting it.
pub fn kind_of<K>(watch: &Watch<K>) -> Result<Kind> {
    watch.selection.as_ref().map(|selection| selection.kind.clone()).map_err(Clone::clone)
}

/// The one name that a watch selects.
pub fn selected_name<K>(watch: &Watch<K>) -> Option<String> {
    watch.selection.as_ref().ok()?.fields.get("metadata.name").cloned()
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

/// The field manager of the cluster's writes.
pub fn field_manager(cluster: &Cluster) -> &str {
    cluster.shared.managers.ours()
}

/// Whether the fields of this `managedFields` entry are to become ours.
pub fn succeeds(cluster: &Cluster, manager: &str, operation: &str) -> bool {
    cluster.shared.managers.role(manager, operation).is_some_and(|role| role != Role::Ours)
}

/// Reads a path, which must be escaped already, from the server.
pub async fn get_path(cluster: &Cluster, path: &str) -> Result<Bytes> {
    cluster.shared.transport.call(request(Method::GET, path, JSON)?, Terms::default()).await
}

/// The server's own words, which may quote a Secret: for deciding, never for showing.
pub fn server_message(error: &Error) -> &str {
    error.server_message()
}
