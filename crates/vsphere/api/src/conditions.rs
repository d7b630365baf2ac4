//! Conditions as Cluster API's `v1beta1` has them.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube_manager_schema::structs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The type of the condition that sums the others up.
pub const READY: &str = "Ready";
const MESSAGE_LIMIT: usize = 10_240;

/// An object's conditions: `Ready` first, and the rest by type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

structs! {
    schema = true;

    /// One aspect of an object's state.
    pub struct Condition {
        /// Which aspect.
        #[serde(rename = "type")]
        pub type_: String [always],
        /// `True`, `False` or `Unknown`.
        pub status: String [always],
        /// While false: `Error`, `Warning` or `Info`.
        pub severity: String,
        /// While not true: why, as one word.
        pub reason: String,
        /// Details for people.
        pub message: String,
        /// When any other field last changed.
        pub last_transition_time: Option<Time> [always],
    }
}

/// How bad it is that a condition is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// Somebody must act.
    Error,
    /// It may pass.
    Warning,
    /// It is to be expected for now.
    Info,
}

impl Condition {
    /// Whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Lower is worse: errors, warnings, information, true, and last what is unknown.
    pub fn rank(&self) -> u8 {
        match (&*self.status, &*self.severity) {
            ("False", "Error") => 0,
            ("False", "Warning") => 1,
            ("False", _) => 2,
            ("True", _) => 3,
            _ => 4,
        }
    }
}

impl Conditions {
    /// The condition of a type.
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the condition of a type is present and true.
    pub fn is_true(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(Condition::is_true)
    }

    /// Makes a condition true.
    pub fn pass(&mut self, type_: &str) {
        self.set(type_, &Condition { status: "True".into(), ..Default::default() });
    }

    /// Makes a condition false. The message is cut at 10 KiB.
    pub fn fail(
        &mut self,
        type_: &str,
        reason: &str,
        severity: Severity,
        message: impl Into<String>,
    ) {
        let (status, severity, mut message) =
            ("False".into(), format!("{severity:?}"), message.into());
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        let reason = reason.to_owned();
        self.set(type_, &Condition { status, severity, reason, message, ..Default::default() });
    }

    /// Makes the condition of a type say what `like` says. Its time moves only with a change.
    pub fn set(&mut self, type_: &str, like: &Condition) {
        let mut new = Condition { type_: type_.to_owned(), ..like.clone() };
        if let Some(old) = self.get(type_) {
            new.last_transition_time = old.last_transition_time.clone();
            if *old == new {
                return;
            }
        }
        new.last_transition_time =
            Timestamp::from_second(Timestamp::now().as_second()).ok().map(Time);
        self.remove(type_);
        self.0.push(new);
        self.sort();
    }

    fn sort(&mut self) {
        self.0.sort_by(|a, b| (a.type_ != READY, &a.type_).cmp(&(b.type_ != READY, &b.type_)));
    }

    /// Removes the condition of a type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    /// Copies another object's `Ready`, if it has one, under a new type.
    pub fn mirror(&mut self, type_: &str, other: &Self) {
        if let Some(ready) = other.get(READY) {
            self.set(type_, ready);
        }
    }

    /// Makes `Ready` the worst of these types, the first winning a tie, if any is present.
    pub fn summarise(&mut self, types: &[&str]) {
        let present = types.iter().filter_map(|type_| self.get(type_));
        if let Some(worst) = present.min_by_key(|condition| condition.rank()).cloned() {
            self.set(READY, &worst);
        }
        // A merge with another writer's conditions may have left them out of order.
        self.sort();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(conditions: &Conditions) -> String {
        conditions.0.iter().map(|it| format!("{}={}{} ", it.type_, it.status, it.reason)).collect()
    }

    #[test]
    fn ready_comes_first_and_is_the_worst_of_those_named() {
        let mut conditions = Conditions::default();
        conditions.summarise(&["Z"]);
        assert_eq!(told(&conditions), "");
        conditions.fail("Other", "Ignored", Severity::Error, "");
        conditions.fail("Z", "First", Severity::Warning, "");
        conditions.fail("B", "Second", Severity::Warning, "");
        conditions.fail("C", "Mild", Severity::Info, "");
        conditions.pass("A");
        conditions.summarise(&["A", "C", "Z", "B"]);
        let expected =
            "Ready=FalseFirst A=True B=FalseSecond C=FalseMild Other=FalseIgnored Z=FalseFirst ";
        assert_eq!(told(&conditions), expected);
    }

    #[test]
    fn the_time_moves_with_any_other_field() {
        let mut conditions = Conditions::default();
        conditions.fail("A", "Why", Severity::Info, "old");
        conditions.0[0].last_transition_time = Some(Time(Timestamp::UNIX_EPOCH));
        let before = conditions.clone();
        conditions.fail("A", "Why", Severity::Info, "old");
        assert_eq!(conditions, before);
        conditions.fail("A", "Why", Severity::Info, "new");
        assert_ne!(conditions.0[0].last_transition_time, before.0[0].last_transition_time);
    }
}
