//! The kinds of a member cluster, in `networking.fleet.azure.com/v1alpha1`.

use k8s_openapi::api::core::v1::{LoadBalancerStatus, SessionAffinityConfig};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

/// Type of the condition that tells whether a MultiClusterService has something to import.
pub const CONDITION_VALID: &str = "Valid";
/// Reason of `Valid=True`.
pub const REASON_FOUND_SERVICE_IMPORT: &str = "FoundServiceImport";
/// Reason of `Valid=Unknown`.
pub const REASON_UNKNOWN_SERVICE_IMPORT: &str = "UnknownServiceImport";

/// Source of the events on a MultiClusterService.
pub const EVENT_SOURCE: &str = "multiclusterservice-controller";
/// Event reason: a cluster exports the service.
pub const EVENT_FOUND_VALID_SERVICE: &str = "FoundValidService";
/// Event reason: the status changed.
pub const EVENT_SUCCESSFUL_UPDATE_STATUS: &str = "SuccessfulUpdateStatus";
/// Event reason: the MultiClusterService was deleted and cleaned up after.
pub const EVENT_UNIMPORTED_SERVICE: &str = "UnimportedService";
/// Event reason: an edit of the label that names the Service was undone.
pub const EVENT_KEPT_SERVICE: &str = "KeptService";
/// Event reason: a second load balancer is labelled as the MultiClusterService's.
pub const EVENT_SURPLUS_SERVICE: &str = "SurplusService";

/// The CRDs that a member cluster needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [MultiClusterService::crd(), ServiceImport::crd()].map(schema::conventional).into()
}

/// What to import.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "networking.fleet.azure.com",
    version = "v1alpha1",
    kind = "MultiClusterService",
    doc = "Puts a load balancer in this cluster in front of a service that the fleet exports.",
    namespaced,
    shortname = "mcs",
    category = "fleet-networking",
    status = "MultiClusterServiceStatus",
    derive = "Default",
    derive = "PartialEq",
    validation = Rule::new("size(self.metadata.name) < 64").message("metadata.name max length is 63"),
    printcolumn(name = "Service-Import", type_ = "string", json_path = ".spec.serviceImport.name"),
    printcolumn(name = "External-IP", type_ = "string", json_path = ".status.loadBalancer.ingress[0].ip"),
    printcolumn(name = "Is-Valid", type_ = "string", json_path = ".status.conditions[?(@.type=='Valid')].status"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct MultiClusterServiceSpec {
    /// The ServiceImport to create and own, in the same namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_import: Option<ServiceImportRef>,
}

/// Names a ServiceImport.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceImportRef {
    /// The name, which is also that of the exported Service.
    #[schemars(length(max = 63), pattern(r"^([a-z]([-a-z0-9]*[a-z0-9])?)$"))]
    pub name: String,
}

// The kind has no spec, so the fields of this struct, none, sit at its top level.
#[doc(hidden)]
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "networking.fleet.azure.com",
    version = "v1alpha1",
    kind = "ServiceImport",
    doc = "A service that clusters of the fleet export. Other agents fill in its status.",
    namespaced,
    no_spec,
    shortname = "svcimport",
    category = "fleet-networking",
    status = "ServiceImportStatus",
    derive = "Default",
    derive = "PartialEq",
    validation = Rule::new("size(self.metadata.name) < 64").message("metadata.name max length is 63")
)]
pub struct ServiceImportFields {}

kube_manager_schema::structs! {
    schema = false;

    /// How the import is going.
    #[derive(JsonSchema)]
    pub struct MultiClusterServiceStatus {
        /// The addresses of the derived Service.
        #[schemars(schema_with = "schema::load_balancer_status")]
        pub load_balancer: Option<LoadBalancerStatus>,
        /// `Valid` is true while a cluster exports the service and this object owns the import.
        #[schemars(schema_with = "schema::conditions")]
        pub conditions: Vec<Condition>,
    }

    /// Who exports the service, and in what shape.
    #[derive(JsonSchema)]
    pub struct ServiceImportStatus {
        /// The exporters. With none, there is nothing to import.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["cluster"]))]
        pub clusters: Vec<ClusterStatus>,
        /// The service's ports.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        pub ports: Vec<ServicePort>,
        /// The virtual address of a ClusterSetIP service.
        #[schemars(length(max = 1))]
        pub ips: Vec<String>,
        /// Whether the service has a virtual address.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["ClusterSetIP", "Headless"]))]
        pub type_: Option<String>,
        /// ClientIP keeps each client with one endpoint; None does not.
        pub session_affinity: Option<String>,
        /// Settings of the session affinity.
        #[schemars(schema_with = "schema::session_affinity_config")]
        pub session_affinity_config: Option<SessionAffinityConfig>,
    }
}

/// A cluster that exports the service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStatus {
    /// The cluster's name in the fleet.
    pub cluster: String,
}

/// A port of the exported service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServicePort {
    /// Tells the port from the others. A single port needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The transport protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "TCP", "enum" = ["TCP", "UDP", "SCTP"]))]
    pub protocol: Option<String>,
    /// The application protocol, as on a Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_protocol: Option<String>,
    /// The number that clients connect to.
    #[schemars(range(min = 1, max = 65535))]
    pub port: i32,
    /// The number or name of the port on the pods. Absent or 0 means the same as `port`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::int_or_string")]
    pub target_port: Option<IntOrString>,
}
