//! Supervisor mode's kinds, in `vmware.infrastructure.cluster.x-k8s.io/v1beta1`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    common::{ApiEndpoint, FailureDomain, MachineAddress, ObjectRef, PowerOffMode},
    conditions::Conditions,
};

/// The supervisor's side of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereCluster {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Its endpoint.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereClusterSpec,
    /// What has been made for it.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereClusterStatus,
}

view!(
    VSphereCluster,
    "vmware.infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vsphereclusters",
    NamespaceResourceScope
);

/// A cluster's endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterSpec {
    /// The address of its API server. The manager sets it unless you do.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_endpoint: ApiEndpoint,
}

/// What has been made for a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterStatus {
    /// Whether machines can be made.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// Its VirtualMachineSetResourcePolicy.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_policy_name: String,
    /// The steps so far.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The supervisor's zones.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domains: BTreeMap<String, FailureDomain>,
}

/// A VSphereCluster for a ClusterClass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterTemplate {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The template.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereClusterTemplateSpec,
}

view!(
    VSphereClusterTemplate,
    "vmware.infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vsphereclustertemplates",
    NamespaceResourceScope
);

/// Holds the template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterTemplateSpec {
    /// The template.
    pub template: ClusterTemplate,
}

/// What clusters are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ClusterTemplate {
    /// The spec of each.
    pub spec: VSphereClusterSpec,
}

/// The supervisor's side of a Machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachine {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The VirtualMachine that it wants.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereMachineSpec,
    /// The one that it has.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereMachineStatus,
}

view!(
    VSphereMachine,
    "vmware.infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspheremachines",
    NamespaceResourceScope
);

/// The VirtualMachine that a machine wants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineSpec {
    /// `vsphere://` and the BIOS UUID. The manager sets it.
    #[serde(rename = "providerID", skip_serializing_if = "is_default")]
    pub provider_id: Option<String>,
    /// The Machine's zone. The manager sets it.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domain: Option<String>,
    /// Its image.
    pub image_name: String,
    /// Its VirtualMachineClass.
    pub class_name: String,
    /// The StorageClass of its disks.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class: String,
    /// More disks.
    #[serde(skip_serializing_if = "is_default")]
    pub volumes: Vec<Volume>,
    /// How the VM is turned off: hard, soft or trySoft.
    #[schemars(skip_serializing_if = "is_default", extend("default" = "hard"))]
    pub power_off_mode: PowerOffMode,
    /// The least hardware version, such as `vmx-17`.
    #[serde(skip_serializing_if = "is_default")]
    pub min_hardware_version: String,
    /// How the VirtualMachine is named. The default is after the Machine.
    #[serde(skip_serializing_if = "is_default")]
    pub naming_strategy: Option<NamingStrategy>,
}

/// A further disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Volume {
    /// Its name, which follows the machine's in that of its claim.
    pub name: String,
    /// Its size, as `storage`.
    #[schemars(schema_with = "kube_manager_schema::resource_list")]
    pub capacity: BTreeMap<String, Quantity>,
    /// The default is the machine's.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class: String,
}

/// How a VirtualMachine is named.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct NamingStrategy {
    /// A Go template with `.machine.name`, `trimSuffix` and `trunc`. The name is cut at 63.
    #[serde(skip_serializing_if = "is_default")]
    pub template: Option<String>,
}

/// The VirtualMachine that a machine has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineStatus {
    /// Whether it runs and has an address.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// Its addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub addresses: Vec<MachineAddress>,
    /// Its BIOS UUID.
    #[serde(rename = "vmID", skip_serializing_if = "is_default")]
    pub vm_id: Option<String>,
    /// Its first address.
    #[serde(skip_serializing_if = "is_default")]
    pub vm_ip: String,
    /// Set when only a replacement can help.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_reason: Option<String>,
    /// The same, for people.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_message: Option<String>,
    /// How far it has come, in one word.
    #[serde(rename = "vmstatus", skip_serializing_if = "is_default")]
    pub vm_status: String,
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
    /// What an autoscaler must know.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereMachineTemplateStatus,
}

view!(
    VSphereMachineTemplate,
    "vmware.infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspheremachinetemplates",
    NamespaceResourceScope
);

/// Holds the template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineTemplateSpec {
    /// The template.
    pub template: MachineTemplate,
}

/// What machines are made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct MachineTemplate {
    /// The spec of each.
    pub spec: VSphereMachineSpec,
}

/// What an autoscaler must know to scale from zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereMachineTemplateStatus {
    /// The `cpu` and `memory` of each machine.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_manager_schema::resource_list")]
    pub capacity: BTreeMap<String, Quantity>,
}

/// An account on the supervisor whose token a guest cluster gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ProviderServiceAccount {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// What it may do, and where its token goes.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: ProviderServiceAccountSpec,
}

view!(
    ProviderServiceAccount,
    "vmware.infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "providerserviceaccounts",
    NamespaceResourceScope
);

/// What an account may do, and where its token goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ProviderServiceAccountSpec {
    /// The VSphereCluster of the guest.
    #[serde(rename = "ref")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub ref_: ObjectRef,
    /// Its rights in this namespace.
    pub rules: Vec<Rule>,
    /// The namespace in the guest.
    pub target_namespace: String,
    /// The Secret there.
    pub target_secret_name: String,
}

/// A rule of a Role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Rule {
    /// API groups.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub api_groups: Vec<String>,
    /// Resources.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub resources: Vec<String>,
    /// Names of objects.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub resource_names: Vec<String>,
    /// Paths.
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub non_resource_urls: Vec<String>,
    /// Verbs.
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub verbs: Vec<String>,
}
