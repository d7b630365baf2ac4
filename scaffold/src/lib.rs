//! The Widget API, and what serves it.

pub mod controller;
pub mod webhook;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is wanted.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
#[kube(status = "WidgetStatus", doc = "A message that is kept in a ConfigMap.")]
#[serde(rename_all = "camelCase")]
pub struct WidgetSpec {
    /// The text for the ConfigMap.
    pub message: String,
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WidgetStatus {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// `Ready` says whether the ConfigMap has the message.
    pub conditions: Vec<Condition>,
}
