//! Policies for Gatekeeper, as the seed keeps them in `kubermatic.k8c.io/v1`.

use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use kube_manager_schema::{is_default, view};

/// Holds a Constraint until its copy in the user cluster is gone.
pub const FINALIZER: &str = "kubermatic.k8c.io/cleanup-gatekeeper-constraints";

/// A policy to enforce in a tenant cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Constraint {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// The policy.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ConstraintSpec,
}

view!(Constraint, "kubermatic.k8c.io", "v1", "constraints", NamespaceResourceScope);

/// A policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConstraintSpec {
    /// The kind that Gatekeeper makes from a ConstraintTemplate.
    #[serde(skip_serializing_if = "is_default")]
    pub constraint_type: String,
    /// Withdraws the policy.
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: bool,
    /// What a violation leads to, such as `deny` or `dryrun`.
    #[serde(skip_serializing_if = "is_default")]
    pub enforcement_action: String,
    /// The objects that it applies to.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub match_: Option<Value>,
    /// Input to the template. A key `rawJSON` holds all of it as text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<Value>,
}
