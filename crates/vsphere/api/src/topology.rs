//! Views of a supervisor's zones and networks.

use kube_manager_schema::structs;

use crate::conditions::List;

structs! {
    schema = false in "topology.tanzu.vmware.com" "v1alpha1";

    /// A zone of the supervisor.
    pub struct AvailabilityZone("availabilityzones", ClusterResourceScope) {}

    /// A zone that a namespace may use.
    pub struct Zone("zones", NamespaceResourceScope) {}
}

structs! {
    schema = false in "netoperator.vmware.com" "v1alpha1";

    /// A vSphere network.
    pub struct Network("networks", NamespaceResourceScope) {}
}

structs! {
    schema = false in "vmware.com" "v1alpha1";

    /// A network of NSX.
    pub struct VirtualNetwork("virtualnetworks", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: VirtualNetworkSpec [always],
        /// What is reported.
        pub status: NetworkStatus,
    }

    /// What is wanted of a network.
    pub struct VirtualNetworkSpec {
        /// Who may connect to it.
        #[serde(rename = "whitelist_source_ranges")]
        pub whitelist_source_ranges: String,
    }
}

structs! {
    schema = false in "crd.nsx.vmware.com" "v1alpha1";

    /// Subnets in a VPC of NSX.
    pub struct SubnetSet("subnetsets", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: SubnetSetSpec [always],
        /// What is reported.
        pub status: NetworkStatus,
    }

    /// The provider leaves every choice to NSX.
    pub struct SubnetSetSpec {}

    /// What NSX reports.
    pub struct NetworkStatus {
        /// Among them `Ready`.
        pub conditions: List,
    }

}
