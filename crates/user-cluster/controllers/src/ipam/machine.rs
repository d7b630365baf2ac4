//! A Machine's request for an address, and its assignment.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;
use kube::ResourceExt;
use kube_manager_user_cluster_api::machines::{INITIALIZERS, Machine};
use serde_json::{Map, Value, json};

use super::Network;

const INITIALIZER: &str = "ipam";

pub(super) fn wants_address(machine: &Machine) -> bool {
    machine.metadata.deletion_timestamp.is_none() && initializers(machine).any(is_ours)
}

/// The address that a Machine holds, even if the rest of its `cidr` is wrong.
pub(super) fn address(machine: &Machine) -> Option<IpAddr> {
    cidr(machine).as_str()?.split('/').next()?.trim().parse().ok()
}

pub(super) fn check_cidr(machine: &Machine) -> Result<()> {
    let cidr = cidr(machine);
    let is_good = |text: &str| text.is_empty() || text.parse::<IpNet>().is_ok();
    ensure!(
        cidr.is_null() || cidr.as_str().map(str::trim).is_some_and(is_good),
        "spec.providerSpec.value.network.cidr is not of the form 10.0.0.5/24, so {}",
        match address(machine) {
            Some(address) => format!("we take it for {address}"),
            None => "no address is reserved for it".into(),
        }
    );
    Ok(())
}

fn cidr(machine: &Machine) -> &Value {
    &machine.provider_config()["network"]["cidr"]
}

/// Sets the address and takes us off the initializers. Every other field stays.
pub(super) fn assign(machine: &mut Machine, network: &Network, address: IpAddr) -> Result<()> {
    let mut fields = object(&mut machine.spec, "spec")?;
    for name in ["providerSpec", "value", "network"] {
        fields = object(fields.entry(name).or_insert(Value::Null), name)?;
    }
    fields.insert("cidr".into(), format!("{address}/{}", network.range.prefix_len()).into());
    fields.insert("gateway".into(), json!(network.gateway));
    let dns = object(fields.entry("dns").or_insert(Value::Null), "dns")?;
    dns.insert("servers".into(), json!(network.dns_servers));

    let others = initializers(machine).filter(|name| !is_ours(name) && !name.trim().is_empty());
    let others = others.collect::<Vec<_>>().join(",");
    machine.annotations_mut().insert(INITIALIZERS.into(), others);
    Ok(())
}

fn initializers(machine: &Machine) -> impl Iterator<Item = &str> {
    machine.annotations().get(INITIALIZERS).into_iter().flat_map(|list| list.split(','))
}

fn is_ours(initializer: &str) -> bool {
    initializer.trim() == INITIALIZER
}

fn object<'a>(value: &'a mut Value, name: &str) -> Result<&'a mut Map<String, Value>> {
    if value.is_null() {
        *value = Map::new().into();
    }
    value.as_object_mut().with_context(|| {
        format!("cannot set spec.providerSpec.value.network: field {name} is not an object")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(initializers: &str, config: Value) -> Machine {
        let metadata = json!({"annotations": {INITIALIZERS: initializers}});
        let spec = json!({"providerSpec": {"value": config}});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    fn assigned(mut machine: Machine) -> Result<Machine> {
        let network = "10.9.0.0/28,10.9.0.1,10.9.1.2,10.9.1.1".parse()?;
        assign(&mut machine, &network, "10.9.0.2".parse()?).map(|()| machine)
    }

    #[test]
    fn only_the_whole_word_is_ours() {
        for (before, after) in
            [("ipam", ""), ("ipam,other", "other"), ("my-ipam, ipam,ipam2,", "my-ipam,ipam2")]
        {
            assert!(wants_address(&machine(before, Value::Null)));
            let done = assigned(machine(before, Value::Null)).unwrap();
            assert_eq!(done.annotations()[INITIALIZERS], after);
            assert!(!wants_address(&done));
        }
    }

    #[test]
    fn other_fields_stay_and_none_is_overwritten_to_make_room() {
        let given = json!({"x": 1, "network": {"ipFamily": "IPv4", "dns": {"search": ["a"]}}});
        let network = json!({
            "ipFamily": "IPv4",
            "cidr": "10.9.0.2/28",
            "gateway": "10.9.0.1",
            "dns": {"search": ["a"], "servers": ["10.9.1.2", "10.9.1.1"]},
        });
        let done = assigned(machine("ipam", given)).unwrap();
        assert_eq!(*done.provider_config(), json!({"x": 1, "network": network}));
        assert_eq!(address(&done), "10.9.0.2".parse().ok());

        let error = assigned(machine("ipam", json!({"network": "dhcp"}))).unwrap_err();
        assert!(error.to_string().ends_with("field network is not an object"), "{error}");
    }
}
