//! Parts that both modes have, most of them by Cluster API's contract.

use std::collections::BTreeMap;

use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Conditions;

pub(crate) const DNS_SUBDOMAIN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(crate) const KIND: &str = "^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$";

structs! {
    schema = true;

    /// Where a cluster's API server is reached.
    #[schemars(extend("minProperties" = 1))]
    pub struct ApiEndpoint {
        /// A host name or an address.
        pub host: String [max 512],
        /// A port.
        #[schemars(range(min = 1, max = 65535))]
        pub port: i32,
    }

    /// A place where machines can go.
    pub struct FailureDomain {
        /// What Machines call it.
        pub name: String [always max 256],
        /// Whether control-plane machines may.
        pub control_plane: Option<bool>,
        /// Anything else that is known of it.
        pub attributes: BTreeMap<String, String>,
    }

    /// One address of a machine.
    pub struct MachineAddress {
        /// Such as `ExternalIP` or `InternalDNS`.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"]))]
        pub type_: String [always],
        /// The address or the name.
        pub address: String [always max 256],
    }

    /// What Cluster API waits for.
    #[schemars(extend("minProperties" = 1))]
    pub struct Initialization {
        /// Unset at first, and then true for good.
        pub provisioned: Option<bool>,
    }

    /// The status of an identity or a zone.
    #[schemars(extend("minProperties" = 1))]
    pub struct Readiness {
        /// Whether clusters can use it. Unset until that has been checked.
        pub ready: Option<bool>,
        /// Why, or why not.
        #[serde(flatten)]
        pub conditions: Conditions [always],
    }

    /// How a machine's VM is named.
    #[schemars(extend("minProperties" = 1))]
    pub struct Naming {
        /// A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut at 63.
        pub template: String [max 1024],
    }

    /// The spec of a template kind.
    pub struct TemplateSpec<S> {
        /// What objects are made from.
        pub template: Template<S> [always],
    }

    /// What objects are made from.
    #[schemars(extend("minProperties" = 1))]
    pub struct Template<S> {
        /// The metadata of each.
        pub metadata: TemplateMetadata,
        /// The spec of each.
        pub spec: S,
    }

    /// Metadata for what is made from a template.
    #[schemars(extend("minProperties" = 1))]
    pub struct TemplateMetadata {
        /// Labels.
        pub labels: BTreeMap<String, String>,
        /// Annotations.
        pub annotations: BTreeMap<String, String>,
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

impl ApiEndpoint {
    /// Whether it has both parts.
    pub fn is_set(&self) -> bool {
        !self.host.is_empty() && self.port != 0
    }
}
