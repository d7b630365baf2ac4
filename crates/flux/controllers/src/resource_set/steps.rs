//! Applies a set's steps in turn, prunes once, and keeps the inventory right at every moment.

use std::{pin::pin, time::Duration};

use anyhow::{Context as _, Result};
use kube_manager::{Cluster, Context, NotReady};
use kube_manager_apply::{Applied, Applier, Change, Inventory};
use kube_manager_flux_api::{ResourceSet, common, keys::reason};

use super::{
    State,
    build::{self, Step},
    jobs, pods,
};
use crate::{
    applying,
    lifecycle::{Notice, Run},
};

/// How long a set waits before it gives up its worker.
const BRIEF: Duration = Duration::from_millis(500);

/// One pass over the steps.
pub(super) struct Rollout<'a> {
    pub(super) run: &'a mut Run<ResourceSet>,
    pub(super) cx: &'a Context<State>,
    pub(super) tenant: &'a Cluster,
    pub(super) applier: Applier,
    /// What earlier passes and this one have applied.
    pub(super) inventory: Inventory,
}

/// A step that has been applied.
struct Done {
    name: String,
    timeout: Duration,
    objects: Inventory,
}

impl Rollout<'_> {
    /// With a reason for which pruning is `withheld`, it ends with that after the last apply.
    pub(super) async fn run(
        mut self,
        steps: Vec<Step>,
        withheld: Option<anyhow::Error>,
    ) -> Result<()> {
        let (count, mut applied) = (steps.len(), Applied::default());
        let (mut done, mut changes) = (Vec::new(), Vec::new());
        for (at, step) in steps.into_iter().enumerate() {
            let (name, timeout, before) =
                (step.name.clone(), step.timeout, applied.objects().clone());
            if !name.is_empty() {
                self.run.is_at(format!("Applying step {}/{count} {name:?}", at + 1));
            }
            changes = self.apply(step, &mut applied).await?;
            let step = Done {
                name,
                timeout,
                objects: applied.objects().filtered(|id| !before.contains(id)),
            };
            if at + 1 < count {
                self.announce(&format!("step {:?}: ", step.name), &changes);
                self.wait(&step).await?;
            }
            done.push(step);
        }
        let pruned = match withheld {
            Some(reason) => Err(reason),
            None => self.prune(&applied).await.map(|pruned| changes.extend(pruned)),
        };
        self.announce("", &changes);
        pruned?;
        self.run.status().inventory =
            applying::store(done.iter().flat_map(|step| step.objects.iter()));
        if let (Some(true), Some(last)) = (self.run.object().spec.wait, done.last()) {
            self.run.progress().await?;
            self.wait(last).await?;
        }
        Ok(())
    }

    async fn apply(&mut self, step: Step, applied: &mut Applied) -> Result<Vec<Change>> {
        let (Step { name, manifests, .. }, owner) = (step, build::owner(self.run.object()));
        // Stored first, so that a crash leaves no orphan.
        let expected = self.inventory.expecting(&manifests);
        if expected.len() != self.inventory.len() {
            self.run.unsettle();
        }
        self.run.status().inventory = by_id(&expected);
        let changes = async {
            let storing = || format!("cannot store the inventory of {} objects", expected.len());
            self.run.progress().await.with_context(storing)?;
            let removed = jobs::remove_failed(self.tenant, &self.applier, &owner, &manifests);
            removed.await.map_err(within(&name, "job recreation"))?;
            let changes = self.applier.apply_step(manifests, &mut self.inventory, applied).await;
            changes.map_err(|error| within(&name, "apply")(error.into()))
        };
        let changes = changes.await;
        self.note_inventory();
        changes
    }

    async fn prune(&mut self, applied: &Applied) -> Result<Vec<Change>> {
        self.inventory = self.cx.state().sharing.leave_to_others(
            self.cx.key(),
            &self.inventory,
            applied.objects(),
        );
        let changes = self.applier.prune_except(applied, &mut self.inventory).await;
        self.note_inventory();
        Ok(changes?)
    }

    async fn wait(&mut self, Done { name, timeout, objects }: &Done) -> Result<()> {
        if self.run.is_settled() {
            if self.applier.wait(objects, Duration::ZERO).await.is_ok() {
                return Ok(());
            }
            self.run.unsettle();
            self.run.progress().await?;
        }
        let outcome = tokio::select! {
            outcome = aside(self.cx, applying::wait(&self.applier, objects, *timeout, self.cx)) => outcome,
            crash = pods::crash_among(self.tenant, objects) => Err(crash),
        };
        outcome.map_err(within(name, "health check"))
    }

    fn note_inventory(&mut self) {
        self.run.status().inventory = by_id(&self.inventory);
        self.run.conflicts(self.cx.state().sharing.conflict(self.cx.key(), &self.inventory));
    }

    fn announce(&mut self, prefix: &str, changes: &[Change]) {
        if !changes.is_empty() {
            self.run.unsettle();
            let lines = format!("{prefix}{}", applying::lines(changes));
            tracing::info!(changes = lines, "applied");
            self.run.notify(Notice::normal(reason::APPLY_SUCCEEDED, lines).forwarded());
        }
    }
}

/// The inventory of a pass that has not pruned yet, which mixes old entries with new ones.
fn by_id(inventory: &Inventory) -> Option<common::Inventory> {
    let mut stored = applying::store(inventory.iter())?;
    stored.entries.sort_by(|a, b| a.id.cmp(&b.id));
    Some(stored)
}

/// Names the step in a failure. A wait that was cut short is none.
fn within(step: &str, what: &str) -> impl FnOnce(anyhow::Error) -> anyhow::Error {
    move |error| match step.is_empty() || NotReady::of(&error).is_some() {
        true => error,
        false => error.context(format!("step {step:?} {what} failed")),
    }
}

/// Frees the worker if the wait is long. Else a few sets that never get well would stop all
/// others, among them the very sets that they wait for.
pub(super) async fn aside<T>(cx: &Context<State>, wait: impl Future<Output = T>) -> T {
    let mut wait = pin!(wait);
    let place = async {
        tokio::time::sleep(BRIEF).await;
        cx.state().waiters.acquire().await
    };
    let _place = tokio::select! {
        outcome = &mut wait => return outcome,
        place = place => place,
    };
    cx.release_worker();
    wait.await
}
