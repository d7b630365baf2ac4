//! A vCenter client for the calls that a Cluster API provider makes.
//!
//! It is public for the tests of vsphere-manager alone, and may change in any release.
//!
//! `Sessions` hands out a `Session`, which has every call: inventory look-up, VMs and tasks,
//! groups and rules, storage policies, keys, tags and cluster modules.
//!
//! A connection may take 10 s, a login 15 s and any other call 30 s. A response may have 32 MiB
//! and 100 levels. No error holds a password or a session id.

mod crypto;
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

pub(crate) use self::error::optional;
pub use self::{
    error::{Error, ErrorKind, Result},
    groups::{Groups, Rule},
    inventory::{MoRef, Network},
    names::{Datacenter, Kind},
    session::{About, Credentials, Session},
    sessions::Sessions,
    spec::{Allocation, CloneSpec, Config, NewDisk},
    tasks::TaskState,
    transport::is_same_server,
    vm::{Disk, Nic, PciDevice, PowerState, Slot, Snapshot, Vm},
};
