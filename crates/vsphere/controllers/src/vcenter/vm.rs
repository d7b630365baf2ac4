//! Reading VMs, and acting on them.

use std::collections::{BTreeMap, HashMap};

use kube_manager_vsphere_api::govmomi::NetworkStatus;

use super::{CloneSpec, Config, Datacenter, MoRef, Result, Session, xml::Element};

const CARDS: [&str; 9] = [
    "VirtualEthernetCard",
    "VirtualE1000",
    "VirtualE1000e",
    "VirtualPCNet32",
    "VirtualSriovEthernetCard",
    "VirtualVmxnet",
    "VirtualVmxnet2",
    "VirtualVmxnet3",
    "VirtualVmxnet3Vrdma",
];

/// A VM or template as it was read. It has no `Debug`, since it holds the guest's user data.
#[derive(Clone, Default)]
pub struct Vm {
    pub id: MoRef,
    /// The UUID that its guest sees. It is empty while the VM is being made, or inaccessible.
    pub bios_uuid: String,
    /// The UUID that vCenter knows it by.
    pub instance_uuid: String,
    /// Such as `vmx-17`.
    pub hardware_version: String,
    pub power: PowerState,
    pub host: Option<MoRef>,
    pub extra_config: BTreeMap<String, String>,
    /// Its disks, in device order.
    pub disks: Vec<Disk>,
    /// The places on controllers that its devices have, a SCSI controller's own included.
    pub slots: Vec<Slot>,
    /// Its network cards, in device order.
    pub nics: Vec<Nic>,
    /// Its vGPUs and dynamic passthrough devices.
    pub pci_devices: Vec<PciDevice>,
    /// The cards that its guest reports.
    pub guest_nics: Vec<NetworkStatus>,
    /// Whether VMware Tools run, and can shut the guest down.
    pub can_shut_down: bool,
    pub snapshots: Vec<Snapshot>,
    /// The one that it runs from.
    pub current_snapshot: Option<MoRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PowerState {
    #[default]
    Off,
    On,
    /// Its memory is on disk.
    Suspended,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disk {
    pub key: i32,
    pub slot: Slot,
    pub capacity_kib: i64,
    /// Its file, as `[datastore] folder/name.vmdk`.
    pub file: String,
    /// Whether it has a life of its own: it is a first class disk, as CSI volumes are, or its
    /// file is outside the VM's folder.
    pub is_external: bool,
    pub(crate) device: Element,
}

/// A place on a controller.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slot {
    /// The controller's device key.
    pub controller: i32,
    pub unit: i32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Nic {
    /// Its address, or nothing yet.
    pub mac: String,
    pub(crate) device: Element,
}

/// A device that is passed through to a VM.
#[derive(Clone, Debug, PartialEq)]
pub enum PciDevice {
    /// A share of a GPU, by its profile.
    Vgpu(String),
    /// Any free device of a model.
    Dynamic {
        vendor: i32,
        device: i32,
        /// The hardware label that it must have, if any.
        label: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub id: MoRef,
    /// Its name, which need not be unique.
    pub name: String,
    /// The names from the first snapshot down to it, joined by `/`.
    pub path: String,
}

impl Session {
    /// The VM that vCenter or, unless `instance`, its guest knows by a UUID.
    pub async fn vm_by_uuid(
        &self,
        within: &Datacenter,
        uuid: &str,
        instance: bool,
    ) -> Result<Option<MoRef>> {
        let call = Element::call("FindByUuid", &self.login.index)
            .reference("datacenter", within.id())
            .value("uuid", uuid)
            .value("vmSearch", true)
            .value("instanceUuid", instance);
        Ok(self.call(call).await?.reference_at("returnval"))
    }

    /// Reads a VM, in one call.
    pub async fn vm(&self, id: &MoRef) -> Result<Vm> {
        let paths = [
            "config.uuid",
            "config.instanceUuid",
            "config.version",
            "config.files.vmPathName",
            "config.extraConfig",
            "config.hardware.device",
            "runtime.powerState",
            "runtime.host",
            "guest.net",
            "guest.toolsRunningStatus",
            "guest.guestStateChangeSupported",
            "snapshot",
        ];
        Ok(Vm::read(id.clone(), &self.properties(id, &paths).await?))
    }

    /// What the guests of those VMs that exist report, in one call.
    pub async fn guest_nics(&self, vms: &[MoRef]) -> Result<HashMap<MoRef, Vec<NetworkStatus>>> {
        let all = self.properties_of_all(vms, &["guest.net"]).await?;
        Ok(all.into_iter().map(|vm| (vm.id, guest_nics(&vm.values))).collect())
    }

    /// Starts a clone, which is left off, and gives the id of the task.
    pub async fn clone_vm(&self, template: &MoRef, spec: &CloneSpec) -> Result<String> {
        self.start(spec.call(template)).await
    }

    /// Starts a change, and gives the id of the task.
    pub async fn reconfigure(&self, vm: &MoRef, config: &Config) -> Result<String> {
        self.start(Element::call("ReconfigVM_Task", vm).child(config.element("spec"))).await
    }

    /// Starts an upgrade to a hardware version, and gives the id of the task.
    pub async fn upgrade(&self, vm: &MoRef, version: &str) -> Result<String> {
        self.start(Element::call("UpgradeVM_Task", vm).value("version", version)).await
    }

    /// Gives the id of the task.
    pub async fn power_on(&self, vm: &MoRef) -> Result<String> {
        self.start(Element::call("PowerOnVM_Task", vm)).await
    }

    /// Gives the id of the task.
    pub async fn power_off(&self, vm: &MoRef) -> Result<String> {
        self.start(Element::call("PowerOffVM_Task", vm)).await
    }

    /// Asks the guest to shut down, which is no task.
    pub async fn shut_down(&self, vm: &MoRef) -> Result<()> {
        self.change(Element::call("ShutdownGuest", vm)).await.map(drop)
    }

    /// Starts to delete a VM and its disks, and gives the id of the task.
    pub async fn destroy(&self, vm: &MoRef) -> Result<String> {
        self.start(Element::call("Destroy_Task", vm)).await
    }
}

impl Vm {
    fn read(id: MoRef, values: &Element) -> Self {
        let devices = values.items("config.hardware.device").iter();
        let folder = |file: &str| file.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let home = folder(values.text("config.files.vmPathName"));
        let slot = |device: &Element, controller, unit| {
            device
                .at(unit)
                .map(|_| Slot { controller: device.number(controller), unit: device.number(unit) })
        };
        let slots = devices.clone().flat_map(|it| {
            [slot(it, "controllerKey", "unitNumber"), slot(it, "key", "scsiCtlrUnitNumber")]
        });
        let disks = devices.clone().filter(|it| it.class == "VirtualDisk").map(|it| Disk {
            key: it.number("key"),
            slot: slot(it, "controllerKey", "unitNumber").unwrap_or_default(),
            capacity_kib: it.number("capacityInKB"),
            file: it.text("backing/fileName").into(),
            is_external: it.at("vDiskId").is_some() || folder(it.text("backing/fileName")) != home,
            device: it.renamed("device"),
        });
        let nics = (devices.clone().filter(|it| CARDS.contains(&&*it.class)))
            .map(|it| Nic { mac: it.text("macAddress").into(), device: it.renamed("device") });
        let options = values.items("config.extraConfig").iter();
        let mut snapshots = Vec::new();
        for root in values.at("snapshot").into_iter().flat_map(|it| it.all("rootSnapshotList")) {
            flatten(root, "", &mut snapshots);
        }
        Self {
            id,
            bios_uuid: values.text("config.uuid").into(),
            instance_uuid: values.text("config.instanceUuid").into(),
            hardware_version: values.text("config.version").into(),
            power: match values.text("runtime.powerState") {
                "poweredOn" => PowerState::On,
                "suspended" => PowerState::Suspended,
                _ => PowerState::Off,
            },
            host: values.reference_at("runtime.host"),
            extra_config: options
                .map(|it| (it.text("key").into(), it.text("value").into()))
                .collect(),
            disks: disks.collect(),
            slots: slots.flatten().collect(),
            nics: nics.collect(),
            pci_devices: devices.filter_map(|it| pci_device(it.at("backing")?)).collect(),
            guest_nics: guest_nics(values),
            can_shut_down: values.text("guest.toolsRunningStatus") == "guestToolsRunning"
                && values.flag("guest.guestStateChangeSupported"),
            snapshots,
            current_snapshot: values.reference_at("snapshot/currentSnapshot"),
        }
    }
}

fn pci_device(backing: &Element) -> Option<PciDevice> {
    match &*backing.class {
        "VirtualPCIPassthroughVmiopBackingInfo" => {
            Some(PciDevice::Vgpu(backing.text("vgpu").into()))
        }
        "VirtualPCIPassthroughDynamicBackingInfo" => Some(PciDevice::Dynamic {
            vendor: backing.number("allowedDevice/vendorId"),
            device: backing.number("allowedDevice/deviceId"),
            label: backing.text("customLabel").into(),
        }),
        _ => None,
    }
}

fn guest_nics(values: &Element) -> Vec<NetworkStatus> {
    let nic = |nic: &Element| {
        // `ipAddress` is deprecated, but all that older Tools report.
        let configured = nic.at("ipConfig").into_iter().flat_map(|it| it.all("ipAddress"));
        let mut addresses: Vec<_> = configured.map(|it| it.text("ipAddress").to_owned()).collect();
        if addresses.is_empty() {
            addresses.extend(nic.all("ipAddress").map(|it| it.text.clone()));
        }
        let (mac_addr, network_name) = (nic.text("macAddress").into(), nic.text("network").into());
        NetworkStatus {
            mac_addr,
            connected: Some(nic.flag("connected")),
            network_name,
            ip_addrs: addresses,
        }
    };
    values.items("guest.net").iter().map(nic).collect()
}

fn flatten(tree: &Element, above: &str, all: &mut Vec<Snapshot>) {
    let name = tree.text("name").to_owned();
    let path = format!("{above}{name}");
    let below = format!("{path}/");
    all.extend(tree.reference_at("snapshot").map(|id| Snapshot { id, name, path }));
    tree.all("childSnapshotList").for_each(|child| flatten(child, &below, all));
}
