//! Parts that both modes have, most of them by Cluster API's contract.

use std::collections::BTreeMap;

use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Conditions;

structs! {
    schema = true;

    /// Where a cluster's API server is reached.
    pub struct ApiEndpoint {
        /// A host name or an address.
        pub host: String [always],
        /// A port.
        pub port: i32 [always],
    }

    /// A place where machines can go.
    pub struct FailureDomain {
        /// Whether control-plane machines may.
        pub control_plane: bool,
        /// Anything else that is known of it.
        pub attributes: BTreeMap<String, String>,
    }

    /// One address of a machine.
    pub struct MachineAddress {
        /// Such as `ExternalIP` or `InternalDNS`.
        #[serde(rename = "type")]
        pub type_: String [always],
        /// The address or the name.
        pub address: String [always],
    }

    /// The status of an identity or a zone.
    pub struct Readiness {
        /// Whether clusters can use it. Unset until that has been checked.
        pub ready: Option<bool>,
        /// Why, or why not.
        pub conditions: Conditions,
    }

    /// Why only a replacement can help a machine.
    pub struct Failure {
        /// As one word.
        pub failure_reason: Option<String>,
        /// For people.
        pub failure_message: Option<String>,
    }

    /// The spec of a template kind.
    pub struct TemplateSpec<S> {
        /// What objects are made from.
        pub template: Template<S> [always],
    }

    /// What objects are made from.
    pub struct Template<S> {
        /// The spec of each.
        pub spec: S [always],
    }

    /// Names another object.
    pub struct ObjectRef {
        /// Its API version.
        pub api_version: String,
        /// Its kind.
        pub kind: String,
        /// Its namespace.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// Its uid.
        pub uid: String,
        /// Its version.
        pub resource_version: String,
        /// A part of it.
        pub field_path: String,
    }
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

impl Failure {
    /// Whether it has either part.
    pub fn is_set(&self) -> bool {
        *self != Self::default()
    }
}

impl ApiEndpoint {
    /// Whether it has both parts.
    pub fn is_set(&self) -> bool {
        !self.host.is_empty() && self.port != 0
    }
}
