//! Views of Cluster API's kinds, with the fields that the provider uses.

use kube_manager_schema::structs;

use crate::{
    common::{ApiEndpoint, Template},
    conditions::Conditions,
    govmomi::PoolRef,
};

structs! {
    schema = false in "cluster.x-k8s.io" "v1beta2";

    /// A cluster.
    pub struct Cluster("clusters", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: ClusterSpec,
        /// What Cluster API reports.
        pub status: ClusterStatus,
    }

    /// What is wanted of a cluster.
    pub struct ClusterSpec {
        /// Holds every controller back.
        pub paused: bool,
        /// The address of its API server.
        pub control_plane_endpoint: ApiEndpoint,
        /// Its VSphereCluster.
        pub infrastructure_ref: Reference,
    }

    /// What Cluster API reports of a cluster.
    pub struct ClusterStatus {
        /// The steps that it has taken.
        pub initialization: ClusterInitialization,
        /// Among them `ControlPlaneInitialized`.
        #[serde(flatten)]
        pub conditions: Conditions [always],
    }

    /// The steps that a cluster takes once.
    pub struct ClusterInitialization {
        /// Whether its VSphereCluster has been provisioned.
        pub infrastructure_provisioned: bool,
        /// Whether its control plane has responded.
        pub control_plane_initialized: bool,
    }

    /// Names an object in the same namespace.
    pub struct Reference {
        /// Its API group.
        pub api_group: String,
        /// Its kind.
        pub kind: String,
        /// Its name.
        pub name: String,
    }

    /// A node to be.
    pub struct Machine("machines", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: MachineSpec,
    }

    /// What is wanted of a Machine.
    pub struct MachineSpec {
        /// Its Cluster.
        pub cluster_name: String,
        /// Its user data.
        pub bootstrap: Bootstrap,
        /// Its VSphereMachine or, in a template, a VSphereMachineTemplate.
        pub infrastructure_ref: Reference,
        /// Its Kubernetes version.
        pub version: String,
        /// Its zone.
        pub failure_domain: String,
    }

    /// A Machine's user data.
    pub struct Bootstrap {
        /// The Secret, once there is one.
        pub data_secret_name: String,
    }

    /// Equal Machines. Its owner is a MachineDeployment.
    pub struct MachineSet("machinesets", NamespaceResourceScope) {}

    /// A pool of workers.
    pub struct MachineDeployment("machinedeployments", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: MachineDeploymentSpec,
    }

    /// What is wanted of a pool.
    pub struct MachineDeploymentSpec {
        /// Its Machines.
        pub template: Template<MachineSpec>,
        /// How many.
        pub replicas: i64,
    }
}

structs! {
    schema = false in "controlplane.cluster.x-k8s.io" "v1beta2";

    /// A control plane.
    pub struct KubeadmControlPlane("kubeadmcontrolplanes", NamespaceResourceScope) {
        /// What is wanted.
        pub spec: KubeadmControlPlaneSpec,
    }

    /// What is wanted of a control plane.
    pub struct KubeadmControlPlaneSpec {
        /// Its Machines.
        pub machine_template: Template<ControlPlaneMachines>,
    }

    /// The Machines of a control plane.
    pub struct ControlPlaneMachines {
        /// Their VSphereMachineTemplate.
        pub infrastructure_ref: Reference,
    }
}

structs! {
    schema = false in "ipam.cluster.x-k8s.io" "v1beta2";

    /// A request for an address.
    pub struct IPAddressClaim("ipaddressclaims", NamespaceResourceScope) {
        /// From where.
        pub spec: IPAddressClaimSpec,
        /// What it has been given.
        pub status: IPAddressClaimStatus,
    }

    /// Where an address is to come from.
    pub struct IPAddressClaimSpec {
        /// The pool.
        pub pool_ref: PoolRef [always],
    }

    /// What a claim has been given.
    pub struct IPAddressClaimStatus {
        /// The IPAddress, once it is bound.
        pub address_ref: Reference,
        /// What the IPAM provider reports.
        #[serde(flatten)]
        pub conditions: Conditions [always],
    }

    /// An address that has been given out.
    pub struct IPAddress("ipaddresses", NamespaceResourceScope) {
        /// The address.
        pub spec: IPAddressSpec,
    }

    /// An address and its network.
    pub struct IPAddressSpec {
        /// The address.
        pub address: String,
        /// The length of its prefix.
        pub prefix: i64,
        /// Its gateway, if any.
        pub gateway: String,
    }
}
