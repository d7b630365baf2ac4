use std::collections::BTreeMap;

use kube::core::{Expression, ObjectMeta, Selector};
use kube_manager_cluster::internal::Inheritance;

/// One of several parts into which replicas split a kind, by label.
///
/// Give it to [`Lease::shard`](crate::Lease::shard) and
/// [`Controller::shard`](crate::Controller::shard). The selectors of all shards
/// together should cover every object exactly once.
///
/// A shard labels the objects that it holds, and the next one waits until that label is gone
/// or the shard's Lease is free. Never shard a controller that hands out something unique,
/// such as addresses or ports: shards do not see each other's writes at once.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager::{Cluster, Controller, Lease, Shard, parse_selector};
/// # fn example(home: &Cluster) -> anyhow::Result<()> {
/// let blue = Shard::new("blue", parse_selector("example.com/shard=blue")?);
/// let (lease, maps) = (Lease::new(home, "maps").shard(&blue), Controller::<ConfigMap>::new(home).shard(&blue));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Shard {
    pub(crate) name: String,
    pub(crate) selector: Selector,
}

impl Shard {
    /// The objects that `selector` matches. The name goes into the Lease's name.
    pub fn new(name: impl Into<String>, selector: impl Into<Selector>) -> Self {
        Self { name: name.into(), selector: selector.into() }
    }

    /// Terms of which every object outside the shard matches one.
    pub(crate) fn outside(&self) -> impl Iterator<Item = Expression> + use<> {
        use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
        self.selector.clone().into_iter().map(|term| match term {
            In(name, values) => NotIn(name, values),
            NotIn(name, values) => In(name, values),
            Equal(name, value) => NotEqual(name, value),
            NotEqual(name, value) => Equal(name, value),
            Exists(name) => DoesNotExist(name),
            DoesNotExist(name) => Exists(name),
        })
    }

    /// What the children of `owner` need in order to be in its shard.
    pub(crate) fn inheritance(&self, owner: &ObjectMeta) -> Option<Inheritance> {
        let none = BTreeMap::new();
        let theirs = owner.labels.as_ref().unwrap_or(&none);
        let labels = self.selector.clone().into_iter().map(|expression| {
            use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
            let (In(name, _)
            | NotIn(name, _)
            | Equal(name, _)
            | NotEqual(name, _)
            | Exists(name)
            | DoesNotExist(name)) = expression;
            let value = theirs.get(&name).cloned();
            (name, value)
        });
        Some(Inheritance { owner: owner.uid.clone()?, labels: labels.collect() })
    }
}
