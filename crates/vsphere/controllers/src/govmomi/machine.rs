//! Gives each VSphereMachine a VSphereVM, and reports on it.

use anyhow::{Result, ensure};
use kube::ResourceExt;
use kube_manager::{Cluster, Manager};
use kube_manager_vsphere_api::{
    capi::Machine,
    common::{MachineAddress, ObjectRef},
    conditions::{
        Conditions,
        Severity::{Info, Warning},
    },
    govmomi::{
        CloneSpec, NetworkDevice, VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain,
        VSphereMachine, VSphereVM, VSphereVMSpec,
    },
    keys,
};

pub use crate::options::Options;
use crate::{
    Provider, capi,
    conditions::{FailOn, PROVISIONED},
    machine::{self, Mode, Scope, fill},
    strict,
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

    fn conditions(&mut self) -> &mut Conditions {
        &mut self.status.conditions
    }

    fn vm_name(&self, machine: &Machine) -> Result<String> {
        Ok(vm_name(&machine.name_any(), &self.spec.vm.os))
    }

    fn has_failed(&mut self, vm: Option<&VSphereVM>) -> bool {
        if let Some(vm) = vm.filter(|_| !self.status.failure.is_set()) {
            self.status.failure.clone_from(&vm.status.failure);
        }
        self.status.failure.is_set()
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
            (Err(_), Some(vm)) if self.spec.provider_id.is_some() => vm.clone(),
            // Made without it, the VSphereVM would be in the wrong place for good.
            (Err(missing), _) => {
                let why = missing.to_string();
                self.status.conditions.fail(PROVISIONED, "WaitingForDeploymentZone", Info, why);
                return Ok(None);
            }
        };
        self.status.ready &= vm.status.ready;
        if !vm.status.ready {
            self.status.conditions.mirror(PROVISIONED, &vm.status.conditions);
            return Ok(None);
        }

        let uuid = &vm.spec.bios_uuid;
        ensure!(is_uuid(uuid), "its VSphereVM has the biosUUID {uuid:?}, which is none");
        self.spec.provider_id = Some(format!("{PROVIDER_SCHEME}{uuid}"));
        let addresses = vm.status.addresses.iter().map(|address| ("ExternalIP", address.clone()));
        self.status.addresses = (addresses.chain([("InternalDNS", vm.name_any())]))
            .map(|(type_, address)| MachineAddress { type_: type_.into(), address })
            .collect();
        (self.status.network, self.status.ready) = (vm.status.network, true);
        // Not its `Ready`: a vCenter that does not respond says nothing of a machine that runs.
        if let Some(trouble) = vm.status.conditions.get(PROVISIONED).filter(|it| !it.is_true()) {
            self.status.conditions.set(PROVISIONED, trouble);
            return Ok(None);
        }
        Ok(Some(vm.status.host))
    }

    fn report_deletion(&mut self, vm: Result<Option<&VSphereVM>, &anyhow::Error>) {
        // Its own controller may not have seen the deletion yet.
        if let Ok(Some(vm)) = vm.map(|vm| vm.filter(|vm| !vm.status.conditions.is_true("Ready"))) {
            self.status.conditions.mirror(PROVISIONED, &vm.status.conditions);
        }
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
    let had = owner.spec.provider_id.as_deref().and_then(|id| id.strip_prefix(PROVIDER_SCHEME));
    initial.spec.bios_uuid = had.filter(|uuid| is_uuid(uuid)).unwrap_or_default().to_owned();
    let wanted = VSphereVMSpec {
        vm: placed(owner.spec.vm.clone(), infrastructure, zone),
        bootstrap_ref: Some(ObjectRef {
            api_version: "v1".into(),
            kind: "Secret".into(),
            namespace: machine.namespace().unwrap_or_default(),
            name: machine.spec.bootstrap.data_secret_name.clone(),
            ..Default::default()
        }),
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
    let prefer = |field: &mut String, value: &String| {
        if !value.is_empty() {
            field.clone_from(value);
        }
    };
    if let Some((zone, domain)) = zone {
        let (placement, topology) = (&zone.spec.placement_constraint, &domain.spec.topology);
        spec.server.clone_from(&zone.spec.server);
        spec.datacenter.clone_from(&topology.datacenter);
        prefer(&mut spec.folder, &placement.folder);
        prefer(&mut spec.resource_pool, &placement.resource_pool);
        prefer(&mut spec.datastore, &topology.datastore);
        let devices = &mut spec.network.devices;
        devices.resize(devices.len().max(topology.networks.len()), NetworkDevice::default());
        for (device, network) in devices.iter_mut().zip(&topology.networks) {
            device.network_name.clone_from(network);
        }
    }
    fill(&mut spec.server, &cluster.spec.server);
    fill(&mut spec.thumbprint, &cluster.spec.thumbprint);
    spec
}

fn vm_name(machine: &str, os: &str) -> String {
    let ends = machine.get(..9).zip(machine.get(machine.len().saturating_sub(5)..));
    match ends.filter(|_| os == "Windows" && machine.len() > WINDOWS_NAME) {
        Some((head, tail)) => format!("{}-{tail}", head.strip_suffix('-').unwrap_or(head)),
        None => machine.to_owned(),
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
        for (machine, os, vm) in [
            ("workload-md-0-abcde", "Windows", "workload-abcde"),
            ("workloads-md-0-abcde", "Windows", "workloads-abcde"),
            ("fifteen-letters", "Windows", "fifteen-letters"),
            ("workload-md-0-abcde", "Linux", "workload-md-0-abcde"),
        ] {
            assert_eq!(vm_name(machine, os), vm);
        }
    }
}
