//! The controller on a real API server, against servers on loopback.

#![allow(clippy::unwrap_used)]

mod clouds;
#[cfg(feature = "aws")]
mod codecommit;
mod env;
mod external;
mod forge_mock;
mod forges;
mod gitea;
mod github_app;
mod lifecycle;
mod mock;
mod oci;
