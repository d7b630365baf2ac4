//! The objects that user-cluster-manager keeps in a tenant's cluster.
//!
//! Each component is a pure function from [`Settings`] and [`Inputs`] to a [`Component`]: the
//! objects to keep and those to remove. Nothing here talks to a server.
//!
//! ```
//! use kube_manager_user_cluster_components::{Inputs, Settings, components};
//!
//! let mut settings = Settings::default();
//! settings.dns_cluster_ip = "10.240.16.10".into();
//!
//! let all = components(&settings, &Inputs::default());
//! let coredns = all.iter().find(|component| component.name() == "coredns").unwrap();
//! for object in coredns.kept() {
//!     let mut rendered = object.blank();
//!     object.enforce(&mut rendered)?;
//!     println!("{}", serde_json::to_string(&rendered)?);
//! }
//! # anyhow::Ok(())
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

pub use self::{
    certificate::{Authority, Certificate, Usage},
    component::Component,
    components::{FLATCAR_LABEL, MLA_NAMESPACE, components, flatcar},
    crd_dir::read_crds,
    crds::crds,
    inputs::{Input, Inputs, ScrapeJobs},
    object::{Object, Policy, Stage},
    settings::{Konnectivity, Settings, Tunnel},
};
