//! The steps that bring a VM about and keep it running.

use anyhow::{Result, anyhow, bail};
use kube::ResourceExt;
use kube_manager::{Action, Key, NotReady};
use kube_manager_vsphere_api::{
    capi::Machine,
    conditions::Severity::{Error, Info, Warning},
    govmomi::{NetworkStatus, VSphereMachine},
};

use super::{
    metadata, network, plan,
    scope::{Found, OWNER, Scope},
    wake::Awaited,
};
use crate::{
    capi,
    conditions::{DETACHED, POLL, PROVISIONED, Reporting, requeue_after},
    vcenter::{Config, PowerState, Vm},
};

impl Scope<'_> {
    pub(super) async fn provision(&mut self) -> Result<()> {
        let home = &self.state.provider.home;
        let unowned = || NotReady::waiting("it has no machine").then(Action::retry());
        let owner = capi::owner::<VSphereMachine>(home, &**self.vm).await?.ok_or_else(unowned)?;
        let machine = capi::owner::<Machine>(home, &owner).await?.ok_or_else(unowned)?;

        if let Some(index) =
            self.vm.spec.vm.network.devices.iter().position(network::needs_static_ip)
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
        self.apply_policy(&vm).await?;
        self.join_vm_group(&vm, &machine).await?;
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
        self.fail_on("TagsAttachmentFailed", Error, tagged)?;
        self.publish(vm, nics)
    }

    async fn find_or_clone(&mut self) -> Result<Vm> {
        let cloned = match self.find().await {
            Ok(Found::Here(vm)) if vm.bios_uuid.is_empty() => {
                return Err(requeue_after(POLL, "the VM is still being made, or is inaccessible"));
            }
            Ok(Found::Here(vm)) => return Ok(*vm),
            Ok(Found::Nowhere) if !self.vm.spec.bios_uuid.is_empty() => {
                let lost = anyhow!(
                    "no VM has the BIOS UUID {}; restore it, or delete the Machine to replace it",
                    self.vm.spec.bios_uuid
                );
                self.vm.status.ready = Some(false);
                return self.fail_on("NotFoundByBIOSUUID", Warning, Err(lost));
            }
            Ok(Found::Nowhere) => self.start_clone().await,
            Ok(Found::Taken) => Err(anyhow!(
                "a VM with its name or BIOS UUID was not made for this object, and is left alone; to \
                 adopt it, give it the advanced setting {OWNER}={} in vCenter",
                Key::of(&**self.vm)
            )),
            Err(error) if self.vm.spec.bios_uuid.is_empty() => Err(error),
            Err(error) => return Err(error),
        };
        let task = self.fail_on("CloningFailed", Warning, cloned)?;
        Err(self.started("clone", task))
    }

    async fn reconfigure(&mut self, vm: &Vm, what: &str, config: &Config) -> Result<()> {
        self.await_idle(&vm.id).await?;
        let task = self.session.reconfigure(&vm.id, config).await?;
        Err(self.started(what, task))
    }

    async fn upgrade(&mut self, vm: &Vm) -> Result<()> {
        let wanted = &self.vm.spec.vm.hardware_version;
        if !plan::needs_upgrade(&vm.hardware_version, wanted)? {
            return Ok(());
        }
        self.await_idle(&vm.id).await?;
        let task = self.session.upgrade(&vm.id, wanted).await?;
        Err(self.started("upgrade the hardware", task))
    }

    async fn add_pci_devices(&mut self, vm: &Vm) -> Result<()> {
        let add_pci_devices =
            plan::missing_pci_devices(&self.vm.spec.vm.pci_devices, &vm.pci_devices)?;
        if add_pci_devices.is_empty() {
            self.vm.status.conditions.remove(DETACHED);
            return Ok(());
        }
        if vm.power == PowerState::On {
            let message = "PCI devices are missing, and can be added only once the VM is off";
            self.vm.status.conditions.fail(DETACHED, "NotFound", Warning, message);
            bail!(message);
        }
        self.reconfigure(vm, "add PCI devices", &Config { add_pci_devices, ..Config::default() })
            .await
    }

    async fn apply_policy(&mut self, vm: &Vm) -> Result<()> {
        let name = &self.vm.spec.vm.storage_policy_name;
        let given = self.state.note(self.vm, |notes| notes.policy_applied);
        if name.is_empty() || vm.power == PowerState::On || given {
            return Ok(());
        }
        let policy = self.session.storage_policy(name).await?;
        let (own, _) = self.disks(vm).await?;
        let (vm_needs_it, disks) = self.session.without_policy(&policy, &vm.id, &own).await?;
        // The policy that encrypts a VM stays.
        let is_plain = self.vm.spec.vm.crypto_profile.is_empty();
        if !(vm_needs_it && is_plain) && disks.is_empty() {
            return Ok(());
        }
        let disk_policies = disks.into_iter().map(|disk| (disk, policy.clone())).collect();
        let config =
            Config { policy: is_plain.then_some(policy), disk_policies, ..Config::default() };
        let result = self.reconfigure(vm, "apply the storage policy", &config).await;
        self.state
            .note(self.vm, |notes| notes.policy_applied = !self.vm.status.task_ref.is_empty());
        result
    }

    async fn power_on(&mut self, vm: &Vm) -> Result<()> {
        let task = match vm.power {
            PowerState::On => return Ok(()),
            PowerState::Suspended => Err(anyhow!("the VM is suspended; resume it")),
            PowerState::Off => {
                self.await_idle(&vm.id).await?;
                self.session.power_on(&vm.id).await.map_err(Into::into)
            }
        };
        let task = self.fail_on("PoweringOnFailed", Warning, task)?;
        self.report("PoweringOn", Info, "");
        Err(self.started("power on", task))
    }

    async fn attach_tags(&self, vm: &Vm) -> Result<()> {
        let wanted = &self.vm.spec.vm.tag_ids;
        if !wanted.is_empty() {
            let attached = self.session.attached_tags(&vm.id).await?;
            for tag in wanted.iter().filter(|tag| !attached.contains(tag)) {
                self.session.attach_tag(tag, &vm.id).await?;
            }
        }
        Ok(())
    }

    fn publish(&mut self, vm: Vm, nics: Vec<NetworkStatus>) -> Result<()> {
        let status = &mut self.vm.status;
        if status.vm_ref.is_empty() {
            status.vm_ref = vm.id.to_string();
        }
        status.addresses = nics.iter().flat_map(|nic| nic.ip_addrs.clone()).collect();
        status.network = nics;
        if status.addresses.is_empty() {
            self.report("WaitingForIPAllocation", Info, "");
            let awaited = Awaited::Guest(vm.id, vm.guest_nics);
            self.state.waker.wake_on(&self.session, Key::of(&**self.vm), awaited);
            return Err(requeue_after(POLL, "the guest reports no address"));
        }
        status.ready = Some(true);
        status.conditions.pass(PROVISIONED);
        Ok(())
    }
}
