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
        let (old, new) = (json!(old), json!(new));
        for change in json_patch::diff(&old, &new).iter() {
            let steps = change.path().tokens().map(|it| match it.to_index() {
                Ok(index) => format!("[{index}]"),
                Err(_) => format!(".{}", it.decoded()),
            });
            let path = steps.collect::<String>().split_off(1);
            let [old, new] = [&old, &new].map(|it| it.pointer(change.path().as_str()));
            let length = |it: Option<&Value>| it?.as_str()?.parse::<GoDuration>().ok();
            let is_same = is_zero(old) && is_zero(new)
                || path.ends_with("Timeout") && length(old).is_some() && length(old) == length(new);
            let is_free = free.iter().any(|it| path.starts_with(it));
            self.require(is_same || is_free, &path, "it cannot change");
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

fn is_zero(value: Option<&Value>) -> bool {
    value.is_none_or(|it| *it == false || *it == 0 || *it == "")
}
