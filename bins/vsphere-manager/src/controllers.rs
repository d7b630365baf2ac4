//! The leader's work, for each mode that is on.

use anyhow::Result;
use kube_manager::Manager;
use kube_manager_vsphere_controllers::{Modes, Provider, govmomi, supervisor};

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
    if modes.supervisor {
        manager = mount_supervisor(manager, settings, provider);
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
    let anti_affinity = settings.feature_gates.enabled(NODE_ANTI_AFFINITY);
    clusters.node_anti_affinity = anti_affinity;
    let manager = govmomi::identity::add(manager, provider, workers.identity);
    let manager = govmomi::cluster::add(manager, provider, &vcenters, clusters);
    let manager = govmomi::zone::add(manager, provider, &vcenters, workers.zone);
    let manager = govmomi::machine::add(manager, provider, workers.machine);
    let manager = govmomi::vm::add(manager, provider, &vcenters, workers.vm, anti_affinity);
    Ok(manager)
}

fn mount_supervisor(manager: Manager, settings: &Settings, provider: &Provider) -> Manager {
    use supervisor::{accounts, cluster, cluster::Zones, discovery, machine, template};

    let provider = &provider.clone().network_provider(settings.network_provider.trim());
    let is_scoped = settings.feature_gates.enabled(crate::settings::NAMESPACE_SCOPED_ZONES);
    let zones = if is_scoped { Zones::Namespace } else { Zones::Supervisor };
    let workers = &settings.workers;
    let manager = cluster::add(manager, provider, workers.cluster, zones);
    let manager = machine::add(manager, provider, workers.machine);
    let manager = template::add(manager, provider, workers.machine_template);
    let manager = accounts::add(manager, provider, workers.service_account);
    discovery::add(manager, provider, workers.service_discovery)
}
