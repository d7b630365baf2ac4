//! The networks of clusters and machines, as they are wanted and as guests report them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager_schema::structs;

use crate::common::{DNS_SUBDOMAIN, KIND};

const API_VERSION: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\/[a-z]([-a-z0-9]*[a-z0-9])?$";

structs! {
    schema = true;

    /// A cluster's network.
    #[schemars(extend("minProperties" = 1, "x-kubernetes-validations" = [{
        "rule": "has(self.nsxVPC) == has(oldSelf.nsxVPC)",
        "message": "nsxVPC cannot be added or removed",
    }]))]
    pub struct ClusterNetwork {
        /// For the provider NSX-VPC.
        #[serde(rename = "nsxVPC")]
        pub nsx_vpc: NsxVpc,
    }

    /// A cluster's place in a VPC.
    #[schemars(extend("minProperties" = 1, "x-kubernetes-validations" = [{
        "rule": "has(self.createSubnetSet) == has(oldSelf.createSubnetSet) && self.createSubnetSet == oldSelf.createSubnetSet",
        "message": "createSubnetSet cannot change",
    }]))]
    pub struct NsxVpc {
        /// If false, the cluster gets no SubnetSet, and each machine needs a primary interface.
        pub create_subnet_set: Option<bool>,
    }

    /// A machine's networks.
    #[schemars(extend("minProperties" = 1))]
    pub struct MachineNetwork {
        /// They cannot change.
        pub interfaces: Interfaces,
    }

    /// A machine's interfaces.
    #[schemars(extend("minProperties" = 1))]
    pub struct Interfaces {
        /// `eth0`, in a cluster that has no SubnetSet.
        pub primary: Option<Interface>,
        /// The others, which get no gateway.
        #[schemars(length(min = 1))]
        pub secondary: Vec<SecondaryInterface> [max 9],
    }

    /// An interface after the first.
    pub struct SecondaryInterface {
        /// Its name in the guest.
        #[schemars(length(min = 2), pattern("^[a-z0-9]{2,}$"))]
        pub name: String [always max 15],
        /// Its network and settings.
        #[serde(flatten)]
        pub interface: Interface [always],
    }

    /// An interface's network and settings.
    pub struct Interface {
        /// Its network.
        pub network_ref: NetworkRef [always],
        /// Its MTU.
        #[schemars(range(min = 576, max = 9000))]
        pub mtu: i32,
        /// Its routes.
        #[schemars(length(min = 1))]
        pub routes: Vec<Route> [max 100],
    }

    /// Names a network in the same namespace.
    pub struct NetworkRef {
        /// Its API version.
        #[schemars(pattern(API_VERSION))]
        pub api_version: String [always max 317],
        /// Its kind.
        #[schemars(pattern(KIND))]
        pub kind: String [always max 63],
        /// Its name.
        #[schemars(pattern(DNS_SUBDOMAIN))]
        pub name: String [always max 253],
    }

    /// A static IPv4 route.
    pub struct Route {
        /// The destination, in CIDR form.
        #[schemars(length(min = 9), pattern(r"^([0-9]{1,3}\.){3}[0-9]{1,3}\/[0-9]{1,2}$"))]
        pub to: String [always max 18],
        /// The next hop.
        #[schemars(length(min = 7), pattern(r"^([0-9]{1,3}\.){3}[0-9]{1,3}$"))]
        pub via: String [always max 15],
    }

    /// What a guest reports of its networks.
    #[schemars(extend("minProperties" = 1))]
    pub struct NetworkStatus {
        /// Its interfaces.
        #[schemars(length(min = 1))]
        pub interfaces: Vec<InterfaceStatus> [max 100],
    }

    /// What a guest reports of an interface.
    #[schemars(extend("minProperties" = 1))]
    pub struct InterfaceStatus {
        /// Its name.
        #[schemars(length(min = 2))]
        pub name: String [max 512],
        /// vCenter's key of the device.
        #[schemars(range(min = 1, max = 1_000_000))]
        pub device_key: i32,
        /// Its addresses.
        pub ip: IpStatus,
        /// Its resolver.
        pub dns: Option<DnsStatus>,
    }

    /// An interface's addresses.
    #[schemars(extend("minProperties" = 1))]
    pub struct IpStatus {
        /// Whether IPv6 configures itself.
        pub auto_configuration_enabled: Option<bool>,
        /// Its DHCP clients.
        pub dhcp: Option<DhcpStatus>,
        /// The addresses.
        #[schemars(length(min = 1))]
        pub addresses: Vec<AddressStatus> [max 10],
        /// Its MAC address.
        pub mac_addr: String [max 512],
    }

    /// One address of an interface.
    pub struct AddressStatus {
        /// With its prefix.
        #[schemars(length(min = 7))]
        pub address: String [always max 512],
        /// When it expires.
        pub lifetime: Option<Time>,
        /// How it came about.
        #[schemars(extend("enum" = ["dhcp", "linklayer", "manual", "other", "random"]))]
        pub origin: String,
        /// Whether it can be used.
        #[schemars(extend("enum" = ["deprecated", "duplicate", "inaccessible", "invalid", "preferred", "tentative", "unknown"]))]
        pub state: String,
    }

    /// An interface's DHCP clients.
    #[schemars(extend("minProperties" = 1))]
    pub struct DhcpStatus {
        /// For IPv4.
        pub ip4: DhcpClient,
        /// For IPv6.
        pub ip6: DhcpClient,
    }

    /// A DHCP client.
    #[schemars(extend("minProperties" = 1))]
    pub struct DhcpClient {
        /// Its options.
        #[schemars(length(min = 1))]
        pub config: Vec<KeyValue> [max 100],
        /// Whether it runs.
        pub enabled: Option<bool>,
    }

    /// A setting.
    pub struct KeyValue {
        /// Its name.
        pub key: String [always max 100],
        /// Its value.
        pub value: String [max 10000],
    }

    /// An interface's resolver.
    #[schemars(extend("minProperties" = 1))]
    pub struct DnsStatus {
        /// Whether DHCP configures it.
        pub dhcp: Option<bool>,
        /// The host's domain.
        pub domain_name: String [max 512],
        /// The host's name.
        pub host_name: String [max 512],
        /// DNS servers.
        #[schemars(length(min = 1))]
        pub nameservers: Vec<String> [max 100, 512],
        /// DNS search domains.
        #[schemars(length(min = 1))]
        pub search_domains: Vec<String> [max 100, 512],
    }
}
