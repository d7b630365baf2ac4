//! Views of a supervisor's zones and networks.

use kube::core::ObjectMeta;
use kube_manager_schema::view;

use crate::wire::structs;

view!(
    AvailabilityZone,
    "topology.tanzu.vmware.com",
    "v1alpha1",
    "availabilityzones",
    ClusterResourceScope
);
view!(Zone, "topology.tanzu.vmware.com", "v1alpha1", "zones", NamespaceResourceScope);
view!(Network, "netoperator.vmware.com", "v1alpha1", "networks", NamespaceResourceScope);
view!(VirtualNetwork, "vmware.com", "v1alpha1", "virtualnetworks", NamespaceResourceScope);
view!(SubnetSet, "crd.nsx.vmware.com", "v1alpha1", "subnetsets", NamespaceResourceScope);

structs! {
    schema = false;

    /// A zone of the supervisor.
    pub struct AvailabilityZone {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta [always],
    }

    /// A zone that a namespace may use.
    pub struct Zone {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta [always],
    }

    /// A vSphere network.
    pub struct Network {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta [always],
    }

    /// A network of NSX.
    pub struct VirtualNetwork {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta [always],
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

    /// Subnets in a VPC of NSX.
    pub struct SubnetSet {
        /// Its name, labels and so on.
        pub metadata: ObjectMeta [always],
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
        pub conditions: Vec<Report>,
    }

    /// A condition of one of the supervisor's own operators.
    pub struct Report {
        /// Which aspect.
        #[serde(rename = "type")]
        pub type_: String,
        /// `True`, `False` or `Unknown`.
        pub status: String,
        /// Why, as one word.
        pub reason: String,
        /// Details for people.
        pub message: String,
    }
}
