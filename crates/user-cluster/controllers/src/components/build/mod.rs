//! The builders that components share.

mod basics;
mod container;
mod rbac;
mod webhook;
mod workload;

pub(crate) use self::{basics::*, container::*, rbac::*, webhook::*, workload::*};
pub(crate) use crate::certificates::Certificate;

pub(crate) const SYSTEM: &str = "kube-system";
pub(crate) const PUBLIC: &str = "kube-public";
/// In place of a namespace, for an object that has none.
pub(crate) const CLUSTER: &str = "";

pub(crate) const NAME_LABEL: &str = "app.kubernetes.io/name";
pub(crate) const HOST_LABEL: &str = "kubernetes.io/hostname";
pub(crate) const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub(crate) type Labels<'a> = &'a [(&'a str, &'a str)];

/// A JSON map of labels.
pub(crate) fn label_map(labels: Labels<'_>) -> serde_json::Value {
    labels.iter().copied().collect()
}

/// Lists of names are written as one string, with spaces between them.
pub(crate) fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}
