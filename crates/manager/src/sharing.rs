//! Ties a manager's controllers to its slots and its shard, and keeps the replica's own Lease.

use std::sync::Arc;

use anyhow::{Result, ensure};
use kube_manager_cluster::{Kind, internal::Fence};
use tokio_util::sync::CancellationToken;

use crate::{
    Task,
    election::{CloseOnDrop, Election, Standing},
    hand_over::HandOver,
    slots::{Keeper, Slots},
};

/// Gives the keeper of the slots, if there are any.
pub(crate) fn share_out(
    tasks: &mut [Task],
    kinds: &[Kind],
    leases: &[Arc<Standing>],
) -> Result<Option<Keeper>> {
    for task in &*tasks {
        let Some((controller, shard)) = task.controller.as_ref().zip(task.shard.as_ref()) else {
            continue;
        };
        if let Some(hand_over) = leases.iter().find_map(|it| HandOver::new(it, shard, &task.name)) {
            let _ = controller.hand_over.set(hand_over);
        }
    }
    let Some(leader) = leases.first().filter(|_| !kinds.is_empty()).cloned() else {
        return Ok(None);
    };
    let slots = Arc::new(Slots::new(&leader.name));
    for kind in kinds {
        let mut is_used = false;
        for task in tasks.iter_mut().filter(|task| task.takes_slots) {
            let Some(controller) = &task.controller else { continue };
            let own = &controller.shape.kind;
            if (own.group(), own.name()) == (kind.group(), kind.name()) {
                let _ = controller.slots.set(slots.clone());
                (task.leader_only, is_used) = (false, true);
            }
        }
        ensure!(is_used, "it has slots for {kind}, and no controller of that kind to share");
    }
    Ok(Some(Keeper { slots, own: leader.of_replica()?, leader, fence: Arc::default() }))
}

/// A replica's place among those that share the slots.
pub(crate) struct Membership {
    keeper: Arc<Keeper>,
    election: Election,
    fence: CloseOnDrop,
}

impl Membership {
    pub(crate) fn start(keeper: Keeper, stop: &CancellationToken) -> Result<Self> {
        let election = Election::start(std::slice::from_ref(&keeper.own), &keeper.fence, stop)?;
        Ok(Self { fence: CloseOnDrop(keeper.fence.clone()), keeper: keeper.into(), election })
    }

    /// Evens out the slots until the manager stops. It fails if the replica's Lease is lost.
    pub(crate) fn task(&self) -> Task {
        let (keeper, joined) = (self.keeper.clone(), self.election.elected.clone());
        let loss = self.election.loss_later();
        Task::every_replica("slots", async move |cx| {
            tokio::select! {
                biased;
                () = keeper.fence.closed() => Err(loss()),
                () = cx.stopping() => Ok(()),
                failed = async { joined.cancelled().await; keeper.run().await } => failed,
            }
        })
    }

    /// Every slot's fence is behind this one.
    pub(crate) fn fence(&self) -> &Fence {
        &self.fence.0
    }

    /// Frees all of the replica's slots.
    pub(crate) async fn release(self) {
        self.election.release().await;
    }
}
