//! What a VM is cloned from, and its hardware and networks.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::common::{DNS_SUBDOMAIN, KIND, PowerOffMode};

structs! {
    schema = true;

    /// The fields that a VSphereMachine hands to its VSphereVM.
    pub struct CloneSpec {
        /// The VM to clone: a name, a path or an instance UUID.
        pub template: String [always max 2048],
        /// `linkedClone`, the default, or `fullClone`. Without a snapshot a clone is full.
        #[schemars(extend("enum" = ["fullClone", "linkedClone"]))]
        pub clone_mode: String,
        /// The snapshot for a linked clone. The default is the current one.
        pub snapshot: String [max 1024],
        /// The vCenter. The default is the cluster's.
        pub server: String [max 1024],
        /// The fingerprint of its certificate. The default is the cluster's.
        pub thumbprint: String [max 1024],
        /// The datacenter; `*` is the only one.
        pub datacenter: String [max 2048],
        /// The folder. The default is the datacenter's.
        pub folder: String [max 2048],
        /// The datastore.
        pub datastore: String [max 2048],
        /// A storage policy for the VM and its disks.
        pub storage_policy_name: String [max 1024],
        /// The resource pool.
        pub resource_pool: String [max 2048],
        /// Its network cards.
        pub network: NetworkSpec [always],
        /// Its CPUs; at least 2.
        #[serde(rename = "numCPUs")]
        #[schemars(range(min = 2))]
        pub num_cpus: i32,
        /// The default is the template's.
        #[schemars(range(min = 0))]
        pub num_cores_per_socket: Option<i32>,
        /// Its memory. The default is 2048.
        #[serde(rename = "memoryMiB")]
        #[schemars(range(min = 1))]
        pub memory_mib: i64,
        /// The size of a full clone's first disk. The default is the template's.
        #[serde(rename = "diskGiB")]
        #[schemars(range(min = 1))]
        pub disk_gib: i32,
        /// The sizes of its next disks.
        #[serde(rename = "additionalDisksGiB")]
        pub additional_disks_gib: Vec<i32> [max 128],
        /// More keys for its extra configuration.
        #[serde(rename = "customVMXKeys")]
        pub custom_vmx_keys: BTreeMap<String, String>,
        /// Tags to attach, by their ids.
        #[serde(rename = "tagIDs")]
        pub tag_ids: Vec<String> [max 128, 1024],
        /// Devices to pass through.
        pub pci_devices: Vec<PciDevice> [max 128],
        /// `Linux`, the default, or `Windows`.
        pub os: String [max 128],
        /// The least hardware version, such as `vmx-17`.
        pub hardware_version: String [max 128],
        /// How the VM is turned off: hard, the default, soft or trySoft.
        #[schemars(with = "PowerOffMode")]
        pub power_off_mode: Option<PowerOffMode>,
        /// How long trySoft waits. The default is 300.
        #[schemars(range(min = 1))]
        pub guest_soft_power_off_timeout_seconds: i32,
        /// New disks, which are destroyed with the VM.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        pub data_disks: Vec<DataDisk> [max 29],
        /// Its reservations, limits and shares.
        pub resources: Resources,
        /// Whether its guest may run VMs. The default is the template's.
        #[serde(rename = "nestedHV")]
        pub nested_hv: Option<bool>,
        /// Whether Fault Tolerance is encrypted.
        #[schemars(extend("enum" = ["ftEncryptionDisabled", "ftEncryptionOpportunistic", "ftEncryptionRequired"]))]
        pub ft_encryption_mode: String,
        /// Whether vMotion is encrypted.
        #[schemars(extend("enum" = ["disabled", "opportunistic", "required"]))]
        pub migrate_encryption: String,
        /// The key provider that makes the key to encrypt it with.
        #[serde(rename = "cryptoKeyID")]
        pub crypto_key_id: String [max 128],
        /// The name of the storage policy that encrypts it.
        pub crypto_profile: String [max 128],
    }

    /// A disk that the template does not have.
    pub struct DataDisk {
        /// A name for people.
        pub name: String [always max 1024],
        /// Its size.
        #[serde(rename = "sizeGiB")]
        #[schemars(range(min = 1))]
        pub size_gib: i32 [always],
        /// Thin, Thick or EagerlyZeroed. The default is the storage policy's.
        #[schemars(with = "ProvisioningMode")]
        pub provisioning_mode: Option<ProvisioningMode>,
    }

    /// What a VM gets of its host.
    #[schemars(extend("minProperties" = 1))]
    pub struct Resources {
        /// What is reserved for it.
        pub requests: Amounts,
        /// The most that it gets.
        pub limits: Amounts,
        /// Its weight against other VMs.
        pub shares: Shares,
    }

    /// Amounts, of which zero is none.
    #[schemars(extend("minProperties" = 1))]
    pub struct Amounts {
        /// In hertz, such as `2G`.
        #[schemars(schema_with = "kube_manager_schema::quantity")]
        pub cpu: Option<Quantity>,
        /// In bytes.
        #[schemars(schema_with = "kube_manager_schema::quantity")]
        pub memory: Option<Quantity>,
    }

    /// Weights.
    #[schemars(extend("minProperties" = 1))]
    pub struct Shares {
        /// For processor time.
        #[schemars(range(min = 1))]
        pub cpu: i32,
        /// For memory.
        #[schemars(range(min = 1))]
        pub memory: i32,
    }

    /// A VM's networks.
    pub struct NetworkSpec {
        /// Its cards, in order.
        pub devices: Vec<NetworkDevice> [always max 128],
        /// Routes for every card.
        pub routes: Vec<Route> [max 512],
    }

    /// One network card.
    pub struct NetworkDevice {
        /// The network in vCenter.
        pub network_name: String [always max 2048],
        /// Its name in the guest. The default is `eth0` and so on.
        pub device_name: String [max 1024],
        /// Whether it asks DHCP for an IPv4 address.
        pub dhcp4: Option<bool>,
        /// Whether it asks DHCP for an IPv6 address.
        pub dhcp6: Option<bool>,
        /// The IPv4 gateway.
        pub gateway4: String [max 64],
        /// The IPv6 gateway.
        pub gateway6: String [max 64],
        /// Fixed addresses, in CIDR form.
        pub ip_addrs: Vec<String> [max 128, 39],
        /// Its MTU.
        pub mtu: Option<i64>,
        /// A fixed MAC address.
        pub mac_addr: String [max 23],
        /// DNS servers.
        pub nameservers: Vec<String> [max 128, 64],
        /// Its routes.
        pub routes: Vec<Route> [max 512],
        /// DNS search domains.
        pub search_domains: Vec<String> [max 128, 1024],
        /// IPAM pools, from each of which it gets one address.
        pub addresses_from_pools: Vec<PoolRef> [max 128],
        /// What to take from DHCP for IPv4.
        pub dhcp4_overrides: Option<DhcpOverrides>,
        /// What to take from DHCP for IPv6.
        pub dhcp6_overrides: Option<DhcpOverrides>,
        /// Lets it go without an address.
        #[serde(rename = "skipIPAllocation")]
        pub skip_ip_allocation: Option<bool>,
    }

    /// An IPAM pool in the same namespace.
    pub struct PoolRef {
        /// Its API group.
        #[schemars(pattern(DNS_SUBDOMAIN))]
        pub api_group: String [always max 253],
        /// Its kind.
        #[schemars(pattern(KIND))]
        pub kind: String [always max 63],
        /// Its name.
        #[schemars(pattern(DNS_SUBDOMAIN))]
        pub name: String [always max 253],
    }

    /// A static route.
    pub struct Route {
        /// The destination.
        pub to: String [always max 39],
        /// The next hop.
        pub via: String [always max 39],
        /// Its metric.
        #[schemars(range(min = 0))]
        pub metric: i32 [always],
    }

    /// Settings of the guest's DHCP client, as netplan has them.
    pub struct DhcpOverrides {
        /// The name to send.
        #[schemars(length(max = 1024))]
        pub hostname: Option<String>,
        /// The metric of its routes.
        #[schemars(range(min = 0))]
        pub route_metric: Option<i32>,
        /// Whether the name is sent.
        pub send_hostname: Option<bool>,
        /// Whether its DNS servers are used.
        #[serde(rename = "useDNS")]
        pub use_dns: Option<bool>,
        /// `true`, `false` or `route`.
        #[schemars(length(max = 128))]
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
        #[schemars(length(max = 128))]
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
        pub vgpu_profile: String [max 1024],
        /// Picks among equal devices by their hardware label.
        pub custom_label: String [max 1024],
    }

    /// One network card as the guest reports it.
    pub struct NetworkStatus {
        /// Whether it is connected.
        pub connected: Option<bool>,
        /// Its addresses.
        pub ip_addrs: Vec<String> [max 128, 39],
        /// Its MAC address.
        pub mac_addr: String [always max 17],
        /// Its network.
        pub network_name: String [max 1024],
    }
}

/// How a disk's space is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ProvisioningMode {
    /// As it is written.
    Thin,
    /// At once.
    Thick,
    /// At once, and filled with zeros.
    EagerlyZeroed,
}
