//! Why an object is stalled, and how a status says so.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::fields::Finding;

/// How many findings a message names, and how many bytes of each.
const NAMED: usize = 8;
const FINDING_LIMIT: usize = 512;
const ADVICE: &str = "; nothing is done until the spec is changed or the controller is upgraded";

/// Why nothing is done for an object. It names fields, not their values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stall {
    reason: &'static str,
    message: String,
    generation: Option<i64>,
}

impl Stall {
    /// The reason for a field that the type lacks.
    pub const UNKNOWN_FIELD: &str = "UnknownField";
    /// The reason for a value that an enum lacks.
    pub const UNKNOWN_VALUE: &str = "UnknownValue";
    /// The reason for anything else that does not fit the type.
    pub const UNDECODABLE: &str = "Undecodable";

    pub(super) fn of(findings: &[Finding], generation: Option<i64>) -> Option<Self> {
        let reason = findings.first()?.reason;
        let named = findings
            .iter()
            .take(NAMED)
            .map(|finding| &finding.message[..finding.message.floor_char_boundary(FINDING_LIMIT)]);
        let named: Vec<_> = named.chain((findings.len() > NAMED).then_some("and more")).collect();
        let message = named.join("; ") + ADVICE;
        Some(Self { reason, message, generation })
    }

    /// One of the three constants.
    pub fn reason(&self) -> &'static str {
        self.reason
    }

    /// What is not understood, and what to do about it.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub(super) fn cause(&self) -> &str {
        self.message.strip_suffix(ADVICE).unwrap_or(&self.message)
    }

    /// The generation that is stalled.
    pub fn generation(&self) -> Option<i64> {
        self.generation
    }

    /// Makes a list of standard conditions show a stall, through each `(type, status)` of `shown`.
    /// With `None`, takes out the conditions of an earlier stall.
    pub fn show_in(stall: Option<&Self>, conditions: &mut Value, shown: &[(&str, &str)]) {
        let mut list = conditions.as_array().cloned().unwrap_or_default();
        let Some(stall) = stall else {
            if list.extract_if(.., |condition| Self::is_shown_by(condition)).count() > 0 {
                *conditions = if list.is_empty() { Value::Null } else { list.into() };
            }
            return;
        };
        for (type_, status) in shown {
            let old = list.iter_mut().find(|old| old["type"] == *type_);
            let mut new = stall.condition(status, old.as_deref().unwrap_or(&Value::Null));
            new["type"] = (*type_).into();
            match old {
                Some(old) => *old = new,
                None => list.push(new),
            }
        }
        *conditions = list.into();
    }

    /// A standard condition without its `type`. It keeps the time of `old` if the status is the same.
    pub fn condition(&self, status: &str, old: &Value) -> Value {
        let since = old.get("lastTransitionTime").filter(|_| old["status"] == status).cloned();
        let now = || Timestamp::now().strftime("%FT%TZ").to_string().into();
        json!({
            "status": status,
            "reason": self.reason,
            "message": self.message,
            "observedGeneration": self.generation,
            "lastTransitionTime": since.unwrap_or_else(now),
        })
    }

    /// Whether a condition has the reason of a stall.
    pub fn is_shown_by(condition: &Value) -> bool {
        let reasons = [Self::UNKNOWN_FIELD, Self::UNKNOWN_VALUE, Self::UNDECODABLE];
        reasons.iter().any(|reason| condition["reason"] == *reason)
    }
}

/// kstatus's way, in which an object is not `Reconciling` while it is `Stalled`.
pub(super) fn kstatus(status: &mut Value, stall: Option<&Stall>) {
    let conditions = &mut status["conditions"];
    if let (Some(list), Some(_)) = (conditions.as_array_mut(), stall) {
        list.retain(|condition| condition["type"] != "Reconciling");
    }
    // Conditions in another shape need a mapping of their own.
    if conditions.is_array() || conditions.is_null() {
        Stall::show_in(stall, conditions, &[("Stalled", "True"), ("Ready", "False")]);
    }
}
