//! The application catalogue and its installations, in `apps.kubermatic.k8c.io/v1`.

mod definition;
mod installation;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use self::{definition::*, installation::*};

/// What a version must contain: one to three numbers, then what semantic versioning allows.
const VERSION: &str = r"v?[0-9]+(\.[0-9]+){0,2}(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?";

/// How an application is installed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// As a Helm release.
    #[default]
    Helm,
}

/// A plain `enum`, where the derive would make a `oneOf` of variants that have docs.
macro_rules! schema_of_words {
    ($type:ident: $($variant:ident),+) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "enum": [$(Self::$variant),+]})
            }
        }
    };
}

schema_of_words!(Method: Helm);
schema_of_words!(GitSignIn: Password, Token, SshKey);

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
