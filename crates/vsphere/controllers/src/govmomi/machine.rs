//! Gives each VSphereMachine a VSphereVM, and reports on it.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube_manager::{Cluster, Manager};
use kube_manager_vsphere_api::{
    capi::Machine,
    common::MachineAddress,
    conditions::{
        Condition, Conditions, READY,
        Severity::{Info, Warning},
    },
    govmomi::{
        BootstrapRef, CloneSpec, NetworkConfiguration, NetworkDevice, VSphereCluster,
        VSphereDeploymentZone, VSphereFailureDomain, VSphereMachine, VSphereVM, VSphereVMSpec,
    },
    keys,
};

pub use crate::options::Options;
use crate::{
    Provider, capi,
    conditions::{PROVISIONED, Reported, Reporting},
    machine::{self, Mode, Scope, fill},
    naming, resources, strict,
};

const PROVIDER_SCHEME: &str = "vsphere://";
/// The longest name that Windows takes for a computer.
pub(crate) const WINDOWS_NAME: usize = 15;

type Zone = (VSphereDeploymentZone, VSphereFailureDomain);

/// Mounts the controller `vspheremachine`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let controller = machine::controller::<VSphereMachine>(provider, options.workers)
        .reads::<VSphereDeploymentZone>(&provider.watched)
        .reads::<VSphereFailureDomain>(&provider.watched);
    manager.add(controller.run(machine::reconcile))
}

impl Mode for VSphereMachine {
    type Infrastructure = VSphereCluster;
    type Vm = VSphereVM;
    const NEEDS_INFRASTRUCTURE: bool = true;

    fn vm_name(&self, machine: &Machine) -> Result<String> {
        let (machine, is_windows) = (machine.name_any(), self.spec.vm.os == "Windows");
        let name = naming::vm_name(&self.spec.naming, &machine)?;
        Ok(if is_windows && machine.len() > WINDOWS_NAME { shortened(name) } else { name })
    }

    async fn provision(&mut self, scope: &Scope<'_, Self>) -> Result<Option<String>> {
        let zone = zone(&scope.provider.home, &scope.machine.spec.failure_domain).await;
        let vm = match (zone, &scope.vm) {
            (Ok(zone), Some(_)) => ensure_vm(self, scope, zone.as_ref()).await?,
            (Ok(zone), None) => {
                let created = ensure_vm(self, scope, zone.as_ref()).await;
                self.conditions().fail_on(PROVISIONED, "VMCreationFailed", Warning, created)?
            }
            (Err(error), _) if error.is::<kube_manager::Error>() => return Err(error),
            (Err(_), Some(vm)) if !self.spec.provider_id.is_empty() => vm.clone(),
            // Made without it, the VSphereVM would be in the wrong place for good.
            (Err(missing), _) => {
                let why = missing.to_string();
                self.status.conditions.fail(PROVISIONED, "WaitingForDeploymentZone", Info, why);
                return Ok(None);
            }
        };
        let (theirs, ours) = (&vm.status.conditions, &mut self.status.conditions);
        let (failure, legacy) = (&theirs.deprecated.v1beta1, &mut ours.deprecated.v1beta1);
        if failure.failure_reason.is_some() || failure.failure_message.is_some() {
            legacy.failure_reason.clone_from(&failure.failure_reason);
            legacy.failure_message.clone_from(&failure.failure_message);
        }
        if vm.status.ready != Some(true) {
            mirror(ours, theirs, READY);
            return Ok(None);
        }

        let uuid = &vm.spec.bios_uuid;
        ensure!(is_uuid(uuid), "its VSphereVM has the biosUUID {uuid:?}, which is none");
        self.spec.provider_id = format!("{PROVIDER_SCHEME}{uuid}");
        let addresses = vm.status.addresses.iter().map(|address| ("ExternalIP", address.clone()));
        self.status.addresses = (addresses.chain([("InternalDNS", vm.name_any())]))
            .map(|(type_, address)| MachineAddress { type_: type_.into(), address })
            .collect();
        (self.status.network, self.status.initialization.provisioned) =
            (vm.status.network, Some(true));
        // Not its `Ready`: a vCenter that does not respond says nothing of a machine that runs.
        if theirs.legacy().get(PROVISIONED.legacy).is_some_and(|it| !it.is_true()) {
            mirror(&mut self.status.conditions, theirs, PROVISIONED.legacy);
            return Ok(None);
        }
        Ok(Some(vm.status.host))
    }

    fn report_deletion(&mut self, vm: Result<Option<&VSphereVM>, &anyhow::Error>) {
        // Its own controller may not have seen the deletion yet.
        if let Ok(Some(vm)) =
            vm.map(|vm| vm.filter(|vm| !vm.status.conditions.legacy().is_true(READY)))
        {
            mirror(&mut self.status.conditions, &vm.status.conditions, READY);
        }
    }
}

/// Copies how far a VM has come, and as the legacy condition its own of this type.
fn mirror(machine: &mut Conditions, vm: &Conditions, legacy: &str) {
    let standard = vm.current.get(PROVISIONED.type_).cloned();
    machine.set(PROVISIONED.type_, standard.unwrap_or(Condition::new(None, "NotYetReported", "")));
    if let Some(legacy) = vm.legacy().get(legacy) {
        machine.set_legacy(PROVISIONED.legacy, legacy.clone());
    }
}

/// The zone of a name, unless that is empty.
pub(super) async fn zone(home: &Cluster, name: &str) -> Result<Option<Zone>> {
    if name.is_empty() {
        return Ok(None);
    }
    let zone = strict::require::<VSphereDeploymentZone>(home, name).await?;
    let domain = strict::require(home, &zone.spec.failure_domain).await?;
    Ok(Some((zone, domain)))
}

async fn ensure_vm(
    owner: &VSphereMachine,
    scope: &Scope<'_, VSphereMachine>,
    zone: Option<&Zone>,
) -> Result<VSphereVM> {
    let Scope { provider, machine, infrastructure, .. } = scope;
    let mut initial = capi::blank::<VSphereVM>(&capi::beside(owner, &owner.vm_name(machine)?));
    // A machine that has had a VM gets that one back or none, never a second in silence.
    let had = owner.spec.provider_id.strip_prefix(PROVIDER_SCHEME);
    initial.spec.bios_uuid = had.filter(|uuid| is_uuid(uuid)).unwrap_or_default().to_owned();
    let wanted = VSphereVMSpec {
        vm: placed(owner.spec.vm.clone(), infrastructure, zone),
        bootstrap_ref: Some(BootstrapRef { name: machine.spec.bootstrap.data_secret_name.clone() }),
        bios_uuid: String::new(),
    };

    let ensured = provider.home.ensure(&initial, |vm| {
        // The names of two Windows machines may shorten alike.
        capi::adopt(vm, owner, capi::cluster_key(machine))?;
        for label in [keys::CLUSTER_NAME, keys::CONTROL_PLANE] {
            if let Some(value) = machine.labels().get(label) {
                vm.labels_mut().insert(label.into(), value.clone());
            }
        }
        // Without it, no controller would ever look at the VSphereVM.
        vm.labels_mut().extend(provider.filter.clone().map(|it| (keys::WATCH_FILTER.into(), it)));
        let old = std::mem::replace(&mut vm.spec, wanted.clone());
        vm.spec.bios_uuid = old.bios_uuid;
        if wanted.vm.os.is_empty() && old.vm.os == "Linux" {
            vm.spec.vm.os = old.vm.os;
        }
        Ok(())
    });
    Ok(ensured.await?.into_inner())
}

/// The machine's spec, overridden by its zone and completed from its cluster.
fn placed(mut spec: CloneSpec, cluster: &VSphereCluster, zone: Option<&Zone>) -> CloneSpec {
    if let Some((zone, domain)) = zone {
        let (placement, topology) = (&zone.spec.placement_constraint, &domain.spec.topology);
        spec.server.clone_from(&zone.spec.server);
        spec.datacenter.clone_from(&topology.datacenter);
        prefer(&mut spec.folder, &placement.folder);
        prefer(&mut spec.resource_pool, &placement.resource_pool);
        prefer(&mut spec.datastore, &topology.datastore);
        let named = topology
            .networks
            .iter()
            .map(|name| NetworkConfiguration { network_name: name.clone(), ..Default::default() });
        let networks = Vec::from_iter(named.chain(topology.network_configurations.clone()));
        let devices = &mut spec.network.devices;
        devices.resize(devices.len().max(networks.len()), NetworkDevice::default());
        devices.iter_mut().zip(networks).for_each(|(device, network)| configure(device, network));
    }
    fill(&mut spec.server, &cluster.spec.server);
    fill(&mut spec.thumbprint, &cluster.spec.thumbprint);
    resources::canonicalise(&mut spec.resources);
    spec
}

fn configure(device: &mut NetworkDevice, network: NetworkConfiguration) {
    device.network_name = network.network_name;
    prefer(&mut device.dhcp4, &network.dhcp4);
    prefer(&mut device.dhcp6, &network.dhcp6);
    prefer(&mut device.nameservers, &network.nameservers);
    prefer(&mut device.search_domains, &network.search_domains);
    prefer(&mut device.dhcp4_overrides, &network.dhcp4_overrides);
    prefer(&mut device.dhcp6_overrides, &network.dhcp6_overrides);
    prefer(&mut device.addresses_from_pools, &network.addresses_from_pools);
}

/// Gives a field a value, unless that is unset.
fn prefer<T: Clone + Default + PartialEq>(field: &mut T, value: &T) {
    if *value != T::default() {
        field.clone_from(value);
    }
}

fn shortened(name: String) -> String {
    match name.get(..9).zip(name.get(name.len().saturating_sub(5)..)) {
        Some((head, tail)) => format!("{}-{tail}", head.strip_suffix('-').unwrap_or(head)),
        None => name,
    }
}

pub(crate) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_windows_name_is_shortened() {
        for (name, os, template, vm) in [
            ("workload-md-0-abcde", "Windows", "", "workload-abcde"),
            ("workloads-md-0-abcde", "Windows", "", "workloads-abcde"),
            ("fifteen-letters", "Windows", "", "fifteen-letters"),
            ("workload-md-0-abcde", "Linux", "", "workload-md-0-abcde"),
            ("workload-md-0-abcde", "Windows", "w-{{ .machine.name }}", "w-workloa-abcde"),
            ("workload-md-0-abcde", "Windows", "{{ trunc -5 .machine.name }}", "abcde"),
        ] {
            let (mut owner, mut machine) = (VSphereMachine::default(), Machine::default());
            (owner.spec.vm.os, owner.spec.naming.template) = (os.into(), template.into());
            machine.metadata.name = Some(name.into());
            assert_eq!(owner.vm_name(&machine).unwrap(), vm);
        }
    }
}
