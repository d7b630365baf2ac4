//! Keeps a set of Kubernetes objects, of any kinds, as an operator wants them: staged
//! server-side apply, drift repair, take-over, an inventory, pruning and waiting for health.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use kube_manager_apply::{Applier, Inventory, Manifest, Verb};
//! use kube_manager_cluster::Cluster;
//! use serde_json::json;
//!
//! # async fn example() -> anyhow::Result<()> {
//! let applier = Applier::new(&Cluster::infer().await?, [("example.com/shop", "east")]);
//! let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "east"}});
//!
//! // Load it from your object's status, and store it there again whatever the outcome.
//! let mut inventory = Inventory::default();
//! let manifest = Manifest::new(namespace)?;
//! println!("applying {} at {}", manifest.id(), manifest.version());
//! for change in applier.sync(vec![manifest], &mut inventory).await? {
//!     if change.verb() == Verb::Deleted {
//!         println!("pruned {}", change.id());
//!     }
//! }
//! applier.wait(&inventory, Duration::from_secs(300)).await?;
//! # Ok(()) }
//! ```
//!
//! It reads from the server and never from the cache, so it needs no watch and no verbs but
//! `get`, `create`, `patch` and `delete`. Its writes are the cluster's own: fenced, and
//! seen by the cluster's reads at once.

mod applier;
mod change;
mod error;
mod health;
mod id;
mod inventory;
mod manifest;
mod normalise;
mod prune;
mod remote;
mod stage;
mod takeover;
mod undeclared;
mod wait;

pub use self::{
    applier::{Applied, Applier},
    change::{Change, Verb},
    error::{Error, Result},
    health::{Health, State},
    id::Id,
    inventory::Inventory,
    manifest::Manifest,
    takeover::Takeover,
};
