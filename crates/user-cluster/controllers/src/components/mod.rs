//! The objects that the controllers [`resources`](crate::resources) and [`flatcar`](crate::flatcar)
//! keep in a tenant's cluster. Only their options and CRDs are public.
//!
//! ```
//! let crds = kube_manager_user_cluster_controllers::components::crds();
//! assert!(crds.iter().any(|crd| crd.spec.names.kind == "Machine"));
//! ```

pub(crate) mod build;
mod component;
mod crd_dir;
mod crds;
mod inputs;
mod manifests;
mod object;
mod options;
mod osm_schemas;
mod overlay;
#[cfg(test)]
mod tests;
mod yaml;

pub(crate) use self::{
    component::Component,
    inputs::{Input, Inputs, ScrapeJobs},
    manifests::{
        FLATCAR_LABEL, MLA_NAMESPACE, accelerator_webhooks, components, flatcar, inventory,
    },
    object::{Object, Policy},
};
pub use self::{crds::crds, options::Options};
