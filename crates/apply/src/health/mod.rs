//! Whether an object has become what its spec says, by the rules of kubectl's kstatus.

mod kinds;
#[cfg(test)]
mod tests;

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

/// How an object is doing, and why. It prints as `InProgress: 1 of 2 replicas are ready`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    state: State,
    message: String,
}

/// How an object is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// It is what its spec says.
    Current,
    /// It may yet get there.
    InProgress,
    /// It will not get there by itself.
    Failed,
    /// It is being deleted.
    Terminating,
}

impl Health {
    /// A verdict of your own, for [`Applier::health`](crate::Applier::health).
    pub fn new(state: State, message: impl fmt::Display) -> Self {
        Self { state, message: message.to_string() }
    }

    /// Judges an object, which must have its `apiVersion` and `kind`. The first rule that fits wins:
    ///
    /// 1. One that is being deleted is terminating.
    /// 2. One whose `status.observedGeneration` is behind, or that is `Reconciling`, is in progress.
    /// 3. One that is `Stalled` has failed.
    /// 4. Workloads, Pods, Jobs, claims, Services and CRDs have rules of their own.
    /// 5. Any other is current unless it has a `Ready` condition that is not true.
    pub fn of(object: &Value) -> Self {
        Self::at(object, Timestamp::now())
    }

    fn at(object: &Value, now: Timestamp) -> Self {
        let (meta, observed) = (&object["metadata"], &object["status"]["observedGeneration"]);
        if !meta["deletionTimestamp"].is_null() {
            return Self::new(State::Terminating, "it is being deleted");
        }
        if observed.is_i64() && meta["generation"].is_i64() && *observed != meta["generation"] {
            let message = format!("generation {} has not been observed", meta["generation"]);
            return Self::new(State::InProgress, message);
        }
        for (type_, state) in [("Reconciling", State::InProgress), ("Stalled", State::Failed)] {
            if let Some(found) = condition(object, type_).filter(|it| it["status"] == "True") {
                return Self::new(state, told(found));
            }
        }
        match kinds::judge(object, now) {
            Ok(message) => Self::new(State::Current, message),
            Err(health) => health,
        }
    }

    /// The verdict.
    pub fn state(&self) -> State {
        self.state
    }

    /// Its cause, for people.
    pub fn message(&self) -> &str {
        &self.message
    }
}

pub(crate) fn condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|it| it["type"] == type_)
}

/// The most that a condition says.
fn told(condition: &Value) -> &str {
    let texts = ["message", "reason", "type"].map(|field| condition[field].as_str());
    texts.into_iter().flatten().find(|text| !text.is_empty()).unwrap_or_default()
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.state, self.message)
    }
}
