//! Conditions, in today's form and in that of Cluster API's `v1beta1`.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube_manager_schema::structs;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// The type of the condition that sums the others up.
pub const READY: &str = "Ready";
/// The type that an identity has in its place.
pub const AVAILABLE: &str = "Available";
/// The type of the condition that says whether the object is left alone for now.
pub const PAUSED: &str = "Paused";

/// Conditions in order: `Available`, `Ready`, the others by type, and `Paused`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct List(pub Vec<Condition>);

structs! {
    schema = true;

    /// The part of a status that holds its conditions.
    pub struct Conditions {
        /// Standard conditions.
        #[serde(rename = "conditions")]
        #[schemars(schema_with = "standard")]
        pub current: List,
        /// What goes with an older version.
        pub deprecated: Deprecated,
    }

    /// What goes with an older version.
    pub struct Deprecated {
        /// What `v1beta1` shows.
        pub v1beta1: Legacy,
    }

    /// What `v1beta1` has at the top of its status.
    pub struct Legacy {
        /// Conditions with a severity.
        pub conditions: List,
        /// A machine's or a VM's failure, as one word. It stops nothing.
        pub failure_reason: Option<String>,
        /// The same, for people.
        pub failure_message: Option<String> [max 10240],
    }

    /// One aspect of an object's state.
    pub struct Condition {
        /// Which aspect.
        #[serde(rename = "type")]
        pub type_: String [always max 256],
        /// `True`, `False` or `Unknown`.
        pub status: String [always],
        /// While a legacy one is false: `Error`, `Warning` or `Info`.
        #[schemars(length(max = 32))]
        pub severity: String,
        /// Why, as one word.
        pub reason: String [max 256],
        /// Details for people.
        pub message: Option<String> [max 10240],
        /// The generation that a standard one was worked out from.
        #[schemars(skip)]
        pub observed_generation: Option<i64>,
        /// When it last changed.
        pub last_transition_time: Option<Time> [always],
    }
}

fn standard(generator: &mut SchemaGenerator) -> Schema {
    let mut list = kube_manager_schema::conditions(generator);
    list.insert("maxItems".into(), 32.into());
    list
}

/// How bad it is that a legacy condition is false.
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
    /// A standard condition that is `True`, `False` or, with `None`, `Unknown`. The message is cut
    /// at 10 KiB.
    pub fn new(status: impl Into<Option<bool>>, reason: &str, message: &str) -> Self {
        let status = status.into().map_or("Unknown", |it| if it { "True" } else { "False" });
        Self {
            status: status.into(),
            reason: reason[..reason.floor_char_boundary(256)].into(),
            message: Some(message[..message.floor_char_boundary(10_240)].into()),
            ..Self::default()
        }
    }

    /// Whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Its message, which may be empty.
    pub fn message(&self) -> &str {
        self.message.as_deref().unwrap_or_default()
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

impl List {
    /// The condition of a type.
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// Whether the condition of a type is present and true.
    pub fn is_true(&self, type_: &str) -> bool {
        self.get(type_).is_some_and(Condition::is_true)
    }

    /// Removes the condition of a type.
    pub fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }

    fn put(&mut self, mut new: Condition, keeps_time: fn(&Condition, &Condition) -> bool) {
        let old = self.get(&new.type_);
        new.last_transition_time = old.and_then(|it| it.last_transition_time.clone());
        if new.last_transition_time.is_none() || !old.is_some_and(|old| keeps_time(old, &new)) {
            let now = Timestamp::from_second(Timestamp::now().as_second());
            new.last_transition_time = now.ok().map(Time);
        }
        self.remove(&new.type_);
        self.0.push(new);
        self.0.sort_by_key(|Condition { type_, .. }| {
            (type_ != AVAILABLE, type_ != READY, type_ == PAUSED, type_.clone())
        });
    }
}

impl Conditions {
    /// Whether the standard condition of a type is present and true.
    pub fn is_true(&self, type_: &str) -> bool {
        self.current.is_true(type_)
    }

    /// The conditions of `v1beta1`.
    pub fn legacy(&self) -> &List {
        &self.deprecated.v1beta1.conditions
    }

    /// Makes the standard condition of a type say what `like` says. Its time moves only with its
    /// status, and it has no generation until [`observe`](Self::observe).
    pub fn set(&mut self, type_: &str, like: Condition) {
        let new = Condition { type_: type_.into(), observed_generation: None, ..like };
        self.current.put(new, |old, new| old.status == new.status);
    }

    /// The same for a legacy one, whose time moves with any change.
    pub fn set_legacy(&mut self, type_: &str, like: Condition) {
        let message = like.message.filter(|it| !it.is_empty());
        let new = Condition { type_: type_.into(), message, ..like };
        self.deprecated.v1beta1.conditions.put(new, |old, new| old == new);
    }

    /// Gives this generation to the standard conditions that have been set since the last call.
    pub fn observe(&mut self, generation: Option<i64>) {
        for condition in &mut self.current.0 {
            condition.observed_generation = condition.observed_generation.or(generation);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_time_moves_with_the_status_and_a_legacy_one_with_any_field() {
        let long_ago = Some(Time(Timestamp::UNIX_EPOCH));
        for (status, message, moved) in [
            (false, "old", [false, false]),
            (false, "new", [false, true]),
            (true, "old", [true; 2]),
        ] {
            let mut old = Condition::new(false, "Why", "old");
            (old.type_, old.last_transition_time) = ("A".into(), long_ago.clone());
            let mut all = Conditions { current: List(vec![old]), ..Default::default() };
            all.deprecated.v1beta1.conditions = all.current.clone();
            all.set("A", Condition::new(status, "Why", message));
            all.set_legacy("A", Condition::new(status, "Why", message));
            let lists = [&all.current, all.legacy()];
            assert_eq!(lists.map(|it| it.0[0].last_transition_time != long_ago), moved);
        }
    }
}
