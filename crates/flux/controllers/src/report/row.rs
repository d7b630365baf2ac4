//! One object's state in a line.

use jiff::Timestamp;
use kube_manager_flux_api::keys;
use serde::Serialize;
use serde_json::Value;
use strum::IntoStaticStr;

use crate::json::{ready, text};

/// A condition may hold 32 KiB, and a snapshot holds a row for every object.
const MESSAGE_LIMIT: usize = 4096;

/// One object's state in a line. It serializes as the web API's row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Row {
    /// The object's name.
    pub name: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its state in a word.
    pub status: Status,
    /// The message of its Ready condition, cut at 4 KiB.
    pub message: String,
    /// When Ready last changed, or else when the object was created.
    pub last_reconciled: Timestamp,
    #[serde(skip)]
    pub(crate) artifact_size: u64,
}

/// An object's state in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, IntoStaticStr)]
#[non_exhaustive]
pub enum Status {
    /// It is reconciled.
    Ready,
    /// Its last reconcile failed.
    Failed,
    /// It is being reconciled, or waits for a dependency.
    Progressing,
    /// It is not reconciled until it is resumed.
    Suspended,
    /// It is deleted and waits for its finalizers, unless it has failed or is suspended.
    Terminating,
    /// Its controller has not said.
    Unknown,
}

impl Row {
    /// The row of a custom object, which has its `apiVersion` and `kind` in lists too.
    pub fn of(object: &Value) -> Self {
        let ready = ready(object);
        let status = match (text(ready, "/status"), text(ready, "/reason")) {
            _ if is_suspended(object) => Status::Suspended,
            ("False", reason) if reason != keys::reason::DEPENDENCY_NOT_READY => Status::Failed,
            _ if object["metadata"]["deletionTimestamp"].is_string() => Status::Terminating,
            ("True", _) => Status::Ready,
            ("False", _) => Status::Progressing,
            ("Unknown", "Progressing" | "Reconciling" | "") => Status::Progressing,
            _ if is_static(object) => Status::Ready,
            _ => Status::Unknown,
        };
        let message = text(ready, "/message");
        let times =
            [text(ready, "/lastTransitionTime"), text(object, "/metadata/creationTimestamp")];
        Self {
            name: text(object, "/metadata/name").into(),
            kind: text(object, "/kind").into(),
            namespace: text(object, "/metadata/namespace").into(),
            status,
            message: message[..message.floor_char_boundary(MESSAGE_LIMIT)].into(),
            last_reconciled: times.iter().find_map(|time| time.parse().ok()).unwrap_or_default(),
            artifact_size: object["status"]["artifact"]["size"].as_u64().unwrap_or_default(),
        }
    }
}

/// Flux's controllers do not heed our annotation, so on their kinds it suspends nothing.
pub(crate) fn is_suspended(object: &Value) -> bool {
    let switch = object["metadata"]["annotations"][keys::RECONCILE].as_str().unwrap_or_default();
    object["spec"]["suspend"] == true
        || (object["apiVersion"] == keys::API_VERSION
            && switch.eq_ignore_ascii_case(keys::DISABLED))
}

/// Whether no controller writes this object a status.
pub(crate) fn is_static(object: &Value) -> bool {
    match text(object, "/kind") {
        "Alert" | "Provider" => true,
        "HelmRepository" => object["spec"]["type"] == "oci",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_status_follows_ready() {
        for (status, reason, expected) in [
            ("True", "Succeeded", Status::Ready),
            ("False", "BuildFailed", Status::Failed),
            ("False", "DependencyNotReady", Status::Progressing),
            ("Unknown", "Progressing", Status::Progressing),
            ("Unknown", "Reconciling", Status::Progressing),
            ("Unknown", "", Status::Progressing),
            ("Unknown", "Other", Status::Unknown),
        ] {
            let condition = json!({"type": "Ready", "status": status, "reason": reason});
            let row = Row::of(&json!({"status": {"conditions": [condition]}}));
            assert_eq!(row.status, expected, "{status} {reason}");
        }
    }

    #[test]
    fn some_objects_need_no_verdict() {
        let disabled = json!({"annotations": {keys::RECONCILE: "Disabled"}});
        for (object, expected) in [
            (json!({"kind": "Alert"}), Status::Ready),
            (json!({"kind": "Alert", "spec": {"suspend": true}}), Status::Suspended),
            (json!({"kind": "HelmRepository", "spec": {"type": "oci"}}), Status::Ready),
            (json!({"kind": "HelmRepository"}), Status::Unknown),
            (json!({"apiVersion": keys::API_VERSION, "metadata": disabled}), Status::Suspended),
            (json!({"apiVersion": "other/v1", "metadata": disabled}), Status::Unknown),
            (json!({"spec": 1, "status": [], "metadata": "x"}), Status::Unknown),
        ] {
            assert_eq!(Row::of(&object).status, expected, "{object}");
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let condition = json!({"type": "Ready", "message": "€".repeat(2000)});
        assert_eq!(Row::of(&json!({"status": {"conditions": [condition]}})).message.len(), 4095);
    }
}
