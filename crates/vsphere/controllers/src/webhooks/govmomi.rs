//! The hooks of govmomi mode.

use ipnet::IpNet;
use kube::ResourceExt;
use kube_manager::{Webhook, flags::GoDuration};
use kube_manager_vsphere_api::{
    common::PowerOffMode,
    govmomi::{
        CloneSpec, DomainType, VSphereClusterTemplate, VSphereDeploymentZone, VSphereFailureDomain,
        VSphereMachine, VSphereMachineTemplate, VSphereVM,
    },
    keys,
};

use super::review::{Review, defaulting, validating};
use crate::{govmomi::machine::WINDOWS_NAME, machine::fill};

const TIMEOUT: &str = "guestSoftPowerOffTimeout";
/// What may change in the spec of both a machine and its VM.
const ADJUSTABLE: [&str; 3] = ["powerOffMode", TIMEOUT, "network.devices"];
const TEMPLATE_SPEC: &str = "spec.template.spec";

pub(super) fn hooks() -> Vec<Webhook> {
    vec![
        defaulting(|machine: &mut VSphereMachine| fill(&mut machine.spec.vm.datacenter, "*")),
        defaulting(|vm: &mut VSphereVM| fill(&mut vm.spec.vm.os, "Linux")),
        defaulting(|zone: &mut VSphereDeploymentZone| {
            _ = zone.spec.control_plane.get_or_insert(true)
        }),
        defaulting(|domain: &mut VSphereFailureDomain| {
            domain.spec.region.auto_configure.get_or_insert(false);
            domain.spec.zone.auto_configure.get_or_insert(false);
        }),
        validating(machine),
        validating(vm),
        validating(machine_template),
        validating(cluster_template),
        validating(failure_domain),
        Webhook::refusing_conversions(
            "only v1beta1 is supported; migrate the stored objects to it with the provider that wrote them",
        ),
    ]
}

fn machine(review: &mut Review, new: &VSphereMachine, old: Option<&VSphereMachine>) {
    let spec = &new.spec;
    addresses(review, &spec.vm);
    timeout(review, &spec.vm);
    if let Some(old) = old {
        return review.freeze(&old.spec, spec, &[&ADJUSTABLE[..], &["providerID"]].concat());
    }
    legacy(review, &spec.vm);
    pci(review, &spec.vm);
}

fn vm(review: &mut Review, new: &VSphereVM, old: Option<&VSphereVM>) {
    let spec = &new.spec;
    timeout(review, &spec.vm);
    if let Some(VSphereVM { spec: old, .. }) = old {
        let mut free = [&ADJUSTABLE[..], &["bootstrapRef", "thumbprint"]].concat();
        free.extend(old.vm.os.is_empty().then_some("os"));
        free.extend(old.bios_uuid.is_empty().then_some("biosUUID"));
        return review.freeze(old, spec, &free);
    }
    addresses(review, &spec.vm);
    legacy(review, &spec.vm);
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
    if let Some(old) = old {
        if !(review.is_dry_run && new.annotations().contains_key(keys::TOPOLOGY_DRY_RUN)) {
            review.freeze(&old.spec.template.spec, spec, &[]);
        }
        return;
    }
    legacy(review, &spec.vm);
    timeout(review, &spec.vm);
    pci(review, &spec.vm);
    let shared = "all machines of a template would share it";
    review.require(spec.provider_id.as_deref().is_none_or(str::is_empty), "providerID", shared);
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
        !needs_cluster || topology.compute_cluster.as_deref().is_some_and(|it| !it.is_empty()),
        "topology.computeCluster",
        "hosts and the type ComputeCluster need it",
    );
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

fn legacy(review: &mut Review, spec: &CloneSpec) {
    let is_unset = spec.network.preferred_api_server_cidr.is_empty();
    review.require(is_unset, "network.preferredAPIServerCidr", "it is no longer used");
}

fn timeout(review: &mut Review, spec: &CloneSpec) {
    let (Some(timeout), mode) = (&spec.guest_soft_power_off_timeout, spec.power_off_mode) else {
        return;
    };
    let is_positive = timeout.parse::<GoDuration>().is_ok_and(|it| !it.get().is_zero());
    review.require(is_positive, TIMEOUT, "expected a duration above zero, such as 5m");
    review.require(mode == PowerOffMode::TrySoft, TIMEOUT, "only powerOffMode trySoft has one");
}

fn pci(review: &mut Review, spec: &CloneSpec) {
    let expected = "expected vGPUProfile alone, or both deviceId and vendorId";
    for (at, device) in spec.pci_devices.iter().enumerate() {
        let ids = [device.device_id.is_some(), device.vendor_id.is_some()];
        let is_whole = ids == [device.vgpu_profile.is_empty(); 2];
        review.require(is_whole, &format!("pciDevices[{at}]"), expected);
    }
}
