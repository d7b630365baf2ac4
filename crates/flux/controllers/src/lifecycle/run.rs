//! One reconcile of one object in Flux's dialect: its conditions, history and events.

use std::{
    collections::BTreeMap,
    fmt::Display,
    time::{Duration, Instant},
};

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use kube_manager::{
    Action, Assessment, Context, Draft, Error, IgnoreNotFound, Key, NotReady, Outcome, Report,
    flags::GoDuration,
};
use kube_manager_flux_api::{
    ResourceSet,
    keys::{
        self,
        condition::{CONFLICT, READY, RECONCILING, STALLED},
        reason,
    },
};

use super::{
    Lifecycle, Managed, Notice,
    history::{self, Subject},
    is_suspended,
};

/// A reconcile in progress. It holds the object as it was at the start, with the status to be.
#[must_use = "end it with `finish`"]
pub(crate) struct Run<K: Managed> {
    lifecycle: Lifecycle,
    object: Draft<K>,
    started: Instant,
    forced: bool,
    subject: Option<Subject>,
    again_in: Option<Duration>,
    /// The message of `Reconciling`, where that differs from the one of `Ready`.
    step: Option<String>,
    /// The revision of a provider's exports, and whether it is new.
    export: Option<(String, bool)>,
    /// The digest of the object as it was found, while the run has nothing to tell.
    settled: Option<String>,
}

/// The process is stopping. The status is saved without a verdict, for the next leader.
pub(crate) fn stopping() -> anyhow::Error {
    let stopping = NotReady::waiting("the manager is stopping");
    stopping.reason(reason::PROGRESSING).then(Action::retry()).into()
}

/// Only a change can help.
pub(crate) fn stalled(reason: &str, error: impl Into<anyhow::Error>) -> anyhow::Error {
    NotReady::stalled(error).reason(reason).into()
}

/// Waits for a trigger, or that long.
pub(crate) fn waiting(reason: &str, message: impl Display, again_in: Duration) -> anyhow::Error {
    NotReady::waiting(message).reason(reason).then(Action::requeue(again_in)).into()
}

impl Run<ResourceSet> {
    /// Has this process's first run of a ready set write nothing, unless it finds something to do.
    /// Else each restart and each move of a slot would cost writes for every set.
    pub(crate) fn expect_settled(&mut self) {
        let (set, [requested, _]) = (&*self.object, requests(&*self.object));
        let is_ready = set.ready().is_some_and(|it| {
            it.reason == reason::RECONCILIATION_SUCCEEDED
                && it.observed_generation == set.metadata.generation
        });
        let handled = set.status.as_ref().and_then(|it| it.last_handled_reconcile_at.as_ref());
        let is_asked_for = requested.is_some() && requested.as_ref() != handled;
        let is_first = !self.lifecycle.gauges.has_set(&Key::of(set));
        self.settled = (is_first && is_ready && !is_asked_for).then(|| history::digest(set));
    }
}

impl<K: Managed> Run<K> {
    /// For a suspended object it does all there is to do.
    pub(crate) async fn begin<S>(
        lifecycle: &Lifecycle,
        object: K,
        cx: &Context<S>,
    ) -> Result<Option<Self>> {
        let ([requested, force], mut object) = (requests(&object), cx.draft(object));
        let handled = object.parts();
        let forced = force.is_some()
            && force == requested
            && *handled.requested != requested
            && handled.forced.is_some_and(|handled| *handled != force);
        let (lifecycle, started) = (lifecycle.clone(), Instant::now());
        let mut run = Self {
            lifecycle,
            object,
            started,
            forced,
            subject: None,
            again_in: None,
            step: None,
            export: None,
            settled: None,
        };
        if !is_suspended(run.object()) {
            return Ok(Some(run));
        }
        let message = format!("Reconciliation is disabled by the annotation {}", keys::RECONCILE);
        if run.object.ready().is_none() {
            run.conclude(Some(true), reason::RECONCILIATION_DISABLED, &message, None);
        }
        run.notify(Notice::warning(reason::RECONCILIATION_DISABLED, message));
        run.save_at_the_end().await.map(|()| None)
    }

    /// The object, with any changes to its status so far.
    pub(crate) fn object(&self) -> &K {
        &self.object
    }

    /// The status that the next write will store.
    pub(crate) fn status(&mut self) -> &mut K::Status {
        self.object.status_mut()
    }

    /// Whether a force request is new with this run.
    pub(crate) fn is_forced(&self) -> bool {
        self.forced
    }

    /// Says what the run works on, for the history. Until then that is the spec.
    pub(crate) fn works_on<'a>(
        &mut self,
        digest: String,
        metadata: impl IntoIterator<Item = (&'a str, String)>,
    ) {
        let metadata: BTreeMap<_, _> =
            metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let last = self.object.parts().history.and_then(|history| history.first());
        if last.is_none_or(|last| last.digest != digest || last.metadata != metadata) {
            self.unsettle();
        }
        self.subject = Some(Subject { digest, metadata });
    }

    /// Whether the run has found nothing to tell so far.
    pub(crate) fn is_settled(&self) -> bool {
        self.settled.is_some()
    }

    /// The run has found something to do, so it reports like any other.
    pub(crate) fn unsettle(&mut self) {
        self.settled = None;
    }

    /// Sets the condition `Conflict`, with an event when that is news, or removes it.
    pub(crate) fn conflicts(&mut self, message: Option<String>) {
        let Some(message) = message else {
            return self.object.parts().conditions.retain(|it| it.type_ != CONFLICT);
        };
        if !self.object.conditions().iter().any(|it| it.type_ == CONFLICT && it.message == message)
        {
            self.notify(Notice::warning(reason::SHARED_OBJECTS, &message));
        }
        let conflict = Assessment::new(CONFLICT, true, reason::SHARED_OBJECTS).message(message);
        conflict.observed(&*self.object).set_in(self.object.parts().conditions);
    }

    /// Says in `Reconciling` how far the run has come, also after a failure.
    pub(crate) fn is_at(&mut self, step: String) {
        self.step = Some(step);
    }

    /// Has the event of a success name this revision, and be forwarded if that is new.
    pub(crate) fn has_exported(&mut self, revision: String, is_new: bool) {
        self.export = Some((revision, is_new));
    }

    /// After a success, runs again at this time rather than on the interval.
    pub(crate) fn again_in(&mut self, delay: Duration) {
        self.again_in = Some(delay);
    }

    /// Records an event about the object.
    pub(crate) fn notify(&self, notice: Notice) {
        let revision = self.object.revision().map(|it| (keys::REVISION.to_owned(), it.to_owned()));
        self.lifecycle.events.emit(&*self.object, notice.annotated(revision));
    }

    /// Stores the status, with conditions which say that work has begun.
    pub(crate) async fn progress(&mut self) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        let (reason, message) = (reason::PROGRESSING, "Reconciliation in progress");
        self.conclude(None, reason, message, Some((RECONCILING, reason)));
        Ok(self.save().await?)
    }

    /// Stores the status with its verdict, records the event, and gives the reconciler's result.
    pub(crate) async fn finish(mut self, result: Result<()>) -> Result<Action> {
        let result = result.map(|()| self.next());
        let is_as_found = |found: &String| *found == history::digest(&*self.object);
        if result.is_ok() && self.settled.as_ref().is_some_and(is_as_found) {
            self.lifecycle.gauges.show(self.object());
            return result;
        }
        let report = Report::of(&result);
        // A request, and its force, is the next leader's to handle.
        if report.reason.as_deref() == Some(reason::PROGRESSING) {
            self.save().await?;
            return result;
        }
        let notice = self.show(&report);
        self.save_at_the_end().await?;
        notice.into_iter().for_each(|notice| self.notify(notice));
        result
    }

    fn next(&self) -> Action {
        let interval = self.object.interval();
        let interval =
            interval.map(|it| if K::JITTERED { self.lifecycle.jittered(it) } else { it });
        self.again_in.or(interval).map_or(Action::await_change(), Action::requeue)
    }

    /// Puts an outcome into the conditions and the history, and gives its event.
    fn show(&mut self, Report { outcome, reason, message, .. }: &Report) -> Option<Notice> {
        let reason = reason.as_deref().unwrap_or(reason::RECONCILIATION_FAILED);
        let retrying = Some((RECONCILING, reason::PROGRESSING_WITH_RETRY));
        let (normal, ready) = (Notice::normal(reason, message), self.object.ready().cloned());
        match (outcome, reason) {
            (Outcome::Ready, _) => {
                let reason = reason::RECONCILIATION_SUCCEEDED;
                let message =
                    format!("Reconciliation finished in {}", GoDuration::from(self.took()));
                tracing::info!("{message}");
                self.conclude(Some(true), reason, &message, None);
                self.remember(reason);
                let Some((revision, is_new)) = self.export.take() else {
                    return Some(Notice::normal(reason, message));
                };
                let notice = Notice::normal(reason, format!("{message}, revision {revision}"));
                let token = history::digest(&fastrand::u128(..).to_string());
                let notice = notice
                    .annotated([(keys::REVISION.into(), revision), (keys::TOKEN.into(), token)]);
                Some(if is_new { notice.forwarded() } else { notice })
            }
            (Outcome::Failed | Outcome::Stalled, _) => {
                let beside =
                    if *outcome == Outcome::Stalled { Some((STALLED, reason)) } else { retrying };
                self.conclude(Some(false), reason, message, beside);
                self.remember(reason);
                Some(Notice::warning(reason, message).forwarded())
            }
            // An object that has a verdict keeps it, but for a stall, whose cause this run got past.
            (Outcome::Waiting, reason::SKIPPED_DUE_TO_SCHEDULE) => {
                let stalled = self.object.conditions().iter().any(|it| it.type_ == STALLED);
                if stalled
                    || ready.is_none_or(|it| [reason, reason::PROGRESSING].contains(&&*it.reason))
                {
                    self.conclude(Some(true), reason, message, None);
                }
                Some(normal.forwarded())
            }
            (Outcome::Waiting, _) => {
                self.conclude(Some(false), reason, message, retrying);
                match reason {
                    reason::HEALTH_CHECK_CANCELED => Some(normal),
                    _ => ready.is_none_or(|it| it.reason != reason).then(|| normal.forwarded()),
                }
            }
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
            let step = self.step.as_deref().filter(|_| type_ == RECONCILING);
            Assessment::new(type_, status, reason)
                .message(step.unwrap_or(message))
                .observed(&*self.object)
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
        let [requested, force] = requests(&*self.object);
        let handled = self.object.parts();
        *handled.requested = requested.or(handled.requested.take());
        if let Some(handled) = handled.forced {
            *handled = force.or(handled.take());
        }
        Ok(self.save().await.ignore_not_found().map(drop)?)
    }

    async fn save(&mut self) -> Result<(), Error> {
        self.object.save().await?;
        self.lifecycle.gauges.show(self.object());
        Ok(())
    }
}

fn requests(object: &impl Managed) -> [Option<String>; 2] {
    [keys::REQUESTED_AT, keys::FORCE_AT].map(|key| object.annotations().get(key).cloned())
}
