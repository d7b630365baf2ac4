//! Where VMs can be placed.

use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DhcpOverrides, PoolRef};
use crate::common::Readiness;

structs! {
    schema = true in "infrastructure.cluster.x-k8s.io" "v1beta2";

    /// A failure domain of one vCenter, as Machines name it.
    pub struct VSphereDeploymentZone("vspheredeploymentzones", ClusterResourceScope) {
        /// Where it is.
        pub spec: VSphereDeploymentZoneSpec [always],
        /// Whether all of that exists.
        pub status: Readiness,
    }

    /// Where a zone is.
    pub struct VSphereDeploymentZoneSpec {
        /// Its vCenter.
        pub server: String [max 1024],
        /// The name of its VSphereFailureDomain.
        pub failure_domain: String [always max 253],
        /// Whether control-plane machines may go there. Unset is true.
        pub control_plane: Option<bool>,
        /// Where its VMs go.
        pub placement_constraint: PlacementConstraint,
    }

    /// Where in a zone VMs go.
    #[schemars(extend("minProperties" = 1))]
    pub struct PlacementConstraint {
        /// A resource pool.
        pub resource_pool: String [max 2048],
        /// A folder.
        pub folder: String [max 2048],
    }

    /// A part of vCenter's inventory that fails as one.
    pub struct VSphereFailureDomain("vspherefailuredomains", ClusterResourceScope) {
        /// Which part. It cannot change.
        pub spec: VSphereFailureDomainSpec [always],
    }

    /// The tags and the objects of a failure domain.
    pub struct VSphereFailureDomainSpec {
        /// The tag of its region.
        pub region: DomainTag [always],
        /// The tag of its zone.
        pub zone: DomainTag [always],
        /// Its objects.
        pub topology: Topology [always],
    }

    /// A tag, and the objects that must have it.
    pub struct DomainTag {
        /// The tag.
        pub name: String [always max 1024],
        /// Datacenter, ComputeCluster or HostGroup.
        #[serde(rename = "type")]
        pub type_: DomainType [always],
        /// The tag's category.
        pub tag_category: String [always max 1024],
    }

    /// The inventory objects of a failure domain.
    pub struct Topology {
        /// The datacenter.
        pub datacenter: String [always max 2048],
        /// The compute cluster.
        pub compute_cluster: String [max 2048],
        /// Groups within that cluster.
        pub hosts: Option<DomainHosts>,
        /// The networks of a VM's devices, in order.
        pub networks: Vec<String> [max 128, 2048],
        /// The same, with settings for each. It excludes `networks`.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["networkName"]))]
        pub network_configurations: Vec<NetworkConfiguration> [max 128],
        /// The datastore.
        pub datastore: String [max 2048],
    }

    /// What a failure domain sets of one network device. What it leaves unset is the machine's.
    pub struct NetworkConfiguration {
        /// The network in vCenter.
        pub network_name: String [always max 2048],
        /// Whether it asks DHCP for an IPv4 address.
        pub dhcp4: Option<bool>,
        /// Whether it asks DHCP for an IPv6 address.
        pub dhcp6: Option<bool>,
        /// DNS servers.
        pub nameservers: Vec<String> [max 128, 64],
        /// DNS search domains.
        pub search_domains: Vec<String> [max 128, 1024],
        /// What to take from DHCP for IPv4.
        pub dhcp4_overrides: Option<DhcpOverrides>,
        /// What to take from DHCP for IPv6.
        pub dhcp6_overrides: Option<DhcpOverrides>,
        /// IPAM pools, from each of which it gets one address.
        pub addresses_from_pools: Vec<PoolRef> [max 128],
    }

    /// Two groups that an affinity rule joins.
    pub struct DomainHosts {
        /// The group that VMs are added to.
        pub vm_group_name: String [always max 2048],
        /// The hosts that they run on.
        pub host_group_name: String [always max 2048],
    }
}

/// Which objects of a topology carry a tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DomainType {
    /// The datacenter.
    #[default]
    Datacenter,
    /// The compute cluster.
    ComputeCluster,
    /// The hosts of the host group.
    HostGroup,
}
