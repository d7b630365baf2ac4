//! One look at a VSphereVM: its task, and finding its VM.

use std::time::Duration;

use anyhow::anyhow;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube_manager::{Action, Key};
use kube_manager_vsphere_api::{
    conditions::Severity::{self, Info},
    govmomi::{VSphereCluster, VSphereVM},
};
use kube_manager_vsphere_vcenter::internal::{
    self as vcenter, Datacenter, Kind, MoRef, Session, TaskState, Vm,
};

use super::{
    state::{Lane, State},
    wake::Awaited,
};
use crate::{commit::commit, govmomi::credentials::is_stop, machine::PROVISIONED};

const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(1);
/// In case a wake is lost.
const TASK_FALLBACK: Duration = Duration::from_secs(60);

pub(super) struct Pass<'a> {
    pub(super) state: &'a State,
    pub(super) lane: &'a Lane,
    pub(super) session: Session,
    pub(super) datacenter: Datacenter,
    pub(super) infrastructure: Option<VSphereCluster>,
    /// The object as it was last read or saved.
    pub(super) stored: VSphereVM,
    /// The same with this pass's changes.
    pub(super) vm: VSphereVM,
}

/// The result of a step, after which the pass goes on unless it is halted.
pub(super) type Step<T = ()> = Result<T, Halt>;

pub(super) enum Halt {
    Wait(Action),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) fn again_in(delay: Duration) -> Halt {
    Halt::Wait(Action::requeue(delay))
}

/// Where a VSphereVM's VM is.
pub(super) enum Found {
    Here(Box<Vm>),
    Nowhere,
    /// A VM that was not made for it has its name, and this BIOS UUID.
    Taken(String),
}

/// Turns "not found" into `None`.
pub(super) fn optional<T>(result: vcenter::Result<T>) -> vcenter::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
}

impl Pass<'_> {
    /// Makes `VMProvisioned` false.
    pub(super) fn report(&mut self, reason: &str, severity: Severity, message: impl Into<String>) {
        self.vm.status.conditions.fail(PROVISIONED, reason, severity, message);
    }

    /// Reports a step's failure under this reason.
    pub(super) fn blame<T>(&mut self, reason: &str, severity: Severity, step: Step<T>) -> Step<T> {
        if let Err(Halt::Failed(error)) = &step
            && !is_stop(error)
        {
            self.report(reason, severity, format!("{error:#}"));
        }
        step
    }

    /// Stores the changes so far.
    pub(super) async fn save(&mut self) -> Step {
        commit(&self.state.provider.home, &self.stored, &self.vm).await?;
        self.stored = self.vm.clone();
        Ok(())
    }

    /// Goes on only if there is no task to wait for.
    pub(super) async fn settle_task(&mut self) -> Step {
        let task = self.vm.status.task_ref.clone();
        if task.is_empty() {
            return Ok(());
        }
        self.state.note(&self.vm, |notes| notes.suspects = Some(Vec::new()));
        match self.session.task(&task).await? {
            TaskState::Running => return Err(self.wait_for(task)),
            TaskState::Succeeded | TaskState::Forgotten => {}
            TaskState::Failed(message) => {
                self.state.note(&self.vm, |notes| notes.policy_given = false);
                self.report("TaskFailure", Info, message);
                let now = Timestamp::now();
                let later = Timestamp::from_second(now.as_second())?.checked_add(RETRY_AFTER)?;
                let Time(retry) = self.vm.status.retry_after.get_or_insert(Time(later));
                if let Ok(left) = Duration::try_from(retry.duration_since(now)) {
                    return Err(again_in(left));
                }
            }
        }
        (self.vm.status.task_ref, self.vm.status.retry_after) = (String::new(), None);
        Ok(())
    }

    /// Makes a task the VSphereVM's own, which ends the pass.
    pub(super) fn started(&mut self, what: &str, task: String) -> Halt {
        tracing::info!(task, "started to {what}");
        self.vm.status.task_ref = task.clone();
        self.wait_for(task)
    }

    fn wait_for(&self, task: String) -> Halt {
        self.state.waker.wake_on(&self.session, Key::of(&self.vm), Awaited::Task(task));
        again_in(TASK_FALLBACK)
    }

    /// Comes before each task on a VM. One that is running may be ours from before a crash.
    pub(super) async fn await_idle(&self, vm: &MoRef) -> Step {
        self.session.running_on(vm).await?.pop().map_or(Ok(()), |task| Err(self.wait_for(task)))
    }

    pub(super) async fn find(&mut self) -> Step<Found> {
        let (session, datacenter, spec) = (&self.session, &self.datacenter, &self.vm.spec);
        if !spec.bios_uuid.is_empty() {
            return self.read(session.vm_by_bios_uuid(datacenter, &spec.bios_uuid).await?).await;
        }
        self.await_unrecorded_clone().await?;
        let uid = self.vm.uid().ok_or_else(|| anyhow!("it has no uid"))?;
        if let Some(id) = session.vm_by_instance_uuid(datacenter, &uid).await? {
            return self.read(Some(id)).await;
        }
        let Some(folder) = optional(session.find(datacenter, Kind::Folder, &spec.vm.folder).await)?
        else {
            return Ok(Found::Nowhere);
        };
        let named = session.child(&folder, &self.vm.name_any()).await?;
        Ok(match self.read(named.filter(|it| it.kind() == "VirtualMachine")).await? {
            // Until it has its UUIDs, it may be the clone that is being made.
            Found::Here(vm) if vm.instance_uuid != uid && !vm.bios_uuid.is_empty() => {
                Found::Taken(vm.bios_uuid)
            }
            Found::Here(vm) if vm.instance_uuid != uid && self.vm.status.clone_mode.is_empty() => {
                Found::Taken("unknown".into())
            }
            found => found,
        })
    }

    async fn read(&self, id: Option<MoRef>) -> Step<Found> {
        let Some(id) = id else { return Ok(Found::Nowhere) };
        Ok(optional(self.session.vm(&id).await)?
            .map_or(Found::Nowhere, |vm| Found::Here(vm.into())))
    }

    /// `status.cloneMode` is saved before a clone starts and `status.taskRef` after, so a crash or
    /// a lost answer can leave a clone running whose task we do not know. A task does not say
    /// what it makes, so this waits for all that were running on the template at the first look.
    async fn await_unrecorded_clone(&self) -> Step {
        let cleared =
            |notes: &mut super::state::Notes| notes.suspects.as_ref().is_some_and(Vec::is_empty);
        if self.vm.status.clone_mode.is_empty() || self.state.note(&self.vm, cleared) {
            return Ok(());
        }
        let running = match optional(self.template().await)? {
            Some(template) => self.session.running_on(&template).await?,
            None => Vec::new(),
        };
        let suspect = self.state.note(&self.vm, |notes| {
            let suspects = notes.suspects.get_or_insert_with(|| running.clone());
            suspects.retain(|task| running.contains(task));
            suspects.last().cloned()
        });
        let Some(task) = suspect else { return Ok(()) };
        tracing::info!(task, "waiting for a task that may be an unrecorded clone");
        Err(self.wait_for(task))
    }
}
