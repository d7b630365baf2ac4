//! One reconcile of a VSphereVM: its task, and finding its VM.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube_manager::{Draft, Key};
use kube_manager_vsphere_api::{
    conditions::Severity::{self, Info},
    govmomi::{VSphereCluster, VSphereVM},
};

use super::{
    metadata,
    state::{Lane, State},
    wake::Awaited,
};
use crate::{
    conditions::{PROVISIONED, Reporting, requeue_after},
    vcenter::{Datacenter, Kind, MoRef, Session, TaskState, Vm, optional},
};

/// The advanced setting by which a VM is handed to a VSphereVM, as `namespace/name`.
pub(super) const OWNER: &str = "kube-manager.owner";
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(1);
/// In case a wake is lost.
const TASK_FALLBACK: Duration = Duration::from_secs(60);

pub(super) struct Scope<'a> {
    pub(super) state: &'a State,
    pub(super) lane: &'a Lane,
    pub(super) session: Session,
    pub(super) datacenter: Datacenter,
    pub(super) infrastructure: Option<VSphereCluster>,
    pub(super) vm: &'a mut Draft<VSphereVM>,
}

/// Where a VSphereVM's VM is.
pub(super) enum Found {
    Here(Box<Vm>),
    Nowhere,
    /// A VM that was not made for it has its name or its BIOS UUID.
    Taken,
}

impl Scope<'_> {
    /// Says why the VM is not provisioned.
    pub(super) fn report(&mut self, reason: &str, severity: Severity, message: impl AsRef<str>) {
        self.vm.status.conditions.fail(PROVISIONED, reason, severity, message);
    }

    /// Reports a step's failure under this reason.
    pub(super) fn fail_on<T>(&mut self, reason: &str, is: Severity, step: Result<T>) -> Result<T> {
        self.vm.status.conditions.fail_on(PROVISIONED, reason, is, step)
    }

    /// Goes on only if there is no task to wait for.
    pub(super) async fn settle_task(&mut self) -> Result<()> {
        let task = self.vm.status.task_ref.clone();
        if task.is_empty() {
            return Ok(());
        }
        self.state.note(self.vm, |notes| notes.suspects = Some(Vec::new()));
        match self.session.task(&task).await? {
            TaskState::Running => return Err(self.wait_for(task)),
            TaskState::Succeeded | TaskState::Forgotten => {}
            TaskState::Failed(message) => {
                self.state.note(self.vm, |notes| notes.policy_applied = false);
                self.report("TaskFailure", Info, message);
                let now = Timestamp::now();
                let later = Timestamp::from_second(now.as_second())?.checked_add(RETRY_AFTER)?;
                let Time(retry) = self.vm.status.retry_after.get_or_insert(Time(later));
                if let Ok(left) = Duration::try_from(retry.duration_since(now)) {
                    return Err(requeue_after(left, "a task has failed"));
                }
            }
        }
        (self.vm.status.task_ref, self.vm.status.retry_after) = (String::new(), None);
        Ok(())
    }

    /// Makes a task the VSphereVM's own, which ends the reconcile.
    pub(super) fn started(&mut self, what: &str, task: String) -> anyhow::Error {
        tracing::info!(task, "started to {what}");
        self.vm.status.task_ref = task.clone();
        self.wait_for(task)
    }

    fn wait_for(&self, task: String) -> anyhow::Error {
        self.state.waker.wake_on(&self.session, Key::of(&**self.vm), Awaited::Task(task));
        requeue_after(TASK_FALLBACK, "a vCenter task is running")
    }

    /// Comes before each task on a VM. One that is running may be ours from before a crash.
    pub(super) async fn await_idle(&self, vm: &MoRef) -> Result<()> {
        self.session.running_on(vm).await?.pop().map_or(Ok(()), |task| Err(self.wait_for(task)))
    }

    pub(super) async fn find(&self) -> Result<Found> {
        let Some(id) = self.locate().await? else { return Ok(Found::Nowhere) };
        Ok(match optional(self.session.vm(&id).await)? {
            Some(vm) if self.is_ours(&vm).await? => Found::Here(vm.into()),
            Some(_) => Found::Taken,
            None => Found::Nowhere,
        })
    }

    async fn locate(&self) -> Result<Option<MoRef>> {
        let (session, datacenter, spec) = (&self.session, &self.datacenter, &self.vm.spec);
        if !spec.bios_uuid.is_empty() {
            return Ok(session.vm_by_uuid(datacenter, &spec.bios_uuid, false).await?);
        }
        self.await_unrecorded_clone().await?;
        let uid = self.vm.uid().context("it has no uid")?;
        if let Some(id) = session.vm_by_uuid(datacenter, &uid, true).await? {
            return Ok(Some(id));
        }
        let folder = optional(session.find(datacenter, Kind::Folder, &spec.vm.folder).await)?;
        let Some(folder) = folder else { return Ok(None) };
        let named = session.child(&folder, &self.vm.name_any()).await?;
        Ok(named.filter(|it| it.kind() == "VirtualMachine"))
    }

    /// The object's author chooses its name and its BIOS UUID, so neither proves anything.
    async fn is_ours(&self, vm: &Vm) -> Result<bool> {
        let (key, VSphereVM { spec, status, metadata }) = (Key::of(&**self.vm), &**self.vm);
        if metadata.uid.as_ref() == Some(&vm.instance_uuid)
            || status.vm_ref == vm.id.to_string()
            || vm.extra_config.get(OWNER) == Some(&key.to_string())
        {
            return Ok(true);
        }
        if spec.bios_uuid.is_empty() {
            // Until it has its UUIDs, it may be the clone that is being made.
            return Ok(vm.bios_uuid.is_empty() && !status.clone_mode.is_empty());
        }
        // A move or a restore gives the object a new uid and no status, and leaves no other.
        let holders = self.state.holders.list(&vm.bios_uuid.to_lowercase()).await?;
        Ok(metadata::is_for(&vm.extra_config, key.name()) && holders.keys().all(|it| *it == key))
    }

    /// `status.cloneMode` is saved before a clone starts and `status.taskRef` after, so a crash or
    /// a lost response can leave a clone running whose task we do not know. A task does not say
    /// what it makes, so this waits for all that were running on the template at the first look.
    async fn await_unrecorded_clone(&self) -> Result<()> {
        let cleared =
            |notes: &mut super::state::Notes| notes.suspects.as_ref().is_some_and(Vec::is_empty);
        if self.vm.status.clone_mode.is_empty() || self.state.note(self.vm, cleared) {
            return Ok(());
        }
        let running = match optional(self.template().await)? {
            Some(template) => self.session.running_on(&template).await?,
            None => Vec::new(),
        };
        let suspect = self.state.note(self.vm, |notes| {
            let suspects = notes.suspects.get_or_insert_with(|| running.clone());
            suspects.retain(|task| running.contains(task));
            suspects.last().cloned()
        });
        let Some(task) = suspect else { return Ok(()) };
        tracing::info!(task, "waiting for a task that may be an unrecorded clone");
        Err(self.wait_for(task))
    }
}
