//! Views of Cluster API's kinds, with the fields that the provider uses.

use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use serde::{Deserialize, Serialize};

use crate::{
    common::{ApiEndpoint, ObjectRef},
    conditions::Conditions,
    govmomi::PoolRef,
};

/// A cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ClusterSpec,
    /// What Cluster API reports.
    #[serde(skip_serializing_if = "is_default")]
    pub status: ClusterStatus,
}

view!(Cluster, "cluster.x-k8s.io", "v1beta1", "clusters", NamespaceResourceScope);

/// What is wanted of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    /// Holds every controller back.
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The address of its API server.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_endpoint: ApiEndpoint,
    /// Its VSphereCluster.
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_ref: ObjectRef,
}

/// What Cluster API reports of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    /// Whether its VSphereCluster has been ready.
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_ready: bool,
    /// Whether its control plane has been.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_ready: bool,
    /// Among them `ControlPlaneInitialized`.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
}

/// A node to be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

view!(Machine, "cluster.x-k8s.io", "v1beta1", "machines", NamespaceResourceScope);

/// What is wanted of a Machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    /// Its Cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_name: String,
    /// Its user data.
    #[serde(skip_serializing_if = "is_default")]
    pub bootstrap: Bootstrap,
    /// Its VSphereMachine or, in a template, a VSphereMachineTemplate.
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_ref: ObjectRef,
    /// Its Kubernetes version.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// Its zone.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domain: String,
}

/// A Machine's user data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    /// The Secret, once there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub data_secret_name: String,
}

/// Equal Machines. Its owner is a MachineDeployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSet {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
}

view!(MachineSet, "cluster.x-k8s.io", "v1beta1", "machinesets", NamespaceResourceScope);

/// A pool of workers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineDeployment {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineDeploymentSpec,
}

view!(
    MachineDeployment,
    "cluster.x-k8s.io",
    "v1beta1",
    "machinedeployments",
    NamespaceResourceScope
);

/// What is wanted of a pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineDeploymentSpec {
    /// Its Machines.
    #[serde(skip_serializing_if = "is_default")]
    pub template: MachineTemplate,
}

/// The Machines of a pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineTemplate {
    /// The spec of each.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: MachineSpec,
}

/// A control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeadmControlPlane {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: KubeadmControlPlaneSpec,
}

view!(
    KubeadmControlPlane,
    "controlplane.cluster.x-k8s.io",
    "v1beta1",
    "kubeadmcontrolplanes",
    NamespaceResourceScope
);

/// What is wanted of a control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeadmControlPlaneSpec {
    /// Its Machines.
    #[serde(skip_serializing_if = "is_default")]
    pub machine_template: ControlPlaneMachines,
}

/// The Machines of a control plane.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneMachines {
    /// Their VSphereMachineTemplate.
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_ref: ObjectRef,
}

/// A request for an address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IPAddressClaim {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// From where.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: IPAddressClaimSpec,
    /// The answer.
    #[serde(skip_serializing_if = "is_default")]
    pub status: IPAddressClaimStatus,
}

view!(
    IPAddressClaim,
    "ipam.cluster.x-k8s.io",
    "v1beta1",
    "ipaddressclaims",
    NamespaceResourceScope
);

/// Where an address is to come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IPAddressClaimSpec {
    /// The pool.
    pub pool_ref: PoolRef,
}

/// The answer to a claim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IPAddressClaimStatus {
    /// The IPAddress, once it is bound.
    #[serde(skip_serializing_if = "is_default")]
    pub address_ref: ObjectRef,
    /// What the IPAM provider reports.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
}

/// An address that has been given out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IPAddress {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// The address.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: IPAddressSpec,
}

view!(IPAddress, "ipam.cluster.x-k8s.io", "v1beta1", "ipaddresses", NamespaceResourceScope);

/// An address and its network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IPAddressSpec {
    /// The address.
    #[serde(skip_serializing_if = "is_default")]
    pub address: String,
    /// The length of its prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: i64,
    /// Its gateway, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway: String,
}
