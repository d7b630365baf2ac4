//! The controllers of flux-manager. Each has a module, whose `add` mounts it in a manager.
//! [`template`], [`cel`] and [`distribution`] work without a cluster.
//!
//! ```no_run
//! use kube_manager::{ClusterConfig, Manager, Metrics};
//! use kube_manager_flux_api::keys;
//! use kube_manager_flux_controllers::{lifecycle::Lifecycle, resource_set};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
//! let metrics = Metrics::default();
//! let lifecycle = Lifecycle::new(&cluster, &metrics);
//! let manager = Manager::new("sets").registry(&metrics);
//! resource_set::add(manager, &lifecycle, resource_set::Options::default()).run().await
//! # }
//! ```

mod applying;
pub mod artifact;
pub mod cel;
mod crds;
pub mod distribution;
pub mod entitlement;
pub mod instance;
mod json;
pub mod lifecycle;
mod oci;
pub mod providers;
// For the web interface, and for the task that bundles a distribution.
#[doc(hidden)]
pub mod registry;
mod rendered;
pub mod report;
pub mod resource_set;
pub mod template;
mod tenancy;

pub use self::tenancy::Tenancy;

const DEFAULT_NAMESPACE: &str = "flux-system";
