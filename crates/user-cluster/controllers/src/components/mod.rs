//! The objects that the controllers [`resources`](crate::resources) and [`flatcar`](crate::flatcar)
//! keep in a tenant's cluster. Only the CRDs among them are public.
//!
//! ```
//! let crds = kube_manager_user_cluster_controllers::components::crds();
//! assert!(crds.iter().any(|crd| crd.spec.names.kind == "Machine"));
//! ```

pub(crate) mod build;
mod certificate;
mod component;
mod crd_dir;
mod crds;
mod inputs;
mod manifests;
mod object;
mod overlay;
mod settings;
mod yaml;

pub use self::crds::crds;
// For the controllers and their tests. They may change in any release.
#[doc(hidden)]
pub use self::{
    certificate::{Authority, Certificate, Usage},
    component::Component,
    crd_dir::read_crds,
    inputs::{Input, Inputs, ScrapeJobs},
    manifests::{FLATCAR_LABEL, MLA_NAMESPACE, components, flatcar},
    object::{Object, Policy, Stage},
    settings::{Settings, Tunnel},
};
