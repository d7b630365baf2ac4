//! How large a Machine is, by its provider's settings.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager::Amount;
use kube_manager_user_cluster_api::seed::ResourceUsage;
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Size {
    cpu: Amount,
    memory: Amount,
    storage: Amount,
}

impl Size {
    /// `None` where only the cloud knows, or a figure is unreadable. An absent one is zero.
    pub(super) fn stated_in(provider_config: &Value) -> Option<Self> {
        let spec = &provider_config["cloudProviderSpec"];
        let (mib, gib) = (|value| amount(value, "Mi"), |value| amount(value, "Gi"));
        let cpus = || amount(&spec["cpus"], "");
        let cores = || match &spec["cpuCores"] {
            Value::Null => cpus(),
            each => cpus()?.checked_mul(each.as_i64().filter(|each| *each >= 0)?),
        };
        let (cpu, memory, storage) = match provider_config["cloudProvider"].as_str()? {
            "vsphere" => (cpus(), mib(&spec["memoryMB"]), gib(&spec["diskSizeGB"])),
            "vmware-cloud-director" => (cores(), mib(&spec["memoryMB"]), gib(&spec["diskSizeGB"])),
            "nutanix" => (cores(), mib(&spec["memoryMB"]), gib(&spec["diskSize"])),
            "anexia" => {
                let disk = gib(&spec["diskSize"])?;
                let is_unset = disk == Amount::default();
                let storage = if is_unset { disks(&spec["disks"], "Gi") } else { Some(disk) };
                (cpus(), mib(&spec["memory"]), storage)
            }
            "kubevirt" => return Self::of_virtual_machine(&spec["virtualMachine"]),
            _ => return None,
        };
        Some(Self { cpu: cpu?, memory: memory?, storage: storage? })
    }

    fn of_virtual_machine(machine: &Value) -> Option<Self> {
        if machine["instancetype"]["name"].as_str().is_some_and(|name| !name.is_empty()) {
            return None;
        }
        let template = &machine["template"];
        let primary = amount(&template["primaryDisk"]["size"], "")?;
        Some(Self {
            cpu: amount(&template["cpus"], "")?,
            memory: amount(&template["memory"], "")?,
            storage: primary.checked_add(disks(&template["secondaryDisks"], "")?)?,
        })
    }

    pub(super) fn of_capacity(capacity: &BTreeMap<String, Quantity>) -> Self {
        let of = |name| capacity.get(name).and_then(|it| it.try_into().ok()).unwrap_or_default();
        Self { cpu: of("cpu"), memory: of("memory"), storage: of("ephemeral-storage") }
    }

    pub(super) fn checked_add(self, other: &Self) -> Option<Self> {
        Some(Self {
            cpu: self.cpu.checked_add(other.cpu)?,
            memory: self.memory.checked_add(other.memory)?,
            storage: self.storage.checked_add(other.storage)?,
        })
    }

    /// Leaves alone a figure that is only spelled differently.
    pub(super) fn write_to(self, usage: &mut ResourceUsage) {
        for (field, amount) in [
            (&mut usage.cpu, self.cpu),
            (&mut usage.memory, self.memory),
            (&mut usage.storage, self.storage),
        ] {
            if field.as_ref().and_then(|it| Amount::try_from(it).ok()) != Some(amount) {
                *field = Some(amount.into());
            }
        }
    }
}

/// A number or a string, bare or as `{value: ...}`, in `unit`.
fn amount(value: &Value, unit: &str) -> Option<Amount> {
    let text = match value.get("value").unwrap_or(value) {
        Value::Null => "0".to_owned(),
        Value::String(text) if text.trim().is_empty() => "0".to_owned(),
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    (text + unit).parse().ok().filter(|amount| *amount >= Amount::default())
}

fn disks(list: &Value, unit: &str) -> Option<Amount> {
    let mut disks = list.as_array().into_iter().flatten();
    disks.try_fold(Amount::default(), |sum, disk| sum.checked_add(amount(&disk["size"], unit)?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stated(provider: &str, spec: &Value) -> Option<Size> {
        Size::stated_in(&json!({"cloudProvider": provider, "cloudProviderSpec": spec}))
    }

    #[test]
    fn each_provider_states_the_size_in_its_own_way() {
        let template = json!({
            "cpus": {"value": "1500m"},
            "memory": "8Gi",
            "primaryDisk": {"size": {"value": "30Gi"}},
            "secondaryDisks": [{"size": "10Gi"}, {"size": "512Mi"}],
        });
        let cores = json!({"cpus": 2, "cpuCores": 3, "memoryMB": 512, "diskSizeGB": 9});
        for (provider, spec, expected) in [
            ("vsphere", cores.clone(), "2 512Mi 9Gi"),
            ("vsphere", json!({"cpus": 2, "memoryMB": 4096}), "2 4Gi 0"),
            ("vmware-cloud-director", cores.clone(), "6 512Mi 9Gi"),
            ("nutanix", cores, "6 512Mi 0"),
            ("nutanix", json!({"cpus": 2, "memoryMB": 2048, "diskSize": 20}), "2 2Gi 20Gi"),
            ("anexia", json!({"cpus": 1, "diskSize": 5, "disks": [{"size": 7}]}), "1 0 5Gi"),
            ("anexia", json!({"memory": 1024, "disks": [{"size": 7}, {"size": 1}]}), "0 1Gi 8Gi"),
            ("kubevirt", json!({"virtualMachine": {"template": template}}), "1500m 8Gi 41472Mi"),
        ] {
            let Size { cpu, memory, storage } = stated(provider, &spec).unwrap();
            assert_eq!(format!("{cpu} {memory} {storage}"), expected, "{provider} {spec}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_left_to_the_node() {
        for (provider, spec) in [
            ("aws", json!({"instanceType": "t3.small"})),
            ("kubevirt", json!({"virtualMachine": {"instancetype": {"name": "small"}}})),
            ("vsphere", json!({"cpus": "many"})),
            ("vsphere", json!({"cpus": -1})),
            ("vsphere", json!({"memoryMB": [1]})),
            ("vsphere", json!({"memoryMB": 1e300})),
            ("nutanix", json!({"cpus": i64::MAX, "cpuCores": i64::MAX})),
        ] {
            assert_eq!(stated(provider, &spec), None, "{provider} {spec}");
        }
    }

    #[test]
    fn figures_are_compared_by_value() {
        let size = stated("vsphere", &json!({"cpus": 2, "memoryMB": 1024})).unwrap();
        let mut usage = serde_json::from_value(json!({"cpu": "1", "memory": "1024Mi"})).unwrap();
        size.write_to(&mut usage);
        assert_eq!(json!(usage), json!({"cpu": "2", "memory": "1024Mi", "storage": "0"}));
    }
}
