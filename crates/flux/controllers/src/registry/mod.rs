//! Reads OCI registries, and picks versions by range.
//!
//! Calls have no deadline of their own beyond those on connecting and on silence: wrap them in
//! `tokio::time::timeout`.
//!
//! # Why not `oci-client`
//!
//! Addresses here come from tenants, so every body needs a bound, and a credential must stay with
//! its origin whatever redirects and `Link` headers say. `oci-client` 0.18 ignores `Link`, reads
//! a list of tags whole, and has no setting for redirects. What we need of the distribution API is
//! three `GET`s and a token exchange.

mod challenge;
pub mod http;
mod keychain;
mod range;
mod reference;
mod repository;
#[cfg(test)]
pub(crate) mod tests;

pub use semver::Version;

pub(crate) use self::{keychain::Keychain, range::Range};
pub use self::{
    keychain::Login,
    range::parse_version,
    reference::Reference,
    repository::{Artifact, Repository, has_digest},
};
