//! Waiting for objects to be healthy, or gone.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use kube_manager_cluster::{ErrorKind, internal};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::{
    Applier, Error, Health, Id, Inventory, Result, State, health::condition, remote::Remote,
};

/// How long one step of a pass waits for the server's own controllers, or for finalizers.
pub(crate) const SETTLING: Duration = Duration::from_secs(60);
/// Reads and dry runs of one set that run side by side.
pub(crate) const AT_ONCE: usize = 4;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A longer limit would overflow the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Gets an object's id, the object if it exists, and its state at the last look.
type Judge<'a> = &'a (dyn Fn(&Id, Option<&Value>, Option<State>) -> Health + Sync);

impl Applier {
    /// Waits until every object is [current](State::Current).
    ///
    /// It fails at the time limit, or sooner once some have failed and none is in progress.
    /// The error names those that are not current. It is safe to cancel.
    pub async fn wait(&self, objects: &Inventory, limit: Duration) -> Result<()> {
        let is_fleeting = |id: &Id| self.fleeting.lock().contains(id);
        let judge = |id: &Id, live: Option<&Value>, before| match (live, before) {
            // Its time to live has run out, so it is its end that counts and not its removal.
            (Some(live), _) if is_fleeting(id) => {
                let mut job = live.clone();
                job["metadata"].as_object_mut().map(|it| it.remove("deletionTimestamp"));
                explained((self.health)(&job), live)
            }
            (None, None | Some(State::InProgress)) if is_fleeting(id) => {
                Health::new(State::Current, "")
            }
            (Some(live), _) => explained((self.health)(live), live),
            // Waiting will not bring it back, and the next pass will.
            (None, Some(State::Terminating | State::Failed)) => {
                Health::new(State::Failed, "it was deleted")
            }
            // As by `ttlSecondsAfterFinished`. To fail would be to run it again.
            (None, Some(State::Current)) if id.is("batch", "Job") => {
                Health::new(State::Current, "")
            }
            (None, _) => Health::new(State::InProgress, "it does not exist"),
        };
        self.poll(objects, limit, &judge).await.map_err(|(timed_out, lines)| match timed_out {
            true => Error::listing(format!("not healthy within {limit:?}"), &lines),
            false => Error::listing("the health check failed", &lines),
        })
    }

    /// Waits until none of the objects exists.
    pub async fn wait_gone(&self, objects: &Inventory, limit: Duration) -> Result<()> {
        let judge = |_: &Id, live: Option<&Value>, _| match live {
            None => Health::new(State::Current, ""),
            Some(live) => Health::new(
                State::Terminating,
                format!("its finalizers are {}", live["metadata"]["finalizers"]),
            ),
        };
        let polled = self.poll(objects, limit, &judge).await;
        polled.map_err(|(_, lines)| Error::listing(format!("not gone within {limit:?}"), &lines))
    }

    /// The error says whether time ran out, and describes each object that is left.
    async fn poll(
        &self,
        objects: &Inventory,
        limit: Duration,
        judge: Judge<'_>,
    ) -> Result<(), (bool, Vec<String>)> {
        let all = || objects.iter().map(|(id, v)| (id.clone(), v.to_owned())).collect::<Vec<_>>();
        // Nothing acts on what is only planned, so waiting would not help.
        let limit = if internal::plan::is_on() { Duration::ZERO } else { limit };
        let started = Instant::now();
        let (deadline, mut pause) = (started + limit.min(LONGEST_WAIT), FIRST_PAUSE);
        let (mut pending, mut states) = (all(), HashMap::new());
        loop {
            let was_whole = pending.len() == objects.len();
            let looks = stream::iter(pending).map(|(id, version)| {
                let before = states.get(&id).copied();
                self.look(id, version, before, judge)
            });
            let mut left: Vec<_> = looks.buffered(AT_ONCE).collect().await;
            states.extend(left.iter().map(|((id, _), health)| (id.clone(), health.state())));
            left.retain(|(_, health)| health.state() != State::Current);
            if left.is_empty() {
                if was_whole {
                    return Ok(());
                }
                // One that was current early on may not be any more.
                pending = all();
                continue;
            }

            let failed = left.iter().filter(|(_, health)| health.state() == State::Failed).count();
            let hopeless = failed == left.len() || (failed > 0 && self.fails_fast);
            if hopeless || Instant::now() >= deadline {
                left.sort_by_key(|(_, health)| health.state() != State::Failed);
                let lines = left.iter().map(|((id, _), health)| format!("{id} is {health}"));
                return Err((!hopeless, lines.collect()));
            }
            pending = left.into_iter().map(|(object, _)| object).collect();
            sleep_until(deadline.min(Instant::now() + pause)).await;
            // A few objects are cheap to ask about often, but not for long.
            let affordable = Duration::from_millis(1000 + 100 * pending.len().min(100) as u64);
            pause = (pause * 2).min(affordable.max(started.elapsed() / 10)).min(LONGEST_PAUSE);
        }
    }

    async fn look(
        &self,
        id: Id,
        version: String,
        before: Option<State>,
        judge: Judge<'_>,
    ) -> ((Id, String), Health) {
        let health = match Remote::find(&self.cluster, &id, &version).await {
            Ok(found) => judge(&id, found.as_ref().map(|(_, live)| live), before),
            Err(refusal) if refusal.is(ErrorKind::Config) => Health::new(State::Failed, refusal),
            Err(refusal) => Health::new(State::InProgress, format!("cannot read it: {refusal}")),
        };
        ((id, version), health)
    }
}

/// Adds the `Ready` condition's message, which tends to have the real cause.
fn explained(health: Health, live: &Value) -> Health {
    let ready = condition(live, "Ready").filter(|ready| ready["status"] != "True");
    match ready.and_then(|ready| ready["message"].as_str()) {
        Some(cause) if !health.message().contains(cause) => {
            Health::new(health.state(), format!("{} ({cause})", health.message()))
        }
        _ => health,
    }
}
