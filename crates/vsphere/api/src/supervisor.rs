//! Supervisor mode's kinds, in `vmware.infrastructure.cluster.x-k8s.io/v1beta1`.

use std::collections::BTreeMap;

use k8s_openapi::{api::rbac::v1::PolicyRule, apimachinery::pkg::api::resource::Quantity};
use kube_manager_schema::structs;
use schemars::{Schema, transform::RecursiveTransform};

use crate::{
    common::{
        ApiEndpoint, Failure, FailureDomain, MachineAddress, ObjectRef, PowerOffMode, TemplateSpec,
    },
    conditions::Conditions,
};

structs! {
    schema = true in "vmware.infrastructure.cluster.x-k8s.io" "v1beta1";

    /// The supervisor's side of a cluster.
    pub struct VSphereCluster("vsphereclusters", NamespaceResourceScope) {
        /// Its endpoint.
        pub spec: VSphereClusterSpec,
        /// What has been made for it.
        pub status: VSphereClusterStatus,
    }

    /// A cluster's endpoint.
    pub struct VSphereClusterSpec {
        /// The address of its API server. The manager sets it unless you do.
        pub control_plane_endpoint: ApiEndpoint,
    }

    /// What has been made for a cluster.
    pub struct VSphereClusterStatus {
        /// Whether machines can be made.
        #[schemars(skip_serializing_if = "is_default")]
        pub ready: bool [always],
        /// Its VirtualMachineSetResourcePolicy.
        pub resource_policy_name: String,
        /// The steps so far.
        pub conditions: Conditions,
        /// The supervisor's zones.
        pub failure_domains: BTreeMap<String, FailureDomain>,
    }

    /// A VSphereCluster for a ClusterClass.
    pub struct VSphereClusterTemplate("vsphereclustertemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereClusterSpec>,
    }

    /// The supervisor's side of a Machine.
    pub struct VSphereMachine("vspheremachines", NamespaceResourceScope) {
        /// The VirtualMachine that it wants.
        pub spec: VSphereMachineSpec,
        /// The one that it has.
        pub status: VSphereMachineStatus,
    }

    /// The VirtualMachine that a machine wants.
    pub struct VSphereMachineSpec {
        /// `vsphere://` and the BIOS UUID. The manager sets it.
        #[serde(rename = "providerID")]
        pub provider_id: Option<String>,
        /// The Machine's zone. The manager sets it.
        pub failure_domain: Option<String>,
        /// Its image.
        pub image_name: String [always],
        /// Its VirtualMachineClass.
        pub class_name: String [always],
        /// The StorageClass of its disks.
        pub storage_class: String,
        /// More disks.
        pub volumes: Vec<Volume>,
        /// How the VM is turned off: hard, soft or trySoft.
        #[schemars(skip_serializing_if = "is_default", extend("default" = "hard"))]
        pub power_off_mode: PowerOffMode [always],
        /// The least hardware version, such as `vmx-17`.
        pub min_hardware_version: String,
        /// How the VirtualMachine is named. The default is after the Machine.
        pub naming_strategy: Option<NamingStrategy>,
    }

    /// A further disk.
    pub struct Volume {
        /// Its name, which follows the machine's in that of its claim.
        pub name: String [always],
        /// Its size, as `storage`.
        #[schemars(schema_with = "kube_manager_schema::resource_list")]
        pub capacity: BTreeMap<String, Quantity> [always],
        /// The default is the machine's.
        pub storage_class: String,
    }

    /// How a VirtualMachine is named.
    pub struct NamingStrategy {
        /// A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut at 63.
        pub template: Option<String>,
    }

    /// The VirtualMachine that a machine has.
    pub struct VSphereMachineStatus {
        /// Whether it runs and has an address.
        #[schemars(skip_serializing_if = "is_default")]
        pub ready: bool [always],
        /// Its addresses.
        pub addresses: Vec<MachineAddress>,
        /// Its BIOS UUID.
        #[serde(rename = "vmID")]
        pub vm_id: Option<String>,
        /// Its first address.
        pub vm_ip: String,
        /// Set when only a replacement can help.
        #[serde(flatten)]
        pub failure: Failure [always],
        /// How far it has come, in one word.
        #[serde(rename = "vmstatus")]
        pub vm_status: String,
        /// The steps so far.
        pub conditions: Conditions,
    }

    /// What VSphereMachines are made from.
    pub struct VSphereMachineTemplate("vspheremachinetemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereMachineSpec>,
        /// What an autoscaler must know.
        pub status: VSphereMachineTemplateStatus,
    }

    /// What an autoscaler must know to scale from zero.
    pub struct VSphereMachineTemplateStatus {
        /// The `cpu` and `memory` of each machine.
        #[schemars(schema_with = "kube_manager_schema::resource_list")]
        pub capacity: BTreeMap<String, Quantity>,
    }

    /// An account on the supervisor whose token a guest cluster gets.
    pub struct ProviderServiceAccount("providerserviceaccounts", NamespaceResourceScope) {
        /// What it may do, and where its token goes.
        pub spec: ProviderServiceAccountSpec,
    }

    /// What an account may do, and where its token goes.
    pub struct ProviderServiceAccountSpec {
        /// The VSphereCluster of the guest.
        #[serde(rename = "ref")]
        #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
        pub ref_: ObjectRef [always],
        /// Its rights in this namespace.
        #[schemars(transform = RecursiveTransform(atomic_strings))]
        pub rules: Vec<PolicyRule> [always],
        /// The namespace in the guest.
        pub target_namespace: String [always],
        /// The Secret there.
        pub target_secret_name: String [always],
    }
}

fn atomic_strings(schema: &mut Schema) {
    if schema.get("items").is_some_and(|items| items["type"] == "string") {
        schema.insert("x-kubernetes-list-type".into(), "atomic".into());
    }
}
