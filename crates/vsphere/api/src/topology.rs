//! Views of a supervisor's zones and networks.

use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use serde::{Deserialize, Serialize};

/// A zone of the supervisor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AvailabilityZone {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
}

view!(
    AvailabilityZone,
    "topology.tanzu.vmware.com",
    "v1alpha1",
    "availabilityzones",
    ClusterResourceScope
);

/// A zone that a namespace may use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Zone {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
}

view!(Zone, "topology.tanzu.vmware.com", "v1alpha1", "zones", NamespaceResourceScope);

/// A vSphere network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
}

view!(Network, "netoperator.vmware.com", "v1alpha1", "networks", NamespaceResourceScope);

/// A network of NSX.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualNetwork {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    pub spec: VirtualNetworkSpec,
    /// What is reported.
    #[serde(skip_serializing_if = "is_default")]
    pub status: NetworkStatus,
}

view!(VirtualNetwork, "vmware.com", "v1alpha1", "virtualnetworks", NamespaceResourceScope);

/// What is wanted of a network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualNetworkSpec {
    /// Who may connect to it.
    #[serde(rename = "whitelist_source_ranges", skip_serializing_if = "is_default")]
    pub whitelist_source_ranges: String,
}

/// Subnets in a VPC of NSX.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubnetSet {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    pub spec: SubnetSetSpec,
    /// What is reported.
    #[serde(skip_serializing_if = "is_default")]
    pub status: NetworkStatus,
}

view!(SubnetSet, "crd.nsx.vmware.com", "v1alpha1", "subnetsets", NamespaceResourceScope);

/// The provider leaves every choice to NSX.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubnetSetSpec {}

/// What NSX reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkStatus {
    /// Among them `Ready`.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Report>,
}

/// A condition of one of the supervisor's own operators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// Which aspect.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    #[serde(skip_serializing_if = "is_default")]
    pub status: String,
    /// Why, as one word.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// Details for people.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
}
