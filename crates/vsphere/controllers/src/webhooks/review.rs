//! Collects what is wrong with an object, so that one denial names every field.

use anyhow::Result;
use kube::core::{
    Status,
    admission::Operation,
    response::{StatusCause, StatusDetails},
};
use kube_manager::{Admission, Webhook, flags::GoDuration};
use serde::Serialize;
use serde_json::{Value, json};

use crate::capi::Typed;

/// The most fields that a denial names.
const NAMED: usize = 100;

pub(super) struct Review {
    pub(super) is_dry_run: bool,
    /// The path that the fields of a rule are below.
    pub(super) spec: &'static str,
    causes: Vec<StatusCause>,
}

/// A hook that gives `check` the new object and, on an update, the old one.
pub(super) fn validating<K: Typed>(check: fn(&mut Review, &K, Option<&K>)) -> Webhook {
    Webhook::validating(move |object: K, request: Admission| async move {
        let mut review =
            Review { is_dry_run: request.is_dry_run(), spec: "spec", causes: Vec::new() };
        if request.operation() != Operation::Delete {
            check(&mut review, &object, request.old()?.as_ref());
        }
        review.verdict(&object)
    })
}

pub(super) fn defaulting<K: Typed>(default: fn(&mut K)) -> Webhook {
    Webhook::defaulting(move |mut object: K, _| async move {
        default(&mut object);
        Ok(object)
    })
}

impl Review {
    /// A rule for a field of the spec.
    pub(super) fn require(&mut self, holds: bool, field: &str, otherwise: &str) {
        self.require_at(holds, &format!("{}.{field}", self.spec), otherwise);
    }

    pub(super) fn require_at(&mut self, holds: bool, field: &str, otherwise: &str) {
        if !holds && self.causes.len() < NAMED {
            let (reason, message) = ("FieldValueInvalid".into(), otherwise.into());
            self.causes.push(StatusCause { reason, message, field: field.into() });
        }
    }

    /// Refuses every change to the spec but those in or below the fields that are `free`.
    pub(super) fn freeze<T: Serialize>(&mut self, old: &T, new: &T, free: &[&str]) {
        let free: Vec<_> = free.iter().map(|field| format!("{}.{field}", self.spec)).collect();
        self.compare(self.spec, &json!(old), &json!(new), &free);
    }

    fn compare(&mut self, path: &str, old: &Value, new: &Value, free: &[String]) {
        if old == new || free.iter().any(|free| free == path) {
            return;
        }
        let fields = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let fields: std::collections::BTreeSet<_> = fields.collect();
        match (old, new) {
            _ if !fields.is_empty() => fields.into_iter().for_each(|field| {
                self.compare(&format!("{path}.{field}"), &old[field], &new[field], free);
            }),
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                for (at, (old, new)) in old.iter().zip(new).enumerate() {
                    self.compare(&format!("{path}[{at}]"), old, new, free);
                }
            }
            _ => {
                let length = |it: &Value| it.as_str().unwrap_or("0").parse::<GoDuration>().ok();
                let is_same = is_zero(old) && is_zero(new)
                    || path.ends_with("Timeout")
                        && length(old).is_some()
                        && length(old) == length(new);
                self.require_at(is_same, path, "it cannot change");
            }
        }
    }

    fn verdict<K: Typed>(self, object: &K) -> Result<()> {
        if self.causes.is_empty() {
            return Ok(());
        }
        let (kind, name) = (K::kind(&()), object.meta().name.clone().unwrap_or_default());
        let causes = self.causes.iter().map(|cause| format!("{}: {}", cause.field, cause.message));
        let message =
            format!("{kind} {name:?} is invalid: {}", causes.collect::<Vec<_>>().join("; "));
        let details = StatusDetails {
            name,
            group: K::group(&()).into(),
            kind: kind.into(),
            uid: String::new(),
            causes: self.causes,
            retry_after_seconds: 0,
        };
        Err(Status::failure(&message, "Invalid").with_code(422).with_details(details).into())
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        scalar => *scalar == false || *scalar == 0 || *scalar == "",
    }
}
