//! The FluxReport kind.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// The report. The manager writes it.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "fluxcd.controlplane.io",
    version = "v1",
    kind = "FluxReport",
    doc = "Sums up the installation of Flux.",
    namespaced,
    status = "FluxReportStatus",
    derive = "Default",
    derive = "PartialEq",
    category = "fluxcd",
    validation = Rule::new("self.metadata.name == 'flux'").message("the name must be flux"),
    printcolumn(name = "Entitlement", type_ = "string", json_path = ".spec.distribution.entitlement", priority = 10),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Status", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].message"#),
    printcolumn(name = "LastUpdated", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].lastTransitionTime"#)
)]
#[serde(remote = "Self")]
pub struct FluxReportSpec {
    /// Which Flux is installed.
    pub distribution: DistributionReport,
    /// The cluster.
    pub cluster: Option<ClusterReport>,
    /// The manager.
    pub operator: Option<OperatorReport>,
    /// Flux's controllers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<ComponentReport>,
    /// Counts of Flux's objects by kind.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reconcilers: Vec<ReconcilerReport>,
    /// The state of the cluster's own source.
    pub sync: Option<SyncReport>,
}

/// Which Flux is installed.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DistributionReport {
    /// Who issued the entitlement.
    pub entitlement: String,
    /// `Installed` or `Not Installed`.
    pub status: String,
    /// The version of Flux.
    pub version: Option<String>,
    /// What installed it.
    pub managed_by: Option<String>,
}

/// The cluster.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
    /// The version of Kubernetes.
    pub server_version: String,
    /// The API server's system and architecture.
    pub platform: String,
    /// The number of nodes.
    pub nodes: Option<i64>,
}

/// The manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorReport {
    /// The API that it serves.
    pub api_version: String,
    /// Its version.
    pub version: String,
    /// Its system and architecture.
    pub platform: String,
}

/// One of Flux's controllers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComponentReport {
    /// Its Deployment.
    pub name: String,
    /// Whether it is rolled out.
    pub ready: bool,
    /// Its state in words.
    pub status: String,
    /// Its image.
    pub image: String,
}

/// The objects of one kind.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReconcilerReport {
    /// The API version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// The counts.
    pub stats: Option<ReconcilerStats>,
}

/// Counts of objects.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReconcilerStats {
    /// Those not suspended.
    pub running: i64,
    /// Those running that are not ready.
    pub failing: i64,
    /// Those suspended.
    pub suspended: i64,
    /// The size of their artifacts together.
    pub total_size: Option<String>,
}

/// The state of the cluster's own source.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SyncReport {
    /// The Kustomization.
    pub id: String,
    /// The directory that it applies.
    pub path: Option<String>,
    /// Whether it and its source are in order.
    pub ready: bool,
    /// The address of the source.
    pub source: Option<String>,
    /// Its state in words.
    pub status: String,
}

/// When the report was made.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FluxReportStatus {
    /// `Ready` once it has been computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_manager_schema::atomic_conditions")]
    pub conditions: Vec<Condition>,
    /// The last value of the `requestedAt` annotation that was handled.
    pub last_handled_reconcile_at: Option<String>,
}
