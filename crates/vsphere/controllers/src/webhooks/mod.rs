//! The admission webhooks of both modes.

mod govmomi;
mod review;
mod supervisor;

use kube_manager::Webhooks;

use crate::Modes;

/// Adds the hooks of the modes that are on, at Cluster API's usual paths.
pub fn add(server: Webhooks, modes: Modes) -> Webhooks {
    let govmomi = modes.govmomi.then(govmomi::hooks);
    let supervisor = modes.supervisor.then(supervisor::hooks);
    govmomi.into_iter().chain(supervisor).flatten().fold(server, Webhooks::add)
}
