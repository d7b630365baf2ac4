//! How a reconcile ends: ready, waiting, failed or stalled.

use std::fmt;

use anyhow::{Result, anyhow};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube_manager_cluster::Assessment;

use super::{Action, action::Next};

/// How many causes a message names.
const NAMED: usize = 8;

/// How a reconcile ended. Of several, the later one here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// Everything is as the spec says.
    Ready,
    /// Something else has to happen first. That is no error.
    Waiting,
    /// A person has to change something. Only a trigger runs the key again.
    Stalled,
    /// Trying again may help, so the key backs off.
    Failed,
}

/// An error that says how the reconcile ends. Any other error is [`Outcome::Failed`].
///
/// ```
/// # use std::time::Duration;
/// # use kube_manager::{Action, NotReady};
/// fn check(address: Option<&str>) -> anyhow::Result<Action> {
///     let soon = Action::requeue(Duration::from_secs(30));
///     address.ok_or_else(|| NotReady::waiting("the load balancer has no address").then(soon))?;
///     Ok(Action::await_change())
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct NotReady {
    outcome: Outcome,
    reason: Option<String>,
    action: Action,
    cause: anyhow::Error,
}

impl NotReady {
    /// Waits, until the next trigger, for what the message names.
    pub fn waiting(message: impl fmt::Display) -> Self {
        Self::new(Outcome::Waiting, anyhow!("{message}"))
    }

    /// Fails, and is tried again with a back-off.
    pub fn failed(error: impl Into<anyhow::Error>) -> Self {
        Self::new(Outcome::Failed, error.into())
    }

    /// Fails in a way that trying again cannot fix, as for a bad spec.
    pub fn stalled(error: impl Into<anyhow::Error>) -> Self {
        Self::new(Outcome::Stalled, error.into())
    }

    fn new(outcome: Outcome, cause: anyhow::Error) -> Self {
        let reason = Self::of(&cause).and_then(|inner| inner.reason.clone());
        Self { outcome, reason, action: Action::await_change(), cause }
    }

    /// The reason in conditions and Events: one `CamelCase` word.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// What ends a wait besides a trigger: a requeue, or a retry after the key's back-off.
    pub fn then(self, action: Action) -> Self {
        Self { action, ..self }
    }

    /// The error that this marks.
    pub fn cause(&self) -> &anyhow::Error {
        &self.cause
    }

    /// The outermost mark in an error.
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.chain().find_map(|cause| cause.downcast_ref())
    }
}

impl fmt::Display for NotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.cause)
    }
}

impl std::error::Error for NotReady {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

/// Marks an error as one that trying again cannot fix, such as a bad spec. It is short for
/// [`NotReady::stalled`].
///
/// The key is not retried; its next trigger runs it as usual.
#[doc(alias = "TerminalError")]
pub fn terminal(error: impl Into<anyhow::Error>) -> anyhow::Error {
    NotReady::stalled(error).into()
}

/// Names the step of a reconcile that failed.
///
/// ```
/// # use kube_manager::{Action, Report, WithReason};
/// let result = "many".parse::<u8>().with_reason("BadReplicas").map(|_| Action::await_change());
/// assert_eq!(Report::of(&result).reason.as_deref(), Some("BadReplicas"));
/// ```
pub trait WithReason<T> {
    /// Gives an error this reason unless it has one. Its outcome stays.
    fn with_reason(self, reason: &str) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> WithReason<T> for Result<T, E> {
    fn with_reason(self, reason: &str) -> Result<T> {
        self.map_err(|error| {
            let cause = error.into();
            let (outcome, action) = match NotReady::of(&cause) {
                Some(mark) if mark.reason.is_some() => return cause,
                Some(mark) => (mark.outcome, mark.action),
                None => (Outcome::Failed, Action::await_change()),
            };
            NotReady { outcome, reason: Some(reason.into()), action, cause }.into()
        })
    }
}

/// What a reconcile came to, for its object's status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// The reason that it gave, if any.
    pub reason: Option<String>,
    /// Why it is not ready, with all causes. It is empty if it is.
    pub message: String,
    /// What it asked for next, unless it failed or stalled.
    pub action: Action,
    /// The generation that it worked on.
    pub generation: Option<i64>,
}

impl Report {
    /// Reads a reconciler's result. [`Action::retry`] counts as waiting.
    pub fn of(result: &Result<Action>) -> Self {
        let (outcome, action, message) = match result {
            Ok(action @ Action(Next::Retry)) => (Outcome::Waiting, *action, "in progress".into()),
            Ok(action) => (Outcome::Ready, *action, String::new()),
            Err(error) => return Self::of_error(error),
        };
        Self { outcome, reason: None, message, action, generation: None }
    }

    pub(super) fn of_error(error: &anyhow::Error) -> Self {
        let mark = NotReady::of(error);
        Self {
            outcome: mark.map_or(Outcome::Failed, |it| it.outcome),
            reason: mark.and_then(|it| it.reason.clone()),
            message: format!("{error:#}"),
            action: mark.map_or(Action::await_change(), |it| it.action),
            generation: None,
        }
    }

    /// The reason that it gave, else `Reconciled`, `Waiting`, `Stalled` or `Failed`.
    pub fn reason_or_default(&self) -> &str {
        self.reason.as_deref().unwrap_or(match self.outcome {
            Outcome::Ready => "Reconciled",
            Outcome::Waiting => "Waiting",
            Outcome::Stalled => "Stalled",
            Outcome::Failed => "Failed",
        })
    }

    /// Sets kstatus's conditions: `Ready`, and while that is false `Reconciling` or `Stalled`.
    /// Says whether the status or the reason of `Ready` is new.
    pub fn set_in(&self, conditions: &mut Vec<Condition>) -> bool {
        let ready = |conditions: &[Condition]| {
            let ready = conditions.iter().find(|it| it.type_ == "Ready")?;
            Some((ready.status.clone(), ready.reason.clone()))
        };
        let before = ready(conditions);
        let beside = match self.outcome {
            Outcome::Ready => None,
            Outcome::Waiting | Outcome::Failed => Some("Reconciling"),
            Outcome::Stalled => Some("Stalled"),
        };
        conditions.retain(|it| {
            !["Reconciling", "Stalled"].contains(&&*it.type_) || beside == Some(&it.type_)
        });
        let all = [("Ready", beside.is_none())].into_iter().chain(beside.map(|it| (it, true)));
        for (type_, status) in all {
            let condition = Assessment::new(type_, status, self.reason_or_default());
            condition.message(&self.message).generation(self.generation).set_in(conditions);
        }
        ready(conditions) != before
    }
}

/// One result for a reconcile that went on after `errors`.
pub(super) fn combine(mut errors: Vec<anyhow::Error>, last: Result<Action>) -> Result<Action> {
    let asked = last.map_err(|error| errors.push(error)).ok();
    let mut reports: Vec<Report> = errors.iter().map(Report::of_error).collect();
    reports.sort_by_key(|report| std::cmp::Reverse(report.outcome));
    let Some(Report { outcome, reason, .. }) = reports.first().cloned() else {
        return Ok(asked.unwrap_or(Action::await_change()));
    };
    let action = reports.iter().map(|it| it.action).chain(asked).reduce(Action::sooner);
    let action = action.unwrap_or(Action::await_change());

    let mut messages: Vec<String> = reports.into_iter().map(|it| it.message).collect();
    messages.dedup();
    let cause = match (errors.pop(), messages.len()) {
        (Some(only), 1) => only,
        (_, ..=NAMED) => anyhow!(messages.join("; ")),
        (_, count) => anyhow!("{}; and {} more", messages[..NAMED].join("; "), count - NAMED),
    };
    Err(NotReady { outcome, reason, action, cause }.into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use anyhow::Context;

    use super::*;

    fn after(seconds: u64) -> Action {
        Action::requeue(Duration::from_secs(seconds))
    }

    #[test]
    fn a_mark_survives_context_and_does_not_show() {
        let marked = Err(terminal(anyhow!("cause").context("inner"))).with_reason("First");
        let report = Report::of(&marked.context("outer").with_reason("Second"));
        assert_eq!((report.outcome, report.reason_or_default()), (Outcome::Stalled, "First"));
        assert_eq!(report.message, "outer: inner: cause");
        assert_eq!(Report::of(&Err(anyhow!("cause"))).outcome, Outcome::Failed);
    }

    #[test]
    fn of_several_troubles_the_worst_counts_and_the_soonest_requeue() {
        let waits = |seconds| NotReady::waiting("a wait").then(after(seconds)).into();
        let report = Report::of(&combine(vec![waits(9), waits(5)], Ok(after(7))));
        assert_eq!((report.outcome, report.action), (Outcome::Waiting, after(5)));

        let errors = vec![waits(1), terminal(anyhow!("bad spec"))];
        let report = Report::of(&combine(errors, Err(anyhow!("timeout")).with_reason("Slow")));
        assert_eq!((report.outcome, report.reason_or_default()), (Outcome::Failed, "Slow"));
        assert_eq!(report.message, "timeout; bad spec; a wait");

        let many = combine((0..20).map(|it| anyhow!("{it}")).collect(), Ok(after(1)));
        assert!(Report::of(&many).message.ends_with("7; and 12 more"));
    }
}
