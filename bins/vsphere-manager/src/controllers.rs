//! The leader's work, for each mode that is on.

use kube_manager::Manager;
use kube_manager_vsphere_controllers::{Provider, govmomi, migration, supervisor};

use crate::settings::{
    MANAGED_FIELDS, NAMESPACE_SCOPED_ZONES, NODE_ANTI_AFFINITY, NODE_AUTO_PLACEMENT,
    STORAGE_VERSION, Settings,
};

pub(crate) async fn mount(
    mut manager: Manager,
    settings: &Settings,
    provider: &Provider,
) -> Manager {
    if provider.modes().govmomi {
        manager = mount_govmomi(manager, settings, provider).await;
    }
    if provider.modes().supervisor {
        manager = mount_supervisor(manager, settings, provider);
    }
    let phases = migration::Options {
        storage_version: settings.migrates(STORAGE_VERSION),
        managed_fields: settings.migrates(MANAGED_FIELDS),
    };
    migration::add(manager, provider, phases)
}

async fn mount_govmomi(manager: Manager, settings: &Settings, provider: &Provider) -> Manager {
    use govmomi::{cluster, credentials, credentials::VCenters, identity, machine, vm, zone};

    let workers = &settings.workers;
    let node_anti_affinity = settings.feature_gates.enabled(NODE_ANTI_AFFINITY);
    let identities = identity::Options { workers: workers.identity };
    let clusters = cluster::Options { workers: workers.cluster, node_anti_affinity };
    let zones = zone::Options { workers: workers.zone };
    let machines = machine::Options { workers: workers.machine };
    let vms = vm::Options { workers: workers.vm, node_anti_affinity };

    let vcenters = VCenters::new(provider).credentials_file(&settings.credentials_file).await;
    let manager = credentials::add(manager, &vcenters);
    let manager = identity::add(manager, provider, identities);
    let manager = cluster::add(manager, &vcenters, clusters);
    let manager = zone::add(manager, &vcenters, zones);
    let manager = machine::add(manager, provider, machines);
    vm::add(manager, &vcenters, vms)
}

fn mount_supervisor(manager: Manager, settings: &Settings, provider: &Provider) -> Manager {
    use supervisor::{accounts, cluster, cluster::Zones, discovery, group, machine, template};

    let workers = &settings.workers;
    let is_scoped = settings.feature_gates.enabled(NAMESPACE_SCOPED_ZONES);
    let zones = if is_scoped { Zones::Namespace } else { Zones::Supervisor };
    let clusters = cluster::Options { workers: workers.cluster, zones };
    let machines = machine::Options { workers: workers.machine };
    let templates = template::Options { workers: workers.machine_template };
    let accounts = accounts::Options { workers: workers.service_account };
    let discovery = discovery::Options { workers: workers.service_discovery };

    let manager = cluster::add(manager, provider, clusters);
    let manager = machine::add(manager, provider, machines);
    let manager = template::add(manager, provider, templates);
    let mut manager = accounts::add(manager, provider, accounts);
    if is_scoped && settings.feature_gates.enabled(NODE_AUTO_PLACEMENT) {
        manager = group::add(manager, provider, group::Options { workers: workers.group });
    }
    discovery::add(manager, provider, discovery)
}
