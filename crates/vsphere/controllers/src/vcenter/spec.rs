//! What a clone or a change is to be. Elements are written in the order of the API's schema.

use std::collections::BTreeMap;

use super::{Disk, MoRef, Network, Nic, PciDevice, xml::Element};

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
        Element::new(name)
            .values("instanceUuid", &self.instance_uuid)
            .extend(self.enable_disk_uuids.then_some(flags))
            .values("numCPUs", self.cpus)
            .values("numCoresPerSocket", self.cores_per_socket)
            .values("memoryMB", self.memory_mib)
            .extend(self.device_changes())
            .extend(options)
            .values("vAppConfigRemoved", self.remove_vapp_config.then_some(true))
            .values("memoryReservationLockedToMax", self.lock_memory.then_some(true))
            .extend(self.policy.iter().map(|id| profile("vmProfile", id)))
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
            .chain(governed)
            .chain(removed)
            .chain(cards.chain(pci).map(move |it| change("add", it)))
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
