//! The ResourceSetInputProvider controller: it lists branches, tags, requests, environments and artifacts,
//! and exports them as inputs for ResourceSets.
//!
//! ```no_run
//! use kube_manager::{ClusterConfig, Manager, Metrics};
//! use kube_manager_flux_api::keys;
//! use kube_manager_flux_controllers::lifecycle::Lifecycle;
//! use kube_manager_flux_controllers::providers::Options;
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
//! let metrics = Metrics::default();
//! let lifecycle = Lifecycle::new(&cluster, &metrics);
//! let manager = Manager::new("providers").registry(&metrics);
//! kube_manager_flux_controllers::providers::add(manager, &lifecycle, Options::default()).run().await
//! # }
//! ```
//!
//! A listing is whole or it is an error, and an error leaves the exports as they were: an input
//! that goes missing prunes what was made from it.
//!
//! The features `aws`, `azure` and `gcp` each add a cloud's SDK, for workload identity.

mod artifacts;
mod clients;
mod cloud;
mod controller;
mod export;
mod external;
mod fetch;
mod filter;
mod forge;
mod oci;
mod options;
mod schedule;
mod source;
mod tokens;

pub use self::{controller::add, options::Options};
