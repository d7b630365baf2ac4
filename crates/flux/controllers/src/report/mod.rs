//! The FluxReport of flux-manager: a summary of Flux and its objects, and the
//! metric `flux_resource_info`.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager, Metrics};
//! use kube_manager_flux_controllers::lifecycle::Lifecycle;
//! use kube_manager_flux_controllers::report::{Options, add};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let (cluster, metrics) = (Cluster::infer().await?, Metrics::default());
//! let manager = Manager::new("report").registry(&metrics);
//! let options = Options::new("flux-system", "v1.0.0");
//! add(manager, &Lifecycle::new(&cluster, &metrics), options).run().await
//! # }
//! ```

mod controller;
mod installation;
mod kinds;
mod paging;
mod row;
mod series;
mod snapshot;
mod sync;

use std::time::Duration;

pub use self::controller::add;
// For the web interface.
#[doc(hidden)]
pub use self::{
    kinds::{FLUX_KINDS, FluxKind, OWN_KINDS},
    paging::for_each,
    row::{Row, Status},
    snapshot::Snapshot,
};
#[doc(hidden)]
pub use crate::json::{items, text};

/// What a report is about.
#[derive(Clone, Debug)]
pub struct Options {
    /// The namespace that Flux runs in.
    pub namespace: String,
    /// The manager's own version.
    pub version: String,
    /// The time between reports, unless the FluxReport's annotation sets one. The default is
    /// five minutes, and zero is never.
    pub interval: Duration,
}

impl Options {
    /// With the default interval.
    pub fn new(namespace: impl Into<String>, version: impl Into<String>) -> Self {
        let interval = Duration::from_secs(300);
        Self { namespace: namespace.into(), version: version.into(), interval }
    }
}
