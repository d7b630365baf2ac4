//! The custom resources of the examples.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Asks for a port that no other claim has.
#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Claim", namespaced, status = "ClaimStatus")]
#[kube(doc = "Asks for a port that no other claim has.")]
pub struct ClaimSpec {
    /// What the port is for.
    pub purpose: String,
}

/// What a claim was given.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct ClaimStatus {
    /// The port, which never changes.
    pub port: u16,
}

/// Asks for a namespace.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Tenant", status = "TenantStatus")]
#[kube(doc = "Asks for a namespace.")]
pub struct TenantSpec {
    /// The image of its site, if it has one.
    pub image: Option<String>,
    /// The site's host name.
    pub host: Option<String>,
}

/// How far a tenant has come.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub struct TenantStatus {
    /// Whether it is ready.
    #[serde(default)]
    pub conditions: Vec<Condition>,
}

/// The first version of a Bolt.
pub mod v1 {
    use super::*;

    /// A bolt.
    #[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
    #[kube(group = "example.com", version = "v1", kind = "Bolt", doc = "A bolt.")]
    pub struct BoltSpec {
        /// Its length.
        pub inches: f64,
    }
}

/// The second version of a Bolt.
pub mod v2 {
    use super::*;

    /// A bolt.
    #[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
    #[kube(group = "example.com", version = "v2", kind = "Bolt", doc = "A bolt.")]
    pub struct BoltSpec {
        /// Its length.
        pub millimetres: f64,
    }
}
