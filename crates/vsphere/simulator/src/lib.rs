//! Runs govmomi's vCenter simulator on loopback, and plays the world around it.
//!
//! The crate serves vsphere-manager's tests, demo and benchmark, and promises no API: all of it is
//! in the module `internal`, which may change in any release.
//!
//! ```no_run
//! use kube_manager_vsphere_simulator::internal::{Simulator, TEMPLATE};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let vcenter = Simulator::start().await?;
//! assert!(vcenter.vm(TEMPLATE).await?.is_some());
//! # Ok(()) }
//! ```
//!
//! The first use builds it, which needs Go. The inventory is the simulator's default: datacenter
//! `DC0`, cluster `DC0_C0` with pool `POOL`, standalone host `DC0_H0`, datastore `LocalDS_0`,
//! networks `VM Network` and `DC0_DVPG0`, and VMs such as `TEMPLATE`.
//!
//! For a client with the provider's user agent it differs from the plain simulator in two ways:
//! a SOAP request whose elements, order or types differ from the API's schema is refused, and a
//! clone gets the configuration that was asked for.

mod program;
mod simulator;

/// For vsphere-manager's tests, demo and benchmark. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::simulator::{PASSWORD, POOL, Simulator, Switch, TEMPLATE, USERNAME, Vm};
}
