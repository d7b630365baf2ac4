//! Reads OCI registries, and picks versions by range.
//!
//! The crate serves flux-manager's other crates and promises no API: all of it is in the
//! module `internal`, which may change in any release.
//!
//! | Item | For |
//! |---|---|
//! | `Reference` | an `oci://` address |
//! | `Keychain` | the logins in docker config Secrets |
//! | `Repository` | tags, a manifest's digest, an artifact's first layer |
//! | `Range` | version ranges as Helm and Flux users write them |
//! | `http` | the bounded client underneath, which serves other APIs too |
//!
//! ```no_run
//! use kube_manager_flux_controllers::registry::internal::http::{Client, Tls};
//! use kube_manager_flux_controllers::registry::internal::{Keychain, Reference, Repository};
//!
//! # async fn example(docker_config: &[u8]) -> anyhow::Result<()> {
//! let client = Client::new("my-operator/1.0", &Tls::default())?;
//! let reference: Reference = "oci://registry.example.com/team/manifests:latest".parse()?;
//! let mut keychain = Keychain::default();
//! keychain.add(docker_config)?;
//!
//! let repository = Repository::new(&client, &reference, keychain.login(&reference))?;
//! let artifact = repository.pull(reference.version(), 100 << 20).await?;
//! println!("{} has {} bytes", artifact.digest(), artifact.layer().len());
//! # Ok(())
//! # }
//! ```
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
mod http;
mod keychain;
mod range;
mod reference;
mod repository;

/// For flux-manager's other crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use semver::Version;

    pub use crate::registry::{
        keychain::{Keychain, Login},
        range::{Range, parse_version},
        reference::Reference,
        repository::{Artifact, Repository},
    };

    /// A client with bounded responses, whose credentials stay with their origin.
    pub mod http {
        pub use crate::registry::http::*;
    }
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
