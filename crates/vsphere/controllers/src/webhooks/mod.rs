//! The admission webhooks of both modes, and the conversion between the API's versions.

mod conversion;
mod govmomi;
mod review;
mod supervisor;

use kube_manager::Webhooks;

use crate::Provider;

/// Adds `/convert`, and the hooks of the modes that are on at Cluster API's usual paths.
pub fn add(server: Webhooks, provider: &Provider) -> Webhooks {
    let govmomi = provider.modes().govmomi.then(govmomi::hooks);
    let supervisor = provider.modes().supervisor.then(|| supervisor::hooks(provider));
    let admission = govmomi.into_iter().chain(supervisor).flatten();
    admission.chain(conversion::hooks()).fold(server, Webhooks::add)
}
