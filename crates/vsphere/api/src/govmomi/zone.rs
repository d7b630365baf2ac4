//! Where VMs can be placed.

use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::conditions::Conditions;

/// A failure domain of one vCenter, as Machines name it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereDeploymentZone {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Where it is.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereDeploymentZoneSpec,
    /// Whether all of that exists.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereDeploymentZoneStatus,
}

view!(
    VSphereDeploymentZone,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspheredeploymentzones",
    ClusterResourceScope
);

/// Where a zone is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereDeploymentZoneSpec {
    /// Its vCenter.
    #[serde(skip_serializing_if = "is_default")]
    pub server: String,
    /// The name of its VSphereFailureDomain.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domain: String,
    /// Whether control-plane machines may go there. Unset is true.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane: Option<bool>,
    /// Where its VMs go.
    pub placement_constraint: PlacementConstraint,
}

/// Where in a zone VMs go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct PlacementConstraint {
    /// A resource pool.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_pool: String,
    /// A folder.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: String,
}

/// The state of a zone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereDeploymentZoneStatus {
    /// Whether it passed its checks. Unset until they have run.
    #[serde(skip_serializing_if = "is_default")]
    pub ready: Option<bool>,
    /// The checks.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
}

/// A part of vCenter's inventory that fails as one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereFailureDomain {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Which part. It cannot change.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereFailureDomainSpec,
}

view!(
    VSphereFailureDomain,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vspherefailuredomains",
    ClusterResourceScope
);

/// The tags and the objects of a failure domain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereFailureDomainSpec {
    /// The tag of its region.
    pub region: DomainTag,
    /// The tag of its zone.
    pub zone: DomainTag,
    /// Its objects.
    pub topology: Topology,
}

/// A tag, and the objects that must have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct DomainTag {
    /// The tag.
    pub name: String,
    /// Datacenter, ComputeCluster or HostGroup.
    #[serde(rename = "type")]
    pub type_: DomainType,
    /// The tag's category.
    pub tag_category: String,
    /// Whether the manager creates and attaches the tag.
    #[serde(skip_serializing_if = "is_default")]
    pub auto_configure: Option<bool>,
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

/// The inventory objects of a failure domain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Topology {
    /// The datacenter.
    pub datacenter: String,
    /// The compute cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub compute_cluster: Option<String>,
    /// Groups within that cluster.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: Option<DomainHosts>,
    /// The networks of a VM's devices, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub networks: Vec<String>,
    /// The datastore.
    #[serde(skip_serializing_if = "is_default")]
    pub datastore: String,
}

/// Two groups that an affinity rule joins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct DomainHosts {
    /// The group that VMs are added to.
    pub vm_group_name: String,
    /// The hosts that they run on.
    pub host_group_name: String,
}
