//! The FluxReport of flux-manager: a summary of Flux and its objects, and the
//! metric `flux_resource_info`.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager, Metrics};
//! use kube_manager_flux_lifecycle::Lifecycle;
//! use kube_manager_flux_report::{Options, add};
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
mod value;

use std::time::Duration;

pub use self::controller::add;

/// Shared with the web interface. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        kinds::{FLUX_KINDS, FluxKind, OWN_KINDS},
        paging::for_each,
        row::{Row, Status},
        snapshot::Snapshot,
        value::{items, text},
    };
}

/// What a report is about.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    namespace: String,
    version: String,
    interval: Duration,
}

impl Options {
    /// `namespace` is the one that Flux runs in, and `version` is the manager's own.
    pub fn new(namespace: impl Into<String>, version: impl Into<String>) -> Self {
        let interval = Duration::from_secs(300);
        Self { namespace: namespace.into(), version: version.into(), interval }
    }

    /// The time between reports, unless the FluxReport's annotation sets one. The default is
    /// five minutes, and zero is never.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.interval = interval;
        self
    }
}
