//! A vCenter client for the calls that a Cluster API provider makes.
//!
//! The crate serves vsphere-manager's controllers and promises no API: all of it is in the module
//! `internal`, which may change in any release.
//!
//! `Sessions` hands out a `Session`, which has every call: inventory look-up, VMs and tasks,
//! groups and rules, storage policies, tags and cluster modules.
//!
//! ```no_run
//! # async fn example() -> kube_manager_vsphere_vcenter::internal::Result<()> {
//! use kube_manager_vsphere_vcenter::internal::{Credentials, Kind, Sessions};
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
mod names;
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

use self::internal::{
    CloneSpec, Config, Credentials, Datacenter, Disk, Error, ErrorKind, Kind, MoRef, Network, Nic,
    PciDevice, Result, Session,
};

/// For vsphere-manager's controllers. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        error::{Error, ErrorKind, Result},
        groups::{Groups, Rule},
        inventory::{MoRef, Network},
        names::{Datacenter, Kind},
        session::{About, Credentials, Session},
        sessions::Sessions,
        spec::{CloneSpec, Config},
        tags::Category,
        tasks::TaskState,
        transport::is_same_server,
        vm::{Disk, GuestNic, Nic, PciDevice, PowerState, Snapshot, Vm},
    };
}
