//! Takes a VM away, and then what depended on it.

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube_manager::{Event, Key};
use kube_manager_vsphere_api::{
    capi::Cluster,
    common::PowerOffMode,
    conditions::Severity::{Info, Warning},
    govmomi::VSphereVM,
};

use super::{
    claims,
    scope::{Found, Scope},
    state::State,
};
use crate::{
    capi,
    conditions::{DELETING, Reporting, SOFT_POWER_OFF as SOFT, requeue_after},
    vcenter::{Config, PowerState, Vm},
};

const POLL: Duration = Duration::from_secs(20);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const NODE_LIMIT: Duration = Duration::from_secs(3);

impl Scope<'_> {
    /// Waits until the VM is gone.
    pub(super) async fn delete(&mut self) -> Result<()> {
        self.report(DELETING, Info, "");
        let destroyed = self.destroy().await;
        self.fail_on("DeletionFailed", Warning, destroyed)
    }

    async fn destroy(&mut self) -> Result<()> {
        self.settle_task().await?;
        let Found::Here(vm) = self.find().await? else { return Ok(()) };
        if vm.power != PowerState::Off {
            return self.power_off(&vm).await;
        }
        if self.vm.status.conditions.legacy().get(SOFT.legacy).is_some() {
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
    async fn detach_disks(&mut self, vm: &Vm) -> Result<()> {
        let config = Config { detach_disks: self.disks(vm).await?.1, ..Config::default() };
        if config.detach_disks.is_empty() {
            return Ok(());
        }
        let files = Vec::from_iter(config.detach_disks.iter().map(|it| &*it.file)).join(", ");
        ensure!(
            vm.snapshots.is_empty(),
            "its snapshots may hold {files}, which must outlive it; remove them"
        );
        let task = self.session.reconfigure(&vm.id, &config).await?;
        let event = Event::normal("DetachingDisks", format!("these outlive the VM: {files}"));
        self.state.provider.home.record(&**self.vm, event);
        Err(self.started("detach disks", task))
    }

    async fn power_off(&mut self, vm: &Vm) -> Result<()> {
        let delay = match power_off(self.vm, vm.can_shut_down, Timestamp::now()) {
            PowerOff::Hard => {
                self.await_idle(&vm.id).await?;
                let task = self.session.power_off(&vm.id).await?;
                return Err(self.started("power off", task));
            }
            PowerOff::Ask => {
                self.session.shut_down(&vm.id).await?;
                // The time limit counts from now, whatever the condition said before.
                self.vm.status.conditions.remove(SOFT);
                self.vm.status.conditions.fail(SOFT, "GuestSoftPowerOffInProgress", Info, "");
                POLL
            }
            PowerOff::Wait(delay) => delay,
            PowerOff::CannotAsk => {
                let message = "VMware Tools cannot shut the guest down; turn the VM off yourself";
                self.vm.status.conditions.fail(SOFT, "GuestSoftPowerOffFailed", Warning, message);
                POLL
            }
        };
        Err(requeue_after(delay, "the guest has not shut down"))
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
    let asked = vm.status.conditions.current.get(SOFT.type_).filter(|it| it.reason == "InProgress");
    match (vm.spec.vm.power_off_mode.unwrap_or_default(), asked) {
        (PowerOffMode::Soft | PowerOffMode::TrySoft, None) if can_shut_down => PowerOff::Ask,
        (PowerOffMode::Soft, None) => PowerOff::CannotAsk,
        (PowerOffMode::Soft, Some(_)) => PowerOff::Wait(POLL),
        (PowerOffMode::TrySoft, Some(asked)) => {
            let timeout = u64::try_from(vm.spec.vm.guest_soft_power_off_timeout_seconds)
                .ok()
                .filter(|it| *it > 0);
            let waited =
                now.duration_since(asked.last_transition_time.as_ref().map_or(now, |it| it.0));
            let waited = Duration::try_from(waited).unwrap_or_default();
            match timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs).saturating_sub(waited) {
                Duration::ZERO => PowerOff::Hard,
                left => PowerOff::Wait(left.min(POLL)),
            }
        }
        _ => PowerOff::Hard,
    }
}

/// Once the VM is gone: its Node and its claims.
pub(super) async fn release(state: &State, vm: &VSphereVM) -> Result<()> {
    let home = &state.provider.home;
    let cluster = capi::get::<Cluster>(home, capi::cluster_key(vm)).await?;
    if let Some(cluster) = cluster.filter(|it| !capi::is_deleted(it)) {
        let deleted = async {
            let workload = state.provider.pool.get(&Key::of(&cluster).to_string())?;
            let deleted = workload.delete_key::<Node>(vm.name_any());
            anyhow::Ok(tokio::time::timeout(NODE_LIMIT, deleted).await??)
        };
        if let Err(error) = deleted.await {
            tracing::info!("the Node, if there is one, is left behind: {error:#}");
        }
    }
    claims::release(state, vm).await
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
            ("trySoft", Some(90), true, Some(85), Wait(seconds(5))),
            ("trySoft", Some(600), true, Some(300), Wait(POLL)),
        ] {
            let condition = json!({"type": SOFT.type_, "reason": "InProgress", "lastTransitionTime": "1970-01-01T00:00:00Z"});
            let vm = json!({
                "spec": {"powerOffMode": mode, "guestSoftPowerOffTimeoutSeconds": timeout.unwrap_or(0)},
                "status": {"conditions": Vec::from_iter(asked.map(|_| condition))},
            });
            let now = Timestamp::from_second(asked.unwrap_or(0)).unwrap();
            let planned = power_off(&serde_json::from_value(vm).unwrap(), tools, now);
            assert_eq!(planned, expected, "{mode} {timeout:?} {tools} {asked:?}");
        }
    }
}
