//! What a VM is cloned from, and its hardware and networks.

use std::collections::BTreeMap;

use kube_manager_schema::structs;

use crate::common::PowerOffMode;

structs! {
    schema = true;

    /// The fields that a VSphereMachine hands to its VSphereVM.
    pub struct CloneSpec {
        /// The VM to clone: a name, a path or an instance UUID.
        #[schemars(length(min = 1))]
        pub template: String [always],
        /// `linkedClone`, the default, or `fullClone`. Without a snapshot a clone is full.
        pub clone_mode: String,
        /// The snapshot for a linked clone. The default is the current one.
        pub snapshot: String,
        /// The vCenter. The default is the cluster's.
        pub server: String,
        /// The fingerprint of its certificate. The default is the cluster's.
        pub thumbprint: String,
        /// The datacenter; `*` is the only one.
        pub datacenter: String,
        /// The folder. The default is the datacenter's.
        pub folder: String,
        /// The datastore.
        pub datastore: String,
        /// A storage policy for the VM and its disks.
        pub storage_policy_name: String,
        /// The resource pool.
        pub resource_pool: String,
        /// Its network cards.
        pub network: NetworkSpec [always],
        /// Its CPUs; at least 2.
        #[serde(rename = "numCPUs")]
        pub num_cpus: i32,
        /// The default is all in one socket.
        pub num_cores_per_socket: i32,
        /// Its memory. The default is 2048.
        #[serde(rename = "memoryMiB")]
        pub memory_mib: i64,
        /// The size of a full clone's first disk. The default is the template's.
        #[serde(rename = "diskGiB")]
        pub disk_gib: i32,
        /// The sizes of its next disks.
        #[serde(rename = "additionalDisksGiB")]
        pub additional_disks_gib: Vec<i32>,
        /// More keys for its extra configuration.
        #[serde(rename = "customVMXKeys")]
        pub custom_vmx_keys: BTreeMap<String, String>,
        /// Tags to attach, by their ids.
        #[serde(rename = "tagIDs")]
        pub tag_ids: Vec<String>,
        /// Devices to pass through.
        pub pci_devices: Vec<PciDevice>,
        /// `Linux`, the default, or `Windows`.
        pub os: String,
        /// The least hardware version, such as `vmx-17`.
        pub hardware_version: String,
        /// How the VM is turned off: hard, soft or trySoft.
        #[schemars(skip_serializing_if = "is_default", extend("default" = "hard"))]
        pub power_off_mode: PowerOffMode [always],
        /// How long trySoft waits. The default is 5m.
        pub guest_soft_power_off_timeout: Option<String>,
    }

    /// A VM's networks.
    pub struct NetworkSpec {
        /// Its cards, in order.
        pub devices: Vec<NetworkDevice> [always],
        /// Routes for every card.
        pub routes: Vec<Route>,
        /// No longer used; it must be empty.
        #[serde(rename = "preferredAPIServerCidr")]
        pub preferred_api_server_cidr: String,
    }

    /// One network card.
    pub struct NetworkDevice {
        /// The network in vCenter.
        pub network_name: String [always],
        /// Its name in the guest. The default is `eth0` and so on.
        pub device_name: String,
        /// Whether it asks DHCP for an IPv4 address.
        pub dhcp4: bool,
        /// Whether it asks DHCP for an IPv6 address.
        pub dhcp6: bool,
        /// The IPv4 gateway.
        pub gateway4: String,
        /// The IPv6 gateway.
        pub gateway6: String,
        /// Fixed addresses, in CIDR form.
        pub ip_addrs: Vec<String>,
        /// Its MTU.
        pub mtu: Option<i64>,
        /// A fixed MAC address.
        pub mac_addr: String,
        /// DNS servers.
        pub nameservers: Vec<String>,
        /// Its routes.
        pub routes: Vec<Route>,
        /// DNS search domains.
        pub search_domains: Vec<String>,
        /// IPAM pools, from each of which it gets one address.
        pub addresses_from_pools: Vec<PoolRef>,
        /// What to take from DHCP for IPv4.
        pub dhcp4_overrides: Option<DhcpOverrides>,
        /// What to take from DHCP for IPv6.
        pub dhcp6_overrides: Option<DhcpOverrides>,
        /// Lets it go without an address.
        #[serde(rename = "skipIPAllocation")]
        pub skip_ip_allocation: bool,
    }

    /// An IPAM pool in the same namespace.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub struct PoolRef {
        /// Its API group.
        pub api_group: Option<String>,
        /// Its kind.
        pub kind: String [always],
        /// Its name.
        pub name: String [always],
    }

    /// A static route.
    pub struct Route {
        /// The destination.
        pub to: String [always],
        /// The next hop.
        pub via: String [always],
        /// Its metric.
        pub metric: i32 [always],
    }

    /// Settings of the guest's DHCP client, as netplan has them.
    pub struct DhcpOverrides {
        /// The name to send.
        pub hostname: Option<String>,
        /// The metric of its routes.
        pub route_metric: Option<i64>,
        /// Whether the name is sent.
        pub send_hostname: Option<bool>,
        /// Whether its DNS servers are used.
        #[serde(rename = "useDNS")]
        pub use_dns: Option<bool>,
        /// `true`, `false` or `route`.
        pub use_domains: Option<String>,
        /// Whether its host name is used.
        pub use_hostname: Option<bool>,
        /// Whether its MTU is used.
        #[serde(rename = "useMTU")]
        pub use_mtu: Option<bool>,
        /// Whether its time servers are used.
        #[serde(rename = "useNTP")]
        pub use_ntp: Option<bool>,
        /// Whether its routes are used.
        pub use_routes: Option<String>,
    }

    /// A vGPU profile, or a device and its vendor.
    pub struct PciDevice {
        /// The PCI device id.
        pub device_id: Option<i32>,
        /// The PCI vendor id.
        pub vendor_id: Option<i32>,
        /// The name of the profile.
        #[serde(rename = "vGPUProfile")]
        pub vgpu_profile: String,
        /// Picks among equal devices by their hardware label.
        pub custom_label: String,
    }

    /// One network card as the guest reports it.
    pub struct NetworkStatus {
        /// Whether it is connected.
        pub connected: bool,
        /// Its addresses.
        pub ip_addrs: Vec<String>,
        /// Its MAC address.
        pub mac_addr: String [always],
        /// Its network.
        pub network_name: String,
    }
}
