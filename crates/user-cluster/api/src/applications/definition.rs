use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{DeployOptions, Method, VERSION, any_object};

/// An application and where its versions come from.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "apps.kubermatic.k8c.io",
    version = "v1",
    kind = "ApplicationDefinition",
    doc = "An application that user clusters may install.",
    shortname = "appdef",
    derive = "Default",
    derive = "PartialEq"
)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationDefinitionSpec {
    /// What the application is for.
    pub description: String,
    /// How it is installed.
    pub method: Method,
    /// Values that a user interface may propose. Only the platform's autoscaler gets them unasked.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub default_values: Option<Value>,
    /// The same as YAML text.
    pub default_values_block: Option<String>,
    /// For installations that have no options of their own.
    pub default_deploy_options: Option<DeployOptions>,
    /// What can be installed.
    pub versions: Vec<ApplicationVersion>,
}

/// One version of an application.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApplicationVersion {
    /// What installations name, compared as text.
    #[schemars(pattern(VERSION))]
    pub version: String,
    /// Its chart.
    pub template: Template,
}

/// A chart, and the credentials for its dependencies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// Where the chart is.
    pub source: ChartSource,
    /// For the dependencies of a chart from git.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_credentials: Option<DependencyCredentials>,
}

/// Credentials for a chart's dependencies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DependencyCredentials {
    /// A password goes to the host of the git remote, and to the URLs under the key `repositories`
    /// of its Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_credentials: Option<HelmCredentials>,
}

/// Where a chart is. Set one field.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChartSource {
    /// A chart repository or an OCI registry.
    pub helm: Option<HelmSource>,
    /// A git repository.
    pub git: Option<GitSource>,
}

/// A packaged chart.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmSource {
    /// The repository or registry, without the chart's name.
    #[schemars(pattern(r"^(http|https|oci)://.+"))]
    pub url: String,
    /// The chart's name there.
    #[schemars(length(min = 1))]
    pub chart_name: String,
    /// The chart's version there.
    #[schemars(length(min = 1))]
    pub chart_version: String,
    /// How to sign in.
    pub credentials: Option<HelmCredentials>,
    /// Accepts any certificate from the repository or registry.
    pub insecure: Option<bool>,
    /// Reaches a registry without TLS.
    #[serde(rename = "plainHTTP")]
    pub plain_http: Option<bool>,
}

/// Keys of Secrets in the cluster's namespace on the seed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmCredentials {
    /// For basic authentication, with `password`.
    pub username: Option<SecretKey>,
    /// For basic authentication, with `username`.
    pub password: Option<SecretKey>,
    /// A Docker `config.json`, for registries.
    pub registry_config_file: Option<SecretKey>,
}

/// A chart's folder in a git repository.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GitSource {
    /// The repository, over http, https, ssh or git.
    #[schemars(length(min = 1))]
    pub remote: String,
    /// What to check out.
    #[serde(rename = "ref")]
    pub reference: GitReference,
    /// The chart's folder. The default is the root.
    pub path: Option<String>,
    /// How to sign in.
    pub credentials: Option<GitCredentials>,
}

/// A commit on a branch, else the tip of a branch, else a tag.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GitReference {
    /// A branch's name.
    pub branch: Option<String>,
    /// A full commit id. It must lie on `branch`.
    #[schemars(pattern(r"^[a-f0-9]{40}$"))]
    pub commit: Option<String>,
    /// A tag's name.
    pub tag: Option<String>,
}

/// Keys of Secrets in the cluster's namespace on the seed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitCredentials {
    /// Which of the other fields apply.
    pub method: GitSignIn,
    /// For `password`.
    pub username: Option<SecretKey>,
    /// For `password`.
    pub password: Option<SecretKey>,
    /// For `token`. It is sent as a bearer token.
    pub token: Option<SecretKey>,
    /// For `ssh-key`: the private key of user `git`. The key `known_hosts` of its Secret has the hosts' keys.
    pub ssh_key: Option<SecretKey>,
}

/// How to sign in to a git remote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GitSignIn {
    /// With a user name and a password.
    #[default]
    Password,
    /// With a bearer token.
    Token,
    /// With a private key.
    SshKey,
}

/// One key of a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct SecretKey {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("default" = ""))]
    pub name: String,
    /// The key in its data.
    pub key: String,
    /// Has no effect: a missing credential is always an error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}
