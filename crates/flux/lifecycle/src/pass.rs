//! One reconcile of one object, from its first status write to its last.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube_manager::{Action, Assessment, ErrorKind, flags::GoDuration, terminal};
use kube_manager_flux_api::keys::{
    self,
    condition::{CONFLICT, READY, RECONCILING, STALLED},
    reason,
};

use crate::{
    Lifecycle,
    events::{Emit, Notice},
    history::{self, Subject},
    managed::{Managed, is_suspended},
    setback::{Setback, Then},
};

/// A reconcile in progress. It holds the object as it was at the start, with the status to be.
#[must_use = "end it with `finish`"]
pub struct Pass<K> {
    lifecycle: Lifecycle,
    object: K,
    started: Instant,
    forced: bool,
    subject: Option<Subject>,
    again_in: Option<Duration>,
}

impl<K: Managed> Pass<K> {
    pub(crate) fn new(lifecycle: Lifecycle, mut object: K) -> Self {
        let [requested, force] = requests(&object);
        let handled = object.parts();
        let forced = force.is_some()
            && force == requested
            && *handled.requested != requested
            && handled.forced.is_some_and(|handled| *handled != force);
        Self { lifecycle, object, started: Instant::now(), forced, subject: None, again_in: None }
    }

    pub(crate) async fn unless_suspended(mut self) -> Result<Option<Self>> {
        if !is_suspended(&self.object) {
            return Ok(Some(self));
        }
        let message = format!("Reconciliation is disabled by the annotation {}", keys::RECONCILE);
        if self.object.ready().is_none() {
            self.conclude(Some(true), reason::RECONCILIATION_DISABLED, &message, None);
        }
        self.notify(Notice::warning(reason::RECONCILIATION_DISABLED, message));
        self.save_at_the_end().await.map(|()| None)
    }

    /// The object, with any changes to its status so far.
    pub fn object(&self) -> &K {
        &self.object
    }

    /// The status that the next write will store.
    pub fn status(&mut self) -> &mut K::Status {
        self.object.status_mut()
    }

    /// Whether a force request is new with this pass.
    pub fn is_forced(&self) -> bool {
        self.forced
    }

    /// Says what the pass works on, for the history. Until then that is the spec.
    pub fn works_on<'a>(
        &mut self,
        digest: String,
        metadata: impl IntoIterator<Item = (&'a str, String)>,
    ) {
        let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        self.subject = Some(Subject { digest, metadata });
    }

    /// Sets the condition `Conflict`, with an event when that is news, or removes it.
    pub fn conflicts(&mut self, message: Option<String>) {
        let Some(message) = message else {
            return self.object.parts().conditions.retain(|it| it.type_ != CONFLICT);
        };
        if !self.object.conditions().iter().any(|it| it.type_ == CONFLICT && it.message == message)
        {
            self.notify(Notice::warning(reason::SHARED_OBJECTS, &message));
        }
        let conflict = Assessment::new(CONFLICT, true, reason::SHARED_OBJECTS).message(message);
        conflict.observed(&self.object).set_in(self.object.parts().conditions);
    }

    /// After a success, runs again at this time rather than on the interval.
    pub fn again_in(&mut self, delay: Duration) {
        self.again_in = Some(delay);
    }

    /// Records an event about the object.
    pub fn notify(&self, notice: Notice) {
        let revision = self.object.revision().map(|it| (keys::REVISION.to_owned(), it.to_owned()));
        self.lifecycle.events.emit(&self.object, notice.annotated(revision));
    }

    /// Stores the status, with conditions which say that work has begun.
    pub async fn progress(&mut self) -> Result<()> {
        let (reason, message) = (reason::PROGRESSING, "Reconciliation in progress");
        self.conclude(None, reason, message, Some((RECONCILING, reason)));
        Ok(self.save().await?)
    }

    /// Stores the status with its verdict, records the event, and gives the reconciler's result.
    pub async fn finish(mut self, outcome: Result<(), Setback>) -> Result<Action> {
        let stops = outcome.as_ref().is_err_and(|setback| setback.then == Then::Stop);
        let (notice, result) = match outcome {
            Ok(()) => self.succeed(),
            Err(setback) => self.fall_short(setback),
        };
        // A request, and its force, is the next leader's to handle.
        if stops {
            self.save().await?
        } else {
            self.save_at_the_end().await?
        }
        notice.into_iter().for_each(|notice| self.notify(notice));
        result
    }

    fn succeed(&mut self) -> (Option<Notice>, Result<Action>) {
        let reason = reason::RECONCILIATION_SUCCEEDED;
        let message = format!("Reconciliation finished in {}", GoDuration::from(self.took()));
        tracing::info!("{message}");
        self.conclude(Some(true), reason, &message, None);
        self.remember(reason);
        let interval = self.object.interval().map(|interval| match K::JITTERED {
            true => self.lifecycle.jittered(interval),
            false => interval,
        });
        let action = self.again_in.or(interval).map_or(Action::await_change(), Action::requeue);
        (Some(Notice::normal(reason, message)), Ok(action))
    }

    fn fall_short(&mut self, setback: Setback) -> (Option<Notice>, Result<Action>) {
        let Setback { then, reason, message } = setback;
        let retrying = Some((RECONCILING, reason::PROGRESSING_WITH_RETRY));
        let (normal, warning) =
            (Notice::normal(reason, &message), Notice::warning(reason, &message));
        match then {
            Then::BackOff | Then::Stall => {
                let stalls = then == Then::Stall;
                let beside = if stalls { Some((STALLED, reason)) } else { retrying };
                self.conclude(Some(false), reason, &message, beside);
                self.remember(reason);
                let error = if stalls { terminal(anyhow!(message)) } else { anyhow!(message) };
                (Some(warning.forwarded()), Err(error))
            }
            Then::Wait(delay) => {
                let is_new = self.object.ready().is_none_or(|ready| ready.reason != reason);
                self.conclude(Some(false), reason, &message, retrying);
                (is_new.then(|| normal.forwarded()), Ok(Action::requeue(delay)))
            }
            Then::Skip(delay) => {
                // A stall is over too: this pass got past what caused it.
                let stalled = self.object.conditions().iter().any(|it| it.type_ == STALLED);
                let open = |ready: &str| ready == reason || ready == reason::PROGRESSING;
                if stalled || self.object.ready().is_none_or(|ready| open(&ready.reason)) {
                    self.conclude(Some(true), reason, &message, None);
                }
                (Some(normal.forwarded()), Ok(Action::requeue(delay)))
            }
            Then::Yield => {
                self.conclude(Some(false), reason, &message, retrying);
                (Some(normal), Ok(Action::retry()))
            }
            Then::Stop => (None, Ok(Action::retry())),
        }
    }

    /// Sets `Ready` and at most one of the two conditions `beside` it.
    fn conclude(
        &mut self,
        ready: Option<bool>,
        reason: &str,
        message: &str,
        beside: Option<(&str, &str)>,
    ) {
        let assess = |type_, status, reason| {
            Assessment::new(type_, status, reason).message(message).observed(&self.object)
        };
        let ready = assess(READY, ready, reason);
        let other = beside.map(|(type_, reason)| assess(type_, Some(true), reason));
        let conditions = self.object.parts().conditions;
        conditions.retain(|it| {
            ![RECONCILING, STALLED].contains(&&*it.type_)
                || beside.is_some_and(|(type_, _)| it.type_ == type_)
        });
        ready.set_in(conditions);
        other.map(|other| other.set_in(conditions));
        // Flux's tools show the first condition.
        conditions.sort_by_key(|it| ![STALLED, RECONCILING].contains(&&*it.type_));
    }

    fn remember(&mut self, reason: &str) {
        let subject = match reason {
            reason::RECONCILIATION_SUCCEEDED | reason::RECONCILIATION_FAILED => self.subject.take(),
            reason::BUILD_FAILED => None,
            _ => return,
        };
        let spec = || Subject { digest: self.object.spec_digest(), metadata: Default::default() };
        let (subject, took) = (subject.unwrap_or_else(spec), self.took());
        if let Some(history) = self.object.parts().history {
            history::record(history, subject, reason, took, Time(jiff::Timestamp::now()));
        }
    }

    /// The time so far, in whole milliseconds.
    fn took(&self) -> Duration {
        let took = self.started.elapsed();
        Duration::new(took.as_secs(), took.subsec_millis() * 1_000_000)
    }

    async fn save_at_the_end(&mut self) -> Result<()> {
        let [requested, force] = requests(&self.object);
        let handled = self.object.parts();
        *handled.requested = requested.or(handled.requested.take());
        if let Some(handled) = handled.forced {
            *handled = force.or(handled.take());
        }
        match self.save().await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            saved => Ok(saved?),
        }
    }

    async fn save(&mut self) -> Result<(), kube_manager::Error> {
        let status = self.object.status_mut().clone();
        let is_ours = |type_: &str| [READY, RECONCILING, STALLED, CONFLICT].contains(&type_);
        let saved = self.lifecycle.cluster.edit(&self.object, |live| {
            let theirs = std::mem::take(live.parts().conditions);
            *live.status_mut() = status.clone();
            let conditions = live.parts().conditions;
            conditions.retain(|it| is_ours(&it.type_));
            conditions.extend(theirs.into_iter().filter(|it| !is_ours(&it.type_)));
        });
        saved.await?;
        self.lifecycle.gauges.show(&self.object);
        Ok(())
    }
}

fn requests(object: &impl Managed) -> [Option<String>; 2] {
    [keys::REQUESTED_AT, keys::FORCE_AT].map(|key| object.annotations().get(key).cloned())
}

impl<K: Managed> fmt::Debug for Pass<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pass").field(&self.object.name_any()).finish()
    }
}
