//! The controllers and webhooks of vsphere-manager, Cluster API's provider for vSphere.
//!
//! Each controller is a module with an `add` that mounts it in a manager.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager, Pool};
//! use kube_manager_vsphere_controllers::{Modes, Provider, govmomi};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let home = Cluster::infer().await?;
//! let (modes, pool) = (Modes::detect(&home).await?, Pool::cluster_api(&home).start()?);
//! let provider = Provider::new(&home, "capv-system", modes, pool);
//! govmomi::machine::add(Manager::new("machines"), &provider, 10).run().await
//! # }
//! ```

mod capi;
mod commit;
pub mod govmomi;
mod machine;
mod modes;
mod provider;
pub mod supervisor;
pub mod webhooks;

pub use self::{modes::Modes, provider::Provider};
