//! Clusters and their credentials.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    common::{ApiEndpoint, FailureDomain, Initialization, Readiness, TemplateSpec},
    conditions::Conditions,
};

structs! {
    schema = true in "infrastructure.cluster.x-k8s.io" "v1beta2";

    /// The vCenter side of a cluster.
    pub struct VSphereCluster("vsphereclusters", NamespaceResourceScope) {
        /// Its vCenter.
        pub spec: VSphereClusterSpec [always],
        /// What was found there.
        pub status: VSphereClusterStatus,
    }

    /// A cluster's vCenter.
    pub struct VSphereClusterSpec {
        /// A host, `host:port` or a URL.
        pub server: String [always max 1024],
        /// The fingerprint of its certificate. Without one, the system must trust it.
        pub thumbprint: String [max 1024],
        /// The address of the cluster's API server, which you provide.
        pub control_plane_endpoint: ApiEndpoint,
        /// The credentials. Without it, the manager's own are used.
        pub identity_ref: Option<IdentityRef>,
        /// The anti-affinity groups, which the manager records here.
        pub cluster_modules: Vec<ClusterModule> [max 512],
        /// Makes no anti-affinity groups.
        pub disable_cluster_module: Option<bool>,
        /// The deployment zones to use. An empty selector is all, and none is none.
        #[schemars(schema_with = "kube_manager_schema::label_selector")]
        pub failure_domain_selector: Option<LabelSelector>,
    }

    /// Names credentials.
    pub struct IdentityRef {
        /// VSphereClusterIdentity, or a Secret in the same namespace.
        pub kind: IdentityKind [always],
        /// Its name.
        pub name: String [always max 253],
    }

    /// A group of VMs that vCenter keeps on different hosts.
    pub struct ClusterModule {
        /// Whether it is for a control plane, rather than a MachineDeployment.
        pub control_plane: Option<bool> [always],
        /// The name of that object.
        pub target_object_name: String [always max 253],
        /// vCenter's id of the group.
        #[serde(rename = "moduleUUID")]
        pub module_uuid: String [always max 2048],
    }

    /// The state of a cluster's vCenter.
    #[schemars(extend("minProperties" = 1))]
    pub struct VSphereClusterStatus {
        /// Whether it has been provisioned.
        pub initialization: Initialization,
        /// The steps so far.
        #[serde(flatten)]
        pub conditions: Conditions [always],
        /// The selected zones that are ready.
        #[schemars(length(min = 1), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        pub failure_domains: Vec<FailureDomain> [max 100],
        /// The version of vCenter.
        #[serde(rename = "vCenterVersion")]
        pub vcenter_version: String [max 256],
    }

    /// A VSphereCluster for a ClusterClass.
    pub struct VSphereClusterTemplate("vsphereclustertemplates", NamespaceResourceScope) {
        /// The template.
        pub spec: TemplateSpec<VSphereClusterSpec>,
    }

    /// Credentials that several namespaces may use.
    pub struct VSphereClusterIdentity("vsphereclusteridentities", ClusterResourceScope) {
        /// Which, and for whom.
        pub spec: VSphereClusterIdentitySpec [always],
        /// Whether they are there.
        pub status: Readiness,
    }

    /// A Secret, and who may use it.
    pub struct VSphereClusterIdentitySpec {
        /// A Secret in the manager's namespace with `username` and `password`.
        pub secret_name: String [always max 253],
        /// Without it, nobody may.
        pub allowed_namespaces: Option<AllowedNamespaces>,
    }

    /// Namespaces, by their labels.
    pub struct AllowedNamespaces {
        /// An empty selector is all.
        #[schemars(schema_with = "kube_manager_schema::label_selector")]
        pub selector: LabelSelector,
    }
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
