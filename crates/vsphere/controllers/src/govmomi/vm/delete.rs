//! Takes a VM away, and then what depended on it.

use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube_manager::{Action, Event};
use kube_manager_vsphere_api::{
    common::PowerOffMode,
    conditions::Severity::{Info, Warning},
    govmomi::VSphereVM,
    keys::finalizer,
};
use kube_manager_vsphere_vcenter::internal::{Config, PowerState, Vm};

use super::{
    claims,
    pass::{Found, Pass, Step, again_in},
    state::State,
};
use crate::capi;

const SOFT: &str = "GuestSoftPowerOffSucceeded";
const IN_PROGRESS: &str = "GuestSoftPowerOffInProgress";
const POLL: Duration = Duration::from_secs(20);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const NODE_LIMIT: Duration = Duration::from_secs(3);

impl Pass<'_> {
    /// Is halted until the VM is gone.
    pub(super) async fn delete(&mut self) -> Step {
        self.report("Deleting", Info, "");
        let destroyed = self.destroy().await;
        self.blame("DeletionFailed", Warning, destroyed)
    }

    async fn destroy(&mut self) -> Step {
        self.settle_task().await?;
        let Found::Here(vm) = self.find().await? else { return Ok(()) };
        if vm.power != PowerState::Off {
            return self.power_off(&vm).await;
        }
        if self.vm.status.conditions.get(SOFT).is_some() {
            self.vm.status.conditions.pass(SOFT);
        }
        if let Some(module) = self.vm.status.module_uuid.as_ref().filter(|it| !it.is_empty()) {
            self.session.leave_module(module, &vm.id).await?;
        }
        self.vm.status.module_uuid = None;
        self.await_idle(&vm.id).await?;
        self.detach_disks(&vm).await?;
        let task = self.session.destroy(&vm.id).await?;
        Err(self.started("destroy", task))
    }

    /// vCenter destroys a VM with every disk that it has, also those that were attached later.
    async fn detach_disks(&mut self, vm: &Vm) -> Step {
        let mut config = Config::default();
        config.detach_disks = self.disks(vm).await?.1;
        if config.detach_disks.is_empty() {
            return Ok(());
        }
        let files = Vec::from_iter(config.detach_disks.iter().map(|it| &*it.file)).join(", ");
        if !vm.snapshots.is_empty() {
            let why = anyhow!("its snapshots may hold {files}, which must outlive it; remove them");
            return Err(why.into());
        }
        let task = self.session.reconfigure(&vm.id, &config).await?;
        let event = Event::normal("DetachingDisks", format!("these outlive the VM: {files}"));
        self.state.provider.home.record(&self.stored, event);
        Err(self.started("detach disks", task))
    }

    async fn power_off(&mut self, vm: &Vm) -> Step {
        match power_off(&self.vm, vm.can_shut_down, Timestamp::now()) {
            PowerOff::Hard => {
                self.await_idle(&vm.id).await?;
                let task = self.session.power_off(&vm.id).await?;
                Err(self.started("power off", task))
            }
            PowerOff::Ask => {
                self.session.shut_down(&vm.id).await?;
                self.vm.status.conditions.fail(SOFT, IN_PROGRESS, Info, "");
                Err(again_in(POLL))
            }
            PowerOff::Wait(delay) => Err(again_in(delay)),
            PowerOff::CannotAsk => {
                let message = "VMware Tools cannot shut the guest down; turn the VM off yourself";
                self.vm.status.conditions.fail(SOFT, "GuestSoftPowerOffFailed", Warning, message);
                Err(again_in(POLL))
            }
        }
    }
}

#[derive(Debug, PartialEq)]
enum PowerOff {
    Hard,
    Ask,
    Wait(Duration),
    CannotAsk,
}

/// What to do about a VM that is not off. Tools stop early in a shutdown, so once the guest has been
/// asked they no longer count.
fn power_off(vm: &VSphereVM, can_shut_down: bool, now: Timestamp) -> PowerOff {
    let asked = vm.status.conditions.get(SOFT).filter(|it| it.reason == IN_PROGRESS);
    match (vm.spec.power_off_mode, asked) {
        (PowerOffMode::Soft | PowerOffMode::TrySoft, None) if can_shut_down => PowerOff::Ask,
        (PowerOffMode::Soft, None) => PowerOff::CannotAsk,
        (PowerOffMode::Soft, Some(_)) => PowerOff::Wait(POLL),
        (PowerOffMode::TrySoft, Some(asked)) => {
            let timeout = vm.spec.guest_soft_power_off_timeout.as_ref();
            let timeout = timeout.and_then(|it| it.parse::<kube::core::Duration>().ok());
            let waited = now.duration_since(asked.last_transition_time.0);
            let waited = Duration::try_from(waited).unwrap_or_default();
            match timeout.map_or(DEFAULT_TIMEOUT, Duration::from).saturating_sub(waited) {
                Duration::ZERO => PowerOff::Hard,
                left => PowerOff::Wait(left.min(POLL)),
            }
        }
        _ => PowerOff::Hard,
    }
}

/// Once the VM is gone: its Node, its claims and its finalizer.
pub(super) async fn release(state: &State, vm: &VSphereVM) -> Result<Action> {
    let home = &state.provider.home;
    let cluster = capi::cluster_of(home, vm).await?;
    if let Some(cluster) = cluster.filter(|it| it.metadata.deletion_timestamp.is_none()) {
        let mut node = Node::default();
        node.metadata.name = Some(vm.name_any());
        let deleted = async {
            let workload = state.provider.workload(&cluster)?;
            anyhow::Ok(tokio::time::timeout(NODE_LIMIT, workload.delete(&node)).await??)
        };
        if let Err(error) = deleted.await {
            tracing::info!("the Node, if there is one, is left behind: {error:#}");
        }
    }
    claims::release(state, vm).await?;
    home.remove_finalizer(vm, finalizer::VM).await?;
    Ok(Action::await_change())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{PowerOff::*, *};

    #[test]
    fn a_vm_is_turned_off_as_its_mode_says() {
        let seconds = Duration::from_secs;
        // Mode, timeout, whether Tools work, and how long ago the guest was asked.
        for (mode, timeout, tools, asked, expected) in [
            ("hard", None, true, None, Hard),
            ("hard", None, true, Some(1), Hard),
            ("soft", None, true, None, Ask),
            ("soft", None, false, None, CannotAsk),
            ("soft", None, false, Some(9999), Wait(POLL)),
            ("trySoft", None, true, None, Ask),
            ("trySoft", None, false, None, Hard),
            ("trySoft", None, false, Some(1), Wait(POLL)),
            ("trySoft", None, true, Some(299), Wait(seconds(1))),
            ("trySoft", None, true, Some(300), Hard),
            ("trySoft", Some("1m30s"), true, Some(85), Wait(seconds(5))),
            ("trySoft", Some("10m"), true, Some(300), Wait(POLL)),
        ] {
            let condition = json!({"type": SOFT, "reason": IN_PROGRESS, "lastTransitionTime": "1970-01-01T00:00:00Z"});
            let vm = json!({
                "spec": {"powerOffMode": mode, "guestSoftPowerOffTimeout": timeout},
                "status": {"conditions": Vec::from_iter(asked.map(|_| condition))},
            });
            let now = Timestamp::from_second(asked.unwrap_or(0)).unwrap();
            let planned = power_off(&serde_json::from_value(vm).unwrap(), tools, now);
            assert_eq!(planned, expected, "{mode} {timeout:?} {tools} {asked:?}");
        }
    }
}
