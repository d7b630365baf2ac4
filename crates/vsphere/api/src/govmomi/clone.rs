//! What a VM is cloned from, and its hardware and networks.

use std::collections::BTreeMap;

use kube_manager_schema::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The fields that a VSphereMachine hands to its VSphereVM.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct CloneSpec {
    /// The VM to clone: a name, a path or an instance UUID.
    #[schemars(length(min = 1))]
    pub template: String,
    /// `linkedClone`, the default, or `fullClone`. Without a snapshot a clone is full.
    #[serde(skip_serializing_if = "is_default")]
    pub clone_mode: String,
    /// The snapshot for a linked clone. The default is the current one.
    #[serde(skip_serializing_if = "is_default")]
    pub snapshot: String,
    /// The vCenter. The default is the cluster's.
    #[serde(skip_serializing_if = "is_default")]
    pub server: String,
    /// The fingerprint of its certificate. The default is the cluster's.
    #[serde(skip_serializing_if = "is_default")]
    pub thumbprint: String,
    /// The datacenter; `*` is the only one.
    #[serde(skip_serializing_if = "is_default")]
    pub datacenter: String,
    /// The folder. The default is the datacenter's.
    #[serde(skip_serializing_if = "is_default")]
    pub folder: String,
    /// The datastore.
    #[serde(skip_serializing_if = "is_default")]
    pub datastore: String,
    /// A storage policy for the VM and its disks.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_policy_name: String,
    /// The resource pool.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_pool: String,
    /// Its network cards.
    pub network: NetworkSpec,
    /// Its CPUs; at least 2.
    #[serde(rename = "numCPUs", skip_serializing_if = "is_default")]
    pub num_cpus: i32,
    /// The default is all in one socket.
    #[serde(skip_serializing_if = "is_default")]
    pub num_cores_per_socket: i32,
    /// Its memory. The default is 2048.
    #[serde(rename = "memoryMiB", skip_serializing_if = "is_default")]
    pub memory_mib: i64,
    /// The size of a full clone's first disk. The default is the template's.
    #[serde(rename = "diskGiB", skip_serializing_if = "is_default")]
    pub disk_gib: i32,
    /// The sizes of its next disks.
    #[serde(rename = "additionalDisksGiB", skip_serializing_if = "is_default")]
    pub additional_disks_gib: Vec<i32>,
    /// More keys for its extra configuration.
    #[serde(rename = "customVMXKeys", skip_serializing_if = "is_default")]
    pub custom_vmx_keys: BTreeMap<String, String>,
    /// Tags to attach, by their ids.
    #[serde(rename = "tagIDs", skip_serializing_if = "is_default")]
    pub tag_ids: Vec<String>,
    /// Devices to pass through.
    #[serde(skip_serializing_if = "is_default")]
    pub pci_devices: Vec<PciDevice>,
    /// `Linux`, the default, or `Windows`.
    #[serde(skip_serializing_if = "is_default")]
    pub os: String,
    /// The least hardware version, such as `vmx-17`.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware_version: String,
}

/// A VM's networks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct NetworkSpec {
    /// Its cards, in order.
    pub devices: Vec<NetworkDevice>,
    /// Routes for every card.
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Vec<Route>,
    /// No longer used; it must be empty.
    #[serde(rename = "preferredAPIServerCidr", skip_serializing_if = "is_default")]
    pub preferred_api_server_cidr: String,
}

/// One network card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct NetworkDevice {
    /// The network in vCenter.
    pub network_name: String,
    /// Its name in the guest. The default is `eth0` and so on.
    #[serde(skip_serializing_if = "is_default")]
    pub device_name: String,
    /// Whether it asks DHCP for an IPv4 address.
    #[serde(skip_serializing_if = "is_default")]
    pub dhcp4: bool,
    /// Whether it asks DHCP for an IPv6 address.
    #[serde(skip_serializing_if = "is_default")]
    pub dhcp6: bool,
    /// The IPv4 gateway.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway4: String,
    /// The IPv6 gateway.
    #[serde(skip_serializing_if = "is_default")]
    pub gateway6: String,
    /// Fixed addresses, in CIDR form.
    #[serde(skip_serializing_if = "is_default")]
    pub ip_addrs: Vec<String>,
    /// Its MTU.
    #[serde(skip_serializing_if = "is_default")]
    pub mtu: Option<i64>,
    /// A fixed MAC address.
    #[serde(skip_serializing_if = "is_default")]
    pub mac_addr: String,
    /// DNS servers.
    #[serde(skip_serializing_if = "is_default")]
    pub nameservers: Vec<String>,
    /// Its routes.
    #[serde(skip_serializing_if = "is_default")]
    pub routes: Vec<Route>,
    /// DNS search domains.
    #[serde(skip_serializing_if = "is_default")]
    pub search_domains: Vec<String>,
    /// IPAM pools, from each of which it gets one address.
    #[serde(skip_serializing_if = "is_default")]
    pub addresses_from_pools: Vec<PoolRef>,
    /// What to take from DHCP for IPv4.
    #[serde(skip_serializing_if = "is_default")]
    pub dhcp4_overrides: Option<DhcpOverrides>,
    /// What to take from DHCP for IPv6.
    #[serde(skip_serializing_if = "is_default")]
    pub dhcp6_overrides: Option<DhcpOverrides>,
    /// Lets it go without an address.
    #[serde(rename = "skipIPAllocation", skip_serializing_if = "is_default")]
    pub skip_ip_allocation: bool,
}

/// An IPAM pool in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default, extend("x-kubernetes-map-type" = "atomic"))]
pub struct PoolRef {
    /// Its API group.
    #[serde(skip_serializing_if = "is_default")]
    pub api_group: Option<String>,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// A static route.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct Route {
    /// The destination.
    pub to: String,
    /// The next hop.
    pub via: String,
    /// Its metric.
    pub metric: i32,
}

/// Settings of the guest's DHCP client, as netplan has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct DhcpOverrides {
    /// The name to send.
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: Option<String>,
    /// The metric of its routes.
    #[serde(skip_serializing_if = "is_default")]
    pub route_metric: Option<i64>,
    /// Whether the name is sent.
    #[serde(skip_serializing_if = "is_default")]
    pub send_hostname: Option<bool>,
    /// Whether its DNS servers are used.
    #[serde(rename = "useDNS", skip_serializing_if = "is_default")]
    pub use_dns: Option<bool>,
    /// `true`, `false` or `route`.
    #[serde(skip_serializing_if = "is_default")]
    pub use_domains: Option<String>,
    /// Whether its host name is used.
    #[serde(skip_serializing_if = "is_default")]
    pub use_hostname: Option<bool>,
    /// Whether its MTU is used.
    #[serde(rename = "useMTU", skip_serializing_if = "is_default")]
    pub use_mtu: Option<bool>,
    /// Whether its time servers are used.
    #[serde(rename = "useNTP", skip_serializing_if = "is_default")]
    pub use_ntp: Option<bool>,
    /// Whether its routes are used.
    #[serde(skip_serializing_if = "is_default")]
    pub use_routes: Option<String>,
}

/// A vGPU profile, or a device and its vendor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct PciDevice {
    /// The PCI device id.
    #[serde(skip_serializing_if = "is_default")]
    pub device_id: Option<i32>,
    /// The PCI vendor id.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor_id: Option<i32>,
    /// The name of the profile.
    #[serde(rename = "vGPUProfile", skip_serializing_if = "is_default")]
    pub vgpu_profile: String,
    /// Picks among equal devices by their hardware label.
    #[serde(skip_serializing_if = "is_default")]
    pub custom_label: String,
}

/// One network card as the guest reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(!default)]
pub struct NetworkStatus {
    /// Whether it is connected.
    #[serde(skip_serializing_if = "is_default")]
    pub connected: bool,
    /// Its addresses.
    #[serde(skip_serializing_if = "is_default")]
    pub ip_addrs: Vec<String>,
    /// Its MAC address.
    pub mac_addr: String,
    /// Its network.
    #[serde(skip_serializing_if = "is_default")]
    pub network_name: String,
}
