//! Runs govmomi's vCenter simulator on loopback, and plays the world around it.
//!
//! It serves vsphere-manager's tests, demo and benchmark.
//!
//! ```no_run
//! use kube_manager_vsphere_simulator::{Simulator, TEMPLATE};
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

pub use crate::simulator::{PASSWORD, POOL, Simulator, Switch, TEMPLATE, USERNAME, Vm};
