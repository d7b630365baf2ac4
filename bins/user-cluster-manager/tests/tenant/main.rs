//! The real binary between a real seed and user cluster, under the RBAC in `deploy/`.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod access;
mod applications;
mod constraints;
mod deploy;
mod lifecycle;
mod machines;
mod nodes;
mod platform;
mod recorded;
mod resources;
mod settings;
mod tenant;
