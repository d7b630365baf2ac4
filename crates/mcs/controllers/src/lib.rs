//! The controllers of mcs-manager. Each can be mounted alone.
//!
//! | Module | Watches | Writes |
//! |---|---|---|
//! | [`multi_cluster_service`] | a member | its ServiceImports, Services and MultiClusterServices |
//! | [`internal_member_cluster`] | the member's namespace on the hub | a status there; on leaving, deletions in the member |
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager};
//! use kube_manager_mcs_controllers::multi_cluster_service::{self, Options};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let member = Cluster::infer().await?;
//! let options = Options::default().service_namespace("imports");
//! multi_cluster_service::add(Manager::new("importer"), &member, options).run().await
//! # }
//! ```

pub mod internal_member_cluster;
pub mod multi_cluster_service;
