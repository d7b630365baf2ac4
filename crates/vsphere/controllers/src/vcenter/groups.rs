//! A compute cluster's groups of VMs and hosts, and the rules that join them.

use std::collections::BTreeMap;

use super::{MoRef, Result, Session, xml::Element};

/// The groups and VM-host rules of a compute cluster.
#[derive(Clone, Debug, Default)]
pub struct Groups {
    /// The members of each VM group, by its name.
    pub vms: BTreeMap<String, Vec<MoRef>>,
    /// The members of each host group, by its name.
    pub hosts: BTreeMap<String, Vec<MoRef>>,
    pub rules: Vec<Rule>,
}

/// A rule that keeps a group of VMs on a group of hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub vm_group: String,
    pub host_group: String,
    pub enabled: bool,
}

impl Session {
    /// Reads the groups and rules of a compute cluster.
    pub async fn groups(&self, cluster: &MoRef) -> Result<Groups> {
        let mut groups = Groups::default();
        for item in self.properties(cluster, &["configurationEx"]).await?.items("configurationEx") {
            let group = |of| {
                (item.text("name").to_owned(), item.all(of).map(Element::as_reference).collect())
            };
            match &*item.class {
                "ClusterVmGroup" => groups.vms.extend([group("vm")]),
                "ClusterHostGroup" => groups.hosts.extend([group("host")]),
                "ClusterVmHostRuleInfo" if !item.text("affineHostGroupName").is_empty() => {
                    groups.rules.push(Rule {
                        vm_group: item.text("vmGroupName").into(),
                        host_group: item.text("affineHostGroupName").into(),
                        enabled: item.flag("enabled"),
                    });
                }
                _ => {}
            }
        }
        Ok(groups)
    }

    /// Starts to replace the members of a VM group, and gives the id of the task. The API cannot
    /// add just one, so callers must take turns from reading the group until the task ends.
    pub async fn set_vm_group(&self, cluster: &MoRef, name: &str, vms: &[MoRef]) -> Result<String> {
        let info =
            Element::typed("info", "ClusterVmGroup").value("name", name).references("vm", vms);
        let group = Element::new("groupSpec").value("operation", "edit").child(info);
        let call = Element::call("ReconfigureComputeResource_Task", cluster)
            .child(Element::typed("spec", "ClusterConfigSpecEx").child(group))
            .value("modify", true);
        self.start(call).await
    }
}
