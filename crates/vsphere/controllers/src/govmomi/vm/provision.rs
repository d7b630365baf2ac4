//! The steps that bring a VM about and keep it running.

use std::time::Duration;

use anyhow::anyhow;
use kube::ResourceExt;
use kube_manager::{Action, Key};
use kube_manager_vsphere_api::{
    capi::Machine,
    conditions::Severity::{Error, Info, Warning},
    govmomi::{NetworkStatus, VSphereMachine},
    keys::finalizer,
};
use kube_manager_vsphere_vcenter::internal::{Config, PowerState, Vm};

use super::{
    metadata, network,
    pass::{Found, Halt, Pass, Step, again_in},
    plan,
    wake::Awaited,
};
use crate::{capi, machine::PROVISIONED};

const DETACHED: &str = "PCIDevicesDetached";
const AGAIN: Duration = Duration::from_secs(10);

impl Pass<'_> {
    pub(super) async fn provision(&mut self) -> Step {
        let home = &self.state.provider.home;
        let unowned = || Halt::Wait(Action::retry());
        let owner = capi::owner::<VSphereMachine>(home, &self.vm).await?.ok_or_else(unowned)?;
        let machine = capi::owner::<Machine>(home, &owner).await?.ok_or_else(unowned)?;
        home.add_finalizer(&self.stored, finalizer::VM).await?;

        if self.vm.status.failure_reason.is_some() || self.vm.status.failure_message.is_some() {
            return Ok(());
        }
        if let Some(index) = self.vm.spec.vm.network.devices.iter().position(network::lacks_source)
        {
            let message = format!("network device {index} has no address and no way to get one");
            self.report("WaitingForStaticIPAllocation", Info, message);
            return Ok(());
        }
        let claims = self.ensure_claims().await?;
        self.settle_task().await?;
        let vm = self.find_or_clone().await?;

        self.upgrade(&vm).await?;
        self.add_pci_devices(&vm).await?;
        let nics = network::statuses(&vm, self.vm.spec.vm.network.devices.len())?;
        let devices = self.devices_with_addresses(&claims).await?;
        let (name, routes) = (self.vm.name_any(), &self.vm.spec.vm.network.routes);
        let wanted = metadata::of(&name, &devices, routes, &nics);
        let has_run = vm.power != PowerState::Off || !self.vm.spec.bios_uuid.is_empty();
        if let Some(config) = metadata::change(&vm.extra_config, &wanted)
            && !(has_run
                && metadata::is_upstreams(&vm.extra_config, &name, &devices, routes, &nics))
        {
            self.reconfigure(&vm, "set the guest's metadata", &config).await?;
        }
        self.give_policy(&vm).await?;
        self.join_vm_group(&vm, &owner, &machine).await?;
        self.join_module(&vm, &machine).await?;
        self.power_on(&vm).await?;

        // From here on it may hold a node's data, so it is never cloned again.
        if self.vm.spec.bios_uuid.is_empty() {
            self.vm.spec.bios_uuid = vm.bios_uuid.clone();
        }
        if let Some(host) = &vm.host {
            self.vm.status.host = self.session.name_of(host).await?;
        }
        let tagged = self.attach_tags(&vm).await;
        self.blame("TagsAttachmentFailed", Error, tagged)?;
        self.publish(vm, nics)
    }

    async fn find_or_clone(&mut self) -> Step<Vm> {
        let cloned = match self.find().await {
            Ok(Found::Here(vm)) if vm.bios_uuid.is_empty() => {
                tracing::info!(vm = %vm.id, "the VM is still being made, or is inaccessible");
                return Err(again_in(AGAIN));
            }
            Ok(Found::Here(vm)) => return Ok(*vm),
            Ok(_) if !self.vm.spec.bios_uuid.is_empty() => {
                let lost = anyhow!(
                    "no VM has the BIOS UUID {}; restore it, or delete the Machine to replace it",
                    self.vm.spec.bios_uuid
                );
                self.vm.status.ready = false;
                return self.blame("NotFoundByBIOSUUID", Warning, Err(lost.into()));
            }
            Ok(Found::Nowhere) => self.start_clone().await,
            Ok(Found::Taken(uuid)) => Err(anyhow!(
                "the folder has a VM of this name that was not made for this object, and is left \
                 alone; rename it, or to adopt it, set spec.biosUUID to its BIOS UUID ({uuid})"
            )
            .into()),
            Err(halt) if self.vm.spec.bios_uuid.is_empty() => Err(halt),
            Err(halt) => return Err(halt),
        };
        let task = self.blame("CloningFailed", Warning, cloned)?;
        Err(self.started("clone", task))
    }

    async fn reconfigure(&mut self, vm: &Vm, what: &str, config: &Config) -> Step {
        self.await_idle(&vm.id).await?;
        let task = self.session.reconfigure(&vm.id, config).await?;
        Err(self.started(what, task))
    }

    async fn upgrade(&mut self, vm: &Vm) -> Step {
        let wanted = &self.vm.spec.vm.hardware_version;
        if !plan::needs_upgrade(&vm.hardware_version, wanted)? {
            return Ok(());
        }
        self.await_idle(&vm.id).await?;
        let task = self.session.upgrade(&vm.id, wanted).await?;
        Err(self.started("upgrade the hardware", task))
    }

    async fn add_pci_devices(&mut self, vm: &Vm) -> Step {
        let mut config = Config::default();
        config.add_pci_devices =
            plan::missing_pci_devices(&self.vm.spec.vm.pci_devices, &vm.pci_devices)?;
        if config.add_pci_devices.is_empty() {
            self.vm.status.conditions.remove(DETACHED);
            return Ok(());
        }
        if vm.power == PowerState::On {
            let message = "PCI devices are missing, and can be added only once the VM is off";
            self.vm.status.conditions.fail(DETACHED, "NotFound", Warning, message);
            return Err(anyhow!(message).into());
        }
        self.reconfigure(vm, "add PCI devices", &config).await
    }

    async fn give_policy(&mut self, vm: &Vm) -> Step {
        let name = &self.vm.spec.vm.storage_policy_name;
        let given = self.state.note(&self.vm, |notes| notes.policy_given);
        if name.is_empty() || vm.power == PowerState::On || given {
            return Ok(());
        }
        let policy = self.session.storage_policy(name).await?;
        let (own, _) = self.disks(vm).await?;
        let (lacks, disks) = self.session.lacking_policy(&policy, &vm.id, &own).await?;
        if !lacks && disks.is_empty() {
            return Ok(());
        }
        let mut config = Config::default();
        config.disk_policies = disks.into_iter().map(|disk| (disk, policy.clone())).collect();
        config.policy = Some(policy);
        let halted = self.reconfigure(vm, "give the storage policy", &config).await;
        self.state.note(&self.vm, |notes| notes.policy_given = !self.vm.status.task_ref.is_empty());
        halted
    }

    async fn power_on(&mut self, vm: &Vm) -> Step {
        let task = match vm.power {
            PowerState::On => return Ok(()),
            PowerState::Suspended => Err(anyhow!("the VM is suspended; resume it").into()),
            PowerState::Off => {
                self.await_idle(&vm.id).await?;
                self.session.power_on(&vm.id).await.map_err(Halt::from)
            }
        };
        let task = self.blame("PoweringOnFailed", Warning, task)?;
        self.report("PoweringOn", Info, "");
        Err(self.started("power on", task))
    }

    async fn attach_tags(&self, vm: &Vm) -> Step {
        let wanted = &self.vm.spec.vm.tag_ids;
        if !wanted.is_empty() {
            let attached = self.session.attached_tags(&vm.id).await?;
            for tag in wanted.iter().filter(|tag| !attached.contains(tag)) {
                self.session.attach_tag(tag, &vm.id).await?;
            }
        }
        Ok(())
    }

    fn publish(&mut self, vm: Vm, nics: Vec<NetworkStatus>) -> Step {
        let status = &mut self.vm.status;
        if status.vm_ref.is_empty() {
            status.vm_ref = vm.id.to_string();
        }
        status.addresses = nics.iter().flat_map(|nic| nic.ip_addrs.clone()).collect();
        status.network = nics;
        if status.addresses.is_empty() {
            self.report("WaitingForIPAllocation", Info, "");
            let awaited = Awaited::Guest(vm.id, vm.guest_nics);
            self.state.waker.wake_on(&self.session, Key::of(&self.vm), awaited);
            return Err(again_in(AGAIN));
        }
        status.ready = true;
        status.conditions.pass(PROVISIONED);
        Ok(())
    }
}
