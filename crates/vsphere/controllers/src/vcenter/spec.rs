//! What a clone or a change is to be. Elements are written in the order of the API's schema.

use std::collections::BTreeMap;

use kube_manager_vsphere_api::govmomi::ProvisioningMode;

use super::{Disk, MoRef, Network, Nic, PciDevice, Slot, xml::Element};

/// A clone. Start from `default()`.
#[derive(Clone, Default)]
pub struct CloneSpec {
    pub name: String,
    pub folder: MoRef,
    pub pool: MoRef,
    pub datastore: MoRef,
    /// With a snapshot the clone is linked to it, and without it is full.
    pub snapshot: Option<MoRef>,
    /// The template's disks, which all go to the datastore.
    pub disks: Vec<Disk>,
    /// How it differs from the template.
    pub config: Config,
}

/// Changes to a VM. Start from `default()`, which changes nothing. It has no `Debug`, since it
/// holds the guest's user data.
#[derive(Clone, Default)]
pub struct Config {
    /// The UUID that vCenter is to know it by.
    pub instance_uuid: Option<String>,
    /// Shows the guest the UUIDs of its disks.
    pub enable_disk_uuids: bool,
    pub cpus: Option<i32>,
    pub cores_per_socket: Option<i32>,
    pub memory_mib: Option<i64>,
    /// Reserves all of that memory.
    pub lock_memory: bool,
    /// Disks, each with its new size in KiB.
    pub resize_disks: Vec<(Disk, i64)>,
    pub add_disks: Vec<NewDisk>,
    /// Disks to detach. Their files stay.
    pub detach_disks: Vec<Disk>,
    pub remove_nics: Vec<Nic>,
    /// A `vmxnet3` card to add for each network, with its MAC address or an empty one.
    pub add_nics: Vec<(Network, String)>,
    pub add_pci_devices: Vec<PciDevice>,
    /// Keys of the extra configuration to set.
    pub extra_config: BTreeMap<String, String>,
    /// Drops the vApp options, which cloud-init would prefer to `guestinfo`.
    pub remove_vapp_config: bool,
    /// The id of a storage policy for the VM itself.
    pub policy: Option<String>,
    /// Disks, each with the id of its storage policy.
    pub disk_policies: Vec<(Disk, String)>,
    /// For the processors in MHz, and for the memory in MiB.
    pub allocations: [Allocation; 2],
    pub nested_hv: Option<bool>,
    /// The id of a key to encrypt it with.
    pub key: Option<String>,
    pub migrate_encryption: Option<String>,
    pub ft_encryption_mode: Option<String>,
}

/// A disk to create in the VM's folder.
#[derive(Clone, Debug, PartialEq)]
pub struct NewDisk {
    pub slot: Slot,
    pub capacity_kib: i64,
    pub mode: Option<ProvisioningMode>,
}

/// What a VM gets of one resource. What is unset stays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allocation {
    pub reservation: Option<u64>,
    pub limit: Option<u64>,
    pub shares: Option<i32>,
}

impl CloneSpec {
    pub(crate) fn call(&self, template: &MoRef) -> Element {
        let (overall, each) = match self.snapshot {
            Some(_) => ("createNewChildDiskBacking", "createNewChildDiskBacking"),
            None => ("moveAllDiskBackingsAndConsolidate", "moveAllDiskBackingsAndDisallowSharing"),
        };
        let disks = self.disks.iter().map(|disk| {
            let flat =
                disk.device.at("backing").filter(|it| it.class == "VirtualDiskFlatVer2BackingInfo");
            Element::new("disk")
                .value("diskId", disk.key)
                .reference("datastore", &self.datastore)
                .value("diskMoveType", each)
                .extend(flat.map(|it| it.renamed("diskBackingInfo")))
        });
        let location = Element::new("location")
            .reference("folder", &self.folder)
            .reference("datastore", &self.datastore)
            .value("diskMoveType", overall)
            .reference("pool", &self.pool)
            .extend(disks);
        let spec = Element::new("spec")
            .child(location)
            .value("template", false)
            .child(self.config.element("config"))
            .value("powerOn", false)
            .references("snapshot", &self.snapshot);
        Element::call("CloneVM_Task", template)
            .reference("folder", &self.folder)
            // vCenter reads `%` as the start of an escape.
            .value("name", self.name.replace('%', "%25"))
            .child(spec)
    }
}

impl Config {
    pub(crate) fn element(&self, name: &str) -> Element {
        let flags = Element::new("flags").value("diskUuidEnabled", true);
        let options = self.extra_config.iter().map(|(key, value)| {
            let value = Element { text: value.clone(), ..Element::typed("value", "xsd:string") };
            Element::typed("extraConfig", "OptionValue").value("key", key).child(value)
        });
        let crypto = self.key.iter().map(|key| {
            Element::typed("crypto", "CryptoSpecEncrypt")
                .child(Element::new("cryptoKeyId").value("keyId", key))
        });
        Element::new(name)
            .values("instanceUuid", &self.instance_uuid)
            .extend(self.enable_disk_uuids.then_some(flags))
            .values("numCPUs", self.cpus)
            .values("numCoresPerSocket", self.cores_per_socket)
            .values("memoryMB", self.memory_mib)
            .extend(self.device_changes())
            .extend(self.allocations[0].element("cpuAllocation"))
            .extend(self.allocations[1].element("memoryAllocation"))
            .extend(options)
            .values("vAppConfigRemoved", self.remove_vapp_config.then_some(true))
            .values("memoryReservationLockedToMax", self.lock_memory.then_some(true))
            .values("nestedHVEnabled", self.nested_hv)
            .extend(self.policy.iter().map(|id| profile("vmProfile", id)))
            .extend(crypto)
            .values("migrateEncryption", &self.migrate_encryption)
            .values("ftEncryptionMode", &self.ft_encryption_mode)
    }

    fn device_changes(&self) -> impl Iterator<Item = Element> {
        let change = |operation, device| {
            Element::typed("deviceChange", "VirtualDeviceConfigSpec")
                .value("operation", operation)
                .child(device)
        };
        let resized = self.resize_disks.iter().map(move |(disk, kib)| {
            let mut device = disk.device.clone();
            for field in &mut device.children {
                match &*field.name {
                    "capacityInKB" => field.text = kib.to_string(),
                    "capacityInBytes" => field.text = kib.saturating_mul(1024).to_string(),
                    _ => {}
                }
            }
            change("edit", device)
        });
        let governed = (self.disk_policies.iter()).map(move |(disk, id)| {
            change("edit", disk.device.clone()).child(profile("profile", id))
        });
        let removed = (self.remove_nics.iter().map(|nic| &nic.device))
            .chain(self.detach_disks.iter().map(|disk| &disk.device))
            .map(move |device| change("remove", device.clone()));
        // A new device has a negative key, unique within the request.
        let cards =
            self.add_nics.iter().zip(100..).map(|((network, mac), key)| card(-key, network, mac));
        let pci =
            self.add_pci_devices.iter().zip(200..).map(|(device, key)| passthrough(-key, device));
        resized
            .chain(self.add_disks.iter().zip(300..).map(|(disk, key)| disk.creation(-key)))
            .chain(governed)
            .chain(removed)
            .chain(cards.chain(pci).map(move |it| change("add", it)))
    }
}

impl NewDisk {
    fn creation(&self, key: i32) -> Element {
        let backing = Element::typed("backing", "VirtualDiskFlatVer2BackingInfo")
            .value("fileName", "")
            .value("diskMode", "persistent")
            .values("thinProvisioned", self.mode.map(|it| it == ProvisioningMode::Thin))
            .values(
                "eagerlyScrub",
                (self.mode == Some(ProvisioningMode::EagerlyZeroed)).then_some(true),
            );
        let device = (Element::typed("device", "VirtualDisk").value("key", key).child(backing))
            .value("controllerKey", self.slot.controller)
            .value("unitNumber", self.slot.unit)
            .value("capacityInKB", self.capacity_kib);
        Element::typed("deviceChange", "VirtualDeviceConfigSpec")
            .value("operation", "add")
            .value("fileOperation", "create")
            .child(device)
    }
}

impl Allocation {
    fn element(&self, name: &str) -> Option<Element> {
        let shares = self
            .shares
            .map(|it| Element::new("shares").value("shares", it).value("level", "custom"));
        let element = Element::new(name)
            .values("reservation", self.reservation)
            .values("limit", self.limit)
            .extend(shares);
        (!element.children.is_empty()).then_some(element)
    }
}

fn profile(name: &str, id: &str) -> Element {
    Element::typed(name, "VirtualMachineDefinedProfileSpec").value("profileId", id)
}

fn card(key: i32, network: &Network, mac: &str) -> Element {
    let connectable = Element::new("connectable")
        .value("startConnected", true)
        .value("allowGuestControl", true)
        .value("connected", false);
    let card = Element::typed("device", "VirtualVmxnet3").value("key", key);
    let card = card.child(network.0.clone()).child(connectable);
    match mac {
        "" => card.value("addressType", "generated"),
        mac => card.value("addressType", "manual").value("macAddress", mac),
    }
}

fn passthrough(key: i32, device: &PciDevice) -> Element {
    let backing = match device {
        PciDevice::Vgpu(profile) => {
            Element::typed("backing", "VirtualPCIPassthroughVmiopBackingInfo")
                .value("vgpu", profile)
        }
        PciDevice::Dynamic { vendor, device, label } => {
            Element::typed("backing", "VirtualPCIPassthroughDynamicBackingInfo")
                .value("deviceName", "")
                .child(
                    Element::new("allowedDevice")
                        .value("vendorId", vendor)
                        .value("deviceId", device),
                )
                .values("customLabel", Some(label).filter(|it| !it.is_empty()))
        }
    };
    Element::typed("device", "VirtualPCIPassthrough").value("key", key).child(backing)
}
