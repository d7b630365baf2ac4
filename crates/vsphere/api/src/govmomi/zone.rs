//! Where VMs can be placed.

use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::Readiness;

structs! {
    schema = true in "infrastructure.cluster.x-k8s.io" "v1beta1";

    /// A failure domain of one vCenter, as Machines name it.
    pub struct VSphereDeploymentZone("vspheredeploymentzones", ClusterResourceScope) {
        /// Where it is.
        pub spec: VSphereDeploymentZoneSpec,
        /// Whether all of that exists.
        pub status: Readiness,
    }

    /// Where a zone is.
    pub struct VSphereDeploymentZoneSpec {
        /// Its vCenter.
        pub server: String,
        /// The name of its VSphereFailureDomain.
        pub failure_domain: String,
        /// Whether control-plane machines may go there. Unset is true.
        pub control_plane: Option<bool>,
        /// Where its VMs go.
        pub placement_constraint: PlacementConstraint [always],
    }

    /// Where in a zone VMs go.
    pub struct PlacementConstraint {
        /// A resource pool.
        pub resource_pool: String,
        /// A folder.
        pub folder: String,
    }

    /// A part of vCenter's inventory that fails as one.
    pub struct VSphereFailureDomain("vspherefailuredomains", ClusterResourceScope) {
        /// Which part. It cannot change.
        pub spec: VSphereFailureDomainSpec,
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
        pub name: String [always],
        /// Datacenter, ComputeCluster or HostGroup.
        #[serde(rename = "type")]
        pub type_: DomainType [always],
        /// The tag's category.
        pub tag_category: String [always],
        /// Whether the manager creates and attaches the tag.
        pub auto_configure: Option<bool>,
    }

    /// The inventory objects of a failure domain.
    pub struct Topology {
        /// The datacenter.
        pub datacenter: String [always],
        /// The compute cluster.
        pub compute_cluster: Option<String>,
        /// Groups within that cluster.
        pub hosts: Option<DomainHosts>,
        /// The networks of a VM's devices, in order.
        pub networks: Vec<String>,
        /// The datastore.
        pub datastore: String,
    }

    /// Two groups that an affinity rule joins.
    pub struct DomainHosts {
        /// The group that VMs are added to.
        pub vm_group_name: String [always],
        /// The hosts that they run on.
        pub host_group_name: String [always],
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
