//! Kubernetes clusters for [kube-manager]: a client that notices dead connections,
//! a compact cache that shows our own writes, and writes that skip what is already so.
//!
//! Operators get all of this through the `kube-manager` crate. It also works alone:
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use kube::ResourceExt;
//! use kube_manager_cluster::Cluster;
//!
//! # async fn example() -> kube_manager_cluster::Result<()> {
//! let home = Cluster::infer().await?.in_namespace("shop");
//! let maps = home.watch::<ConfigMap>();
//!
//! for map in maps.list().await?.readable() {
//!     // Sends a patch only for those that lack the label.
//!     home.edit(&map, |map| drop(map.labels_mut().insert("team".into(), "shop".into()))).await?;
//! }
//! # Ok(()) }
//! ```
//!
//! [kube-manager]: https://docs.rs/kube-manager

mod amount;
mod cache;
mod change;
mod cluster;
mod conditions;
mod config;
mod custody;
mod desired;
mod discovery;
mod error;
mod event;
mod export;
mod fence;
mod field_managers;
mod identity;
#[doc(hidden)]
pub mod internal;
mod key;
mod kind;
mod list;
pub mod names;
mod overlay;
mod own_writes;
mod owner;
mod plan;
mod pool;
mod read;
mod recent;
mod recording;
mod scope;
mod selector;
mod settled;
#[cfg(test)]
mod testing;
mod transport;
mod undecoded;
mod watch;
mod write;

use kube_manager_flags::input;

pub use self::{
    amount::Amount,
    change::Change,
    cluster::Cluster,
    conditions::Assessment,
    config::ClusterConfig,
    desired::Desired,
    error::{Error, ErrorKind, IgnoreNotFound, Result},
    event::Event,
    identity::Identity,
    key::Key,
    kind::{Kind, Object},
    list::List,
    overlay::Overlay,
    owner::Owned,
    pool::{Pool, PoolBuilder},
    selector::parse_selector,
    watch::{Index, Watch},
    write::{Effect, Patch, Propagation, Verdict, Written},
};
