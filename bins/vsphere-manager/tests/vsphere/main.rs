//! The real binary on real API servers, behind its webhooks and under the RBAC in `deploy/`.
#![cfg(test)]

mod clusters;
mod identities;
mod machines;
mod process;
mod supervisor;
mod vms;
mod webhooks;
mod world;
mod zones;
