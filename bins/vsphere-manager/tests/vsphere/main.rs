//! The real binary on real API servers, behind its webhooks and under the RBAC in `deploy/`.
#![cfg(test)]

mod clusters;
mod credentials;
mod identities;
mod machines;
mod process;
mod stalls;
mod supervisor;
mod takeover;
mod vms;
mod webhooks;
mod world;
mod zones;
