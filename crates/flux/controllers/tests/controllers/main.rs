//! The FluxInstance, its artifact and the entitlement, in-process on real API servers.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod artifacts;
mod entitlement;
mod installing;
#[cfg(feature = "aws")]
mod marketplace;
mod taking_over;
mod upgrading;
mod world;
