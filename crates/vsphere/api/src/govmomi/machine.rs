//! Machines and their VMs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager_schema::structs;

use super::{CloneSpec, NetworkStatus};
use crate::{
    common::{Initialization, MachineAddress, Naming, TemplateSpec},
    conditions::Conditions,
};

structs! {
    schema = true in "infrastructure.cluster.x-k8s.io" "v1beta2";

    /// The vCenter side of a Machine.
    pub struct VSphereMachine("vspheremachines", NamespaceResourceScope) {
        /// The VM that it wants.
        pub spec: VSphereMachineSpec [always],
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
        pub provider_id: String [max 512],
        /// How its VSphereVM is named. The default is after the Machine.
        pub naming: Naming,
    }

    /// The VM that a machine has.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereMachineStatus {
        /// Whether it has been provisioned.
        pub initialization: Initialization,
        /// Its addresses and its name.
        pub addresses: Vec<MachineAddress> [max 128],
        /// Its network cards.
        pub network: Vec<NetworkStatus> [max 128],
        /// The steps so far.
        #[serde(flatten)]
        pub conditions: Conditions [always],
    }

    /// What VSphereMachines are made from.
    pub struct VSphereMachineTemplate("vspheremachinetemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereMachineSpec>,
    }

    /// One virtual machine in vCenter.
    pub struct VSphereVM("vspherevms", NamespaceResourceScope) {
        /// What it is to be.
        pub spec: VSphereVMSpec [always],
        /// What it is.
        pub status: VSphereVMStatus,
    }

    /// What a VM is to be.
    pub struct VSphereVMSpec {
        /// What is cloned, and how.
        #[serde(flatten)]
        pub vm: CloneSpec [always],
        /// The Secret with its user data.
        pub bootstrap_ref: Option<BootstrapRef>,
        /// Set by the manager once the VM exists. After that it is never cloned again.
        #[serde(rename = "biosUUID")]
        pub bios_uuid: String [max 1024],
    }

    /// Names a Secret in the same namespace.
    pub struct BootstrapRef {
        /// Its name.
        pub name: String [always max 253],
    }

    /// What a VM is.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereVMStatus {
        /// Whether it has run with an address, and is still there.
        pub ready: Option<bool>,
        /// Its ESXi host.
        pub host: String [max 1024],
        /// The addresses of all its network cards.
        pub addresses: Vec<String> [max 128, 39],
        /// `linkedClone` or `fullClone`.
        #[schemars(extend("enum" = ["fullClone", "linkedClone"]))]
        pub clone_mode: String,
        /// The snapshot of a linked clone.
        pub snapshot: String [max 1024],
        /// When a failed task is tried again.
        pub retry_after: Option<Time>,
        /// The vCenter task that is running for it.
        pub task_ref: String [max 2048],
        /// Its network cards.
        pub network: Vec<NetworkStatus> [max 128],
        /// The steps so far.
        #[serde(flatten)]
        pub conditions: Conditions [always],
        /// Its anti-affinity group.
        #[serde(rename = "moduleUUID")]
        #[schemars(length(max = 2048))]
        pub module_uuid: Option<String>,
        /// vCenter's id of it.
        pub vm_ref: String [max 2048],
    }
}
