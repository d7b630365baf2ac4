//! The ResourceSetInputProvider controller: it lists branches, tags, requests and environments,
//! and exports them as inputs for ResourceSets.
//!
//! ```no_run
//! use kube_manager::{ClusterConfig, Manager, Metrics};
//! use kube_manager_flux_api::keys;
//! use kube_manager_flux_lifecycle::Lifecycle;
//! use kube_manager_flux_providers::Options;
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
//! let metrics = Metrics::default();
//! let lifecycle = Lifecycle::new(&cluster, &metrics);
//! let manager = Manager::new("providers").registry(&metrics);
//! kube_manager_flux_providers::add(manager, &lifecycle, Options::default()).run().await
//! # }
//! ```
//!
//! A listing is whole or it is an error, and an error leaves the exports as they were: an input
//! that goes missing prunes what was made from it.
//!
//! The features `aws`, `azure` and `gcp` each add a cloud's SDK, for workload identity.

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

/// For this crate's tests. It may change in any release.
#[doc(hidden)]
pub mod internal {
    use crate::Options;

    /// Sends to this origin, such as `http://127.0.0.1:8000`, whatever is meant for github.com,
    /// Azure DevOps, and the clouds' registries and token services.
    pub fn hosted_services_at(options: Options, origin: &str) -> Options {
        Options { stand_in: Some(origin.into()), ..options }
    }
}
