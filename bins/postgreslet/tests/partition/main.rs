//! The real binary between two real API servers, under the RBAC in `deploy/`.
//!
//! The tests play the operator, the load balancer and, but for one, Patroni.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod adoption;
mod confinement;
mod crashes;
mod database;
mod deletion;
mod etcd;
mod faults;
mod hold;
mod identity;
mod inputs;
mod kinds;
mod monitoring;
mod network;
mod objects;
mod patroni;
mod plans;
mod process;
mod provisioning;
mod real_patroni;
mod releases;
mod replay;
mod replication;
mod status;
mod stub;
mod takeover;
mod webhook;
mod world;
