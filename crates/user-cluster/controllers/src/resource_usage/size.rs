//! How large a Machine is, by its provider's settings.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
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
    /// `None` where only the cloud knows. An absent figure is zero.
    pub(super) fn stated_in(provider_config: &Value) -> Result<Option<Self>> {
        let spec = Figures(&provider_config["cloudProviderSpec"]);
        let (mib, gib) = (|path| spec.amount(path, "Mi"), |path| spec.amount(path, "Gi"));
        let cpus = || spec.amount("cpus", "");
        let cores = || match &spec.0["cpuCores"] {
            Value::Null => cpus(),
            each => {
                let (cpus, each) = (cpus()?, each.as_i64().filter(|each| *each >= 0));
                each.and_then(|each| cpus.checked_mul(each)).context(unreadable("cpuCores"))
            }
        };
        let (cpu, memory, storage) = match provider_config["cloudProvider"].as_str() {
            Some("vsphere") => (cpus()?, mib("memoryMB")?, gib("diskSizeGB")?),
            Some("vmware-cloud-director") => (cores()?, mib("memoryMB")?, gib("diskSizeGB")?),
            Some("nutanix") => (cores()?, mib("memoryMB")?, gib("diskSize")?),
            Some("anexia") => match gib("diskSize")? {
                disk if disk != Amount::default() => (cpus()?, mib("memory")?, disk),
                none => (cpus()?, mib("memory")?, spec.add_disks(none, "disks", "Gi")?),
            },
            Some("kubevirt")
                if spec
                    .at("virtualMachine.instancetype.name")
                    .as_str()
                    .is_none_or(str::is_empty) =>
            {
                let of = |path| format!("virtualMachine.template.{path}");
                let primary = spec.amount(&of("primaryDisk.size"), "")?;
                let storage = spec.add_disks(primary, &of("secondaryDisks"), "")?;
                (spec.amount(&of("cpus"), "")?, spec.amount(&of("memory"), "")?, storage)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { cpu, memory, storage }))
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

/// A Machine's `cloudProviderSpec`.
struct Figures<'a>(&'a Value);

impl Figures<'_> {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self.0, |value, key| &value[key])
    }

    fn amount(&self, path: &str, unit: &str) -> Result<Amount> {
        amount(self.at(path), unit).with_context(|| unreadable(path))
    }

    fn add_disks(&self, first: Amount, path: &str, unit: &str) -> Result<Amount> {
        let mut disks = self.at(path).as_array().into_iter().flatten();
        let sum = disks.try_fold(first, |sum, disk| sum.checked_add(amount(&disk["size"], unit)?));
        sum.with_context(|| unreadable(&format!("{path}[].size")))
    }
}

fn unreadable(path: &str) -> String {
    format!("spec.providerSpec.value.cloudProviderSpec.{path} is no size")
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stated(provider: &str, spec: &Value) -> Result<Option<Size>> {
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
            let Size { cpu, memory, storage } = stated(provider, &spec).unwrap().unwrap();
            assert_eq!(format!("{cpu} {memory} {storage}"), expected, "{provider} {spec}");
        }
    }

    #[test]
    fn what_only_the_cloud_knows_is_left_to_the_node() {
        for (provider, spec) in [
            ("aws", json!({"instanceType": "t3.small"})),
            ("kubevirt", json!({"virtualMachine": {"instancetype": {"name": "small"}}})),
        ] {
            assert_eq!(stated(provider, &spec).unwrap(), None, "{provider} {spec}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_an_error_by_name() {
        for (provider, spec, field) in [
            ("vsphere", json!({"cpus": "many"}), "cpus"),
            ("vsphere", json!({"cpus": -1}), "cpus"),
            ("vsphere", json!({"memoryMB": [1]}), "memoryMB"),
            ("vsphere", json!({"memoryMB": 1e300}), "memoryMB"),
            ("nutanix", json!({"cpus": i64::MAX, "cpuCores": i64::MAX}), "cpuCores"),
            ("anexia", json!({"disks": [{"size": "big"}]}), "disks[].size"),
        ] {
            assert_eq!(stated(provider, &spec).unwrap_err().to_string(), unreadable(field));
        }
    }

    #[test]
    fn figures_are_compared_by_value() {
        let size = stated("vsphere", &json!({"cpus": 2, "memoryMB": 1024})).unwrap().unwrap();
        let mut usage = serde_json::from_value(json!({"cpu": "1", "memory": "1024Mi"})).unwrap();
        size.write_to(&mut usage);
        assert_eq!(json!(usage), json!({"cpu": "2", "memory": "1024Mi", "storage": "0"}));
    }
}
