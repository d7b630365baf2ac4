use std::collections::BTreeMap;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{ApplicationVersion, DeployOptions, Method, VERSION, any_object};

/// Keeps an installation until its release is uninstalled.
pub const FINALIZER: &str = "kubermatic.k8c.io/cleanup-application-installation";
/// The condition that tells whether the chart could be fetched.
pub const CONDITION_MANIFESTS_RETRIEVED: &str = "ManifestsRetrieved";
/// The condition that tells whether the release is installed.
pub const CONDITION_READY: &str = "Ready";

// The platform's own patterns, doubled backslashes and all: another would refuse other objects.
const NAMESPACE: &str = r"^(|[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)";
const DEFINITION: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// What to install, and where.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "apps.kubermatic.k8c.io",
    version = "v1",
    kind = "ApplicationInstallation",
    doc = "Installs one version of an application as a Helm release.",
    namespaced,
    shortname = "appinstall",
    status = "ApplicationInstallationStatus",
    derive = "Default",
    derive = "PartialEq"
)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationInstallationSpec {
    /// The namespace of the release. The platform's webhook fills it in.
    pub namespace: Option<TargetNamespace>,
    /// The entry of the catalogue.
    pub application_ref: ApplicationRef,
    /// Overrides of the chart's own values. Strings may hold Go template actions over `.Cluster`.
    #[serde(default)]
    #[schemars(schema_with = "any_object")]
    pub values: Option<Value>,
    /// The same as YAML text, which keeps its comments. Set only one of the two.
    pub values_block: Option<String>,
    /// How often to look for a changed chart or missing objects, such as `10m`. The default is never.
    pub reconciliation_interval: Option<String>,
    /// Used in place of the definition's default options.
    pub deploy_options: Option<DeployOptions>,
}

/// The CRD of [`ApplicationInstallation`], with the platform's schema.
pub fn installation_crd() -> CustomResourceDefinition {
    let mut crd = kube_manager_schema::conventional(ApplicationInstallation::crd());
    let schemas = crd.spec.versions.iter_mut().filter_map(|it| it.schema.as_mut());
    schemas.filter_map(|it| it.open_api_v3_schema.as_mut()).for_each(|root| root.required = None);
    crd
}

/// The namespace of a release. It stays when the release goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetNamespace {
    /// Its name.
    #[schemars(length(max = 63), pattern(NAMESPACE))]
    pub name: String,
    /// Whether to create it, and to set its labels and annotations.
    #[schemars(extend("default" = true))]
    pub create: bool,
    /// Added to its labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Added to its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// Names a version of an ApplicationDefinition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApplicationRef {
    /// The definition's name.
    #[schemars(length(max = 63), pattern(DEFINITION))]
    pub name: String,
    /// One of its versions.
    #[schemars(pattern(VERSION))]
    pub version: String,
}

/// How an installation stands.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationInstallationStatus {
    /// `ManifestsRetrieved` and `Ready`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub conditions: BTreeMap<String, InstallationCondition>,
    /// The definition's entry, as it was last used.
    pub application_version: Option<ApplicationVersion>,
    /// How it is installed.
    pub method: Method,
    /// The release, if there is one.
    pub helm_release: Option<HelmRelease>,
    /// Failed attempts in a row at this generation. Only atomic ones count.
    pub failures: Option<i64>,
}

/// One aspect of an installation.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationCondition {
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// Why, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The generation that it is about.
    pub observed_generation: Option<i64>,
    /// When any of the above last changed.
    pub last_heartbeat_time: Option<Time>,
    /// When `status` last changed.
    pub last_transition_time: Option<Time>,
}

/// The latest revision of a Helm release.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmRelease {
    /// The release's name.
    pub name: Option<String>,
    /// The revision's number.
    pub version: Option<i64>,
    /// What Helm says of it.
    pub info: Option<HelmReleaseInfo>,
}

/// What Helm says of a revision.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmReleaseInfo {
    /// When the release was installed.
    pub first_deployed: Option<Time>,
    /// When this revision was made.
    pub last_deployed: Option<Time>,
    /// When it was uninstalled.
    pub deleted: Option<Time>,
    /// What happened.
    pub description: Option<String>,
    /// Such as `deployed` or `failed`.
    #[schemars(extend("enum" = [
        "unknown", "deployed", "uninstalled", "superseded", "failed", "uninstalling",
        "pending-install", "pending-upgrade", "pending-rollback",
    ]))]
    pub status: Option<String>,
    /// The chart's rendered notes.
    pub notes: Option<String>,
}
