//! Machines and their VMs.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CloneSpec, NetworkStatus};
use crate::{
    common::{MachineAddress, ObjectRef, PowerOffMode},
    conditions::Conditions,
};

/// The vCenter side of a Machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachine {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The VM that it wants.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereMachineSpec,
    /// The VM that it has.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereMachineStatus,
}

view!(
    VSphereMachine,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspheremachines",
    NamespaceResourceScope
);

/// The VM that a machine wants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineSpec {
    /// What is cloned, and how.
    #[serde(flatten)]
    pub vm: CloneSpec,
    /// `vsphere://` and the BIOS UUID. The manager sets it.
    #[serde(rename = "providerID", skip_serializing_if = "is_default")]
    pub provider_id: Option<String>,
    /// The name of a deployment zone.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domain: Option<String>,
    /// How the VM is turned off: hard, soft or trySoft.
    #[schemars(skip_serializing_if = "is_default", extend("default" = "hard"))]
    pub power_off_mode: PowerOffMode,
    /// How long trySoft waits. The default is 5m.
    #[serde(skip_serializing_if = "is_default")]
    pub guest_soft_power_off_timeout: Option<String>,
}

/// The VM that a machine has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineStatus {
    /// Whether the VM runs and has an address.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// Its addresses and its name.
    #[serde(skip_serializing_if = "is_default")]
    pub addresses: Vec<MachineAddress>,
    /// Its network cards.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Vec<NetworkStatus>,
    /// Set when only a replacement can help.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_reason: Option<String>,
    /// The same, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_message: Option<String>,
    /// The steps so far.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
}

/// What VSphereMachines are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineTemplate {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The template.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereMachineTemplateSpec,
}

view!(
    VSphereMachineTemplate,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspheremachinetemplates",
    NamespaceResourceScope
);

/// Holds the template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineTemplateSpec {
    /// Its spec cannot change.
    pub template: MachineTemplate,
}

/// What machines are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct MachineTemplate {
    /// The metadata of each.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: TemplateMetadata,
    /// The spec of each.
    pub spec: VSphereMachineSpec,
}

/// Metadata for what is made from a template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct TemplateMetadata {
    /// Labels.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// One virtual machine in vCenter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereVM {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What it is to be.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereVMSpec,
    /// What it is.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereVMStatus,
}

view!(
    VSphereVM,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspherevms",
    NamespaceResourceScope
);

/// What a VM is to be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereVMSpec {
    /// What is cloned, and how.
    #[serde(flatten)]
    pub vm: CloneSpec,
    /// The Secret with its user data.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub bootstrap_ref: Option<ObjectRef>,
    /// Set by the manager once the VM exists. After that it is never cloned again.
    #[serde(rename = "biosUUID", skip_serializing_if = "is_default")]
    pub bios_uuid: String,
    /// How the VM is turned off: hard, soft or trySoft.
    #[schemars(skip_serializing_if = "is_default", extend("default" = "hard"))]
    pub power_off_mode: PowerOffMode,
    /// How long trySoft waits. The default is 5m.
    #[serde(skip_serializing_if = "is_default")]
    pub guest_soft_power_off_timeout: Option<String>,
}

/// What a VM is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereVMStatus {
    /// Whether it runs and has an address.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// Its ESXi host.
    #[serde(skip_serializing_if = "is_default")]
    pub host: String,
    /// The addresses of all its network cards.
    #[serde(skip_serializing_if = "is_default")]
    pub addresses: Vec<String>,
    /// `linkedClone` or `fullClone`.
    #[serde(skip_serializing_if = "is_default")]
    pub clone_mode: String,
    /// The snapshot of a linked clone.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: String,
    /// When a failed task is tried again.
    #[serde(skip_serializing_if = "is_default")]
    pub retry_after: Option<Time>,
    /// The vCenter task that is running for it.
    #[serde(skip_serializing_if = "is_default")]
    pub task_ref: String,
    /// Its network cards.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Vec<NetworkStatus>,
    /// Set when only a replacement can help.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_reason: Option<String>,
    /// The same, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_message: Option<String>,
    /// The steps so far.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// Its anti-affinity group.
    #[serde(rename = "moduleUUID", skip_serializing_if = "is_default")]
    pub module_uuid: Option<String>,
    /// vCenter's id of it.
    #[serde(skip_serializing_if = "is_default")]
    pub vm_ref: String,
}
