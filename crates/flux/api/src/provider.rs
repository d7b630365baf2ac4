//! The ResourceSetInputProvider kind.

use std::collections::BTreeMap;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, LabelSelectorRequirement, Time},
    jiff::Timestamp,
};
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::json;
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
    category = "all",
    category = "fluxcd",
    category = "fluxcd-sources",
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
        "rule": "self.type != 'ExternalArtifact' || !has(self.url)",
        "message": "the type ExternalArtifact takes no url",
    },
    {
        "rule": "self.type == 'Static' || self.type == 'ExternalArtifact' || has(self.url)",
        "message": "every type but Static and ExternalArtifact needs a url",
    },
    {
        "rule": "!self.type.startsWith('Git') || self.url.startsWith('http')",
        "message": "a forge's url starts with http:// or https://",
    },
    {
        "rule": "!self.type.startsWith('AzureDevOps') || self.url.startsWith('http://') || self.url.startsWith('https://')",
        "message": "a forge's url starts with http:// or https://",
    },
    {
        "rule": "!self.type.startsWith('AWSCodeCommit') || self.url.startsWith('https://')",
        "message": "CodeCommit's url starts with https://",
    },
    {
        "rule": "!self.type.endsWith('ArtifactTag') || self.url.startsWith('oci')",
        "message": "a registry's url starts with oci://",
    },
    {
        "rule": "!self.type.endsWith('ArtifactTag') || !self.url.startsWith('oci://') || self.url.substring(6).contains('/')",
        "message": "a registry's url names a repository",
    },
    {
        "rule": "self.type != 'ExternalService' || self.url.startsWith('http')",
        "message": "an ExternalService's url starts with http:// or https://",
    },
    {
        "rule": "!has(self.insecure) || !self.insecure || self.type == 'ExternalService' || self.type == 'OCIArtifactTag'",
        "message": "only ExternalService and OCIArtifactTag can be insecure",
    },
    {
        "rule": "self.type != 'ExternalService' || !self.url.startsWith('http://') || (has(self.insecure) && self.insecure)",
        "message": "an ExternalService over http:// needs insecure: true",
    },
    {
        "rule": "!has(self.serviceAccountName) || self.type.startsWith('AzureDevOps') || self.type.startsWith('AWSCodeCommit') || self.type.endsWith('ArtifactTag') || self.type == 'ExternalArtifact'",
        "message": "only Azure DevOps, CodeCommit, registries and ExternalArtifact take a serviceAccountName",
    },
    {
        "rule": "!has(self.certSecretRef) || !(self.type == 'Static' || self.type == 'ExternalArtifact' || self.type.startsWith('AzureDevOps') || self.type.startsWith('AWSCodeCommit') || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))",
        "message": "Static, ExternalArtifact and the clouds' services take no certSecretRef",
    },
    {
        "rule": "!has(self.secretRef) || !(self.type == 'Static' || self.type == 'ExternalArtifact' || self.type.startsWith('AWSCodeCommit') || (self.type.endsWith('ArtifactTag') && self.type != 'OCIArtifactTag'))",
        "message": "Static, ExternalArtifact, CodeCommit and the clouds' registries take no secretRef",
    },
    {
        "rule": "self.type != 'ExternalArtifact' || (has(self.selectors) && size(self.selectors) > 0)",
        "message": "the type ExternalArtifact needs selectors",
    },
    {
        "rule": "self.type == 'ExternalArtifact' || !has(self.selectors)",
        "message": "only the type ExternalArtifact takes selectors",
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
    /// The ServiceAccount whose cloud identity, pull Secrets or rights are used.
    pub service_account_name: Option<String>,
    /// Allows plain HTTP, and to an OCI registry any certificate.
    pub insecure: Option<bool>,
    /// Which ExternalArtifacts are exported.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "artifact_selectors")]
    pub selectors: Vec<ArtifactSelector>,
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
    /// Branches on AWS CodeCommit.
    #[serde(rename = "AWSCodeCommitBranch")]
    AwsCodeCommitBranch,
    /// Tags on AWS CodeCommit.
    #[serde(rename = "AWSCodeCommitTag")]
    AwsCodeCommitTag,
    /// Open pull requests on AWS CodeCommit.
    #[serde(rename = "AWSCodeCommitPullRequest")]
    AwsCodeCommitPullRequest,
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
    /// Flux's ExternalArtifacts in this cluster.
    ExternalArtifact,
    /// What a provider without a `spec` reads as. No API server accepts it as a type.
    #[serde(rename = "")]
    #[schemars(skip)]
    Unspecified,
}

/// Picks ExternalArtifacts by name or by labels. With neither, it picks all in its namespace.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactSelector {
    /// The provider's own by default, and `*` for all.
    pub namespace: Option<String>,
    /// The name of an artifact, which need not exist.
    pub name: Option<String>,
    /// Labels that must all have these values.
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold.
    pub match_expressions: Option<Vec<LabelSelectorRequirement>>,
}

fn artifact_selectors(generator: &mut SchemaGenerator) -> Schema {
    let mut item = kube_manager_schema::label_selector(generator).to_value();
    for (name, description) in [
        ("name", "The name of an artifact, which need not exist."),
        ("namespace", "The provider's own by default, and * for all."),
    ] {
        item["properties"][name] = json!({"type": "string", "description": description});
    }
    item["x-kubernetes-validations"] = json!([{
        "rule": "!has(self.name) || (!has(self.matchLabels) && !has(self.matchExpressions))",
        "message": "give a name or labels, not both",
    }]);
    json_schema!({ "type": "array", "items": item })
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
    #[schemars(range(max = 10000), extend("default" = 100))]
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
