//! The labels, annotations and finalizer that tie children to their owner. They are stored data.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager_cluster::{Cluster, Key, Kind, Object, internal};
use serde::{Deserialize, Serialize};

use crate::label::label_value;

/// Label of a child: which controller of which manager keeps it.
pub(super) const CONTROLLER: &str = "kube-manager/controller";
/// Annotation of a child: its [`Mark`].
pub(super) const OWNER: &str = "kube-manager/owner";
/// Annotation of a child: [`WITH_OWNER`], or anything else for never.
pub(super) const PRUNE: &str = "kube-manager/prune";
pub(super) const WITH_OWNER: &str = "with-owner";
const FINALIZER_PREFIX: &str = "kube-manager/";

/// Names a controller in what it stores.
#[derive(Clone)]
pub(super) struct Keeper {
    /// Its field manager is known only once the manager runs.
    pub(super) home: Cluster,
    pub(super) controller: String,
}

impl Keeper {
    pub(super) fn label(&self) -> String {
        label_value(&format!("{}.{}", internal::field_manager(&self.home), self.controller))
    }

    /// Annotation of an owner: the members of pools in which it has children, with commas.
    pub(super) fn members(&self) -> String {
        format!("children-in.kube-manager/{}", self.label())
    }

    pub(super) fn finalizer(&self) -> String {
        FINALIZER_PREFIX.to_owned() + &self.label()
    }
}

pub(in crate::controller) fn is_children_finalizer(name: &str) -> bool {
    name.starts_with(FINALIZER_PREFIX)
}

/// A child's owner. It leaves out the namespace and the cluster that both share, so that a copy
/// of the child elsewhere, as from a backup, is not taken for the original's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl Mark {
    /// `owner` has a cluster only if the child is in another.
    pub(super) fn text(kind: &Kind, owner: &Key, child_namespace: Option<&str>) -> String {
        let mark = Self {
            kind: kind.to_string(),
            cluster: owner.cluster().map(Into::into),
            namespace: owner.namespace().filter(|it| Some(*it) != child_namespace).map(Into::into),
            name: owner.name().into(),
        };
        serde_json::json!(mark).to_string()
    }

    /// The owner that a child's annotation names, if that is of this kind.
    pub(super) fn owner(text: &str, kind: &Kind, child_namespace: Option<&str>) -> Option<Key> {
        let mark =
            serde_json::from_str::<Self>(text).ok().filter(|it| it.kind == kind.to_string())?;
        let namespace = mark.namespace.as_deref().or(child_namespace);
        let key = Key::new(namespace.filter(|_| kind.is_namespaced()).unwrap_or(""), &mark.name);
        Some(match mark.cluster {
            Some(cluster) => key.in_cluster(cluster),
            None => key,
        })
    }
}

/// Unlike [`Cluster::add_finalizer`], it does not ask for another run.
pub(super) async fn add_finalizer<K: Object>(
    cluster: &Cluster,
    object: &K,
    name: &str,
) -> Result<K> {
    let held = cluster.edit(object, |object| {
        if !object.finalizers().iter().any(|other| other == name) {
            object.finalizers_mut().push(name.into());
        }
    });
    Ok(held.await?.into_inner())
}
