//! The application catalogue and its installations, in `apps.kubermatic.k8c.io/v1`.

mod definition;
mod installation;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

pub use self::{definition::*, installation::*};

/// What a version must contain: one to three numbers, then what semantic versioning allows.
const VERSION: &str = r"v?([0-9]+)(\.[0-9]+)?(\.[0-9]+)?(-([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?(\+([0-9A-Za-z\-]+(\.[0-9A-Za-z\-]+)*))?";

/// How an application is installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// As a Helm release.
    #[default]
    Helm,
}

/// Options for each method.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeployOptions {
    /// Options for Helm. They are taken whole, and never merged with others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmDeployOptions>,
}

/// How Helm installs and upgrades. Everything is off by default.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmDeployOptions {
    /// Waits until the workloads are ready. It needs `timeout`.
    pub wait: Option<bool>,
    /// How long to wait, such as `5m`.
    pub timeout: Option<String>,
    /// Undoes a failed attempt, and gives up after six. It needs `wait`.
    pub atomic: Option<bool>,
    /// Lets the chart's templates look up host names.
    #[serde(rename = "enableDNS")]
    pub enable_dns: Option<bool>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
