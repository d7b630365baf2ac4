//! Types of the `fluxcd.controlplane.io/v1` API.
//!
//! | Module | Kind | Is |
//! |---|---|---|
//! | [`resource_set`] | `ResourceSet` | objects stamped out from templates and inputs |
//! | [`provider`] | `ResourceSetInputProvider` | inputs fetched from a forge, a registry or a service |
//! | [`instance`] | `FluxInstance` | the installation of Flux |
//! | [`report`] | `FluxReport` | a summary of that installation |
//!
//! ```
//! use kube_manager_flux_api::{ResourceSet, resource_set::ResourceSetSpec};
//!
//! let spec = ResourceSetSpec { wait: Some(true), ..Default::default() };
//! let set = serde_json::to_value(ResourceSet::new("tenants", spec))?;
//! assert_eq!(set["spec"], serde_json::json!({"wait": true}));
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! An object without a `spec` reads as if that were empty. The crate needs no client and no async
//! runtime.
#![expect(clippy::duplicated_attributes, reason = "printer columns share their types")]

mod absent;
pub mod common;
pub mod instance;
pub mod keys;
pub mod provider;
pub mod report;
pub mod resource_set;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use self::{
    instance::FluxInstance, provider::ResourceSetInputProvider, report::FluxReport,
    resource_set::ResourceSet,
};

/// The CRDs of the four kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [FluxInstance::crd(), FluxReport::crd(), ResourceSetInputProvider::crd(), ResourceSet::crd()]
        .map(kube_manager_schema::conventional)
        .into()
}
