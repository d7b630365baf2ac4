//! Reads OCI registries, and picks versions by range.
//!
//! | Item | For |
//! |---|---|
//! | [`Reference`] | an `oci://` address |
//! | [`Keychain`] | the logins in docker config Secrets |
//! | [`Repository`] | tags, a manifest's digest, an artifact's first layer |
//! | [`Range`] | version ranges as Helm and Flux users write them |
//! | [`http`] | the bounded client underneath, which serves other APIs too |
//!
//! ```no_run
//! use kube_manager_flux_registry::http::{Client, Tls};
//! use kube_manager_flux_registry::{Keychain, Reference, Repository};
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
pub mod http;
mod keychain;
mod range;
mod reference;
mod repository;

pub use keychain::{Keychain, Login};
pub use range::{Range, parse_version};
pub use reference::Reference;
pub use repository::{Artifact, Repository};
pub use semver::Version;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
