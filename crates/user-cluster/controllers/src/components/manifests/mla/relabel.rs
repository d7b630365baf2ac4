//! Prometheus's relabelling rules. Sources are label names with spaces between them.

use serde_json::{Value, json};

use crate::components::build::words;

pub(super) const NAMESPACE: &str = "__meta_kubernetes_namespace";
pub(super) const POD: &str = "__meta_kubernetes_pod_name";
pub(super) const NODE: &str = "__meta_kubernetes_pod_node_name";

pub(super) fn keep_if(source: &str, regex: &str) -> Value {
    json!({"action": "keep", "source_labels": [source], "regex": regex})
}

pub(super) fn drop_if(source: &str, regex: &str) -> Value {
    json!({"action": "drop", "source_labels": [source], "regex": regex})
}

pub(super) fn set(target: &str, value: &str) -> Value {
    json!({"action": "replace", "target_label": target, "replacement": value})
}

pub(super) fn copy(source: &str, target: &str) -> Value {
    json!({"action": "replace", "source_labels": [source], "target_label": target})
}

/// The regex sees the sources' values with `;` between them. No match leaves the target as it is.
pub(super) fn rewrite(sources: &str, regex: &str, target: &str, replacement: &str) -> Value {
    json!({
        "action": "replace",
        "source_labels": words(sources),
        "regex": regex,
        "target_label": target,
        "replacement": replacement,
    })
}

/// Puts those labels of the discovered node, service or pod that match `names` on its series.
pub(super) fn labels_of(kind: &str, names: &str) -> Value {
    json!({"action": "labelmap", "regex": format!("__meta_kubernetes_{kind}_label_({names})")})
}

/// A job that finds its targets through the API server.
pub(super) fn job(name: &str, role: &str, rules: Vec<Value>) -> Value {
    json!({"job_name": name, "kubernetes_sd_configs": [{"role": role}], "relabel_configs": rules})
}
