//! The ResourceSet kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::common::{self, CommonMetadata, DURATION, Input, Inventory, Snapshot};

/// What to stamp out, and from which inputs.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fluxcd.controlplane.io",
    version = "v1",
    kind = "ResourceSet",
    doc = "Stamps out objects from templates and inputs, and prunes those that go away.",
    namespaced,
    status = "ResourceSetStatus",
    derive = "Default",
    derive = "PartialEq",
    shortname = "rset",
    category = "all",
    category = "fluxcd",
    category = "fluxcd-appliers",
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
        "rule": "!has(self.steps) || (!has(self.resources) && !has(self.resourcesTemplate))",
        "message": "give steps, or resources and resourcesTemplate, not both",
    },
    {
        "rule": "has(self.steps) || has(self.resources) || has(self.resourcesTemplate)",
        "message": "give steps, resources or resourcesTemplate",
    },
]))]
pub struct ResourceSetSpec {
    /// Labels and annotations for every applied object.
    pub common_metadata: Option<CommonMetadata>,
    /// Objects that must exist, or be ready, before anything is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Dependency>,
    /// How inputs from several sources are combined. The default is Flatten.
    pub input_strategy: Option<InputStrategy>,
    /// Inputs given in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "common::inputs")]
    pub inputs: Vec<Input>,
    /// Providers in this namespace whose exported inputs are used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs_from: Vec<ProviderReference>,
    /// Objects with template actions in their strings, each rendered for every input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "common::any_items")]
    pub resources: Vec<serde_json::Value>,
    /// A template of a YAML stream, rendered for every input.
    pub resources_template: Option<String>,
    /// The ServiceAccount of this namespace as which the objects are read and written.
    pub service_account_name: Option<String>,
    /// Groups of objects, in place of `resources` and `resourcesTemplate`. Each is applied once
    /// those before it are healthy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 20), extend("x-kubernetes-validations" = [{
        "rule": "self.all(s, self.exists_one(t, t.name == s.name))",
        "message": "each step needs a name of its own",
    }]))]
    pub steps: Vec<Step>,
    /// Whether `Ready` waits until every object, or every one of the last step, is healthy.
    pub wait: Option<bool>,
}

/// Objects that are applied together.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.resources) || has(self.resourcesTemplate)",
        "message": "give resources or resourcesTemplate",
    },
]))]
pub struct Step {
    /// Its name in messages.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Objects with template actions in their strings, each rendered for every input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "common::any_items")]
    pub resources: Vec<serde_json::Value>,
    /// A template of a YAML stream, rendered for every input.
    pub resources_template: Option<String>,
    /// The limit on the wait for its health. The default is the set's `reconcileTimeout`.
    #[schemars(pattern(DURATION))]
    pub timeout: Option<String>,
}

/// An object that a ResourceSet waits for.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// Its API version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace, if its kind has them. There is no default.
    pub namespace: Option<String>,
    /// Whether it must be ready, rather than merely exist.
    pub ready: Option<bool>,
    /// A CEL expression over its top-level fields that says whether it is ready.
    pub ready_expr: Option<String>,
}

/// How inputs are combined.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.includeEmptyProviders) || self.name == 'Permute'",
        "message": "only Permute takes includeEmptyProviders",
    },
]))]
pub struct InputStrategy {
    /// Flatten concatenates the sources. Permute takes their Cartesian product.
    pub name: Strategy,
    /// Whether a source without inputs empties the product. The set itself is a source.
    pub include_empty_providers: Option<bool>,
}

/// A way to combine inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Strategy {
    /// One source after another.
    #[default]
    Flatten,
    /// Every choice of one input from each source.
    Permute,
}

/// Picks providers by name or by labels.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "has(self.name) || has(self.selector)",
        "message": "give a name or a selector",
    },
    {
        "rule": "!has(self.name) || !has(self.selector)",
        "message": "give a name or a selector, not both",
    },
]))]
pub struct ProviderReference {
    /// The API version of the providers.
    #[schemars(extend("enum" = ["fluxcd.controlplane.io/v1"]))]
    pub api_version: Option<String>,
    /// The kind of the providers.
    #[schemars(extend("enum" = ["ResourceSetInputProvider"]))]
    pub kind: Option<String>,
    /// The name of one provider, which must exist.
    pub name: Option<String>,
    /// The labels of any number of providers.
    #[serde(default)]
    #[schemars(schema_with = "kube_manager_schema::label_selector")]
    pub selector: Option<LabelSelector>,
}

/// What a ResourceSet has done.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSetStatus {
    /// `Ready`, and `Reconciling` or `Stalled` while they hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_manager_schema::atomic_conditions")]
    pub conditions: Vec<Condition>,
    /// The sources of checksums that were read from the cluster, as `Kind/namespace/name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub external_checksum_refs: Vec<String>,
    /// The last five distinct outcomes, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Snapshot>,
    /// What has been applied.
    pub inventory: Option<Inventory>,
    /// The digest of the objects of the last success.
    pub last_applied_revision: Option<String>,
    /// The last value of the `requestedAt` annotation that was handled.
    pub last_handled_reconcile_at: Option<String>,
}
