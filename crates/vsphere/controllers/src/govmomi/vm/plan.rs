//! What a VM's hardware is to be.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::ResourceExt;
use kube_manager_vsphere_api::govmomi::{self, VSphereVM};

use crate::{
    resources,
    vcenter::{CloneSpec, Config, Disk, MoRef, Network, NewDisk, PciDevice, Slot, Vm},
};

/// The most devices that a disk controller takes.
const UNITS: i32 = 30;

/// The guest's bootstrap data.
pub(super) struct UserData {
    key: &'static str,
    encoded: String,
}

impl UserData {
    /// From the keys of a bootstrap Secret. The value ends up encoded exactly once.
    pub(super) fn new(format: &[u8], mut value: Vec<u8>) -> Result<Self> {
        let key = match format.trim_ascii() {
            b"" | b"cloud-config" => "guestinfo.userdata",
            b"ignition" => "guestinfo.ignition.config.data",
            _ => bail!("its format is neither cloud-config nor ignition"),
        };
        while let Some(inner) = decode(&value).filter(|it| !it.is_empty()) {
            value = inner;
        }
        Ok(Self { key, encoded: BASE64_STANDARD.encode(value) })
    }
}

/// Base64 in any number of lines.
pub(super) fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let joined: Vec<_> = text.iter().copied().filter(|it| !b"\r\n".contains(it)).collect();
    BASE64_STANDARD.decode(joined).ok()
}

/// The extra configuration for a value in Base64.
pub(super) fn guest_info(key: &str, encoded: String) -> BTreeMap<String, String> {
    [(key.into(), encoded), (format!("{key}.encoding"), "base64".into())].into()
}

/// The clone, but for where it goes. There is a network for each of the spec's devices.
pub(super) fn clone_of(
    vm: &VSphereVM,
    template: &Vm,
    networks: Vec<Network>,
    user_data: Option<UserData>,
) -> Result<CloneSpec> {
    let (spec, user_data) = (&vm.spec.vm, user_data.filter(|it| !it.encoded.is_empty()));
    let ((snapshot, resize_disks), cpus) = (storage(spec, template)?, spec.num_cpus.max(2));
    let macs = spec.network.devices.iter().map(|device| device.mac_addr.clone());
    let mut extra_config = user_data.map(|it| guest_info(it.key, it.encoded)).unwrap_or_default();
    extra_config.extend(spec.custom_vmx_keys.clone());
    let config = Config {
        instance_uuid: vm.uid(),
        enable_disk_uuids: true,
        cpus: Some(cpus),
        cores_per_socket: spec.num_cores_per_socket,
        memory_mib: Some(spec.memory_mib).filter(|it| *it != 0).or(Some(2048)),
        lock_memory: !spec.pci_devices.is_empty(),
        resize_disks,
        remove_nics: template.nics.clone(),
        add_nics: networks.into_iter().zip(macs).collect(),
        extra_config,
        remove_vapp_config: true,
        add_disks: data_disks(spec, template)?,
        allocations: resources::allocations(&spec.resources)?,
        nested_hv: spec.nested_hv,
        migrate_encryption: Some(spec.migrate_encryption.clone()).filter(|it| !it.is_empty()),
        ft_encryption_mode: Some(spec.ft_encryption_mode.clone()).filter(|it| !it.is_empty()),
        ..Config::default()
    };
    let disks = template.disks.clone();
    Ok(CloneSpec { name: vm.name_any(), snapshot, disks, config, ..CloneSpec::default() })
}

/// Disks, each with its new size in KiB.
type Sizes = Vec<(Disk, i64)>;

/// The snapshot to link to, or none for a full clone, and the disks that grow.
fn storage(spec: &govmomi::CloneSpec, template: &Vm) -> Result<(Option<MoRef>, Sizes)> {
    let (snapshot, disks) = (snapshot(spec, template)?, &template.disks);
    ensure!(!disks.is_empty(), "the template has no disk");
    let (sizes, mut grown) =
        ([&spec.disk_gib].into_iter().chain(&spec.additional_disks_gib), Vec::new());
    for (index, gib) in sizes.enumerate().filter(|(_, gib)| **gib != 0) {
        let field = match index {
            0 => "diskGiB".into(),
            _ => format!("additionalDisksGiB[{}]", index - 1),
        };
        let disk = disks.get(index).with_context(|| {
            format!(
                "{field} resizes a disk that the template does not have; add it there, or drop the size"
            )
        })?;
        let (kib, has) = (i64::from(*gib) << 20, disk.capacity_kib);
        ensure!(
            kib >= has || snapshot.is_some(),
            "{field}: the template's disk has {has} KiB, and cannot shrink to {gib} GiB"
        );
        if kib > has {
            ensure!(
                snapshot.is_none() || spec.snapshot.is_empty(),
                "{field} grows a disk, which a clone of a snapshot cannot; drop it, or drop snapshot"
            );
            grown.push((disk.clone(), kib));
        }
    }
    // A linked disk has its parent's size.
    Ok((snapshot.filter(|_| grown.is_empty()), grown))
}

/// On the controller of the template's first disk, each at the lowest unit that is free.
fn data_disks(spec: &govmomi::CloneSpec, template: &Vm) -> Result<Vec<NewDisk>> {
    let controller = template.disks.first().map_or(0, |it| it.slot.controller);
    let mut free =
        (0..UNITS).map(|unit| Slot { controller, unit }).filter(|it| !template.slots.contains(it));
    let disks = spec.data_disks.iter().map(|disk| {
        let slot = free.next().with_context(|| {
            format!("dataDisks: the template's controller has no room for {:?}", disk.name)
        })?;
        Ok(NewDisk {
            slot,
            capacity_kib: i64::from(disk.size_gib) << 20,
            mode: disk.provisioning_mode,
        })
    });
    disks.collect()
}

fn snapshot(spec: &govmomi::CloneSpec, template: &Vm) -> Result<Option<MoRef>> {
    let name = &spec.snapshot;
    match &*spec.clone_mode {
        "fullClone" => return Ok(None),
        "" | "linkedClone" if name.is_empty() => return Ok(template.current_snapshot.clone()),
        "" | "linkedClone" => {}
        other => bail!("cloneMode is {other:?}; set it to linkedClone or fullClone"),
    }
    let mut named =
        template.snapshots.iter().filter(|it| [&*it.name, &it.path, it.id.id()].contains(&&**name));
    let first = named.next().with_context(|| {
        format!("the template has no snapshot {name:?}; take it, or set cloneMode to fullClone")
    })?;
    ensure!(
        named.next().is_none(),
        "the template has several snapshots named {name:?}; give a path"
    );
    Ok(Some(first.id.clone()))
}

/// Parts a clone's disks into its own and those attached later. Its own are in its folder, and
/// have the device keys of the template's or the places of its data disks. If that is gone or unlike
/// it, they are the first that the spec accounts for: a disk kept by mistake can still be deleted.
pub(super) fn own_and_attached(
    spec: &govmomi::CloneSpec,
    disks: &[Disk],
    template: &Vm,
) -> (Vec<Disk>, Vec<Disk>) {
    let mut own = Vec::from_iter(disks.iter().filter(|it| !it.is_external));
    let has = |disks: &[&Disk], key| disks.iter().any(|it| it.key == key);
    let (cloned, added) =
        (Vec::from_iter(&template.disks), data_disks(spec, template).unwrap_or_default());
    if !cloned.is_empty() && cloned.iter().all(|it| has(&own, it.key)) {
        own.retain(|disk| has(&cloned, disk.key) || added.iter().any(|it| it.slot == disk.slot));
    } else {
        own.truncate(1 + spec.additional_disks_gib.len() + spec.data_disks.len());
    }
    disks.iter().cloned().partition(|it| has(&own, it.key))
}

pub(super) fn needs_upgrade(has: &str, wanted: &str) -> Result<bool> {
    let number = |version: &str| {
        let number = version.strip_prefix("vmx-").and_then(|it| it.parse::<u32>().ok());
        number.with_context(|| format!("the hardware version {version:?} is not like vmx-17"))
    };
    Ok(!wanted.is_empty() && number(wanted)? > number(has)?)
}

/// Devices are counted by profile, or by vendor and device id, whatever their labels.
pub(super) fn missing_pci_devices(
    wanted: &[govmomi::PciDevice],
    has: &[PciDevice],
) -> Result<Vec<PciDevice>> {
    let alike = |a: &PciDevice, b: &PciDevice| match (a, b) {
        (
            PciDevice::Dynamic { vendor, device, .. },
            PciDevice::Dynamic { vendor: v, device: d, .. },
        ) => (vendor, device) == (v, d),
        _ => a == b,
    };
    let (mut unmatched, mut missing) = (has.to_vec(), Vec::new());
    for (index, spec) in wanted.iter().enumerate() {
        let device = match (&*spec.vgpu_profile, spec.vendor_id, spec.device_id) {
            ("", Some(vendor), Some(device)) => {
                PciDevice::Dynamic { vendor, device, label: spec.custom_label.clone() }
            }
            ("", ..) => {
                bail!("pciDevices[{index}] needs a vGPUProfile, or a vendorId and a deviceId")
            }
            (profile, ..) => PciDevice::Vgpu(profile.into()),
        };
        match unmatched.iter().position(|it| alike(it, &device)) {
            Some(present) => drop(unmatched.swap_remove(present)),
            None => missing.push(device),
        }
    }
    Ok(missing)
}

#[cfg(test)]
mod tests {
    use crate::vcenter::Snapshot;
    use serde_json::{Value, from_value, json};

    use super::*;

    /// Has disks of 10 and 1 GiB, and the snapshots `a`, `a/b` and `a/b/b`.
    fn template() -> Vm {
        let mut vm = Vm::default();
        for gib in [10, 1] {
            vm.disks.push(Disk { capacity_kib: gib << 20, ..Disk::default() });
        }
        for (index, path) in ["a", "a/b", "a/b/b"].into_iter().enumerate() {
            let id = MoRef::new("VirtualMachineSnapshot", &format!("s{index}"));
            let snapshot = Snapshot { id, name: path[path.len() - 1..].into(), path: path.into() };
            vm.current_snapshot = Some(snapshot.id.clone());
            vm.snapshots.push(snapshot);
        }
        vm
    }

    fn planned(spec: Value, template: &Vm) -> String {
        let vm = from_value(json!({"spec": spec})).unwrap();
        let clone = match clone_of(&vm, template, Vec::new(), None) {
            Ok(clone) => clone,
            Err(error) => return error.to_string(),
        };
        let (config, link) = (&clone.config, clone.snapshot.as_ref().map_or("full", MoRef::id));
        let sizes: Vec<_> = config.resize_disks.iter().map(|(_, kib)| kib >> 20).collect();
        let (cpus, cores) = (config.cpus.unwrap(), config.cores_per_socket.unwrap_or(-1));
        format!(
            "{link} {sizes:?} {cpus}/{cores} {} {}",
            config.memory_mib.unwrap(),
            config.lock_memory
        )
    }

    #[test]
    fn a_clone_follows_the_spec() {
        for (spec, expected) in [
            (json!({"diskGiB": 5}), "s2 [] 2/-1 2048 false"),
            (json!({"snapshot": "a", "numCPUs": 1}), "s0 [] 2/-1 2048 false"),
            (json!({"snapshot": "a/b", "numCPUs": 8}), "s1 [] 8/-1 2048 false"),
            (json!({"snapshot": "b"}), "several snapshots"),
            (json!({"snapshot": "z"}), "no snapshot \"z\""),
            (json!({"diskGiB": 20}), "full [20] 2/-1 2048 false"),
            (json!({"snapshot": "a", "diskGiB": 20}), "diskGiB grows a disk"),
            (json!({"cloneMode": "fullClone", "additionalDisksGiB": [3, 0]}), "full [3] "),
            (json!({"additionalDisksGiB": [1, 9]}), "additionalDisksGiB[1] resizes a disk"),
            (json!({"cloneMode": "fullClone", "diskGiB": 10}), "full [] "),
            (json!({"cloneMode": "fullClone", "diskGiB": 9}), "cannot shrink to 9 GiB"),
            (
                json!({"numCPUs": 4, "numCoresPerSocket": 1, "memoryMiB": 64, "pciDevices": [{}]}),
                "4/1 64 true",
            ),
        ] {
            let planned = planned(spec, &template());
            assert!(planned.contains(expected), "{planned} is without {expected}");
        }
        assert_eq!(planned(json!({}), &Vm::default()), "the template has no disk");
    }

    #[test]
    fn data_disks_take_the_free_units_and_go_with_the_vm() {
        let at = |unit| Slot { controller: 0, unit };
        let template = Vm { slots: vec![at(0), at(2)], ..template() };
        let spec =
            |count| from_value(json!({"dataDisks": vec![json!({"name": "d"}); count]})).unwrap();
        let added = data_disks(&spec(2), &template).unwrap();
        assert_eq!(Vec::from_iter(added.iter().map(|it| it.slot)), [at(1), at(3)]);
        assert!(data_disks(&spec(29), &template).unwrap_err().to_string().contains("no room"));

        let disks = [0, 1, 3, 4].map(|key| Disk { key, slot: at(key), ..Disk::default() });
        for template in [template, Vm::default()] {
            assert_eq!(own_and_attached(&spec(2), &disks, &template).1, disks[3..]);
        }
    }

    #[test]
    fn user_data_is_encoded_once_under_its_formats_key() {
        for value in ["#cloud", "I2Nsb3Vk", "STJOc2Iz\r\nVms=\n"] {
            assert_eq!(UserData::new(b"", value.into()).unwrap().encoded, "I2Nsb3Vk");
        }
        assert!(UserData::new(b"shell", Vec::new()).is_err());

        let vm = from_value(json!({"spec": {"customVMXKeys": {"a": "b"}}})).unwrap();
        let data = UserData::new(b"ignition\n", "{}".into()).ok();
        let expected = json!({
            "a": "b",
            "guestinfo.ignition.config.data": "e30=",
            "guestinfo.ignition.config.data.encoding": "base64",
        });
        assert_eq!(
            json!(clone_of(&vm, &template(), Vec::new(), data).unwrap().config.extra_config),
            expected
        );
    }

    #[test]
    fn hardware_is_only_upgraded() {
        for (wanted, expected) in
            [("", false), ("vmx-9", false), ("vmx-13", false), ("vmx-17", true)]
        {
            assert_eq!(needs_upgrade("vmx-13", wanted).unwrap(), expected);
        }
        assert!(needs_upgrade("vmx-13", "17").is_err());
    }

    #[test]
    fn pci_devices_are_counted() {
        let (gpu, card) = (
            json!({"vGPUProfile": "g"}),
            json!({"vendorId": 1, "deviceId": 2, "customLabel": "x"}),
        );
        let wanted: Vec<_> = from_value(json!([gpu, gpu, card, card])).unwrap();
        let card = |label: &str| PciDevice::Dynamic { vendor: 1, device: 2, label: label.into() };
        let has = [PciDevice::Vgpu("other".into()), PciDevice::Vgpu("g".into()), card("")];
        assert_eq!(
            missing_pci_devices(&wanted, &has).unwrap(),
            [PciDevice::Vgpu("g".into()), card("x")]
        );
        assert!(missing_pci_devices(&[Default::default()], &[]).is_err());
    }
}
