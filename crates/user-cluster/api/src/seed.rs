//! The seed's record of a tenant cluster, in `kubermatic.k8c.io/v1`.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{ResourceRequirements, Toleration},
    apimachinery::pkg::api::resource::Quantity,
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

    /// Manifests that the seed applies to a tenant cluster.
    pub struct Addon {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta,
    }

    /// What a cluster's owner asks for.
    pub struct ClusterSpec {
        /// Holds controllers back.
        pub pause: bool,
        /// Its name for people.
        pub human_readable_name: String,
        /// The Kubernetes version.
        pub version: String,
        /// How nodes reach the API server: `NodePort`, `LoadBalancer` or `Tunneling`.
        pub expose_strategy: String,
        /// Addresses and DNS.
        pub cluster_network: ClusterNetwork,
        /// Settings of the control plane.
        pub components_override: ComponentsOverride,
        /// Where its nodes run.
        pub cloud: Cloud,
        /// Leaves storage to the cluster's owner.
        pub disable_csi_driver: bool,
        /// Absent means on.
        pub kubernetes_dashboard: Option<Dashboard>,
        /// Sizes of the monitoring and logging agents.
        pub mla: Mla,
        /// Sizes of Gatekeeper's workloads.
        pub opa_integration: OpaIntegration,
    }

    /// Where a cluster's nodes run.
    pub struct Cloud {
        /// Such as `aws`, `kubevirt` or `edge`.
        pub provider_name: String,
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
        /// Those of CoreDNS.
        #[serde(rename = "coreDNS")]
        pub core_dns: Option<WorkloadSettings>,
        /// Those of the tunnel on each node.
        pub envoy_agent: Option<WorkloadSettings>,
        /// Those of Konnectivity's agents.
        pub konnectivity_proxy: WorkloadSettings,
    }

    /// Settings of a workload. Each heeds only some.
    pub struct WorkloadSettings {
        /// How many Pods it has.
        pub replicas: Option<i32>,
        /// Those of its containers.
        pub resources: Option<ResourceRequirements>,
        /// Those of its Pods.
        pub tolerations: Vec<Toleration>,
        /// More arguments.
        pub args: Vec<String>,
        /// Whether its Pods are on different nodes: `required`, or else preferred.
        pub host_anti_affinity: String,
        /// The same for zones.
        pub zone_anti_affinity: String,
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
        /// Its owner.
        pub user_email: String,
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
        /// Its public URL.
        pub url: String,
        /// Its public host name.
        pub external_name: String,
        /// Its host name on the seed.
        #[serde(rename = "internalURL")]
        pub internal_name: String,
        /// The address of its own load balancer.
        pub api_server_external_address: String,
        /// An administrator's token.
        pub admin_token: Token,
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
view!(Addon, "kubermatic.k8c.io", "v1", "addons", NamespaceResourceScope);

/// A secret, which `Debug` does not show.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Token(pub String);

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Cluster {
    /// Whether controllers must leave it alone: it is paused, or has no namespace yet.
    pub fn is_paused(&self) -> bool {
        self.spec.pause || self.status.namespace_name.is_empty()
    }

    /// The version of the platform's controller that last handled it, as `v2.31.0`.
    pub fn platform_version(&self) -> Option<&str> {
        let condition = self.status.conditions.get("ClusterControllerReconciledSuccessfully")?;
        Some(&*condition.kubermatic_version).filter(|it| !it.is_empty())
    }

    /// The Kubernetes version that its control plane runs, or else is to run, as `1.34.3`.
    pub fn version(&self) -> &str {
        let running = self.status.versions.as_ref().map(|it| &it.control_plane);
        running.filter(|it| !it.is_empty()).unwrap_or(&self.spec.version).trim_start_matches('v')
    }

    /// The `1.34` of that.
    pub fn minor_version(&self) -> &str {
        let version = self.version();
        version.match_indices('.').nth(1).map_or(version, |(end, _)| &version[..end])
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
