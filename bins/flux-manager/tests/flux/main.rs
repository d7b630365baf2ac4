//! The real binary on real API servers, under the RBAC in `deploy/`.
//!
//! The input providers, the FluxInstance, the report and the web interface have their
//! scenarios in their own crates.
#![cfg(test)]

mod applying;
mod artifacts;
mod checksums;
mod copies;
mod crashes;
mod dependencies;
mod events;
mod health;
mod inputs;
mod newer;
mod plans;
mod process;
mod pruning;
mod registries;
mod rendering;
mod restarts;
mod slots;
mod specless;
mod steps;
mod stored;
mod takeover;
mod tenants;
mod web;
mod world;
