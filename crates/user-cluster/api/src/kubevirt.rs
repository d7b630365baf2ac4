//! Virtual machines of an infrastructure cluster, in `kubevirt.io/v1`.

use kube::core::ObjectMeta;
use kube_manager_schema::view;

omitting_empty! {
    /// A running virtual machine.
    pub struct VirtualMachineInstance {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta,
        /// How it runs.
        pub spec: InstanceSpec,
        /// What KubeVirt reports.
        pub status: InstanceStatus,
    }

    /// How a virtual machine runs.
    pub struct InstanceSpec {
        /// What an eviction leads to, such as `LiveMigrate` or `External`.
        pub eviction_strategy: String,
    }

    /// What KubeVirt reports of a virtual machine.
    pub struct InstanceStatus {
        /// The host that it must leave.
        pub evacuation_node_name: String,
    }
}

view!(
    VirtualMachineInstance,
    "kubevirt.io",
    "v1",
    "virtualmachineinstances",
    NamespaceResourceScope
);
