//! Supervisor mode's kinds, in `vmware.infrastructure.cluster.x-k8s.io/v1beta2`.

mod network;

use std::collections::BTreeMap;

use k8s_openapi::{api::rbac::v1::PolicyRule, apimachinery::pkg::api::resource::Quantity};
use kube_manager_schema::structs;
use schemars::{Schema, transform::RecursiveTransform};

pub use self::network::*;
use crate::{
    common::{
        ApiEndpoint, FailureDomain, Initialization, MachineAddress, Naming, ObjectRef,
        PowerOffMode, TemplateSpec,
    },
    conditions::Conditions,
};

structs! {
    schema = true in "vmware.infrastructure.cluster.x-k8s.io" "v1beta2";

    /// The supervisor's side of a cluster.
    pub struct VSphereCluster("vsphereclusters", NamespaceResourceScope) {
        /// Its endpoint.
        pub spec: VSphereClusterSpec,
        /// What has been made for it.
        pub status: VSphereClusterStatus,
    }

    /// A cluster's endpoint.
    #[schemars(extend("minProperties" = 1, "x-kubernetes-validations" = [{
        "rule": "has(self.network) == has(oldSelf.network)",
        "message": "network cannot be added or removed",
    }]))]
    pub struct VSphereClusterSpec {
        /// The address of its API server. The manager sets it unless you do.
        pub control_plane_endpoint: ApiEndpoint,
        /// Its network.
        pub network: ClusterNetwork,
    }

    /// What has been made for a cluster.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereClusterStatus {
        /// Whether it has been provisioned.
        pub initialization: Initialization,
        /// The steps so far.
        #[serde(flatten)]
        pub conditions: Conditions [always],
        /// The supervisor's zones.
        #[schemars(length(min = 1), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        pub failure_domains: Vec<FailureDomain> [max 100],
    }

    /// A VSphereCluster for a ClusterClass.
    pub struct VSphereClusterTemplate("vsphereclustertemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereClusterSpec>,
    }

    /// The supervisor's side of a Machine.
    pub struct VSphereMachine("vspheremachines", NamespaceResourceScope) {
        /// The VirtualMachine that it wants.
        pub spec: VSphereMachineSpec [always],
        /// The one that it has.
        pub status: VSphereMachineStatus,
    }

    /// The VirtualMachine that a machine wants.
    pub struct VSphereMachineSpec {
        /// `vsphere://` and the BIOS UUID. The manager sets it.
        #[serde(rename = "providerID")]
        pub provider_id: String [max 512],
        /// Its image.
        pub image_name: String [always max 2048],
        /// Its VirtualMachineClass.
        pub class_name: String [always max 253],
        /// The StorageClass of its disks.
        pub storage_class: String [max 253],
        /// More disks.
        pub volumes: Vec<Volume> [max 1024],
        /// How the VM is turned off: hard, the default, soft or trySoft.
        #[schemars(with = "PowerOffMode")]
        pub power_off_mode: Option<PowerOffMode>,
        /// The least hardware version, such as `vmx-17`.
        pub min_hardware_version: String [max 32],
        /// How the VirtualMachine is named. The default is after the Machine.
        pub naming: Naming,
        /// Its interfaces, besides or in place of the one on the cluster's network.
        pub network: MachineNetwork,
    }

    /// A further disk.
    pub struct Volume {
        /// Its name, which follows the machine's in that of its claim.
        pub name: String [always max 253],
        /// Its size, as `storage`.
        #[schemars(schema_with = "kube_manager_schema::resource_list")]
        pub capacity: BTreeMap<String, Quantity> [always],
        /// The default is the machine's.
        pub storage_class: String [max 253],
    }

    /// The VirtualMachine that a machine has.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereMachineStatus {
        /// Whether it has been provisioned.
        pub initialization: Initialization,
        /// Its first address.
        #[schemars(length(min = 1))]
        pub addresses: Vec<MachineAddress> [max 10],
        /// Its BIOS UUID.
        #[serde(rename = "biosUUID")]
        pub bios_uuid: String [max 2048],
        /// Its zone.
        pub failure_domain: String [max 256],
        /// What its guest reports.
        pub network: NetworkStatus,
        /// How far it has come.
        #[schemars(extend("enum" = ["NotFound", "Created", "PoweredOn", "Pending", "Ready", "Deleting", "Error"]))]
        pub phase: String,
        /// The steps so far.
        #[serde(flatten)]
        pub conditions: Conditions [always],
    }

    /// What VSphereMachines are made from.
    pub struct VSphereMachineTemplate("vspheremachinetemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereMachineSpec>,
        /// What an autoscaler must know.
        pub status: VSphereMachineTemplateStatus,
    }

    /// What an autoscaler must know to scale from zero.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereMachineTemplateStatus {
        /// The `cpu` and `memory` of each machine.
        #[schemars(schema_with = "kube_manager_schema::resource_list")]
        pub capacity: BTreeMap<String, Quantity>,
        /// What each machine runs.
        pub node_info: NodeInfo,
    }

    /// What an image is for.
    #[schemars(extend("minProperties" = 1))]
    pub struct NodeInfo {
        /// Its processor.
        #[schemars(extend("enum" = NodeInfo::ARCHITECTURES))]
        pub architecture: String,
        /// Its operating system.
        #[schemars(extend("enum" = NodeInfo::OPERATING_SYSTEMS))]
        pub operating_system: String,
    }

    /// An account on the supervisor whose token a guest cluster gets.
    pub struct ProviderServiceAccount("providerserviceaccounts", NamespaceResourceScope) {
        /// What it may do, and where its token goes.
        pub spec: ProviderServiceAccountSpec [always],
    }

    /// What an account may do, and where its token goes.
    pub struct ProviderServiceAccountSpec {
        /// The VSphereCluster of the guest.
        #[serde(rename = "ref")]
        #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
        pub ref_: ObjectRef [always],
        /// Its rights in this namespace.
        #[schemars(transform = RecursiveTransform(atomic_strings))]
        pub rules: Vec<PolicyRule> [always max 1024],
        /// The namespace in the guest.
        pub target_namespace: String [always max 63],
        /// The Secret there.
        pub target_secret_name: String [always max 253],
    }
}

impl NodeInfo {
    /// The values of `architecture`.
    pub const ARCHITECTURES: [&str; 4] = ["amd64", "arm64", "s390x", "ppc64le"];
    /// The values of `operatingSystem`.
    pub const OPERATING_SYSTEMS: [&str; 2] = ["linux", "windows"];
}

fn atomic_strings(schema: &mut Schema) {
    if schema.get("items").is_some_and(|items| items["type"] == "string") {
        schema.insert("x-kubernetes-list-type".into(), "atomic".into());
    }
}
