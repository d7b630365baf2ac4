//! A VM's network cards and their addresses.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use kube_manager_vsphere_api::{
    capi::IPAddressSpec,
    govmomi::{NetworkDevice, NetworkStatus},
};

use crate::vcenter::Vm;

/// Whether a device waits for somebody to fill in its address.
pub(super) fn needs_static_ip(device: &NetworkDevice) -> bool {
    ![device.dhcp4, device.dhcp6, device.skip_ip_allocation].contains(&Some(true))
        && device.ip_addrs.is_empty()
        && device.addresses_from_pools.is_empty()
}

/// The VM's cards in device order, with what the guest says of each. The first `wanted` must exist.
pub(super) fn statuses(vm: &Vm, wanted: usize) -> Result<Vec<NetworkStatus>> {
    let present = vm.nics.iter().take_while(|nic| !nic.mac.is_empty()).count();
    ensure!(
        present >= wanted,
        "the VM has no card with a MAC address for network device {present}"
    );
    let statuses = vm.nics.iter().map(|nic| {
        let guest = vm.guest_nics.iter().find(|it| it.mac_addr.eq_ignore_ascii_case(&nic.mac));
        let mut guest = guest.cloned().unwrap_or_default();
        guest.ip_addrs.retain(|it| is_routable(it));
        NetworkStatus {
            mac_addr: nic.mac.clone(),
            connected: guest.connected.or(Some(false)),
            ..guest
        }
    });
    Ok(statuses.collect())
}

fn is_routable(address: &str) -> bool {
    let Ok(address) = address.parse::<IpAddr>().map(|it| it.to_canonical()) else { return false };
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(link_local || address.is_unspecified() || address.is_loopback() || address.is_multicast())
}

/// Gives a device an address from a pool, and the pool's gateway if it has one.
pub(super) fn add_address(device: &mut NetworkDevice, given: &IPAddressSpec) -> Result<()> {
    let IPAddressSpec { address, prefix, gateway } = given;
    let ip: IpAddr =
        address.parse().ok().with_context(|| format!("{address:?} is not an address"))?;
    let (bits, current) = match ip {
        IpAddr::V4(_) => (32, &mut device.gateway4),
        IpAddr::V6(_) => (128, &mut device.gateway6),
    };
    ensure!((0..=bits).contains(prefix), "{prefix} is not a prefix length for {ip}");
    let is_it = |cidr: &String| cidr.split('/').next().is_some_and(|it| it.parse() == Ok(ip));
    ensure!(!device.ip_addrs.iter().any(is_it), "the device has {ip} already");
    if !gateway.is_empty() {
        let via = gateway.parse::<IpAddr>().ok();
        let via = via.with_context(|| format!("the gateway {gateway:?} is not an address"))?;
        ensure!(via.is_ipv4() == ip.is_ipv4(), "the gateway {via} is not of the family of {ip}");
        if current.is_empty() {
            current.clone_from(gateway);
        }
        ensure!(
            current.parse() == Ok(via),
            "the gateway {via} differs from the device's, {current}"
        );
    }
    device.ip_addrs.push(format!("{ip}/{prefix}"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::vcenter::Nic;

    use super::*;

    #[test]
    fn cards_are_joined_by_mac_and_keep_routable_addresses() {
        let mut vm = Vm::default();
        for mac in ["00:aa", "00:bb"] {
            vm.nics.push(Nic { mac: mac.into(), ..Nic::default() });
        }
        let mut guest = NetworkStatus {
            mac_addr: "00:BB".into(),
            connected: Some(true),
            ..NetworkStatus::default()
        };
        let addresses = "10.0.0.5 x 0.0.0.0 :: 127.0.0.1 ::1 169.254.1.1 fe80::1 fd00::5";
        guest.ip_addrs = addresses.split(' ').map(String::from).collect();
        vm.guest_nics.push(guest);

        let nics = statuses(&vm, 2).unwrap();
        assert_eq!(
            nics[0],
            NetworkStatus {
                mac_addr: "00:aa".into(),
                connected: Some(false),
                ..Default::default()
            }
        );
        assert_eq!((&*nics[1].mac_addr, nics[1].connected), ("00:bb", Some(true)));
        assert_eq!(nics[1].ip_addrs, ["10.0.0.5", "fd00::5"]);
        assert!(statuses(&vm, 3).is_err());
    }

    #[test]
    fn a_pools_address_must_fit_the_device() {
        for (address, prefix, gateway, expected) in [
            ("10.0.0.6", 24, "", "10.0.0.5/24 10.0.0.6/24 via 10.0.0.1 and "),
            ("10.0.0.6", 24, "10.0.0.1", "10.0.0.5/24 10.0.0.6/24 via 10.0.0.1 and "),
            ("fd00::6", 64, "fd00::1", "10.0.0.5/24 fd00::6/64 via 10.0.0.1 and fd00::1"),
            ("10.0.0", 24, "", "\"10.0.0\" is not an address"),
            ("10.0.0.6", 33, "", "33 is not a prefix length for 10.0.0.6"),
            ("10.0.0.5", 16, "", "the device has 10.0.0.5 already"),
            ("10.0.0.6", 24, "x", "the gateway \"x\" is not an address"),
            ("10.0.0.6", 24, "fd00::1", "the gateway fd00::1 is not of the family of 10.0.0.6"),
            (
                "10.0.0.6",
                24,
                "10.0.0.2",
                "the gateway 10.0.0.2 differs from the device's, 10.0.0.1",
            ),
        ] {
            let (ip_addrs, gateway4) = (vec!["10.0.0.5/24".into()], "10.0.0.1".into());
            let mut device = NetworkDevice { ip_addrs, gateway4, ..Default::default() };
            let given = IPAddressSpec { address: address.into(), prefix, gateway: gateway.into() };
            let told = match add_address(&mut device, &given) {
                Ok(()) => format!(
                    "{} via {} and {}",
                    device.ip_addrs.join(" "),
                    device.gateway4,
                    device.gateway6
                ),
                Err(error) => error.to_string(),
            };
            assert_eq!(told, expected);
        }
    }
}
