//! Names that other programs, and objects already stored, rely on.

/// Label: the name of the object's Cluster.
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
/// Label, with any value: the machine is part of the control plane.
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
/// Label: the name of the machine's MachineDeployment.
pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
/// Label: which of several managers reconciles the object.
pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";
/// Label of a Machine: the ESXi host of its VM.
pub const ESXI_HOST: &str = "node.cluster.x-k8s.io/esxi-host";
/// Annotation, with any value: nothing is done for the object.
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Annotation of a VSphereCluster, with any value: something else looks after it.
pub const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";
/// Annotation: the topology controller is asking what a change would do.
pub const TOPOLOGY_DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";

/// Annotation of an object that is read as `v1beta1`: the same object as `v1beta2`, in JSON.
pub const CONVERSION_DATA: &str = "cluster.x-k8s.io/conversion-data";
/// The annotation in which `v1beta2` keeps the spec fields that only `v1beta1` has.
pub const RETIRED_FIELDS: &str = "infrastructure.cluster.x-k8s.io/v1beta1-fields";
/// Annotation of a CRD: the generation for which its objects have been migrated.
pub const MIGRATED: &str = "crd-migration.cluster.x-k8s.io/observed-generation";

/// Finalizers.
pub mod finalizer {
    /// On a VSphereCluster of govmomi mode.
    pub const CLUSTER: &str = "vspherecluster.infrastructure.cluster.x-k8s.io";
    /// On a VSphereCluster of supervisor mode.
    pub const SUPERVISOR_CLUSTER: &str = "vspherecluster.vmware.infrastructure.cluster.x-k8s.io";
    /// On a VSphereCluster of supervisor mode, from older providers. It is only ever removed.
    pub const SERVICE_ACCOUNTS: &str =
        "providerserviceaccount.vmware.infrastructure.cluster.x-k8s.io";
    /// On a VSphereMachine of either mode.
    pub const MACHINE: &str = "vspheremachine.infrastructure.cluster.x-k8s.io";
    /// On a VSphereVM.
    pub const VM: &str = "vspherevm.infrastructure.cluster.x-k8s.io";
    /// On a VSphereClusterIdentity.
    pub const IDENTITY: &str = "vsphereclusteridentity/infrastructure.cluster.x-k8s.io";
    /// On a VSphereDeploymentZone.
    pub const ZONE: &str = "vspheredeploymentzone.infrastructure.cluster.x-k8s.io";
    /// On a Secret with credentials.
    pub const SECRET: &str = "vspherecluster/infrastructure.cluster.x-k8s.io";
    /// On an IPAddressClaim.
    pub const CLAIM: &str = "vspherevm.infrastructure.cluster.x-k8s.io/ip-claim-protection";
}
