//! The hub's `InternalMemberCluster`, through which a member's agents join, report and leave.
//!
//! [`v1beta1`] and [`v1`] are two versions of one CRD with one schema. [`v1alpha1`] is
//! another CRD, in another group, with fewer status fields. Every version's spec derefs
//! to [`Membership`], and every status holds [`AgentStatus`] entries.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

/// A member's namespace on the hub is this, followed by the member's name.
pub const NAMESPACE_PREFIX: &str = "fleet-member-";

/// `spec.state` of a cluster that should be in the fleet.
pub const STATE_JOIN: &str = "Join";
/// `spec.state` of a cluster that should clean up and leave.
pub const STATE_LEAVE: &str = "Leave";

/// `type` of the `status.agentStatus` entry that mcs-manager owns.
pub const AGENT_MULTI_CLUSTER_SERVICE: &str = "MultiClusterServiceAgent";

/// Type of the condition that tells whether an agent takes part in the fleet.
pub const CONDITION_JOINED: &str = "Joined";
/// Reason of `Joined=True`.
pub const REASON_AGENT_JOINED: &str = "AgentJoined";
/// Reason of `Joined=False`.
pub const REASON_AGENT_LEFT: &str = "AgentLeft";

/// The CRDs that the hub needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut current = v1::InternalMemberCluster::crd();
    current.spec.versions.extend(v1beta1::InternalMemberCluster::crd().spec.versions);
    [current, v1alpha1::InternalMemberCluster::crd()].map(schema::conventional).into()
}

/// What the hub wants of the member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// Join or Leave.
    pub state: String,
    /// How often each agent reports, in seconds.
    #[serde(default = "default_heartbeat_period")]
    #[schemars(range(min = 1, max = 600))]
    pub heartbeat_period_seconds: i32,
}

impl Default for Membership {
    /// Joined, with a heartbeat every minute.
    fn default() -> Self {
        Self { state: STATE_JOIN.into(), heartbeat_period_seconds: default_heartbeat_period() }
    }
}

fn default_heartbeat_period() -> i32 {
    60
}

/// The report of one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentStatus {
    /// Which agent this is.
    #[serde(rename = "type")]
    pub type_: String,
    /// The agent's state. `Joined` tells whether it takes part in the fleet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::conditions")]
    pub conditions: Vec<Condition>,
    /// When the agent last reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_received_heartbeat: Option<Time>,
}

kube_manager_schema::structs! {
    schema = false;

    /// What the member's agents report.
    #[derive(JsonSchema)]
    pub struct InternalMemberClusterStatus {
        /// One entry for each agent. All agents share the list, and a write replaces it whole.
        pub agent_status: Vec<AgentStatus>,
        /// The state of the member as a whole.
        #[schemars(schema_with = "schema::atomic_conditions")]
        pub conditions: Vec<Condition>,
        /// Facts about the member that scheduling can use, by name.
        pub properties: BTreeMap<String, PropertyValue>,
        /// The member's resources, summed over its nodes.
        pub resource_usage: Option<ResourceUsage>,
    }

    /// Resources of a member, used or not.
    #[derive(JsonSchema)]
    pub struct ResourceTotals {
        /// What the nodes have.
        #[schemars(schema_with = "schema::resource_list")]
        pub capacity: BTreeMap<String, Quantity>,
        /// The part of the capacity that is for pods.
        #[schemars(schema_with = "schema::resource_list")]
        pub allocatable: BTreeMap<String, Quantity>,
        /// When this was measured.
        pub observation_time: Option<Time>,
    }
}

/// A fact about the member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PropertyValue {
    /// The value, usually a quantity.
    pub value: String,
    /// When it was measured.
    pub observation_time: Time,
}

impl Default for PropertyValue {
    fn default() -> Self {
        Self { value: String::new(), observation_time: Time(Default::default()) }
    }
}

/// Resources of a member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceUsage {
    /// The fields that every version has.
    #[serde(flatten)]
    pub totals: ResourceTotals,
    /// What pods have not yet requested.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::resource_list")]
    pub available: BTreeMap<String, Quantity>,
}

/// kube's derive makes one kind for each spec type, so each version wraps [`Membership`].
macro_rules! internal_member_cluster {
    ($($kube:tt)*) => {
        /// What the hub wants of the member.
        #[derive(kube::CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[kube(
            kind = "InternalMemberCluster",
            doc = "The hub's record of a member, through which its agents join, report and leave.",
            namespaced,
            shortname = "imc",
            category = "fleet",
            status = "InternalMemberClusterStatus",
            derive = "Default",
            derive = "PartialEq",
            printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
            $($kube)*
        )]
        pub struct InternalMemberClusterSpec(pub super::Membership);

        impl std::ops::Deref for InternalMemberClusterSpec {
            type Target = super::Membership;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl std::ops::DerefMut for InternalMemberClusterSpec {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }
    };
}

/// `cluster.kubernetes-fleet.io/v1`.
pub mod v1 {
    use super::{Deserialize, InternalMemberClusterStatus, JsonSchema, Serialize};

    internal_member_cluster!(
        group = "cluster.kubernetes-fleet.io",
        version = "v1",
        category = "fleet-cluster",
        storage = false
    );
}

/// `cluster.kubernetes-fleet.io/v1beta1`, the stored version.
pub mod v1beta1 {
    use super::{Deserialize, InternalMemberClusterStatus, JsonSchema, Serialize};

    internal_member_cluster!(
        group = "cluster.kubernetes-fleet.io",
        version = "v1beta1",
        category = "fleet-cluster"
    );
}

/// `fleet.azure.com/v1alpha1`.
pub mod v1alpha1 {
    use super::{AgentStatus, Deserialize, JsonSchema, ResourceTotals, Serialize};

    internal_member_cluster!(group = "fleet.azure.com", version = "v1alpha1");

    /// What the member's agents report.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct InternalMemberClusterStatus {
        /// One entry for each agent. All agents share the list, and a write replaces it whole.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub agent_status: Vec<AgentStatus>,
        /// The member's resources, summed over its nodes.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub resource_usage: Option<ResourceTotals>,
    }
}
