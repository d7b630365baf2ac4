//! The seed's record of a tenant cluster, in `kubermatic.k8c.io/v1`.
//!
//! A part that is absent reads as its default, and is not written while it stays so.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource::Quantity,
};
use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};

use kube_manager_schema::{is_default, view};

/// Health of a workload that is missing or has no ready Pod.
pub const HEALTH_DOWN: &str = "HealthStatusDown";
/// Health of a workload that is partly ready.
pub const HEALTH_PROVISIONING: &str = "HealthStatusProvisioning";
/// Health of a workload that is wholly ready.
pub const HEALTH_UP: &str = "HealthStatusUp";

/// A tenant cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cluster {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What its owner asks for.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ClusterSpec,
    /// What the platform's controllers report.
    #[serde(skip_serializing_if = "is_default")]
    pub status: ClusterStatus,
}

view!(Cluster, "kubermatic.k8c.io", "v1", "clusters", ClusterResourceScope);

impl Cluster {
    /// Whether controllers must leave it alone: it is paused, or has no namespace yet.
    pub fn is_paused(&self) -> bool {
        self.spec.pause || self.status.namespace_name.is_empty()
    }
}

/// What a cluster's owner asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterSpec {
    /// Holds controllers back.
    #[serde(skip_serializing_if = "is_default")]
    pub pause: bool,
    /// The Kubernetes version.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// How nodes reach the API server: `NodePort`, `LoadBalancer` or `Tunneling`.
    #[serde(skip_serializing_if = "is_default")]
    pub expose_strategy: String,
    /// Addresses and DNS.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_network: ClusterNetwork,
    /// Settings of the control plane.
    #[serde(skip_serializing_if = "is_default")]
    pub components_override: ComponentsOverride,
    /// Absent means on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_operating_system_manager: Option<bool>,
    /// Absent means on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes_dashboard: Option<Dashboard>,
    /// Sizes of the monitoring and logging agents.
    #[serde(skip_serializing_if = "is_default")]
    pub mla: Mla,
    /// Sizes of Gatekeeper's workloads.
    #[serde(skip_serializing_if = "is_default")]
    pub opa_integration: OpaIntegration,
}

/// Addresses and DNS.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterNetwork {
    /// Where Services get their addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub services: NetworkRanges,
    /// `IPv4` or `IPv4+IPv6`.
    #[serde(skip_serializing_if = "is_default")]
    pub ip_family: String,
    /// How many Pods serve DNS.
    #[serde(rename = "coreDNSReplicas", skip_serializing_if = "Option::is_none")]
    pub core_dns_replicas: Option<i32>,
}

/// Ranges of addresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkRanges {
    /// The ranges, the primary one first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cidr_blocks: Vec<String>,
}

/// Settings of the control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ComponentsOverride {
    /// Those of the API server.
    #[serde(skip_serializing_if = "is_default")]
    pub apiserver: ApiServerSettings,
}

/// Settings of the API server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApiServerSettings {
    /// Leaves the endpoints of Service `default/kubernetes` to someone else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_reconciling_disabled: Option<bool>,
}

/// The Kubernetes dashboard.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Dashboard {
    /// Whether it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: bool,
}

/// Sizes of the monitoring and logging agents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Mla {
    /// Resources of the monitoring agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub monitoring_resources: Option<ResourceRequirements>,
    /// Resources of the logging agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logging_resources: Option<ResourceRequirements>,
    /// How many monitoring agents run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub monitoring_replicas: Option<i32>,
}

/// Sizes of Gatekeeper's workloads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OpaIntegration {
    /// Resources of its webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller_resources: Option<ResourceRequirements>,
    /// Resources of its audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit_resources: Option<ResourceRequirements>,
}

/// What the platform's controllers report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The seed's namespace for the control plane.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_name: String,
    /// Where the API server is.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Address,
    /// The versions that run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<Versions>,
    /// Conditions by type.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub conditions: BTreeMap<String, Condition>,
    /// A value such as [`HEALTH_UP`] for each component.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extended_health: BTreeMap<String, String>,
    /// The total size of the Machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_usage: Option<ResourceUsage>,
}

/// Where the API server is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Address {
    /// Its public address.
    #[serde(skip_serializing_if = "is_default")]
    pub ip: String,
    /// Its public port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<i32>,
}

/// The versions that run. The CRD requires the first four, which may be empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Versions {
    /// That of the control plane as a whole.
    pub control_plane: String,
    /// That of the API server.
    pub apiserver: String,
    /// That of the controller manager.
    pub controller_manager: String,
    /// That of the scheduler.
    pub scheduler: String,
    /// The lowest of any kubelet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_node_version: Option<String>,
}

/// One aspect of a cluster's state. Times are RFC 3339 text, so that any value decodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// The cause, as a word for programs.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// Details for people.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The version of the program that set it.
    pub kubermatic_version: String,
    /// When any other field last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_heartbeat_time: Option<String>,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
}

/// The total size of a cluster's Machines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResourceUsage {
    /// Cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    /// Bytes of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
    /// Bytes of disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Quantity>,
}
