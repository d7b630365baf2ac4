//! Views of vm-operator's kinds, with the fields that the provider uses.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString};
use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use serde::{Deserialize, Serialize};

use crate::{common::ObjectRef, topology::Report};

/// A VM on the supervisor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachine {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VirtualMachineSpec,
    /// What is reported.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VirtualMachineStatus,
}

view!(
    VirtualMachine,
    "vmoperator.vmware.com",
    "v1alpha2",
    "virtualmachines",
    NamespaceResourceScope
);

/// What is wanted of a VM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachineSpec {
    /// Its image.
    #[serde(skip_serializing_if = "is_default")]
    pub image_name: String,
    /// Its VirtualMachineClass.
    #[serde(skip_serializing_if = "is_default")]
    pub class_name: String,
    /// The StorageClass of its disks.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class: String,
    /// Such as 17.
    #[serde(skip_serializing_if = "is_default")]
    pub min_hardware_version: i32,
    /// Its resource policy.
    #[serde(skip_serializing_if = "is_default")]
    pub reserved: Reserved,
    /// Such as `PoweredOn`.
    #[serde(skip_serializing_if = "is_default")]
    pub power_state: String,
    /// `Hard`, `Soft` or `TrySoft`.
    #[serde(skip_serializing_if = "is_default")]
    pub power_off_mode: String,
    /// Its user data.
    #[serde(skip_serializing_if = "is_default")]
    pub bootstrap: Bootstrap,
    /// When a load balancer may use it.
    #[serde(skip_serializing_if = "is_default")]
    pub readiness_probe: Probe,
    /// Its networks.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Interfaces,
    /// More disks.
    #[serde(skip_serializing_if = "is_default")]
    pub volumes: Vec<Volume>,
}

/// Fields for providers alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reserved {
    /// A VirtualMachineSetResourcePolicy.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_policy_name: String,
}

/// How a guest is set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    /// By cloud-init.
    #[serde(skip_serializing_if = "is_default")]
    pub cloud_init: CloudInit,
}

/// What cloud-init is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudInit {
    /// The user data.
    #[serde(skip_serializing_if = "is_default")]
    pub raw_cloud_config: SecretKey,
}

/// One value of a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretKey {
    /// The Secret.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// The key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
}

/// A test of readiness.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    /// By connecting.
    #[serde(skip_serializing_if = "is_default")]
    pub tcp_socket: TcpSocket,
}

/// Where a probe connects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TcpSocket {
    /// The port.
    #[serde(skip_serializing_if = "is_default")]
    pub port: Option<IntOrString>,
}

/// A VM's networks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interfaces {
    /// One for each.
    #[serde(skip_serializing_if = "is_default")]
    pub interfaces: Vec<Interface>,
}

/// A network interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Interface {
    /// Such as `eth0`.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its network.
    #[serde(skip_serializing_if = "is_default")]
    pub network: ObjectRef,
}

/// A further disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    /// Its name in the VM.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its storage.
    #[serde(skip_serializing_if = "is_default")]
    pub persistent_volume_claim: Claim,
}

/// Names a PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Claim {
    /// The name.
    #[serde(skip_serializing_if = "is_default")]
    pub claim_name: String,
}

/// What vm-operator reports of a VM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachineStatus {
    /// Its steps.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Report>,
    /// Such as `PoweredOn`.
    #[serde(skip_serializing_if = "is_default")]
    pub power_state: String,
    /// Its addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub network: Addresses,
    /// Its BIOS UUID.
    #[serde(rename = "biosUUID", skip_serializing_if = "is_default")]
    pub bios_uuid: String,
    /// Its ESXi host.
    #[serde(skip_serializing_if = "is_default")]
    pub host: String,
}

/// A VM's first addresses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Addresses {
    /// For IPv4.
    #[serde(rename = "primaryIP4", skip_serializing_if = "is_default")]
    pub primary_ip4: String,
    /// For IPv6.
    #[serde(rename = "primaryIP6", skip_serializing_if = "is_default")]
    pub primary_ip6: String,
}

/// A size of VM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachineClass {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ClassSpec,
}

view!(
    VirtualMachineClass,
    "vmoperator.vmware.com",
    "v1alpha2",
    "virtualmachineclasses",
    NamespaceResourceScope
);

/// What a class gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    /// Its size.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Hardware,
}

/// The size of a class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hardware {
    /// Processors.
    #[serde(skip_serializing_if = "is_default")]
    pub cpus: i64,
    /// Memory.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Quantity>,
}

/// Where a cluster's VMs go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachineSetResourcePolicy {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: PolicySpec,
}

view!(
    VirtualMachineSetResourcePolicy,
    "vmoperator.vmware.com",
    "v1alpha2",
    "virtualmachinesetresourcepolicies",
    NamespaceResourceScope
);

/// What vm-operator makes for a policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    /// A resource pool.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_pool: ResourcePool,
    /// A folder.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: String,
    /// Groups whose VMs are kept apart.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_module_groups: Vec<String>,
}

/// A resource pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourcePool {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// A load balancer in front of VMs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VirtualMachineService {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What is wanted.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ServiceSpec,
    /// What is reported.
    #[serde(skip_serializing_if = "is_default")]
    pub status: ServiceStatus,
}

view!(
    VirtualMachineService,
    "vmoperator.vmware.com",
    "v1alpha2",
    "virtualmachineservices",
    NamespaceResourceScope
);

/// What is wanted of a service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    /// Such as `LoadBalancer`.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub type_: String,
    /// Its ports.
    #[serde(skip_serializing_if = "is_default")]
    pub ports: Vec<ServicePort>,
    /// The labels of its VMs.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: BTreeMap<String, String>,
}

/// A port of a service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Such as `TCP`.
    #[serde(skip_serializing_if = "is_default")]
    pub protocol: String,
    /// On the load balancer.
    #[serde(skip_serializing_if = "is_default")]
    pub port: i32,
    /// On the VMs.
    #[serde(skip_serializing_if = "is_default")]
    pub target_port: i32,
}

/// What vm-operator reports of a service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceStatus {
    /// Its load balancer.
    #[serde(skip_serializing_if = "is_default")]
    pub load_balancer: LoadBalancer,
}

/// A load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LoadBalancer {
    /// Its addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub ingress: Vec<Ingress>,
}

/// An address of a load balancer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ingress {
    /// Empty where it has only a name.
    #[serde(skip_serializing_if = "is_default")]
    pub ip: String,
}
