//! A vCenter client for the calls that a Cluster API provider makes.
//!
//! [`Sessions`] hands out a [`Session`], which has every call: inventory look-up, VMs and tasks,
//! groups and rules, storage policies, tags and cluster modules.
//!
//! ```no_run
//! # async fn example() -> kube_manager_vsphere_vcenter::Result<()> {
//! use kube_manager_vsphere_vcenter::{Credentials, Kind, Sessions};
//!
//! let sessions = Sessions::default();
//! let session = sessions.get("vcenter.example", "", &Credentials::new("capv", "secret")).await?;
//! let datacenter = session.datacenter("*").await?;
//! let template = session.find(&datacenter, Kind::Vm, "ubuntu").await?;
//! println!("{}", session.vm(&template).await?.hardware_version);
//! sessions.close().await;
//! # Ok(()) }
//! ```
//!
//! A connection may take 10 s, a login 15 s and any other call 30 s. An answer may have 32 MiB
//! and 100 levels. No error holds a password or a session id.

mod error;
mod glob;
mod groups;
mod inventory;
mod modules;
mod policy;
mod properties;
mod session;
mod sessions;
mod spec;
mod tags;
mod tasks;
mod tls;
mod transport;
mod vm;
mod xml;

pub use error::{Error, ErrorKind, Result};
pub use groups::{Groups, Rule};
pub use inventory::{Datacenter, Kind, MoRef, Network};
pub use session::{About, Credentials, Session};
pub use sessions::Sessions;
pub use spec::{CloneSpec, Config};
pub use tags::Category;
pub use tasks::TaskState;
pub use vm::{Disk, GuestNic, Nic, PciDevice, PowerState, Snapshot, Vm};
