//! The real binary between two real API servers, under the RBAC in `deploy/`.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod contests;
mod crashes;
mod deploy;
mod fleet;
mod hub;
mod importing;
mod objects;
mod plans;
mod releases;
mod replicas;
mod settings;
mod takeover;
mod versions;
