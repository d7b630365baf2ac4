//! Parts that several kinds have.

use std::collections::BTreeMap;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub(crate) const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$";

/// The values that a template is rendered with.
pub type Input = serde_json::Map<String, serde_json::Value>;

/// Metadata for every applied object. It wins over what the object has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommonMetadata {
    /// Annotations to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Labels to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// The objects that have been applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    /// In the order of applying.
    pub entries: Vec<InventoryEntry>,
}

/// One applied object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryEntry {
    /// `<namespace>_<name>_<group>_<Kind>`.
    pub id: String,
    /// The version of its API.
    pub v: String,
}

/// Reconciles of one content that had one outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The digest of the objects, or of the spec if none could be built.
    pub digest: String,
    /// When the first of them ended.
    pub first_reconciled: Time,
    /// When the last of them ended.
    pub last_reconciled: Time,
    /// How long the last of them took.
    pub last_reconciled_duration: String,
    /// The reason of `Ready`.
    pub last_reconciled_status: String,
    /// How many there were.
    pub total_reconciliations: i64,
    /// Details of the last of them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            digest: String::default(),
            first_reconciled: Time(Timestamp::UNIX_EPOCH),
            last_reconciled: Time(Timestamp::UNIX_EPOCH),
            last_reconciled_duration: String::default(),
            last_reconciled_status: String::default(),
            total_reconciliations: 0,
            metadata: BTreeMap::default(),
        }
    }
}

pub(crate) fn input(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": { "x-kubernetes-preserve-unknown-fields": true },
    })
}

pub(crate) fn inputs(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": input(generator) })
}

pub(crate) fn any_items(_: &mut SchemaGenerator) -> Schema {
    let item = json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    json_schema!({ "type": "array", "items": item })
}
