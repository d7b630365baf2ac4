//! The real binary on real API servers, behind its webhooks and under the RBAC in `deploy/`.
#![cfg(test)]

mod clusters;
mod conversion;
mod credentials;
mod identities;
mod machines;
mod process;
mod recorded;
mod stalls;
mod supervisor;
mod takeover;
mod upgrade;
mod vms;
mod webhooks;
mod world;
mod zones;
