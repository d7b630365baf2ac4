//! An object's way from one shard to another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    ResourceExt,
    core::{DynamicObject, Expression, ObjectMeta, PartialObjectMeta, SelectorExt},
};
use kube_manager_cluster::{Cluster, IgnoreNotFound, Key, internal};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    Shard,
    election::{Observer, Standing},
    label::label_value,
};

type Meta = PartialObjectMeta<DynamicObject>;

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
    ) -> Result<Option<Duration>> {
        let object = Meta { types: None, metadata, _phantom: Default::default() };
        let holder = object.labels().get(&self.label);
        if holder == Some(&self.shard.name) {
            return Ok(None);
        }
        if let Some(other) = holder
            && self.is_at_work(other).await?
        {
            tracing::debug!("waiting: shard {other} still holds it");
            return Ok(Some(self.lease.lease.retry_period));
        }
        let claimed = cluster.edit(&object, |live| {
            if live.labels().get(&self.label) == holder
                && self.shard.selector.matches(live.labels())
            {
                live.labels_mut().insert(self.label.clone(), self.shard.name.clone());
            }
        });
        claimed.await.ignore_not_found()?;
        Ok(Some(Duration::ZERO))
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
