//! What a VM's hardware is to be.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::ResourceExt;
use kube_manager_vsphere_api::govmomi::{self, VSphereVM};
use kube_manager_vsphere_vcenter::internal::{CloneSpec, Disk, MoRef, Network, PciDevice, Vm};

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

/// The clone, but for where it goes. There is a network for each of the spec's devices.
pub(super) fn clone_of(
    vm: &VSphereVM,
    template: &Vm,
    networks: Vec<Network>,
    user_data: Option<UserData>,
) -> Result<CloneSpec> {
    let (spec, mut clone) = (&vm.spec.vm, CloneSpec::default());
    clone.name = vm.name_any();
    clone.snapshot = snapshot(spec, template)?;
    clone.disks = template.disks.clone();

    let config = &mut clone.config;
    if clone.snapshot.is_none() {
        config.resize_disks = resized(spec, &template.disks)?;
    }
    let cpus = spec.num_cpus.max(2);
    config.cpus = Some(cpus);
    config.cores_per_socket = Some(spec.num_cores_per_socket).filter(|it| *it != 0).or(Some(cpus));
    config.memory_mib = Some(spec.memory_mib).filter(|it| *it != 0).or(Some(2048));
    config.lock_memory = !spec.pci_devices.is_empty();
    config.remove_nics = template.nics.clone();
    let macs = spec.network.devices.iter().map(|device| device.mac_addr.clone());
    config.add_nics = networks.into_iter().zip(macs).collect();
    config.instance_uuid = vm.uid();
    (config.enable_disk_uuids, config.remove_vapp_config) = (true, true);
    if let Some(UserData { key, encoded }) = user_data.filter(|it| !it.encoded.is_empty()) {
        config.extra_config =
            [(key.into(), encoded), (format!("{key}.encoding"), "base64".into())].into();
    }
    config.extra_config.extend(spec.custom_vmx_keys.clone());
    Ok(clone)
}

/// The snapshot to link to, or none for a full clone.
fn snapshot(spec: &govmomi::CloneSpec, template: &Vm) -> Result<Option<MoRef>> {
    let name = &spec.snapshot;
    if !matches!(&*spec.clone_mode, "" | "linkedClone") {
        return Ok(None);
    } else if name.is_empty() {
        return Ok(template.current_snapshot.clone());
    }
    let mut named =
        template.snapshots.iter().filter(|it| [&*it.name, &it.path, it.id.id()].contains(&&**name));
    let first = named.next();
    ensure!(
        named.next().is_none(),
        "the template has several snapshots named {name:?}; give a path"
    );
    Ok(first.map(|it| it.id.clone()))
}

fn resized(spec: &govmomi::CloneSpec, disks: &[Disk]) -> Result<Vec<(Disk, i64)>> {
    ensure!(!disks.is_empty(), "the template has no disk");
    let (sizes, mut resized) =
        ([&spec.disk_gib].into_iter().chain(&spec.additional_disks_gib), Vec::new());
    for (index, (disk, gib)) in
        disks.iter().zip(sizes).enumerate().filter(|(_, (_, gib))| **gib != 0)
    {
        let (kib, has) = (i64::from(*gib) << 20, disk.capacity_kib);
        ensure!(
            kib >= has,
            "disk {index} of the template has {has} KiB, and cannot shrink to {gib} GiB"
        );
        if kib > has {
            resized.push((disk.clone(), kib));
        }
    }
    Ok(resized)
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
    use kube_manager_vsphere_vcenter::internal::Snapshot;
    use serde_json::{Value, from_value, json};

    use super::*;

    /// Has disks of 10 and 1 GiB, and the snapshots `a`, `a/b` and `a/b/b`.
    fn template() -> Vm {
        let mut vm = Vm::default();
        for gib in [10, 1] {
            let mut disk = Disk::default();
            disk.capacity_kib = gib << 20;
            vm.disks.push(disk);
        }
        for (index, path) in ["a", "a/b", "a/b/b"].into_iter().enumerate() {
            let mut snapshot = Snapshot::default();
            snapshot.id = MoRef::new("VirtualMachineSnapshot", &format!("s{index}"));
            (snapshot.name, snapshot.path) = (path[path.len() - 1..].into(), path.into());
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
        let (cpus, cores) = (config.cpus.unwrap(), config.cores_per_socket.unwrap());
        format!(
            "{link} {sizes:?} {cpus}/{cores} {} {}",
            config.memory_mib.unwrap(),
            config.lock_memory
        )
    }

    #[test]
    fn a_clone_follows_the_spec() {
        for (spec, expected) in [
            (json!({"diskGiB": 5}), "s2 [] 2/2 2048 false"),
            (json!({"snapshot": "a", "numCPUs": 1}), "s0 [] 2/2 2048 false"),
            (json!({"snapshot": "a/b", "numCPUs": 8}), "s1 [] 8/8 2048 false"),
            (json!({"snapshot": "b"}), "several snapshots"),
            (json!({"snapshot": "z", "diskGiB": 20}), "full [20] 2/2 2048 false"),
            (json!({"cloneMode": "fullClone", "additionalDisksGiB": [3, 9]}), "full [3] "),
            (json!({"cloneMode": "fullClone", "diskGiB": 10}), "full [] "),
            (json!({"cloneMode": "fullClone", "diskGiB": 9}), "cannot shrink to 9 GiB"),
            (
                json!({"numCPUs": 4, "numCoresPerSocket": 1, "memoryMiB": 64, "pciDevices": [{}]}),
                "4/1 64 true",
            ),
        ] {
            let planned = planned(spec, &template());
            assert!(planned.contains(expected), "{planned} lacks {expected}");
        }
        assert_eq!(planned(json!({}), &Vm::default()), "the template has no disk");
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
