//! Views of vm-operator's kinds, with the fields that the provider uses.
//!
//! They fit `v1alpha2` too.

use k8s_openapi::{
    api::core::v1::{
        PersistentVolumeClaimVolumeSource, SecretKeySelector, ServiceSpec, ServiceStatus,
        TCPSocketAction,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube_manager_schema::structs;

use crate::{
    conditions::List,
    supervisor::{InterfaceStatus, KeyValue, NetworkRef, Route},
};

structs! {
    schema = false in "vmoperator.vmware.com" "v1alpha5";

    /// A VM on the supervisor.
    pub struct VirtualMachine("virtualmachines", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: VirtualMachineSpec,
        /// What is reported.
        pub status: VirtualMachineStatus,
    }

    /// What is wanted of a VM.
    pub struct VirtualMachineSpec {
        /// Its image.
        pub image_name: String,
        /// Its VirtualMachineClass.
        pub class_name: String,
        /// The StorageClass of its disks.
        pub storage_class: String,
        /// Such as 17.
        pub min_hardware_version: i32,
        /// Its resource policy.
        pub reserved: Reserved,
        /// Such as `PoweredOn`.
        pub power_state: String,
        /// `Hard`, `Soft` or `TrySoft`.
        pub power_off_mode: String,
        /// Its user data.
        pub bootstrap: Bootstrap,
        /// When a load balancer may use it.
        pub readiness_probe: Probe,
        /// Its networks.
        pub network: Interfaces,
        /// More disks.
        pub volumes: Vec<Volume>,
        /// Its VirtualMachineGroup.
        pub group_name: String,
        /// The VMs that it is placed with, and apart from.
        pub affinity: serde_json::Value,
    }

    /// Fields for providers alone.
    pub struct Reserved {
        /// A VirtualMachineSetResourcePolicy.
        pub resource_policy_name: String,
    }

    /// How a guest is set up.
    pub struct Bootstrap {
        /// By cloud-init.
        pub cloud_init: CloudInit,
    }

    /// What cloud-init is given.
    pub struct CloudInit {
        /// The user data.
        pub raw_cloud_config: SecretKeySelector,
    }

    /// A test of readiness.
    pub struct Probe {
        /// By connecting.
        pub tcp_socket: Option<TCPSocketAction>,
    }

    /// A VM's networks.
    pub struct Interfaces {
        /// One for each.
        pub interfaces: Vec<Interface>,
    }

    /// A network interface.
    pub struct Interface {
        /// Such as `eth0`.
        pub name: String,
        /// Its network.
        pub network: NetworkRef,
        /// Its MTU.
        pub mtu: i64,
        /// Its routes.
        pub routes: Vec<Route>,
        /// Its IPv4 gateway, or `None`.
        pub gateway4: String,
        /// Its IPv6 gateway, or `None`.
        pub gateway6: String,
    }

    /// A further disk.
    pub struct Volume {
        /// Its name in the VM.
        pub name: String,
        /// Its storage.
        pub persistent_volume_claim: PersistentVolumeClaimVolumeSource,
    }

    /// What vm-operator reports of a VM.
    pub struct VirtualMachineStatus {
        /// Its steps.
        pub conditions: List,
        /// Such as `PoweredOn`.
        pub power_state: String,
        /// Its addresses.
        pub network: Addresses,
        /// Its BIOS UUID.
        #[serde(rename = "biosUUID")]
        pub bios_uuid: String,
        /// Its ESXi host.
        pub node_name: String,
        /// The same in `v1alpha2`.
        pub host: String,
        /// Its zone.
        pub zone: String,
    }

    /// A VM's addresses.
    pub struct Addresses {
        /// The first for IPv4.
        #[serde(rename = "primaryIP4")]
        pub primary_ip4: String,
        /// The first for IPv6.
        #[serde(rename = "primaryIP6")]
        pub primary_ip6: String,
        /// Those of each interface.
        pub interfaces: Vec<InterfaceStatus>,
    }

    /// VMs that are placed together.
    pub struct VirtualMachineGroup("virtualmachinegroups", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: GroupSpec,
        /// What is reported.
        pub status: Members,
    }

    /// What is wanted of a group.
    pub struct GroupSpec {
        /// Its members, by when they start.
        pub boot_order: Vec<Members>,
    }

    /// Members of a group.
    pub struct Members {
        /// The members.
        pub members: Vec<Member>,
    }

    /// A member of a group and, in its status, where that goes.
    pub struct Member {
        /// Such as `VirtualMachine`.
        pub kind: String,
        /// Its name.
        pub name: String,
        /// Among them `PlacementReady`.
        pub conditions: List,
        /// Where it goes.
        pub placement: Placement,
    }

    /// Where a VM goes.
    pub struct Placement {
        /// Its zone.
        #[serde(rename = "zoneID")]
        pub zone_id: String,
    }

    /// An image that every namespace may use.
    pub struct ClusterVirtualMachineImage("clustervirtualmachineimages", ClusterResourceScope) {
        /// What is reported.
        pub status: ImageStatus,
    }

    /// What vm-operator reports of an image.
    pub struct ImageStatus {
        /// Among them its operating system and architecture.
        pub vmware_system_properties: Vec<KeyValue>,
    }

    /// A size of VM.
    pub struct VirtualMachineClass("virtualmachineclasses", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: ClassSpec,
    }

    /// What a class gives.
    pub struct ClassSpec {
        /// Its size.
        pub hardware: Hardware,
    }

    /// The size of a class.
    pub struct Hardware {
        /// Processors.
        pub cpus: i64,
        /// Memory.
        pub memory: Option<Quantity>,
    }

    /// Where a cluster's VMs go.
    pub struct VirtualMachineSetResourcePolicy("virtualmachinesetresourcepolicies", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: PolicySpec,
    }

    /// What vm-operator makes for a policy.
    pub struct PolicySpec {
        /// A resource pool.
        pub resource_pool: ResourcePool,
        /// A folder.
        pub folder: String,
        /// Groups whose VMs are kept apart.
        pub cluster_module_groups: Vec<String>,
    }

    /// A resource pool.
    pub struct ResourcePool {
        /// Its name.
        pub name: String,
    }

    /// A load balancer in front of VMs.
    pub struct VirtualMachineService("virtualmachineservices", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: ServiceSpec,
        /// What is reported.
        pub status: ServiceStatus,
    }
}
