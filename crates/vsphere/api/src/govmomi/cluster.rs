//! Clusters and their credentials.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::ObjectMeta;
use kube_manager_schema::{is_default, view};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    common::{ApiEndpoint, FailureDomain},
    conditions::Conditions,
};

/// The vCenter side of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereCluster {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Its vCenter.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereClusterSpec,
    /// What was found there.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereClusterStatus,
}

view!(
    VSphereCluster,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vsphereclusters",
    NamespaceResourceScope
);

/// A cluster's vCenter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterSpec {
    /// A host, `host:port` or a URL.
    #[serde(skip_serializing_if = "is_default")]
    pub server: String,
    /// The fingerprint of its certificate. Without one, the certificate is not checked.
    #[serde(skip_serializing_if = "is_default")]
    pub thumbprint: String,
    /// The address of the cluster's API server, which you provide.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_endpoint: ApiEndpoint,
    /// The credentials. Without it, the manager's own are used.
    #[serde(skip_serializing_if = "is_default")]
    pub identity_ref: Option<IdentityRef>,
    /// The anti-affinity groups, which the manager records here.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_modules: Vec<ClusterModule>,
    /// Makes no anti-affinity groups.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_cluster_module: bool,
    /// The deployment zones to use. An empty selector is all, and none is none.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_manager_schema::label_selector")]
    pub failure_domain_selector: Option<LabelSelector>,
}

/// Names credentials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct IdentityRef {
    /// VSphereClusterIdentity, or a Secret in the same namespace.
    pub kind: IdentityKind,
    /// Its name.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// What holds credentials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum IdentityKind {
    /// An identity, which several namespaces may share.
    #[default]
    VSphereClusterIdentity,
    /// A Secret with `username` and `password`.
    Secret,
}

/// A group of VMs that vCenter keeps on different hosts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct ClusterModule {
    /// Whether it is for a control plane, rather than a MachineDeployment.
    pub control_plane: bool,
    /// The name of that object.
    pub target_object_name: String,
    /// vCenter's id of the group.
    #[serde(rename = "moduleUUID")]
    pub module_uuid: String,
}

/// The state of a cluster's vCenter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterStatus {
    /// Whether machines can be made.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// The steps so far.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
    /// The selected zones that are ready.
    #[serde(skip_serializing_if = "is_default")]
    pub failure_domains: BTreeMap<String, FailureDomain>,
    /// The version of vCenter.
    #[serde(rename = "vCenterVersion", skip_serializing_if = "is_default")]
    pub vcenter_version: String,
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
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vsphereclustertemplates",
    NamespaceResourceScope
);

/// Holds the template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterTemplateSpec {
    /// It cannot change.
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

/// Credentials that several namespaces may use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterIdentity {
    /// Its name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// Which, and for whom.
    #[serde(skip_serializing_if = "is_default")]
    pub spec: VSphereClusterIdentitySpec,
    /// Whether they are there.
    #[serde(skip_serializing_if = "is_default")]
    pub status: VSphereClusterIdentityStatus,
}

view!(
    VSphereClusterIdentity,
    "infrastructure.cluster.x-k8s.io",
    "v1beta1",
    "vsphereclusteridentities",
    ClusterResourceScope
);

/// A Secret, and who may use it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterIdentitySpec {
    /// A Secret in the manager's namespace with `username` and `password`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 1))]
    pub secret_name: String,
    /// Without it, nobody may.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_namespaces: Option<AllowedNamespaces>,
}

/// Namespaces, by their labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct AllowedNamespaces {
    /// An empty selector is all.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_manager_schema::label_selector")]
    pub selector: LabelSelector,
}

/// The state of an identity.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct VSphereClusterIdentityStatus {
    /// Whether its Secret exists and is its own.
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// Why, or why not.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Conditions,
}
