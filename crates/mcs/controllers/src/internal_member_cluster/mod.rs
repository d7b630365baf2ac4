//! Reports to the hub that the member has joined, is alive, or has left.
//!
//! It keeps one entry of each InternalMemberCluster's `status.agentStatus`, a list that
//! other agents write too. On `Leave` it first deletes the member's MultiClusterServices.

mod plan;
mod record;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kube::core::PartialObjectMeta;
use kube_manager::{
    Action, Cluster, Context, Controller, ErrorKind, Key, Kind, Manager, Source, Strict, Task,
    Watch,
};
use kube_manager_mcs_api::{
    hub::{AgentStatus, STATE_JOIN, STATE_LEAVE, v1alpha1, v1beta1},
    member::MultiClusterService,
};

use self::record::Record;

/// Short, so that heartbeats resume soon after an outage, and a leave soon after its last deletion.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
/// How soon a fallback version looks whether the preferred one still has a record.
const STAND_BY: Duration = Duration::from_secs(5);

/// The API through which the hub addresses its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// `fleet.azure.com/v1alpha1`.
    V1Alpha1,
    /// `cluster.kubernetes-fleet.io/v1beta1`.
    V1Beta1,
}

impl Version {
    fn kind(self) -> Kind {
        match self {
            Self::V1Alpha1 => Kind::of::<v1alpha1::InternalMemberCluster>(),
            Self::V1Beta1 => Kind::of::<v1beta1::InternalMemberCluster>(),
        }
    }
}

/// Settings of the controller.
#[derive(Clone, Debug)]
pub struct Options {
    /// The version to report through. The default is `v1beta1`.
    pub version: Version,
    /// A second version to report through.
    pub second: Option<Version>,
    /// Whether the second counts only while the hub has no InternalMemberCluster in the first.
    pub second_is_fallback: bool,
    /// The name in logs, metrics and `/readyz`. The default is `internalmembercluster`. A second
    /// version's controller has that version appended.
    pub name: String,
    /// Whether leaving deletes the member's MultiClusterServices. The default is that it does.
    pub clean_up_on_leave: bool,
}

impl Default for Options {
    fn default() -> Self {
        let (version, name) = (Version::V1Beta1, "internalmembercluster".into());
        Self { version, second: None, second_is_fallback: false, name, clean_up_on_leave: true }
    }
}

/// Adds a controller for each API version, and a readiness check. That fails while the hub shows
/// no InternalMemberCluster, or the last report failed.
///
/// `hub` must be [limited](Cluster::in_namespace) to the member's namespace, since
/// every InternalMemberCluster within its reach is taken to speak of `member`.
pub fn add(manager: Manager, hub: &Cluster, member: &Cluster, options: Options) -> Manager {
    let unlimited = "internalmembercluster needs a hub that is limited to the member's namespace";
    let mut manager = manager.require(hub.namespace().is_some(), unlimited).uses(member);
    let (is_failing, mut watches) = (Arc::<AtomicBool>::default(), Vec::<Watch<Record>>::new());
    for version in [options.version].into_iter().chain(options.second) {
        let name = match watches.is_empty() {
            true => options.name.clone(),
            false => format!("{}-{version:?}", options.name).to_lowercase(),
        };
        let agent = Agent {
            hub: hub.of_kind(version.kind()),
            // Live, because a cache that lags would let us report a leave too early.
            member: member.live(),
            version,
            clean_up: options.clean_up_on_leave,
            preferred: watches.first().filter(|_| options.second_is_fallback).cloned(),
            is_failing: is_failing.clone(),
        };
        watches.push(agent.hub.watch());
        manager = manager.add(controller(name, agent));
    }
    // On a standby too, since asking starts the informers.
    manager.readiness_check(&options.name, move || {
        ensure!(
            watches.iter().any(|watch| !watch.known_keys().is_empty()),
            "the hub shows no InternalMemberCluster for this member in an enabled version"
        );
        ensure!(!is_failing.load(Relaxed), "the last report to the hub failed");
        Ok(())
    })
}

fn controller(name: String, agent: Agent) -> Task {
    // A status write, ours or another agent's, must not cause a heartbeat.
    let orders = Source::<Record>::from(&agent.hub).filter(|change| change.generation_changed());
    let strict = Strict::<Record>::new()
        .one_of("spec.state", [STATE_JOIN, STATE_LEAVE])
        .status(record::show_stall);
    Controller::new(orders)
        .named(name)
        .strict(strict)
        .may::<MultiClusterService>(&agent.member, &["list", "delete"])
        .backoff(BACKOFF.0, BACKOFF.1)
        .with_state(agent)
        .run(reconcile)
}

struct Agent {
    hub: Cluster,
    member: Cluster,
    version: Version,
    clean_up: bool,
    /// The version for which this one is a fallback.
    preferred: Option<Watch<Record>>,
    /// Whether the last report, in any version, failed.
    is_failing: Arc<AtomicBool>,
}

async fn reconcile(record: Record, cx: Context<Agent>) -> Result<Action> {
    let agent = cx.state();
    if agent.is_superseded().await? {
        return Ok(Action::requeue(STAND_BY));
    }
    if record.spec.state == STATE_JOIN {
        agent.report(&record, |entry| plan::join(entry, &record, Timestamp::now())).await?;
        return Ok(Action::requeue(plan::period(&record, fastrand::f64())));
    }
    if plan::must_leave(&record) {
        if agent.clean_up && !agent.clean_up(&record).await? {
            return Ok(Action::retry());
        }
        agent.report(&record, |entry| plan::leave(entry, &record, agent.version)).await?;
    }
    Ok(Action::await_change())
}

impl Agent {
    /// A record that a hub has left behind in an older version may still say `Leave`.
    async fn is_superseded(&self) -> Result<bool> {
        let Some(preferred) = &self.preferred else { return Ok(false) };
        match preferred.list().await {
            Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(false),
            records => Ok(!records?.is_empty()),
        }
    }

    /// Changes our entry, unless the hub has given a new order meanwhile, which is a trigger.
    async fn report(&self, record: &Record, change: impl Fn(&mut AgentStatus)) -> Result<()> {
        let edited = self.hub.edit(record, |latest| {
            ensure!(latest.metadata.generation == record.metadata.generation);
            latest.change_entry(&change);
            Ok(())
        });
        let outcome = match edited.await {
            Ok(written) if written.is_acknowledged() && !record.is_acknowledged() => {
                tracing::info!(state = record.spec.state, "reported to the hub");
                Ok(())
            }
            Err(error) if !matches!(error.kind(), ErrorKind::Refused | ErrorKind::NotFound) => {
                Err(error.into())
            }
            _ => Ok(()),
        };
        self.is_failing.store(outcome.is_err(), Relaxed);
        outcome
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
