//! The leader's work, for each mode that is on.

use anyhow::Result;
use kube_manager::Manager;
use kube_manager_vsphere_controllers::{Modes, Provider, govmomi};

use crate::settings::{NODE_ANTI_AFFINITY, Settings};

pub(crate) async fn mount(
    mut manager: Manager,
    settings: &Settings,
    provider: &Provider,
    modes: Modes,
) -> Result<Manager> {
    if modes.govmomi {
        manager = mount_govmomi(manager, settings, provider).await?;
    }
    Ok(manager)
}

async fn mount_govmomi(
    manager: Manager,
    settings: &Settings,
    provider: &Provider,
) -> Result<Manager> {
    let workers = &settings.workers;
    let (manager, vcenters) =
        govmomi::credentials::add(manager, provider, &settings.credentials_file).await;
    let mut clusters = govmomi::cluster::Options::default();
    clusters.workers = workers.cluster;
    clusters.node_anti_affinity = settings.feature_gates.enabled(NODE_ANTI_AFFINITY);
    let manager = govmomi::identity::add(manager, provider, workers.identity);
    let manager = govmomi::cluster::add(manager, provider, &vcenters, clusters);
    let manager = govmomi::zone::add(manager, provider, &vcenters, workers.zone);
    let manager = govmomi::machine::add(manager, provider, workers.machine);
    Ok(manager)
}
