//! What flux-manager's controllers share: the finalizer, suspension, conditions, history,
//! intervals, events and `_info` gauges.
//!
//! Make one [`Lifecycle`], and give it to the `add` of each controller.
//!
//! ```no_run
//! use kube_manager::{ClusterConfig, Manager, Metrics};
//! use kube_manager_flux_api::keys;
//! use kube_manager_flux_lifecycle::{Forwarder, Lifecycle, Receiver};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
//! let metrics = Metrics::default();
//! let forwarder = Forwarder::new(&cluster, Receiver::of_instance_in("flux-system"));
//! let lifecycle = Lifecycle::new(&cluster, &metrics).workers(4).events(&forwarder.events());
//! let manager = Manager::new("flux").registry(&metrics).add(forwarder.into_task());
//! # Ok(()) }
//! ```

mod events;
mod forward;
mod gauges;
mod history;
mod lifecycle;
mod managed;
mod pass;
mod reconciling;
mod setback;
mod strict;

pub use self::{
    events::Events,
    forward::{Forwarder, Receiver},
    lifecycle::Lifecycle,
};

/// For flux-manager's other crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        events::{Emit, Notice},
        history::digest,
        managed::{Managed, annotated_duration, is_suspended},
        pass::Pass,
        reconciling::{Reconciling, request_report},
        setback::Setback,
    };
}
