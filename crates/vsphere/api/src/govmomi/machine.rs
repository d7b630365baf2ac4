//! Machines and their VMs.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager_schema::structs;

use super::{CloneSpec, NetworkStatus};
use crate::{
    common::{Failure, MachineAddress, ObjectRef},
    conditions::Conditions,
};

structs! {
    schema = true in "infrastructure.cluster.x-k8s.io" "v1beta1";

    /// The vCenter side of a Machine.
    pub struct VSphereMachine("vspheremachines", NamespaceResourceScope) {
        /// The VM that it wants.
        pub spec: VSphereMachineSpec,
        /// The VM that it has.
        pub status: VSphereMachineStatus,
    }

    /// The VM that a machine wants.
    pub struct VSphereMachineSpec {
        /// What is cloned, and how.
        #[serde(flatten)]
        pub vm: CloneSpec [always],
        /// `vsphere://` and the BIOS UUID. The manager sets it.
        #[serde(rename = "providerID")]
        pub provider_id: Option<String>,
        /// The name of a deployment zone.
        pub failure_domain: Option<String>,
    }

    /// The VM that a machine has.
    pub struct VSphereMachineStatus {
        /// Whether the VM runs and has an address.
        #[schemars(skip_serializing_if = "is_default")]
        pub ready: bool [always],
        /// Its addresses and its name.
        pub addresses: Vec<MachineAddress>,
        /// Its network cards.
        pub network: Vec<NetworkStatus>,
        /// Set when only a replacement can help.
        #[serde(flatten)]
        pub failure: Failure [always],
        /// The steps so far.
        pub conditions: Conditions,
    }

    /// What VSphereMachines are made from.
    pub struct VSphereMachineTemplate("vspheremachinetemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: VSphereMachineTemplateSpec,
    }

    /// Holds the template.
    pub struct VSphereMachineTemplateSpec {
        /// Its spec cannot change.
        pub template: MachineTemplate [always],
    }

    /// What machines are made from.
    pub struct MachineTemplate {
        /// The metadata of each.
        pub metadata: TemplateMetadata,
        /// The spec of each.
        pub spec: VSphereMachineSpec [always],
    }

    /// Metadata for what is made from a template.
    pub struct TemplateMetadata {
        /// Labels.
        pub labels: BTreeMap<String, String>,
        /// Annotations.
        pub annotations: BTreeMap<String, String>,
    }

    /// One virtual machine in vCenter.
    pub struct VSphereVM("vspherevms", NamespaceResourceScope) {
        /// What it is to be.
        pub spec: VSphereVMSpec,
        /// What it is.
        pub status: VSphereVMStatus,
    }

    /// What a VM is to be.
    pub struct VSphereVMSpec {
        /// What is cloned, and how.
        #[serde(flatten)]
        pub vm: CloneSpec [always],
        /// The Secret with its user data.
        #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
        pub bootstrap_ref: Option<ObjectRef>,
        /// Set by the manager once the VM exists. After that it is never cloned again.
        #[serde(rename = "biosUUID")]
        pub bios_uuid: String,
    }

    /// What a VM is.
    pub struct VSphereVMStatus {
        /// Whether it runs and has an address.
        #[schemars(skip_serializing_if = "is_default")]
        pub ready: bool [always],
        /// Its ESXi host.
        pub host: String,
        /// The addresses of all its network cards.
        pub addresses: Vec<String>,
        /// `linkedClone` or `fullClone`.
        pub clone_mode: String,
        /// The snapshot of a linked clone.
        pub snapshot: String,
        /// When a failed task is tried again.
        pub retry_after: Option<Time>,
        /// The vCenter task that is running for it.
        pub task_ref: String,
        /// Its network cards.
        pub network: Vec<NetworkStatus>,
        /// Set when only a replacement can help.
        #[serde(flatten)]
        pub failure: Failure [always],
        /// The steps so far.
        pub conditions: Conditions,
        /// Its anti-affinity group.
        #[serde(rename = "moduleUUID")]
        pub module_uuid: Option<String>,
        /// vCenter's id of it.
        pub vm_ref: String,
    }
}
