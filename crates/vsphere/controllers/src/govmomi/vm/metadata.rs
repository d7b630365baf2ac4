//! The name and the network configuration that cloud-init reads from `guestinfo.metadata`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_manager::internal::input::Yaml;
use kube_manager_vsphere_api::govmomi::{DhcpOverrides, NetworkDevice, NetworkStatus, Route};
use serde_json::{Map, Value, json};

use super::plan;
use crate::vcenter::Config;

const KEY: &str = "guestinfo.metadata";

/// The metadata of a VM with these cards. `routes` are for every card.
pub(super) fn of(
    name: &str,
    devices: &[NetworkDevice],
    routes: &[Route],
    nics: &[NetworkStatus],
) -> Value {
    let unlisted = NetworkDevice::default();
    let ethernets = nics.iter().enumerate().map(|(index, nic)| {
        let device = devices.get(index).unwrap_or(&unlisted);
        let set = |text: &String| Some(text.clone()).filter(|it| !it.is_empty());
        let ethernet = json!({
            "match": {"macaddress": nic.mac_addr},
            "set-name": set(&device.device_name).unwrap_or_else(|| format!("eth{index}")),
            "wakeonlan": true,
            "dhcp4": device.dhcp4 == Some(true),
            "dhcp6": device.dhcp6 == Some(true),
            "accept-ra": device.dhcp6 == Some(true),
            "dhcp4-overrides": device.dhcp4_overrides.as_ref().map(overrides),
            "dhcp6-overrides": device.dhcp6_overrides.as_ref().map(overrides),
            "addresses": device.ip_addrs,
            "gateway4": set(&device.gateway4),
            "gateway6": set(&device.gateway6),
            "mtu": device.mtu,
            "routes": device.routes.iter().chain(routes).collect::<Vec<_>>(),
            "nameservers": {"addresses": device.nameservers, "search": device.search_domains},
        });
        (format!("id{index}"), ethernet)
    });
    pruned(json!({
        "instance-id": name,
        "local-hostname": name,
        "wait-on-network": {
            "ipv4": devices.iter().any(|it| it.dhcp4 == Some(true)),
            "ipv6": devices.iter().any(|it| it.dhcp6 == Some(true)),
        },
        "network": {"version": 2, "ethernets": ethernets.collect::<Map<_, _>>()},
    }))
}

fn overrides(it: &DhcpOverrides) -> Value {
    let use_domains =
        it.use_domains.as_ref().map(|text| text.parse().map_or(json!(text), Value::Bool));
    json!({
        "hostname": it.hostname,
        "route-metric": it.route_metric,
        "send-hostname": it.send_hostname,
        "use-dns": it.use_dns,
        "use-domains": use_domains,
        "use-hostname": it.use_hostname,
        "use-mtu": it.use_mtu,
        "use-ntp": it.use_ntp,
        "use-routes": it.use_routes,
    })
}

/// Without the keys that hold nothing.
fn pruned(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| {
            *field = pruned(field.take());
            !(field.is_null() || *field == json!([]) || *field == json!({}))
        });
    }
    value
}

/// The change that gives a VM this metadata, unless it has the same in any spelling.
pub(super) fn change(extra_config: &BTreeMap<String, String>, wanted: &Value) -> Option<Config> {
    let mut text = String::new();
    write(&mut text, wanted, 0);
    let (bytes, has) = stored(extra_config);
    if bytes == text.as_bytes() || has == *wanted {
        return None;
    }
    let extra_config = plan::guest_info(KEY, BASE64_STANDARD.encode(text));
    Some(Config { extra_config, ..Config::default() })
}

/// Whether a VM has what the Go provider writes for the same network, so that a guest which runs
/// with it can keep it. There the shared routes stand beside the cards, and a card with a pool
/// has only that pool's gateway.
pub(super) fn is_upstreams(
    extra_config: &BTreeMap<String, String>,
    name: &str,
    devices: &[NetworkDevice],
    routes: &[Route],
    nics: &[NetworkStatus],
) -> bool {
    let (has, mut theirs) = (stored(extra_config).1, of(name, devices, &[], nics));
    theirs["network"]["routes"] = json!(routes);
    let pooled = devices.iter().enumerate().filter(|(_, it)| !it.addresses_from_pools.is_empty());
    for card in pooled.map(|(index, _)| format!("id{index}")) {
        for gateway in ["gateway4", "gateway6"] {
            if has["network"]["ethernets"][&card][gateway].is_null() {
                theirs["network"]["ethernets"][&card][gateway] = Value::Null;
            }
        }
    }
    pruned(theirs) == has
}

/// Whether a VM has the metadata of a VSphereVM of this name.
pub(super) fn is_for(extra_config: &BTreeMap<String, String>, name: &str) -> bool {
    stored(extra_config).1["instance-id"] == name
}

/// A VM's metadata, as text and as read.
fn stored(extra_config: &BTreeMap<String, String>) -> (Vec<u8>, Value) {
    let text = extra_config.get(KEY).and_then(|it| plan::decode(it.as_bytes())).unwrap_or_default();
    let read = Yaml::KUBECTL.document(&String::from_utf8_lossy(&text));
    (text, read.map(pruned).unwrap_or_default())
}

/// Maps in block style, and all else as JSON. So every string is quoted, which matters because
/// the YAML 1.1 of cloud-init reads a MAC address without letters as a number.
fn write(text: &mut String, map: &Value, indent: usize) {
    for (key, value) in map.as_object().into_iter().flatten() {
        if value.is_object() {
            *text += &format!("{:indent$}{key}:\n", "");
            write(text, value, indent + 2);
        } else {
            *text += &format!("{:indent$}{key}: {value}\n", "");
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::from_value;

    use super::*;

    const WRITTEN_BY_HAND: &str = r#"
instance-id: "vm"
local-hostname: vm
wait-on-network: {ipv4: true, ipv6: false}
network:
  version: 2
  ethernets:
    id0:
      match:
        macaddress: "00:50:56:00:00:01"
      set-name: "eth0"
      wakeonlan: true
      dhcp4: true
      dhcp6: false
      accept-ra: false
      dhcp4-overrides: {route-metric: 0, use-dns: false, use-domains: true, use-routes: "false"}
      dhcp6-overrides:
      routes:
      - {to: 0.0.0.0/0, via: 10.0.0.9, metric: 3}
    id1:
      match: {macaddress: "00:50:56:00:00:02"}
      set-name: storage
      wakeonlan: true
      dhcp4: false
      dhcp6: false
      accept-ra: false
      dhcp6-overrides: {use-domains: route}
      addresses: [10.0.0.5/24]
      gateway4: 10.0.0.1
      mtu: 9000
      routes:
      - {to: 10.1.0.0/16, via: 10.0.0.2, metric: 0}
      - {to: 0.0.0.0/0, via: 10.0.0.9, metric: 3}
      nameservers:
        search: [example.com]
"#;

    fn example(name: &str) -> Value {
        let overrides =
            json!({"routeMetric": 0, "useDNS": false, "useDomains": "true", "useRoutes": "false"});
        let devices = json!([
            {"dhcp4": true, "dhcp4Overrides": overrides, "dhcp6Overrides": {}},
            {
                "deviceName": "storage", "ipAddrs": ["10.0.0.5/24"], "gateway4": "10.0.0.1", "mtu": 9000,
                "routes": [{"to": "10.1.0.0/16", "via": "10.0.0.2"}], "searchDomains": ["example.com"],
                "dhcp6Overrides": {"useDomains": "route"},
            },
        ]);
        let devices: Vec<_> = from_value(devices).unwrap();
        let routes = [Route { to: "0.0.0.0/0".into(), via: "10.0.0.9".into(), metric: 3 }];
        let nic = |last| NetworkStatus {
            mac_addr: format!("00:50:56:00:00:0{last}"),
            ..Default::default()
        };
        of(name, &devices, &routes, &[1, 2].map(nic))
    }

    #[test]
    fn the_same_metadata_in_another_spelling_is_left_alone() {
        let has = |text: &str| BTreeMap::from([(KEY.to_owned(), BASE64_STANDARD.encode(text))]);
        assert!(change(&has(WRITTEN_BY_HAND), &example("vm")).is_none());
        for other in [&WRITTEN_BY_HAND.replace("9000", "1500"), "", "{"] {
            assert!(change(&has(other), &example("vm")).is_some(), "{other}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_written_reads_back_and_is_not_written_again(name in "[ -~\né]{1,12}") {
            let wanted = example(&name);
            let written = change(&BTreeMap::new(), &wanted).unwrap().extra_config;
            prop_assert!(change(&written, &wanted).is_none());
            prop_assert_eq!(stored(&written).1, wanted);
        }
    }
}
