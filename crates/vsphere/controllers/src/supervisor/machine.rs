//! Gives each VSphereMachine a VirtualMachine, and reports on it.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::{
    api::core::v1::{
        PersistentVolumeClaim, PersistentVolumeClaimSpec, SecretKeySelector,
        VolumeResourceRequirements,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::ResourceExt;
use kube_manager::{Manager, NotReady, Owned};
use kube_manager_vsphere_api::{
    capi::{Machine, MachineDeployment},
    common::{MachineAddress, PowerOffMode},
    conditions::{
        Condition,
        Severity::{self, Error, Info, Warning},
    },
    keys,
    supervisor::{InterfaceStatus, VSphereCluster, VSphereMachine, Volume},
    vm_operator::{
        self, Addresses, Interface, VirtualMachine, VirtualMachineGroup, VirtualMachineStatus,
    },
};
use serde_json::json;

use super::{API_PORT, Role, ZONE, group};
pub use crate::options::Options;
use crate::{
    Provider,
    capi::{self, blank},
    conditions::{PROVISIONED, Reporting},
    machine::{self, Mode, Scope, fill},
    naming,
    provider::NetworkProvider,
};

const POWERED_ON: &str = "PoweredOn";
const PREREQUISITES: [&str; 7] = [
    "VirtualMachineClassReady",
    "VirtualMachineImageReady",
    "VirtualMachineConditionVMSetResourcePolicyReady",
    "VirtualMachineBootstrapReady",
    "VirtualMachineStorageReady",
    "VirtualMachineNetworkReady",
    "VirtualMachineConditionPlacementReady",
];

/// Mounts the controller `vspheremachine`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let mut controller = machine::controller::<VSphereMachine>(provider, options.workers)
        .may::<PersistentVolumeClaim>(&provider.home, &["get", "create"]);
    if provider.auto_placement {
        let groups = provider.watched_of::<VirtualMachineGroup>();
        controller = controller
            .refers_to::<VirtualMachineGroup, _>(&groups, capi::cluster_keys)
            .reads::<MachineDeployment>(&provider.watched);
    }
    manager.add(controller.run(machine::reconcile))
}

impl Mode for VSphereMachine {
    type Infrastructure = VSphereCluster;
    type Vm = VirtualMachine;
    const NEEDS_INFRASTRUCTURE: bool = false;

    fn vm_name(&self, machine: &Machine) -> Result<String> {
        naming::vm_name(&self.spec.naming, &machine.name_any())
    }

    async fn provision(&mut self, scope: &Scope<'_, Self>) -> Result<Option<String>> {
        let (ensured, status) = (ensure_vm(self, scope).await, &mut self.status);
        let vm = ensured.inspect_err(|error| {
            fill(&mut status.phase, "Pending");
            let (conditions, message) = (&mut status.conditions, format!("{error:#}"));
            match NotReady::of(error) {
                Some(_) => conditions
                    .set(PROVISIONED.type_, Condition::new(false, group::AWAITED, &message)),
                None => conditions.fail(PROVISIONED, "VMCreationFailed", Warning, message),
            }
        })?;
        if let Some(Stage { phase, reason, severity, message }) =
            vm.as_ref().map_or(Some(LOST), |vm| stage(&vm.status))
        {
            status.phase = phase.into();
            status.conditions.fail(PROVISIONED, reason, severity, message);
            return Ok(None);
        }
        let Some(VirtualMachine { status: mut vm, .. }) = vm else { return Ok(None) };
        self.spec.provider_id = format!("vsphere://{}", vm.bios_uuid);
        status.addresses =
            vec![MachineAddress { type_: "InternalIP".into(), address: address(&vm).into() }];
        (status.phase, status.initialization.provisioned) = ("Ready".into(), Some(true));
        (status.bios_uuid, status.failure_domain) = (vm.bios_uuid, vm.zone);
        status.network.interfaces =
            vm.network.interfaces.into_iter().filter_map(reported).take(100).collect();
        fill(&mut vm.node_name, &vm.host);
        Ok(Some(vm.node_name))
    }

    fn report_deletion(&mut self, vm: Result<Option<&VirtualMachine>, &anyhow::Error>) {
        let phase = match vm {
            Ok(Some(_)) => "Deleting",
            Ok(None) => "NotFound",
            Err(_) => "Error",
        };
        self.status.phase = phase.into();
    }
}

/// With its switches spelt out, and within the limits of a machine's status.
fn reported(mut interface: InterfaceStatus) -> Option<InterfaceStatus> {
    if let Some(dns) = &mut interface.dns {
        dns.dhcp.get_or_insert(false);
    }
    if let Some(dhcp) = &mut interface.ip.dhcp {
        dhcp.ip4.enabled.get_or_insert(false);
        dhcp.ip6.enabled.get_or_insert(false);
    }
    interface.ip.addresses.truncate(10);
    Some(interface).filter(|it| *it != InterfaceStatus::default())
}

/// Why a machine is not ready.
struct Stage<'a> {
    phase: &'static str,
    reason: &'a str,
    severity: Severity,
    message: &'a str,
}

const LOST: Stage<'static> = Stage {
    phase: "NotFound",
    reason: "NotFoundByBIOSUUID",
    severity: Error,
    message: "its VirtualMachine is gone; restore that, or delete the Machine",
};

fn stage(vm: &VirtualMachineStatus) -> Option<Stage<'_>> {
    let unmet = |type_| vm.conditions.get(type_).filter(|it| it.status == "False");
    let (phase, reason) = if !vm.conditions.is_true("VirtualMachineCreated") {
        if let Some(unmet) = PREREQUISITES.into_iter().find_map(unmet) {
            let (reason, message) =
                (if unmet.reason.is_empty() { "NotReady" } else { &unmet.reason }, unmet.message());
            return Some(Stage { phase: "Pending", reason, severity: Error, message });
        }
        ("Pending", "VMProvisionStarted")
    } else if vm.power_state != POWERED_ON {
        ("Created", "PoweringOn")
    } else if address(vm).is_empty() {
        ("PoweredOn", "WaitingForNetworkAddress")
    } else if vm.bios_uuid.is_empty() {
        ("PoweredOn", "WaitingForBIOSUUID")
    } else {
        return None;
    };
    Some(Stage { phase, reason, severity: Info, message: "" })
}

fn address(vm: &VirtualMachineStatus) -> &str {
    let Addresses { primary_ip4, primary_ip6, .. } = &vm.network;
    if primary_ip4.is_empty() { primary_ip6 } else { primary_ip4 }
}

/// Gives none if the machine has had one and lost it: a second would pass for the same node.
async fn ensure_vm(
    owner: &VSphereMachine,
    scope: &Scope<'_, VSphereMachine>,
) -> Result<Option<VirtualMachine>> {
    let Scope { provider, machine, infrastructure, .. } = scope;
    let home = provider.home_of::<VirtualMachine>();
    ensure!(!machine.spec.version.is_empty(), "Machine {} has no spec.version", machine.name_any());
    // The one that it has stays its own, whatever the naming template says by now.
    let name = scope.vm.as_ref().map_or_else(|| owner.vm_name(machine), |vm| Ok(vm.name_any()))?;
    let key = capi::beside(owner, &name);
    let found = home.get::<VirtualMachine>(key.clone()).await?;
    let has_had_one = !owner.spec.provider_id.is_empty();
    if found.is_none() && has_had_one {
        return Ok(None);
    }
    ensure!(
        found.as_ref().is_none_or(|vm| scope.vm.is_some() || machine::is_of_cluster(vm, machine)),
        "VirtualMachine {key} was not made for this machine, and is left alone; to adopt it, give \
         it the Machine's label {}",
        keys::CLUSTER_NAME
    );
    let placement = group::placement(provider, machine, &name, found.is_some()).await?;
    let interfaces = provider.network.interfaces(&provider.home, infrastructure, owner).await?;
    for volume in &owner.spec.volumes {
        create_claim(owner, volume, scope).await?;
    }
    let initial = blank::<VirtualMachine>(&key);
    let written = home.ensure(&initial, |vm| {
        ensure!(vm.uid().is_some() || !has_had_one, "it has just been deleted");
        vm.set_controller(owner)?;
        placement.iter().for_each(|it| it.apply(vm));
        mutate(vm, owner, scope, &interfaces)
    });
    Ok(Some(written.await?.into_inner()))
}

fn mutate(
    vm: &mut VirtualMachine,
    owner: &VSphereMachine,
    scope: &Scope<'_, VSphereMachine>,
    interfaces: &[Interface],
) -> Result<()> {
    let (wanted, cluster) = (&owner.spec, &scope.cluster);
    let (role, tag) = if capi::is_control_plane(&scope.machine) {
        (Role::ControlPlane, "CtrlVmVmAATag")
    } else {
        (Role::Worker, "WorkerVmVmAATag")
    };
    vm.labels_mut().extend(role.labels(cluster));
    vm.labels_mut().insert(keys::CLUSTER_NAME.into(), cluster.name_any());
    if role == Role::Worker {
        let deployment = scope.machine.labels().get(keys::DEPLOYMENT_NAME).cloned();
        vm.labels_mut().insert(keys::DEPLOYMENT_NAME.into(), deployment.unwrap_or_default());
    }
    if !scope.machine.spec.failure_domain.is_empty() {
        vm.labels_mut().insert(ZONE.into(), scope.machine.spec.failure_domain.clone());
    }
    vm.annotations_mut().insert("vsphere-tag".into(), tag.into());
    vm.annotations_mut().insert("vsphere-cluster-module-group".into(), role.module_group(cluster));

    // vm-operator resolves or migrates these, and refuses to have them changed back.
    let spec = &mut vm.spec;
    fill(&mut spec.image_name, &wanted.image_name);
    fill(&mut spec.class_name, &wanted.class_name);
    fill(&mut spec.storage_class, &wanted.storage_class);
    fill(&mut spec.reserved.resource_policy_name, &cluster.name_any());
    if spec.min_hardware_version == 0 && !wanted.min_hardware_version.is_empty() {
        spec.min_hardware_version = hardware_version(&wanted.min_hardware_version)?;
    }

    let power_off_mode = match wanted.power_off_mode.unwrap_or_default() {
        PowerOffMode::Soft => "Soft",
        PowerOffMode::TrySoft => "TrySoft",
        _ => "Hard",
    };
    (spec.power_state, spec.power_off_mode) = (POWERED_ON.into(), power_off_mode.into());
    let name = capi::bootstrap_secret(&scope.machine.spec.bootstrap.data_secret_name)?.into();
    spec.bootstrap.cloud_init.raw_cloud_config =
        SecretKeySelector { name, key: "user-data".into(), optional: None };
    // The first machine must be reachable through the load balancer before it can be ready.
    if role == Role::ControlPlane
        && cluster.status.initialization.control_plane_initialized
        && scope.provider.network != NetworkProvider::NsxVpc
    {
        spec.readiness_probe.tcp_socket.get_or_insert_default().port = IntOrString::Int(API_PORT);
    }

    // An interface that it has stays on its network, also once another is the namespace's default.
    let has = &mut spec.network.interfaces;
    for mut interface in interfaces.iter().cloned() {
        if scope.provider.network == NetworkProvider::Nsx {
            let is_it = |it: &&Interface| {
                (&it.network.kind, &it.network.name)
                    == (&interface.network.kind, &interface.network.name)
            };
            interface.name =
                has.iter().find(is_it).map_or(format!("eth{}", has.len()), |it| it.name.clone());
        }
        if !has.iter().any(|it| it.name == interface.name) {
            has.push(interface);
        }
    }
    for name in wanted.volumes.iter().map(|volume| claim_name(owner, volume)) {
        let mut volume = vm_operator::Volume { name: name.clone(), ..Default::default() };
        volume.persistent_volume_claim.claim_name.clone_from(&name);
        let mut names =
            spec.volumes.iter().map(|it| [&it.name, &it.persistent_volume_claim.claim_name]);
        if !names.any(|it| it.contains(&&name)) {
            spec.volumes.push(volume);
        }
    }
    Ok(())
}

fn hardware_version(text: &str) -> Result<i32> {
    let number = text.trim().to_lowercase().trim_start_matches("vmx-").parse::<u8>();
    number
        .ok()
        .map(i32::from)
        .with_context(|| format!("spec.minHardwareVersion is {text:?}, not like vmx-17"))
}

fn claim_name(owner: &VSphereMachine, volume: &Volume) -> String {
    format!("{}-{}", owner.name_any(), volume.name)
}

async fn create_claim(
    owner: &VSphereMachine,
    volume: &Volume,
    scope: &Scope<'_, VSphereMachine>,
) -> Result<()> {
    let key = capi::beside(owner, &claim_name(owner, volume));
    let mut claim = blank::<PersistentVolumeClaim>(&key);
    let has_choice = scope.infrastructure.status.failure_domains.len() > 1;
    if let Some(zone) =
        Some(&scope.machine.spec.failure_domain).filter(|it| has_choice && !it.is_empty())
    {
        let topology = json!([{ZONE: zone}]).to_string();
        claim.annotations_mut().insert("csi.vsphere.volume-requested-topology".into(), topology);
    }
    let (classes, requests) =
        ([&volume.storage_class, &owner.spec.storage_class], Some(volume.capacity.clone()));
    claim.spec = Some(PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".into()]),
        resources: Some(VolumeResourceRequirements { requests, limits: None }),
        storage_class_name: classes.into_iter().find(|it| !it.is_empty()).cloned(),
        ..Default::default()
    });
    capi::add_owner(&mut claim, owner)?;
    let owners = capi::owners::<VSphereMachine>(&*scope.provider.home.create_once(&claim).await?);
    // Machine `a` with volume `b-c`, and machine `a-b` with volume `c`.
    match owners.iter().find(|it| it.name() != owner.name_any()) {
        Some(rival) => bail!("PersistentVolumeClaim {key} belongs to VSphereMachine {rival}"),
        None => Ok(()),
    }
}
