//! The controllers and webhooks of vsphere-manager, Cluster API's provider for vSphere.
//!
//! Each controller is a module with an `add` that mounts it in a manager. It takes the shared
//! [`Provider`] or, if it calls vCenter, the [`VCenters`](govmomi::credentials::VCenters) made
//! from that.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager, Pool};
//! use kube_manager_vsphere_controllers::{Modes, Provider, govmomi};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let home = Cluster::infer().await?;
//! let (modes, pool) = (Modes::detect(&home).await?, Pool::cluster_api(&home).start()?);
//! let provider = Provider::new(&home, "capv-system", modes, pool);
//! let options = govmomi::machine::Options { workers: 4 };
//! govmomi::machine::add(Manager::new("machines"), &provider, options).run().await
//! # }
//! ```

mod capi;
mod conditions;
pub mod govmomi;
mod machine;
pub mod migration;
mod modes;
mod naming;
mod options;
mod provider;
mod resources;
mod strict;
pub mod supervisor;
#[doc(hidden)]
pub mod vcenter;
pub mod webhooks;

pub use self::{modes::Modes, provider::Provider};
