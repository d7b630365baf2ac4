//! The Allowance API.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a team may run in its namespace of the member cluster.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Allowance", namespaced)]
#[kube(status = "AllowanceStatus", doc = "A team's share of the member cluster.")]
pub struct AllowanceSpec {
    /// How many Pods.
    pub pods: u32,
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub struct AllowanceStatus {
    /// `Ready` says whether the member cluster has the quota.
    #[serde(default)]
    pub conditions: Vec<Condition>,
}
