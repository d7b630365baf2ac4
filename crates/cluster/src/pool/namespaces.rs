//! Pools whose members are namespaces of one cluster.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::core::{PartialObjectMeta, Selector};

use super::{MemberStatus, Pool, PoolBuilder, Shared, secrets::Form};
use crate::{Cluster, Error, Result, change::Subscription, names::is_dns_label};

impl Pool {
    /// These namespaces of `home`, each with watches of its own. So a Role in each is enough, and
    /// one that refuses holds up no other.
    ///
    /// A controller over such a pool has plain keys and one set of workers. Its context's cluster
    /// is limited to the object's namespace.
    ///
    /// ```no_run
    /// # use kube_manager_cluster::{Cluster, Pool, Result};
    /// # fn example(home: Cluster) -> Result<()> {
    /// let teams = Pool::namespaces(&home, ["team-a", "team-b"])?;
    /// # Ok(()) }
    /// ```
    #[doc(alias = "DefaultNamespaces")]
    pub fn namespaces(
        home: &Cluster,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let shared = empty(home)?;
        for name in names {
            let name = name.as_ref().trim();
            if !is_dns_label(name) {
                return Err(Error::config(format!(
                    "{name:?} is not a name that a namespace can have"
                )));
            }
            set(&shared, name, true);
        }
        if shared.members.lock().is_empty() {
            return Err(Error::config("a pool of namespaces needs at least one"));
        }
        Ok(Self { shared, _supervisor: Arc::new(()) })
    }

    /// Like [`namespaces`](Self::namespaces), for those that have these labels, as they come and
    /// go. It needs `list` and `watch` on Namespaces.
    ///
    /// The objects of a namespace that loses the labels are left as they are, finalizers and all.
    pub fn namespaces_matching(home: &Cluster, labels: impl Into<Selector>) -> Result<Self> {
        let shared = empty(home)?;
        let (namespaces, pool) =
            (home.watch::<PartialObjectMeta<Namespace>>().labels(labels), shared.clone());
        let subscription = Subscription::new(&namespaces, move |change| {
            set(&pool, change.key().name(), change.after().is_some());
        })?;
        Ok(Self { shared, _supervisor: Arc::new(subscription) })
    }
}

fn empty(home: &Cluster) -> Result<Arc<Shared>> {
    if let Some(limit) = home.namespace() {
        let cause = format!("a pool of namespaces needs a handle that is not limited to {limit}");
        return Err(Error::config(cause));
    }
    Ok(Shared::new(PoolBuilder::new(home, Form::ClusterApi), true))
}

fn set(pool: &Shared, name: &str, is_member: bool) {
    let mut members = pool.members.lock();
    let was_member = if is_member {
        let cluster = Some(pool.settings.home.in_namespace(name));
        members.insert(name.into(), MemberStatus { cluster, ..MemberStatus::default() }).is_some()
    } else {
        members.remove(name).is_some()
    };
    drop(members);
    if was_member != is_member {
        pool.announce(name);
    }
}
