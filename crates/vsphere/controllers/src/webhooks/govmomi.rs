//! The hooks of govmomi mode.

use ipnet::IpNet;
use kube::ResourceExt;
use kube_manager::Webhook;
use kube_manager_vsphere_api::{
    common::PowerOffMode,
    govmomi::{
        CloneSpec, DomainType, VSphereClusterTemplate, VSphereDeploymentZone, VSphereFailureDomain,
        VSphereMachine, VSphereMachineTemplate, VSphereVM,
    },
};

use super::review::{Review, TEMPLATE_SPEC, defaulting, defaulting_power_off, validating};
use crate::{govmomi::machine::WINDOWS_NAME, machine::fill, resources};

const TIMEOUT: &str = "guestSoftPowerOffTimeoutSeconds";
/// What may change in the spec of both a machine and its VM.
const ADJUSTABLE: [&str; 3] = ["powerOffMode", TIMEOUT, "network.devices"];

pub(super) fn hooks() -> Vec<Webhook> {
    vec![
        defaulting(|machine: &mut VSphereMachine| fill(&mut machine.spec.vm.datacenter, "*")),
        defaulting(|vm: &mut VSphereVM| fill(&mut vm.spec.vm.os, "Linux")),
        defaulting(|zone: &mut VSphereDeploymentZone| {
            _ = zone.spec.control_plane.get_or_insert(true)
        }),
        defaulting_power_off(|it: &mut VSphereMachineTemplate| {
            &mut it.spec.template.spec.vm.power_off_mode
        }),
        validating(machine),
        validating(vm),
        validating(machine_template),
        validating(cluster_template),
        validating(failure_domain),
    ]
}

fn machine(review: &mut Review, new: &VSphereMachine, old: Option<&VSphereMachine>) {
    let spec = &new.spec;
    addresses(review, &spec.vm);
    timeout(review, &spec.vm);
    if let Some(old) = old {
        let [old, new] = [&old.spec, spec].map(|it| canonical(it, |it| &mut it.vm));
        return review.freeze(&old, &new, &[&ADJUSTABLE[..], &["providerID"]].concat());
    }
    pci(review, &spec.vm);
}

fn vm(review: &mut Review, new: &VSphereVM, old: Option<&VSphereVM>) {
    let spec = &new.spec;
    timeout(review, &spec.vm);
    if let Some(VSphereVM { spec: old, .. }) = old {
        let mut free = [&ADJUSTABLE[..], &["bootstrapRef", "thumbprint"]].concat();
        free.extend(old.vm.os.is_empty().then_some("os"));
        free.extend(old.bios_uuid.is_empty().then_some("biosUUID"));
        let [old, new] = [old, spec].map(|it| canonical(it, |it| &mut it.vm));
        return review.freeze(&old, &new, &free);
    }
    addresses(review, &spec.vm);
    let fits = spec.vm.os != "Windows" || new.name_any().len() <= WINDOWS_NAME;
    review.require_at(fits, "metadata.name", "a Windows VM's name has at most 15 characters");
}

fn machine_template(
    review: &mut Review,
    new: &VSphereMachineTemplate,
    old: Option<&VSphereMachineTemplate>,
) {
    let spec = &new.spec.template.spec;
    review.spec = TEMPLATE_SPEC;
    review.naming(&spec.naming);
    if let Some(old) = old {
        if !review.is_topology_dry_run {
            let [old, new] =
                [&old.spec.template.spec, spec].map(|it| canonical(it, |it| &mut it.vm));
            review.freeze(&old, &new, &[]);
        }
        return;
    }
    timeout(review, &spec.vm);
    pci(review, &spec.vm);
    let shared = "all machines of a template would share it";
    review.require(spec.provider_id.is_empty(), "providerID", shared);
    for (at, device) in spec.vm.network.devices.iter().enumerate() {
        let field = format!("network.devices[{at}].ipAddrs");
        review.require(device.ip_addrs.is_empty(), &field, shared);
    }
    let version = &spec.vm.hardware_version;
    let digits = version.strip_prefix("vmx-").map(str::as_bytes);
    let is_version = matches!(digits, Some([b'1'..=b'9'] | [b'1'..=b'9', b'0'..=b'9']));
    review.require(version.is_empty() || is_version, "hardwareVersion", "expected vmx-1 to vmx-99");
}

fn cluster_template(
    review: &mut Review,
    new: &VSphereClusterTemplate,
    old: Option<&VSphereClusterTemplate>,
) {
    review.spec = TEMPLATE_SPEC;
    if let Some(old) = old {
        review.freeze(&old.spec.template.spec, &new.spec.template.spec, &[]);
    }
}

fn failure_domain(
    review: &mut Review,
    new: &VSphereFailureDomain,
    old: Option<&VSphereFailureDomain>,
) {
    use DomainType::{ComputeCluster, HostGroup};
    if let Some(old) = old {
        return review.freeze(&old.spec, &new.spec, &[]);
    }
    let (region, zone, topology) = (new.spec.region.type_, new.spec.zone.type_, &new.spec.topology);
    let has_hosts = topology.hosts.is_some();
    review.require(region != HostGroup, "region.type", "a region cannot be a HostGroup");
    review.require(zone != HostGroup || has_hosts, "topology.hosts", "a HostGroup zone needs it");
    let needs_cluster = has_hosts || [region, zone].contains(&ComputeCluster);
    review.require(
        !needs_cluster || !topology.compute_cluster.is_empty(),
        "topology.computeCluster",
        "hosts and the type ComputeCluster need it",
    );
    let configurations = &topology.network_configurations;
    let is_alone = topology.networks.is_empty() || configurations.is_empty();
    review.require(is_alone, "topology.networks", "it cannot stand beside networkConfigurations");
    for (at, configuration) in configurations.iter().enumerate() {
        let field = format!("topology.networkConfigurations[{at}].networkName");
        review.require(!configuration.network_name.is_empty(), &field, "it is required");
    }
}

fn addresses(review: &mut Review, spec: &CloneSpec) {
    let expected = "expected an address and a prefix, as in 192.0.2.7/24";
    for (device_at, device) in spec.network.devices.iter().enumerate() {
        for (at, address) in device.ip_addrs.iter().enumerate() {
            let field = format!("network.devices[{device_at}].ipAddrs[{at}]");
            review.require(address.parse::<IpNet>().is_ok(), &field, expected);
        }
    }
}

fn timeout(review: &mut Review, spec: &CloneSpec) {
    let (seconds, mode) = (spec.guest_soft_power_off_timeout_seconds, spec.power_off_mode);
    review.require(seconds >= 0, TIMEOUT, "expected a time above zero");
    review.require(
        seconds == 0 || mode == Some(PowerOffMode::TrySoft),
        TIMEOUT,
        "only powerOffMode trySoft has one",
    );
}

/// The spec without what a conversion or a default may spell otherwise.
fn canonical<S: Clone>(spec: &S, vm: fn(&mut S) -> &mut CloneSpec) -> S {
    let mut spec = spec.clone();
    resources::canonicalise(&mut vm(&mut spec).resources);
    fill(&mut vm(&mut spec).datacenter, "*");
    spec
}

fn pci(review: &mut Review, spec: &CloneSpec) {
    let expected = "expected vGPUProfile alone, or both deviceId and vendorId";
    for (at, device) in spec.pci_devices.iter().enumerate() {
        let ids = [device.device_id.is_some(), device.vendor_id.is_some()];
        let is_whole = ids == [device.vgpu_profile.is_empty(); 2];
        review.require(is_whole, &format!("pciDevices[{at}]"), expected);
    }
}
