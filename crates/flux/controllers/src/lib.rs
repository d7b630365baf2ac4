//! The controllers of flux-manager. Each module has an `add` that mounts one in a manager.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager, Metrics};
//! use kube_manager_flux_controllers::resource_set;
//! use kube_manager_flux_lifecycle::{Events, Lifecycle};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let (cluster, metrics) = (Cluster::infer().await?, Metrics::default());
//! let lifecycle = Lifecycle::new(&cluster, &metrics, Events::new(&cluster));
//! let manager = Manager::new("sets").registry(&metrics);
//! resource_set::add(manager, &lifecycle, resource_set::Options::default()).run().await
//! # }
//! ```

mod applying;
pub mod artifact;
pub mod entitlement;
pub mod instance;
mod oci;
pub mod resource_set;

const DEFAULT_NAMESPACE: &str = "flux-system";
