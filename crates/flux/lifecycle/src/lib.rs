//! What flux-manager's controllers share: the finalizer, suspension, conditions, history,
//! intervals, events and `_info` gauges.
//!
//! ```no_run
//! # use kube_manager::{Action, Cluster, Context, Manager, Metrics};
//! # use kube_manager_flux_api::ResourceSet;
//! use kube_manager_flux_lifecycle::{Events, Lifecycle, Pass, Setback};
//!
//! # fn example(cluster: &Cluster, metrics: &Metrics) -> Manager {
//! let lifecycle = Lifecycle::new(cluster, metrics, Events::new(cluster));
//! let sets = lifecycle.controller::<ResourceSet, _>(lifecycle.clone()).run(reconcile);
//! Manager::new("example").registry(metrics).add(sets)
//! # }
//!
//! async fn reconcile(set: ResourceSet, cx: Context<Lifecycle>) -> anyhow::Result<Action> {
//!     if set.metadata.deletion_timestamp.is_some() {
//!         return cx.state().release(&set).await;
//!     }
//!     let Some(mut pass) = cx.state().begin(set).await? else {
//!         return Ok(Action::await_change());
//!     };
//!     let outcome = work(&mut pass).await;
//!     pass.finish(outcome).await
//! }
//!
//! async fn work(pass: &mut Pass<ResourceSet>) -> Result<(), Setback> {
//!     pass.progress().await?;
//!     pass.status().last_applied_revision = Some(kube_manager_flux_lifecycle::digest(&"objects"));
//!     Ok(())
//! }
//! ```

mod events;
mod forward;
mod gauges;
mod history;
mod lifecycle;
mod managed;
mod pass;
mod setback;

pub use self::{
    events::{Events, Notice},
    forward::Receiver,
    history::digest,
    lifecycle::{Lifecycle, request_report},
    managed::{Managed, annotated_duration, is_suspended},
    pass::Pass,
    setback::Setback,
};
