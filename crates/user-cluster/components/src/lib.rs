//! The objects that user-cluster-manager keeps in a tenant's cluster.
//!
//! Only the CRDs among them are public. To keep the objects in a cluster, mount the controllers
//! `resources` and `flatcar` of `kube-manager-user-cluster-controllers`.
//!
//! ```
//! let crds = kube_manager_user_cluster_components::crds();
//! assert!(crds.iter().any(|crd| crd.spec.names.kind == "Machine"));
//! ```

mod build;
mod certificate;
mod component;
mod components;
mod crd_dir;
mod crds;
mod inputs;
mod object;
mod overlay;
mod settings;
mod yaml;

pub use self::crds::crds;
use self::internal::*;

/// For the controllers and their tests. It may change in any release.
///
/// Each component is a pure function from `Settings` and `Inputs` to a `Component`: the objects
/// to keep and those to remove. Nothing here talks to a server.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        certificate::{Authority, Certificate, Usage},
        component::Component,
        components::{FLATCAR_LABEL, MLA_NAMESPACE, components, flatcar},
        crd_dir::read_crds,
        inputs::{Input, Inputs, ScrapeJobs},
        object::{Object, Policy, Stage},
        settings::{Konnectivity, Settings, Tunnel},
    };
}
