//! Policies for Gatekeeper, as the seed keeps them in `kubermatic.k8c.io/v1`.

use kube::core::ObjectMeta;
use kube_manager_schema::view;
use serde_json::Value;

/// Holds a Constraint until its copy in the user cluster is gone.
pub const FINALIZER: &str = "kubermatic.k8c.io/cleanup-gatekeeper-constraints";

omitting_empty! {
    /// A policy to enforce in a tenant cluster.
    pub struct Constraint {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta,
        /// The policy.
        pub spec: ConstraintSpec,
    }

    /// A policy.
    pub struct ConstraintSpec {
        /// The kind that Gatekeeper makes from a ConstraintTemplate.
        pub constraint_type: String,
        /// Withdraws the policy.
        pub disabled: bool,
        /// What a violation leads to, such as `deny` or `dryrun`.
        pub enforcement_action: String,
        /// The objects that it applies to.
        #[serde(rename = "match")]
        pub match_: Option<Value>,
        /// Input to the template. A key `rawJSON` holds all of it as text.
        pub parameters: Option<Value>,
    }
}

view!(Constraint, "kubermatic.k8c.io", "v1", "constraints", NamespaceResourceScope);
