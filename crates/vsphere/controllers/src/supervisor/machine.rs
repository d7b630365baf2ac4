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
use kube_manager::{ChildOptions, Manager};
use kube_manager_vsphere_api::{
    capi::Machine,
    common::{ObjectRef, PowerOffMode},
    conditions::{
        Conditions,
        Severity::{self, Error, Info, Warning},
    },
    keys,
    supervisor::{VSphereCluster, VSphereMachine, Volume},
    vm_operator::{self, Addresses, Interface, VirtualMachine, VirtualMachineStatus},
};
use serde_json::json;

use super::{API_PORT, Role, naming, network::NetworkProvider};
pub use crate::options::Options;
use crate::{
    Provider,
    capi::{self, blank},
    conditions::PROVISIONED,
    machine::{self, Mode, Scope, fill},
};

const ZONE: &str = "topology.kubernetes.io/zone";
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
    let vms =
        ChildOptions { unlabelled: true, adopt: true, ignore_health: true, prune: Some(false) };
    let controller = machine::controller::<VSphereMachine>(provider, options.workers)
        .children_with::<VirtualMachine>(&provider.watched, vms);
    manager.add(controller.run(machine::reconcile))
}

impl Mode for VSphereMachine {
    type Infrastructure = VSphereCluster;
    type Vm = VirtualMachine;
    const NEEDS_INFRASTRUCTURE: bool = false;

    fn conditions(&mut self) -> &mut Conditions {
        &mut self.status.conditions
    }

    fn vm_name(&self, machine: &Machine) -> Result<String> {
        naming::vm_name(&self.spec, &machine.name_any()).context("spec.namingStrategy.template")
    }

    fn has_failed(&mut self, _: Option<&VirtualMachine>) -> bool {
        self.status.failure.is_set()
    }

    async fn provision(&mut self, scope: &Scope<'_, Self>) -> Result<Option<String>> {
        self.spec.failure_domain =
            Some(scope.machine.spec.failure_domain.clone()).filter(|it| !it.is_empty());
        let (ensured, status) = (ensure_vm(self, scope).await, &mut self.status);
        let vm = ensured.inspect_err(|error| {
            fill(&mut status.vm_status, "pending");
            status.conditions.fail(PROVISIONED, "VMCreationFailed", Warning, format!("{error:#}"));
        })?;
        if let Some(Stage { word, reason, severity, message }) =
            vm.as_ref().map_or(Some(LOST), |vm| stage(&vm.status))
        {
            (status.vm_status, status.ready) = (word.into(), status.ready && vm.is_some());
            status.conditions.fail(PROVISIONED, reason, severity, message);
            return Ok(None);
        }
        let Some(VirtualMachine { status: vm, .. }) = vm else { return Ok(None) };
        (status.vm_status, status.vm_ip) = ("ready".into(), address(&vm).to_owned());
        self.spec.provider_id = Some(format!("vsphere://{}", vm.bios_uuid));
        (status.vm_id, status.ready) = (Some(vm.bios_uuid), true);
        Ok(Some(vm.host))
    }

    fn report_deletion(&mut self, vm: Result<Option<&VirtualMachine>, &anyhow::Error>) {
        let word = match vm {
            Ok(Some(_)) => "deleting",
            Ok(None) => "notfound",
            Err(_) => "error",
        };
        self.status.vm_status = word.into();
    }
}

/// Why a machine is not ready.
struct Stage<'a> {
    word: &'static str,
    reason: &'a str,
    severity: Severity,
    message: &'a str,
}

const LOST: Stage<'static> = Stage {
    word: "notfound",
    reason: "NotFoundByBIOSUUID",
    severity: Error,
    message: "its VirtualMachine is gone; restore that, or delete the Machine",
};

fn stage(vm: &VirtualMachineStatus) -> Option<Stage<'_>> {
    let unmet = |type_| vm.conditions.get(type_).filter(|it| it.status == "False");
    let (word, reason) = if !vm.conditions.is_true("VirtualMachineCreated") {
        if let Some(unmet) = PREREQUISITES.into_iter().find_map(unmet) {
            let (reason, message) = (&unmet.reason, &unmet.message);
            return Some(Stage { word: "pending", reason, severity: Error, message });
        }
        ("pending", "VMProvisionStarted")
    } else if vm.power_state != POWERED_ON {
        ("created", "PoweringOn")
    } else if address(vm).is_empty() {
        ("poweredon", "WaitingForNetworkAddress")
    } else if vm.bios_uuid.is_empty() {
        ("poweredon", "WaitingForBIOSUUID")
    } else {
        return None;
    };
    Some(Stage { word, reason, severity: Info, message: "" })
}

fn address(vm: &VirtualMachineStatus) -> &str {
    let Addresses { primary_ip4, primary_ip6 } = &vm.network;
    if primary_ip4.is_empty() { primary_ip6 } else { primary_ip4 }
}

/// Gives none if the machine has had one and lost it: a second would pass for the same node.
async fn ensure_vm(
    owner: &VSphereMachine,
    scope: &Scope<'_, VSphereMachine>,
) -> Result<Option<VirtualMachine>> {
    let Scope { provider: Provider { home, network, .. }, machine, infrastructure, .. } = scope;
    ensure!(!machine.spec.version.is_empty(), "Machine {} has no spec.version", machine.name_any());
    // The one that it has stays its own, whatever the naming template says by now.
    let name = scope.vm.as_ref().map_or_else(|| owner.vm_name(machine), |vm| Ok(vm.name_any()))?;
    let key = capi::beside(owner, &name);
    let found = home.get::<VirtualMachine>(key.clone()).await?;
    let has_had_one = owner.spec.provider_id.as_ref().is_some_and(|id| !id.is_empty());
    if found.is_none() && has_had_one {
        return Ok(None);
    }
    ensure!(
        found.as_ref().is_none_or(|vm| scope.vm.is_some() || machine::is_of_cluster(vm, machine)),
        "VirtualMachine {key} was not made for this machine, and is left alone; to adopt it, give \
         it the Machine's label {}",
        keys::CLUSTER_NAME
    );
    let network = network.network(home, infrastructure).await?;
    for volume in &owner.spec.volumes {
        create_claim(owner, volume, scope).await?;
    }
    let written = scope.cx.edit_child(blank::<VirtualMachine>(&key), |vm| {
        ensure!(vm.uid().is_some() || !has_had_one, "it has just been deleted");
        mutate(vm, owner, scope, network.as_ref())
    });
    Ok(Some(written.await?.into_inner()))
}

fn mutate(
    vm: &mut VirtualMachine,
    owner: &VSphereMachine,
    scope: &Scope<'_, VSphereMachine>,
    network: Option<&ObjectRef>,
) -> Result<()> {
    let (wanted, cluster) = (&owner.spec, &scope.cluster);
    let (role, tag) = if capi::is_control_plane(&scope.machine) {
        (Role::ControlPlane, "CtrlVmVmAATag")
    } else {
        (Role::Worker, "WorkerVmVmAATag")
    };
    vm.labels_mut().extend(role.labels(cluster));
    vm.labels_mut().insert(keys::CLUSTER_NAME.into(), cluster.name_any());
    vm.labels_mut().extend(wanted.failure_domain.clone().map(|zone| (ZONE.into(), zone)));
    vm.annotations_mut().insert("vsphere-tag".into(), tag.into());
    vm.annotations_mut().insert("vsphere-cluster-module-group".into(), role.module_group(cluster));

    // vm-operator resolves or migrates these, and refuses to have them changed back.
    let spec = &mut vm.spec;
    fill(&mut spec.image_name, &wanted.image_name);
    fill(&mut spec.class_name, &wanted.class_name);
    fill(&mut spec.storage_class, &wanted.storage_class);
    fill(
        &mut spec.reserved.resource_policy_name,
        &scope.infrastructure.status.resource_policy_name,
    );
    if spec.min_hardware_version == 0 && !wanted.min_hardware_version.is_empty() {
        spec.min_hardware_version = hardware_version(&wanted.min_hardware_version)?;
    }

    let power_off_mode = match wanted.power_off_mode {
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
        && cluster.status.control_plane_ready
        && scope.provider.network != NetworkProvider::NsxVpc
    {
        spec.readiness_probe.tcp_socket.get_or_insert_default().port = IntOrString::Int(API_PORT);
    }

    let interfaces = &mut spec.network.interfaces;
    if let Some(network) = network
        && !interfaces
            .iter()
            .any(|it| it.network.kind == network.kind && it.network.name == network.name)
    {
        interfaces
            .push(Interface { name: format!("eth{}", interfaces.len()), network: network.clone() });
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
    if let Some(zone) = owner.spec.failure_domain.as_ref().filter(|_| has_choice) {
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
