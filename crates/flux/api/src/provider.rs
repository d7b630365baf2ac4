//! The ResourceSetInputProvider kind.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::common::{self, DURATION, Input};

/// Where inputs come from, and which are kept.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fluxcd.controlplane.io",
    version = "v1",
    kind = "ResourceSetInputProvider",
    doc = "Exports inputs for ResourceSets from a forge, a registry or a service.",
    namespaced,
    status = "ResourceSetInputProviderStatus",
    derive = "Default",
    derive = "PartialEq",
    shortname = "rsip",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    )
)]
#[serde(remote = "Self", rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.type != 'Static' || !has(self.url)",
        "message": "the type Static takes no url",
    },
    {
        "rule": "self.type == 'Static' || has(self.url)",
        "message": "every type but Static needs a url",
    },
    {
        "rule": "!self.type.startsWith('Git') || self.url.startsWith('http')",
        "message": "a forge's url starts with http:// or https://",
    },
    {
        "rule": "!self.type.startsWith('AzureDevOps') || self.url.startsWith('http')",
        "message": "a forge's url starts with http:// or https://",
    },
    {
        "rule": "!self.type.endsWith('ArtifactTag') || self.url.startsWith('oci')",
        "message": "a registry's url starts with oci://",
    },
    {
        "rule": "self.type != 'ExternalService' || self.url.startsWith('http')",
        "message": "an ExternalService's url starts with http:// or https://",
    },
    {
        "rule": "!has(self.insecure) || !self.insecure || self.type == 'ExternalService'",
        "message": "only an ExternalService can be insecure",
    },
    {
        "rule": "self.type != 'ExternalService' || !self.url.startsWith('http://') || (has(self.insecure) && self.insecure)",
        "message": "an ExternalService over http:// needs insecure: true",
    },
    {
        "rule": "!has(self.serviceAccountName) || self.type.startsWith('AzureDevOps') || self.type.endsWith('ArtifactTag')",
        "message": "only Azure DevOps and registries take a serviceAccountName",
    },
    {
        "rule": "!has(self.certSecretRef) || !(self.url == 'Static' || self.type.startsWith('AzureDevOps') || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))",
        "message": "Static, Azure DevOps and the clouds' registries take no certSecretRef",
    },
    {
        "rule": "!has(self.secretRef) || !(self.url == 'Static' || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))",
        "message": "Static and the clouds' registries take no secretRef",
    },
]))]
pub struct ResourceSetInputProviderSpec {
    /// What is listed.
    #[serde(rename = "type")]
    pub type_: ProviderType,
    /// The repository, or the address of the service.
    #[schemars(pattern("^((http|https|oci)://.*){0,1}$"))]
    pub url: Option<String>,
    /// A Secret in this namespace with credentials.
    pub secret_ref: Option<SecretReference>,
    /// A Secret in this namespace with `ca.crt`, or `tls.crt` and `tls.key`.
    pub cert_secret_ref: Option<SecretReference>,
    /// The ServiceAccount whose cloud identity or pull Secrets are used.
    pub service_account_name: Option<String>,
    /// Allows an ExternalService over plain HTTP.
    pub insecure: Option<bool>,
    /// Values for the keys that an input lacks.
    #[serde(default, skip_serializing_if = "Input::is_empty")]
    #[schemars(schema_with = "common::input")]
    pub default_values: Input,
    /// Which results become inputs.
    pub filter: Option<Filter>,
    /// Which results keep what was last exported for them.
    pub skip: Option<Skip>,
    /// When fetching is allowed. Without any, always.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schedule: Vec<Schedule>,
}

/// What a provider lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ProviderType {
    /// The default values, as one input.
    #[default]
    Static,
    /// Branches on GitHub.
    GitHubBranch,
    /// Tags on GitHub.
    GitHubTag,
    /// Open pull requests on GitHub.
    GitHubPullRequest,
    /// Branches on GitLab.
    GitLabBranch,
    /// Tags on GitLab.
    GitLabTag,
    /// Open merge requests on GitLab.
    GitLabMergeRequest,
    /// Deployed environments on GitLab.
    GitLabEnvironment,
    /// Branches on Azure DevOps.
    AzureDevOpsBranch,
    /// Tags on Azure DevOps.
    AzureDevOpsTag,
    /// Open pull requests on Azure DevOps.
    AzureDevOpsPullRequest,
    /// Branches on Gitea or Forgejo.
    GiteaBranch,
    /// Tags on Gitea or Forgejo.
    GiteaTag,
    /// Open pull requests on Gitea or Forgejo.
    GiteaPullRequest,
    /// Tags in any OCI registry.
    #[serde(rename = "OCIArtifactTag")]
    OciArtifactTag,
    /// Tags in Azure Container Registry.
    #[serde(rename = "ACRArtifactTag")]
    AcrArtifactTag,
    /// Tags in Amazon's Elastic Container Registry.
    #[serde(rename = "ECRArtifactTag")]
    EcrArtifactTag,
    /// Tags in Google Artifact Registry.
    #[serde(rename = "GARArtifactTag")]
    GarArtifactTag,
    /// Whatever an HTTP service responds with.
    ExternalService,
    /// What a provider without a `spec` reads as. No API server accepts it as a type.
    #[serde(rename = "")]
    #[schemars(skip)]
    Unspecified,
}

/// Names a Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretReference {
    /// Its name.
    pub name: String,
}

/// Which results become inputs. Patterns are unanchored regular expressions.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Filter {
    /// Keeps only branches that match.
    pub include_branch: Option<String>,
    /// Drops branches that match.
    pub exclude_branch: Option<String>,
    /// Keeps only tags that match.
    pub include_tag: Option<String>,
    /// Drops tags that match.
    pub exclude_tag: Option<String>,
    /// Keeps only environments that match.
    pub include_environment: Option<String>,
    /// Drops environments that match.
    pub exclude_environment: Option<String>,
    /// Labels that a request must all have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The most inputs to export.
    #[schemars(extend("default" = 100))]
    pub limit: Option<i64>,
    /// Keeps only tags in this version range, highest first.
    pub semver: Option<String>,
}

/// Which results are not updated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skip {
    /// Skips a result that has one of these labels, or lacks one given as `!label`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
}

/// Times at which a provider fetches.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// Five cron fields, or a descriptor such as `@daily`.
    pub cron: String,
    /// An IANA time zone.
    #[schemars(extend("default" = "UTC"))]
    pub time_zone: Option<String>,
    /// How long after each firing a fetch may run. Zero allows it at any time.
    #[schemars(pattern(DURATION), extend("default" = "0s"))]
    pub window: Option<String>,
}

/// The schedule that fires next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NextSchedule {
    /// The schedule.
    #[serde(flatten)]
    pub schedule: Schedule,
    /// When it fires.
    pub when: Time,
}

impl Default for NextSchedule {
    fn default() -> Self {
        Self { schedule: Schedule::default(), when: Time(Timestamp::UNIX_EPOCH) }
    }
}

/// What a provider has exported.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSetInputProviderStatus {
    /// `Ready`, and `Reconciling` or `Stalled` while they hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_manager_schema::atomic_conditions")]
    pub conditions: Vec<Condition>,
    /// The inputs of the last success.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "common::inputs")]
    pub exported_inputs: Vec<Input>,
    /// Their digest. It is absent until the first success.
    pub last_exported_revision: Option<String>,
    /// The last value of the `forceAt` annotation that was handled.
    pub last_handled_force_at: Option<String>,
    /// The last value of the `requestedAt` annotation that was handled.
    pub last_handled_reconcile_at: Option<String>,
    /// Present while the provider waits for a schedule.
    pub next_schedule: Option<NextSchedule>,
}
