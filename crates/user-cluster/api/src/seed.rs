//! The seed's record of a tenant cluster, in `kubermatic.k8c.io/v1`.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::ResourceRequirements, apimachinery::pkg::api::resource::Quantity,
};
use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use serde::{Deserialize, Serialize};

/// Health of a workload that is missing or has no ready Pod.
pub const HEALTH_DOWN: &str = "HealthStatusDown";
/// Health of a workload that is partly ready.
pub const HEALTH_PROVISIONING: &str = "HealthStatusProvisioning";
/// Health of a workload that is wholly ready.
pub const HEALTH_UP: &str = "HealthStatusUp";

omitting_empty! {
    /// A tenant cluster.
    pub struct Cluster {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta,
        /// What its owner asks for.
        pub spec: ClusterSpec,
        /// What the platform's controllers report.
        pub status: ClusterStatus,
    }

    /// What a cluster's owner asks for.
    pub struct ClusterSpec {
        /// Holds controllers back.
        pub pause: bool,
        /// The Kubernetes version.
        pub version: String,
        /// How nodes reach the API server: `NodePort`, `LoadBalancer` or `Tunneling`.
        pub expose_strategy: String,
        /// Addresses and DNS.
        pub cluster_network: ClusterNetwork,
        /// Settings of the control plane.
        pub components_override: ComponentsOverride,
        /// Absent means on.
        pub enable_operating_system_manager: Option<bool>,
        /// Absent means on.
        pub kubernetes_dashboard: Option<Dashboard>,
        /// Sizes of the monitoring and logging agents.
        pub mla: Mla,
        /// Sizes of Gatekeeper's workloads.
        pub opa_integration: OpaIntegration,
    }

    /// Addresses and DNS.
    pub struct ClusterNetwork {
        /// Where Services get their addresses.
        pub services: NetworkRanges,
        /// `IPv4` or `IPv4+IPv6`.
        pub ip_family: String,
        /// How many Pods serve DNS.
        #[serde(rename = "coreDNSReplicas")]
        pub core_dns_replicas: Option<i32>,
    }

    /// Ranges of addresses.
    pub struct NetworkRanges {
        /// The ranges, the primary one first.
        pub cidr_blocks: Vec<String>,
    }

    /// Settings of the control plane.
    pub struct ComponentsOverride {
        /// Those of the API server.
        pub apiserver: ApiServerSettings,
    }

    /// Settings of the API server.
    pub struct ApiServerSettings {
        /// Leaves the endpoints of Service `default/kubernetes` to someone else.
        pub endpoint_reconciling_disabled: Option<bool>,
    }

    /// The Kubernetes dashboard.
    pub struct Dashboard {
        /// Whether it runs.
        pub enabled: bool,
    }

    /// Sizes of the monitoring and logging agents.
    pub struct Mla {
        /// Resources of the monitoring agent.
        pub monitoring_resources: Option<ResourceRequirements>,
        /// Resources of the logging agent.
        pub logging_resources: Option<ResourceRequirements>,
        /// How many monitoring agents run.
        pub monitoring_replicas: Option<i32>,
    }

    /// Sizes of Gatekeeper's workloads.
    pub struct OpaIntegration {
        /// Resources of its webhook.
        pub controller_resources: Option<ResourceRequirements>,
        /// Resources of its audit.
        pub audit_resources: Option<ResourceRequirements>,
    }

    /// What the platform's controllers report.
    pub struct ClusterStatus {
        /// The seed's namespace for the control plane.
        pub namespace_name: String,
        /// Where the API server is.
        pub address: Address,
        /// The versions that run.
        pub versions: Option<Versions>,
        /// Conditions by type.
        pub conditions: BTreeMap<String, Condition>,
        /// A value such as [`HEALTH_UP`] for each component.
        pub extended_health: BTreeMap<String, String>,
        /// The total size of the Machines.
        pub resource_usage: Option<ResourceUsage>,
    }

    /// Where the API server is.
    pub struct Address {
        /// Its public address.
        pub ip: String,
        /// Its public port.
        pub port: Option<i32>,
    }

    /// The total size of a cluster's Machines.
    pub struct ResourceUsage {
        /// Cores.
        pub cpu: Option<Quantity>,
        /// Bytes of memory.
        pub memory: Option<Quantity>,
        /// Bytes of disk.
        pub storage: Option<Quantity>,
    }
}

view!(Cluster, "kubermatic.k8c.io", "v1", "clusters", ClusterResourceScope);

impl Cluster {
    /// Whether controllers must leave it alone: it is paused, or has no namespace yet.
    pub fn is_paused(&self) -> bool {
        self.spec.pause || self.status.namespace_name.is_empty()
    }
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
