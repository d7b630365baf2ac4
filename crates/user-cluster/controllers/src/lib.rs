//! The controllers of user-cluster-manager. Each can be mounted alone.
//!
//! They work on one tenant's *user* cluster, on the *seed* that hosts its control plane,
//! and on the KubeVirt *infra* cluster that may host its nodes.
//!
//! | Module | Watches | Writes |
//! |---|---|---|
//! | [`resources`] | the seed's Cluster and Secrets, and its own objects | the platform's objects; the Cluster's health |
//! | [`application_installation`] | ApplicationInstallations, the seed's definitions | Helm releases |
//! | [`ipam`] | Machines | their static addresses |
//! | [`rbac`] | its own objects | the roles and bindings of a project's groups |
//! | [`flatcar`] | Nodes, and its own objects | the Flatcar update operator |
//! | [`node_labeler`] | Nodes | their labels |
//! | [`node_version`] | Nodes | the Cluster's oldest kubelet version |
//! | [`cluster_role_labeler`] | three ClusterRoles | their label |
//! | [`role_cloner`] | Roles, Namespaces | copies of the Roles in every namespace |
//! | [`owner_binding_creator`] | labelled ClusterRoles and bindings | a binding for each role |
//! | [`ccm_csi_migrator`] | Machines | a condition of the Cluster |
//! | [`constraint_syncer`] | the seed's Constraints | Gatekeeper's constraints |
//! | [`resource_usage`] | Machines, Nodes | the Cluster's total size |
//! | [`kubevirt_vmi_eviction`] | the infra's VirtualMachineInstances | deletions of Machines |
//!
//! [`platform`] tells whether the seed runs the release that they follow.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager};
//! use kube_manager_user_cluster_controllers::{pause, role_cloner};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let seed = Cluster::infer().await?;
//! let user = Cluster::from_kubeconfig("user", "/etc/tenant/kubeconfig").await?;
//! let options = role_cloner::Options::default().paused_by(&pause(&seed, "tenant-a"));
//! role_cloner::add(Manager::new("cloner"), &user, options).run().await
//! # }
//! ```

pub mod application_installation;
pub mod ccm_csi_migrator;
mod certificates;
pub mod cluster_role_labeler;
pub mod components;
pub mod constraint_syncer;
mod digest;
pub mod flatcar;
mod installer;
pub mod ipam;
pub mod kubevirt_vmi_eviction;
pub mod node_labeler;
pub mod node_version;
mod nodes;
pub mod owner_binding_creator;
pub mod platform;
pub mod rbac;
pub mod resource_usage;
pub mod resources;
pub mod role_cloner;
mod roles;
mod seed_cluster;

pub use self::seed_cluster::pause;
