//! Builds the objects of a Flux installation. It talks to no cluster and no registry.
//!
//! A [`Distribution`] holds releases of Flux, in a directory or in an archive. A [`Release`] and
//! a FluxInstance's spec give a [`Build`], which equals what kustomize 5.8 makes of them.
//!
//! ```
//! use kube_manager_flux_api::instance::FluxInstanceSpec;
//! use kube_manager_flux_controllers::distribution::Distribution;
//!
//! let mut spec = FluxInstanceSpec::default();
//! spec.distribution.registry = "ghcr.io/fluxcd".into();
//!
//! let release = Distribution::at("sample")?.choose("2.6.x")?;
//! let build = release.build("flux-system", &spec)?;
//! assert_eq!(release.name(), "v2.6.0");
//! assert_eq!(build.components[0].repository, "ghcr.io/fluxcd/source-controller");
//! # anyhow::Ok(())
//! ```

mod archive;
mod build;
mod catalogue;
mod object;
mod patch;
mod release;
#[cfg(test)]
mod tests;
mod yaml;

pub(crate) use self::catalogue::preflight;
pub use self::{build::Build, catalogue::Distribution, release::Release};
