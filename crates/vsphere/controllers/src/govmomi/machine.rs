//! Gives each VSphereMachine a VSphereVM, and reports on it.

use anyhow::{Context as _, Result, ensure};
use kube::ResourceExt;
use kube_manager::{Cluster, Key, Manager};
use kube_manager_vsphere_api::{
    capi::Machine,
    common::{MachineAddress, ObjectRef},
    conditions::Severity::Info,
    govmomi::{
        CloneSpec, NetworkDevice, VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain,
        VSphereMachine, VSphereVM, VSphereVMSpec,
    },
    keys,
};

use crate::{
    Provider, capi,
    machine::{self, Mode, PROVISIONED, Site},
    options::options,
    strict,
};

const PROVIDER_SCHEME: &str = "vsphere://";
/// The longest name that Windows takes for a computer.
pub(crate) const WINDOWS_NAME: usize = 15;

type Zone = (VSphereDeploymentZone, VSphereFailureDomain);

options! {
    /// How many machines are reconciled at once.
    workers
}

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
        Ok(vm_name(&machine.name_any(), &self.spec.vm.os))
    }

    fn has_failed(&mut self, vm: Option<&VSphereVM>) -> bool {
        let status = &mut self.status;
        if let Some(vm) =
            vm.filter(|_| status.failure_reason.is_none() && status.failure_message.is_none())
        {
            status.failure_reason.clone_from(&vm.status.failure_reason);
            status.failure_message.clone_from(&vm.status.failure_message);
        }
        status.failure_reason.is_some() || status.failure_message.is_some()
    }

    async fn provision(&mut self, site: &Site<'_, Self>) -> Result<Option<String>> {
        let vm = match (zone(&site.provider.home, &site.machine).await?, &site.vm) {
            (Ok(zone), _) => ensure_vm(self, site, zone.as_ref()).await?,
            (Err(_), Some(vm)) if self.spec.provider_id.is_some() => vm.clone(),
            // Made without it, the VSphereVM would be in the wrong place for good.
            (Err(missing), _) => {
                self.status.conditions.fail(PROVISIONED, "WaitingForDeploymentZone", Info, missing);
                return Ok(None);
            }
        };
        self.status.ready &= vm.status.ready;
        if !vm.status.ready {
            self.status.conditions.mirror(PROVISIONED, &vm.status.conditions);
            return Ok(None);
        }

        let uuid = &vm.spec.bios_uuid;
        ensure!(
            is_uuid(uuid),
            "VSphereVM {} has the biosUUID {uuid:?}, which is none",
            Key::of(&vm)
        );
        self.spec.provider_id = Some(format!("{PROVIDER_SCHEME}{uuid}"));
        let addresses = vm.status.addresses.iter().map(|address| ("ExternalIP", address.clone()));
        self.status.addresses = (addresses.chain([("InternalDNS", vm.name_any())]))
            .map(|(type_, address)| MachineAddress { type_: type_.into(), address })
            .collect();
        (self.status.network, self.status.ready) = (vm.status.network, true);
        // Not its `Ready`: a vCenter that does not answer says nothing of a machine that runs.
        if let Some(trouble) = vm.status.conditions.get(PROVISIONED).filter(|it| !it.is_true()) {
            self.status.conditions.set(PROVISIONED, trouble);
            return Ok(None);
        }
        Ok(Some(vm.status.host))
    }

    fn retire(&mut self, vm: Result<Option<&VSphereVM>, &anyhow::Error>) {
        // Its own controller may not have seen the deletion yet.
        if let Ok(Some(vm)) = vm.map(|vm| vm.filter(|vm| !vm.status.conditions.is_true("Ready"))) {
            self.status.conditions.mirror(PROVISIONED, &vm.status.conditions);
        }
    }
}

/// The Machine's zone, if it names one. The inner error says what does not exist, or is not understood.
async fn zone(home: &Cluster, machine: &Machine) -> Result<Result<Option<Zone>, String>> {
    let name = &machine.spec.failure_domain;
    if name.is_empty() {
        return Ok(Ok(None));
    }
    let found = async {
        let zone = strict::get::<VSphereDeploymentZone>(home, Key::named(name)).await?;
        let zone = zone.with_context(|| format!("VSphereDeploymentZone {name} does not exist"))?;
        let domain = match zone.spec.failure_domain.as_str() {
            "" => None,
            domain => strict::get(home, Key::named(domain)).await?,
        };
        let missing = format!("VSphereFailureDomain {:?} does not exist", zone.spec.failure_domain);
        anyhow::Ok(Some((zone, domain.context(missing)?)))
    };
    match found.await {
        Err(error) if error.is::<kube_manager::Error>() => Err(error),
        found => Ok(found.map_err(|error| error.to_string())),
    }
}

async fn ensure_vm(
    owner: &VSphereMachine,
    site: &Site<'_, VSphereMachine>,
    zone: Option<&Zone>,
) -> Result<VSphereVM> {
    let Site { provider, machine, infrastructure, .. } = site;
    let mut initial = VSphereVM::default();
    (initial.metadata.namespace, initial.metadata.name) =
        (owner.namespace(), Some(owner.vm_name(machine)?));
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
        power_off_mode: owner.spec.power_off_mode,
        guest_soft_power_off_timeout: owner.spec.guest_soft_power_off_timeout.clone(),
    };

    let ensured = provider.home.ensure(&initial, |vm| {
        let rival = capi::owners::<VSphereMachine>(vm).into_iter().find(|it| *it != Key::of(owner));
        if let Some(rival) = rival {
            anyhow::bail!(
                "it belongs to VSphereMachine {rival}, whose Machine's name shortens alike"
            );
        }
        capi::add_owner(vm, owner)?;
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

/// The machine's wishes, overridden by its zone and completed from its cluster.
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
    for (field, inherited) in
        [(&mut spec.server, &cluster.spec.server), (&mut spec.thumbprint, &cluster.spec.thumbprint)]
    {
        if field.is_empty() {
            field.clone_from(inherited);
        }
    }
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
