//! Virtual machines of an infrastructure cluster, in `kubevirt.io/v1`.

use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};

use kube_manager_schema::{is_default, view};

/// A running virtual machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct VirtualMachineInstance {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// How it runs.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: InstanceSpec,
    /// What KubeVirt reports.
    #[serde(skip_serializing_if = "is_default")]
    pub status: InstanceStatus,
}

view!(
    VirtualMachineInstance,
    "kubevirt.io",
    "v1",
    "virtualmachineinstances",
    NamespaceResourceScope
);

impl VirtualMachineInstance {
    /// Whether it must leave its host, and KubeVirt waits for someone else to see to that.
    pub fn awaits_external_eviction(&self) -> bool {
        self.spec.eviction_strategy == "External" && !self.status.evacuation_node_name.is_empty()
    }
}

/// How a virtual machine runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceSpec {
    /// What an eviction leads to, such as `LiveMigrate` or `External`.
    #[serde(skip_serializing_if = "is_default")]
    pub eviction_strategy: String,
}

/// What KubeVirt reports of a virtual machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct InstanceStatus {
    /// The host that it must leave.
    #[serde(skip_serializing_if = "is_default")]
    pub evacuation_node_name: String,
}
