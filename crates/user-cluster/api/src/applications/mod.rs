//! The application catalogue and its installations, in `apps.kubermatic.k8c.io/v1`.

mod definition;
mod installation;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use self::{definition::*, installation::*};

/// What a version must contain: one to three numbers, then what semantic versioning allows.
const VERSION: &str = r"v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?";

/// The CRD of [`ApplicationInstallation`], for the user cluster.
pub fn installation_crd() -> CustomResourceDefinition {
    ApplicationInstallation::crd()
}

/// The CRD of [`ApplicationDefinition`], for the seed.
pub fn definition_crd() -> CustomResourceDefinition {
    ApplicationDefinition::crd()
}

/// How an application is installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "a variant's docs would change the schema's form")]
pub enum Method {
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmDeployOptions {
    /// Waits until the workloads are ready. It needs `timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<bool>,
    /// How long to wait, such as `5m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    /// Undoes a failed attempt, and gives up after six. It needs `wait`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atomic: Option<bool>,
    /// Lets the chart's templates look up host names.
    #[serde(rename = "enableDNS", skip_serializing_if = "Option::is_none")]
    pub enable_dns: Option<bool>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
