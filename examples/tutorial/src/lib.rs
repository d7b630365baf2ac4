//! The Site API, and what serves it.

pub mod controller;
mod directory;
pub mod webhook;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is wanted.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Site", namespaced)]
#[kube(status = "SiteStatus", doc = "A page, and the web servers for it.")]
#[kube(printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"))]
#[serde(rename_all = "camelCase")]
pub struct SiteSpec {
    /// The page, in HTML.
    pub message: String,
    /// How many web servers. The default is 1.
    pub replicas: Option<u16>,
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SiteStatus {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// How many web servers are ready.
    pub ready_replicas: i32,
    /// `Ready` says whether all of them serve the page.
    pub conditions: Vec<Condition>,
}
