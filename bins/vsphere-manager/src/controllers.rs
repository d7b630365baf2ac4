//! The leader's work, for each mode that is on.

use anyhow::Result;
use kube_manager::Manager;
use kube_manager_vsphere_controllers::{Modes, Provider, govmomi};

use crate::settings::Settings;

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
    let manager = govmomi::machine::add(manager, provider, workers.machine);
    Ok(manager)
}
