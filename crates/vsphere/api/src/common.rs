//! Parts that both modes have, most of them by Cluster API's contract.

use std::collections::BTreeMap;

use kube_manager_schema::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a cluster's API server is reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ApiEndpoint {
    /// A host name or an address.
    pub host: String,
    /// A port.
    pub port: i32,
}

/// A place where machines can go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct FailureDomain {
    /// Whether control-plane machines may.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane: bool,
    /// Anything else that is known of it.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
}

/// One address of a machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct MachineAddress {
    /// Such as `ExternalIP` or `InternalDNS`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The address or the name.
    pub address: String,
}

/// Names another object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ObjectRef {
    /// Its API version.
    #[serde(skip_serializing_if = "is_default")]
    pub api_version: String,
    /// Its kind.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its uid.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: String,
    /// Its version.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_version: String,
    /// A part of it.
    #[serde(skip_serializing_if = "is_default")]
    pub field_path: String,
}

/// How a VM is turned off before it is destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum PowerOffMode {
    /// At once.
    #[default]
    #[serde(rename = "hard")]
    Hard,
    /// By asking the guest, and waiting without limit.
    #[serde(rename = "soft")]
    Soft,
    /// By asking the guest, and at once after a time limit.
    #[serde(rename = "trySoft")]
    TrySoft,
}

impl ApiEndpoint {
    /// Whether it has both parts.
    pub fn is_set(&self) -> bool {
        !self.host.is_empty() && self.port != 0
    }
}
