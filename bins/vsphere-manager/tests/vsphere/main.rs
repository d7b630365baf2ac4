//! The real binary on real API servers, behind its webhooks and under the RBAC in `deploy/`.
#![cfg(test)]

mod machines;
mod process;
mod webhooks;
mod world;
