//! Objects that a spec names.

use anyhow::Result;
use kube_manager_cluster::{Cluster, Key, Kind, Object, internal};

use super::indexes::Indexes;
use crate::controller::{Action, Context, Controller, NotReady, Primary, Source, source::Origin};

pub(in crate::controller) struct Reference {
    kind: Kind,
    /// `None` for the object's own cluster.
    cluster: Option<Cluster>,
}

impl<K: Object, S> Controller<K, S> {
    /// Says which objects of kind `T` an object names, and runs it when one of those comes,
    /// changes or goes. A name alone is in the object's own namespace.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::{core::v1::Secret, networking::v1::Ingress};
    /// # use kube_manager::{Cluster, Controller};
    /// # fn example(home: &Cluster) {
    /// let ingresses = Controller::<Ingress>::new(home).refers_to::<Secret, _>(home, |ingress| {
    ///     let tls = ingress.spec.iter().flat_map(|spec| spec.tls.iter().flatten());
    ///     tls.filter_map(|tls| tls.secret_name.clone()).collect::<Vec<_>>()
    /// });
    /// # }
    /// ```
    #[doc(alias = "EnqueueRequestsFromMapFunc", alias = "IndexField")]
    pub fn refers_to<T: Object, I: IntoIterator<Item: Into<Key>>>(
        mut self,
        source: impl Into<Source<T>>,
        names: impl Fn(&K) -> I + Send + Sync + 'static,
    ) -> Self {
        let source = source.into();
        let watch = source.watch(None, None);
        let (Primary::Objects(primary), Ok(kind)) = (&self.primary, internal::kind_of(&watch))
        else {
            // The feed reports what is wrong with the source.
            return self.reads(source);
        };
        let is_namespaced = kind.is_namespaced();
        let (referrers, feed) = Indexes::new(primary.clone(), true, move |object| {
            let own = object.meta().namespace.as_deref();
            let keys = names(object).into_iter();
            keys.map(|key| resolve(key.into(), is_namespaced, own).to_string()).collect()
        });
        // In a pool of clusters, a name means the object in the same cluster.
        let stays_in_member = self.driver.shape.pooled
            && !self.driver.shape.by_namespace
            && primary.origin.is_same(&source.origin);
        let cluster = matches!(source.origin, Origin::One(_)).then(|| watch.cluster().clone());
        self.wiring.references.push(Reference { kind, cluster });
        self.driver.feeds.push(feed);
        self.watches_changes(source, move |change| {
            let name = change.key().to_string();
            if stays_in_member {
                let member = referrers.get(Some(change.cluster()));
                return member.map(|it| it.index.known_keys(&name)).unwrap_or_default();
            }
            let mut keys = Vec::new();
            for (member, referrers) in referrers.all() {
                keys.extend(referrers.index.known_keys(&name).into_iter().map(
                    |key| match &member {
                        Some(member) => key.in_cluster(member.clone()),
                        None => key,
                    },
                ));
            }
            keys
        })
    }
}

impl<S> Context<S> {
    /// Reads an object that the reconcile cannot do without. A name alone is in the reconciled
    /// object's namespace. If there is none, the reconcile waits for it by name, with the reason
    /// `DependencyNotFound`.
    ///
    /// Declare it with [`refers_to`](Controller::refers_to), or the wait has no trigger and backs off.
    pub async fn require<T: Object>(&self, key: impl Into<Key>) -> Result<T> {
        let kind = internal::kind_of(&self.cluster.watch::<T>())?;
        let declared = self.pass.wiring.references.iter().find(|it| it.kind == kind);
        let cluster = match declared.and_then(|it| it.cluster.as_ref()) {
            Some(cluster) if !self.is_retargeted => &self.bind(cluster),
            _ => &self.cluster,
        };
        let key = resolve(key.into(), kind.is_namespaced(), self.key.namespace());
        cluster.get(&key).await?.ok_or_else(|| {
            let action = if declared.is_some() { Action::await_change() } else { Action::retry() };
            let absent = NotReady::waiting(format!("{} {key} does not exist", kind.name()));
            absent.reason("DependencyNotFound").then(action).into()
        })
    }
}

pub(super) fn resolve(key: Key, is_namespaced: bool, own: Option<&str>) -> Key {
    Key::new(key.namespace().or(own).filter(|_| is_namespaced).unwrap_or(""), key.name())
}
