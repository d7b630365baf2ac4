//! How ResourceSets and the FluxInstance both apply, prune and wait.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::{Resource, ResourceExt};
use kube_manager::{Action, Cluster, Context, NotReady};
use kube_manager_apply::{Applier, Change, Health, Id, Inventory, Manifest, State, Takeover};
use kube_manager_flux_api::{
    common::{self, CommonMetadata, InventoryEntry},
    keys,
};
use serde_json::{Value, value::RawValue};

use crate::{json::ready, lifecycle::stopping};

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The most that common metadata may add to all objects together.
const COMMON_METADATA_LIMIT: usize = 64 << 20;

/// The two labels that mark an owner's objects.
pub(crate) struct Owner([(&'static str, String); 2]);

impl Owner {
    pub(crate) fn new([name, namespace]: [&'static str; 2], owner: &impl Resource) -> Self {
        Self([(name, owner.name_any()), (namespace, owner.namespace().unwrap_or_default())])
    }

    pub(crate) fn owns(&self, object: &impl Resource) -> bool {
        self.0.iter().all(|(key, value)| object.labels().get(*key) == Some(value))
    }

    /// Gives each object the owner's labels, and then the common metadata.
    pub(crate) fn stamp(
        &self,
        objects: impl IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
        common: Option<&CommonMetadata>,
    ) -> Result<Vec<Manifest>> {
        let objects = objects.into_iter();
        let labels = || common.into_iter().flat_map(|common| &common.labels);
        let annotations = || common.into_iter().flat_map(|common| &common.annotations);
        let size: usize = labels().chain(annotations()).map(|(k, v)| k.len() + v.len() + 64).sum();
        ensure!(
            size.saturating_mul(objects.len()) <= COMMON_METADATA_LIMIT,
            "spec.commonMetadata would add more than 64 MiB to the {} objects",
            objects.len()
        );
        let stamped = objects.map(|object| {
            let mut manifest = Manifest::new(object)?;
            self.0.iter().for_each(|(key, value)| manifest.label(key, value));
            labels().for_each(|(key, value)| manifest.label(key, value));
            annotations().for_each(|(key, value)| manifest.annotate(key, value));
            manifest.shrink();
            Ok(manifest)
        });
        stamped.collect()
    }

    /// `overridden` names more field managers to take over from.
    pub(crate) fn applier(&self, cluster: &Cluster, overridden: &[String]) -> Applier {
        let takeover = Takeover::default()
            .annotation(LAST_APPLIED)
            .annotation("meta.helm.sh/release-name")
            .annotation("meta.helm.sh/release-namespace")
            .label(keys::KUSTOMIZATION_NAME)
            .label(keys::KUSTOMIZATION_NAMESPACE)
            .applied_by("kustomize-controller")
            .updated_by("helm")
            .manager("kubectl*")
            .updated_by("before-first-apply*");
        Applier::new(cluster, self.0.clone())
            .takeover(overridden.iter().fold(takeover, |takeover, name| takeover.manager(name)))
            .spare(|live| is_marked(live, keys::PRUNE, keys::DISABLED))
            .drop_unknown_fields()
    }
}

/// Whether an object has a label or an annotation with this value, in any case.
pub(crate) fn is_marked(object: &Value, key: &str, value: &str) -> bool {
    let marks = ["labels", "annotations"].map(|map| object["metadata"][map][key].as_str());
    marks.into_iter().flatten().any(|mark| mark.eq_ignore_ascii_case(value))
}

/// The usual rules, but our own kinds are current only once ready at their generation, and
/// never fail: whatever stalls them may be fixed while we wait.
pub(crate) fn health(object: &Value) -> Health {
    let group = object["apiVersion"].as_str().and_then(|it| it.split_once('/')).map(|it| it.0);
    if group != Some(keys::GROUP) || object["kind"] == "FluxReport" {
        return Health::of(object);
    }
    match Some(ready(object))
        .filter(|it| it.is_object() && it["observedGeneration"] == object["metadata"]["generation"])
    {
        Some(ready) if ready["status"] == "True" => Health::new(State::Current, "it is ready"),
        Some(ready) => Health::new(State::InProgress, ready["message"].as_str().unwrap_or("")),
        None => Health::new(State::InProgress, "it has not been reconciled"),
    }
}

/// Waits for health until the limit, the next trigger or the end of the process.
pub(crate) async fn wait<S>(
    applier: &Applier,
    objects: &Inventory,
    limit: Duration,
    cx: &Context<S>,
) -> Result<()> {
    // A trigger that is there already should not hide that all is well.
    let retriggered = async {
        cx.retriggered().await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    };
    let canceled = NotReady::waiting("a new reconciliation began before the health check ended");
    let canceled = canceled.reason(keys::reason::HEALTH_CHECK_CANCELED).then(Action::retry());
    tokio::select! {
        healthy = applier.wait(objects, limit) => Ok(healthy?),
        () = retriggered => Err(canceled.into()),
        () = cx.stopping() => Err(stopping()),
    }
}

/// Fails on an entry that cannot be read, since to go on would be to forget its object.
pub(crate) fn load(stored: Option<&common::Inventory>) -> Result<Inventory> {
    entries(stored).collect()
}

/// What can be read of the inventory, for an owner that is being deleted.
pub(crate) fn salvage(stored: Option<&common::Inventory>) -> Inventory {
    let logged = |error: &anyhow::Error| tracing::error!("an object is left behind: {error}");
    entries(stored).filter_map(|entry| entry.inspect_err(logged).ok()).collect()
}

fn entries(stored: Option<&common::Inventory>) -> impl Iterator<Item = Result<(Id, String)>> {
    let entries = stored.into_iter().flat_map(|stored| &stored.entries);
    entries.map(|entry| Ok((Id::from_stored(&entry.id)?, entry.v.clone())))
}

pub(crate) fn store<'a>(
    objects: impl Iterator<Item = (&'a Id, &'a str)>,
) -> Option<common::Inventory> {
    let entries = objects.map(|(id, v)| InventoryEntry { id: id.to_stored(), v: v.into() });
    Some(common::Inventory { entries: entries.collect() })
}

pub(crate) fn digest<'a>(manifests: impl IntoIterator<Item = &'a Manifest>) -> String {
    let texts = manifests.into_iter().map(|it| RawValue::from_string(it.json().into()).ok());
    crate::lifecycle::digest(&Vec::from_iter(texts))
}

/// One change a line.
pub(crate) fn lines(changes: &[Change]) -> String {
    changes.iter().map(Change::to_string).collect::<Vec<_>>().join("\n")
}
