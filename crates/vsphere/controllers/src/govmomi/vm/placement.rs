//! The groups that decide on which hosts a VM runs.

use std::time::Duration;

use anyhow::{Context, Result};
use kube_manager_vsphere_api::capi::{KubeadmControlPlane, Machine, MachineDeployment, MachineSet};

use super::scope::Scope;
use crate::{
    capi,
    govmomi::machine,
    vcenter::{Kind, TaskState, Vm},
};

impl Scope<'_> {
    /// Adds the VM to its failure domain's VM group, if that has one.
    pub(super) async fn join_vm_group(&mut self, vm: &Vm, machine: &Machine) -> Result<()> {
        let zone = &machine.spec.failure_domain;
        let Some((_, found)) = machine::zone(&self.state.provider.home, zone).await? else {
            return Ok(());
        };
        let Some(hosts) = found.spec.topology.hosts else { return Ok(()) };
        let (name, cluster) = (hosts.vm_group_name, found.spec.topology.compute_cluster);
        let id = self.session.find(&self.datacenter, Kind::ComputeCluster, &cluster).await?;
        let members = async || {
            let members = self.session.groups(&id).await?.vms.remove(&name);
            members
                .with_context(|| format!("the compute cluster {cluster} has no VM group {name:?}"))
        };
        if members().await?.contains(&vm.id) {
            return Ok(());
        }

        // A group can only be replaced whole, so two at once would drop each other's VM.
        let _alone = self.lane.groups.lock().await;
        let mut members = members().await?;
        members.push(vm.id.clone());
        let task = self.session.set_vm_group(&id, &name, &members).await?;
        match self.session.await_task(&task, Duration::from_secs(30)).await {
            Ok(TaskState::Succeeded) => Ok(()),
            _ => Err(self.started("join the VM group", task)),
        }
    }

    /// Adds the VM to the cluster module of its control plane or deployment, if there is one.
    pub(super) async fn join_module(&mut self, vm: &Vm, machine: &Machine) -> Result<()> {
        let spec = self.infrastructure.as_ref().map(|it| &it.spec);
        let Some(spec) =
            spec.filter(|it| self.state.anti_affinity && it.disable_cluster_module != Some(true))
        else {
            return Ok(());
        };
        let control_plane = capi::owners::<KubeadmControlPlane>(machine).pop();
        let set = capi::owner::<MachineSet>(&self.state.provider.home, machine).await?;
        let deployment = set.and_then(|set| capi::owners::<MachineDeployment>(&set).pop());
        let module = spec.cluster_modules.iter().find(|module| {
            let target =
                if module.control_plane == Some(true) { &control_plane } else { &deployment };
            *target == Some(capi::beside(machine, &module.target_object_name))
        });
        if let Some(module) = module {
            self.session.join_module(&module.module_uuid, &vm.id).await?;
            self.vm.status.module_uuid = Some(module.module_uuid.clone());
        }
        Ok(())
    }
}
