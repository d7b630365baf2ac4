//! Reports to the hub that the member has joined, is alive, or has left.
//!
//! It keeps one entry of each InternalMemberCluster's `status.agentStatus`, a list that
//! other agents write too. On `Leave` it first deletes the member's MultiClusterServices.

mod plan;
mod record;

use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube_manager::{
    Action, Cluster, Context, Controller, ErrorKind, Key, Kind, Manager, Source, Strict,
};
use kube_manager_mcs_api::{
    hub::{AgentStatus, STATE_JOIN, STATE_LEAVE, v1alpha1, v1beta1},
    member::MultiClusterService,
};

use self::{plan::Plan, record::Record};

/// Short, so that heartbeats resume soon after an outage, and a leave soon after its last deletion.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

/// The API through which the hub addresses its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// `fleet.azure.com/v1alpha1`.
    V1Alpha1,
    /// `cluster.kubernetes-fleet.io/v1beta1`.
    V1Beta1,
}

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    version: Version,
    name: String,
    clean_up: bool,
}

impl Options {
    /// The defaults for one API version.
    pub fn new(version: Version) -> Self {
        Self { version, name: "internalmembercluster".into(), clean_up: true }
    }

    /// The name in logs and metrics. The default is `internalmembercluster`; a
    /// manager that serves both versions needs another for one of them.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Whether leaving deletes the member's MultiClusterServices. The default is that it does.
    pub fn clean_up_on_leave(mut self, clean_up: bool) -> Self {
        self.clean_up = clean_up;
        self
    }
}

/// Adds the controller for one API version.
///
/// `hub` must be [limited](Cluster::in_namespace) to the member's namespace, since
/// every InternalMemberCluster within its reach is taken to speak of `member`.
pub fn add(manager: Manager, hub: &Cluster, member: &Cluster, options: Options) -> Manager {
    let unlimited = "internalmembercluster needs a hub that is limited to the member's namespace";
    let manager = manager.require(hub.namespace().is_some(), unlimited);
    let hub = hub.of_kind(match options.version {
        Version::V1Alpha1 => Kind::of::<v1alpha1::InternalMemberCluster>(),
        Version::V1Beta1 => Kind::of::<v1beta1::InternalMemberCluster>(),
    });
    // A status write, ours or another agent's, must not cause a heartbeat.
    let orders = Source::<Record>::from(&hub).filter(|change| change.generation_changed());
    let strict = Strict::<Record>::new()
        .one_of("spec.state", [STATE_JOIN, STATE_LEAVE])
        .status(record::show_stall);
    let controller = Controller::new(orders)
        .named(&options.name)
        .strict(strict)
        .backoff(BACKOFF.0, BACKOFF.1)
        // Live, because a cache that lags would let us report a leave too early.
        .with_state(Agent { hub, member: member.live(), options })
        .run(reconcile);
    manager.uses(member).add(controller)
}

struct Agent {
    hub: Cluster,
    member: Cluster,
    options: Options,
}

async fn reconcile(record: Record, cx: Context<Agent>) -> Result<Action> {
    let agent = cx.state();
    match plan::plan(&record, fastrand::f64()) {
        Plan::Heartbeat { next } => {
            agent.report(&record, |entry| plan::join(entry, &record, Timestamp::now())).await?;
            Ok(Action::requeue(next))
        }
        Plan::Leave => {
            if agent.options.clean_up && !agent.clean_up(&record).await? {
                return Ok(Action::retry());
            }
            let version = agent.options.version;
            agent.report(&record, |entry| plan::leave(entry, &record, version)).await?;
            Ok(Action::await_change())
        }
        Plan::Rest | Plan::UnknownState => Ok(Action::await_change()),
    }
}

impl Agent {
    /// Changes our entry, unless the hub has given a new order meanwhile, which is a trigger.
    async fn report(&self, record: &Record, change: impl Fn(&mut AgentStatus)) -> Result<()> {
        let edited = self.hub.edit(record, |latest| {
            ensure!(latest.metadata.generation == record.metadata.generation);
            latest.change_entry(&change);
            Ok(())
        });
        match edited.await {
            Ok(written) if written.is_answered() && !record.is_answered() => {
                tracing::info!(state = record.spec.state, "reported to the hub");
                Ok(())
            }
            Err(error) if !matches!(error.kind(), ErrorKind::Refused | ErrorKind::NotFound) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    /// Deletes every MultiClusterService, and says whether there was none left.
    async fn clean_up(&self, order: &Record) -> Result<bool> {
        let remaining = self.member.list::<PartialObjectMeta<MultiClusterService>>().await?;
        let Some(first) = remaining.keys().next() else { return Ok(true) };
        tracing::info!(remaining = remaining.len(), %first, "leaving once MultiClusterServices are gone");

        let mut outcome = Ok(false);
        for mcs in remaining.readable().filter(|it| it.metadata.deletion_timestamp.is_none()) {
            // Deleting many takes a while, in which the hub may take its order back.
            let latest = self.hub.get::<Record>(Key::of(order)).await?;
            if latest.is_none_or(|latest| latest.spec.state != order.spec.state) {
                break;
            }
            // One that cannot be deleted does not shield the others.
            if let Err(error) = self.member.delete(&mcs).await {
                outcome = Err(error.into());
            }
        }
        outcome
    }
}
