use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    ResourceExt,
    core::{DynamicObject, Expression, ObjectMeta, PartialObjectMeta, Selector, SelectorExt},
};
use kube_manager_cluster::{
    Cluster, IgnoreNotFound, Key,
    internal::{self, Inheritance},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Action, NotReady,
    election::{Observer, Standing},
    label::label_value,
};

type Meta = PartialObjectMeta<DynamicObject>;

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

/// Keeps two shards' reconciles of one object apart, by a label that names the shard that holds it.
pub(crate) struct HandOver {
    label: String,
    shard: Shard,
    /// The shard's own Lease, and what the name of each shard's starts with.
    lease: Arc<Standing>,
    prefix: String,
    others: Mutex<HashMap<String, Observer>>,
}

impl HandOver {
    /// `None` unless the Lease is the shard's.
    pub(crate) fn new(lease: &Arc<Standing>, shard: &Shard, controller: &str) -> Option<Self> {
        let prefix =
            lease.name.strip_suffix(&shard.name).filter(|it| it.ends_with('-'))?.to_owned();
        let label = format!("shard.kube-manager/{}", label_value(&format!("{prefix}{controller}")));
        Some(Self {
            label,
            shard: shard.clone(),
            lease: lease.clone(),
            prefix,
            others: Mutex::default(),
        })
    }

    /// Selects what this shard holds.
    pub(crate) fn held(&self) -> Expression {
        Expression::Equal(self.label.clone(), self.shard.name.clone())
    }

    /// `None` if the object is this shard's to reconcile, and otherwise when to ask again.
    pub(crate) async fn claim(
        &self,
        cluster: &Cluster,
        metadata: ObjectMeta,
    ) -> Result<Option<Action>> {
        let object = Meta { types: None, metadata, _phantom: Default::default() };
        let holder = object.labels().get(&self.label);
        if holder == Some(&self.shard.name) {
            return Ok(None);
        }
        if let Some(other) = holder
            && self.is_at_work(other).await?
        {
            let waiting = NotReady::waiting(format!("shard {other} still holds it"));
            return Err(waiting.then(Action::requeue(self.lease.lease.retry_period)).into());
        }
        let claimed = cluster.edit(&object, |live| {
            if live.labels().get(&self.label) == holder
                && self.shard.selector.matches(live.labels())
            {
                live.labels_mut().insert(self.label.clone(), self.shard.name.clone());
            }
        });
        claimed.await.ignore_not_found()?;
        Ok(Some(Action::requeue(Duration::ZERO)))
    }

    async fn is_at_work(&self, shard: &str) -> Result<bool> {
        let Standing { lease, namespace, .. } = &*self.lease;
        let (cluster, name) = (
            internal::any_kind(&lease.cluster.all_namespaces()),
            format!("{}{shard}", self.prefix),
        );
        let theirs = cluster.live().get::<Lease>((&**namespace, &*name)).await?;
        let (spec, mut others) = (theirs.map(|it| serde_json::json!(it.spec)), self.others.lock());
        let observer = others.entry(name).or_default();
        Ok(observer.observe(spec.as_ref(), &self.lease.identity, Instant::now()).is_some())
    }

    /// Lets go of an object that has left the shard.
    pub(crate) async fn release(&self, cluster: &Cluster, key: &Key) -> Result<()> {
        let Some(object) = cluster.live().get::<Meta>(key).await? else { return Ok(()) };
        let released = cluster.edit(&object, |live| {
            let is_ours = live.labels().get(&self.label) == Some(&self.shard.name);
            if is_ours && !self.shard.selector.matches(live.labels()) {
                live.labels_mut().remove(&self.label);
            }
        });
        Ok(released.await.ignore_not_found().map(drop)?)
    }
}
