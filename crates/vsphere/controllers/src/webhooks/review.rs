//! Collects what is wrong with an object, so that one denial names every field.

use anyhow::Result;
use kube::ResourceExt;
use kube::core::{
    Status,
    admission::Operation,
    response::{StatusCause, StatusDetails},
};
use kube_manager::{Admission, Webhook};
use kube_manager_vsphere_api::{
    common::{Naming, PowerOffMode},
    keys,
};
use serde::Serialize;
use serde_json::json;

use crate::{capi::Typed, naming};

pub(super) const TEMPLATE_SPEC: &str = "spec.template.spec";
/// The most fields that a denial names.
const NAMED: usize = 100;

pub(super) struct Review {
    /// Whether the topology controller is only asking what a change would do.
    pub(super) is_topology_dry_run: bool,
    /// The path that the fields of a rule are below.
    pub(super) spec: &'static str,
    causes: Vec<StatusCause>,
}

/// A hook that gives `check` the new object and, on an update, the old one.
pub(super) fn validating<K: Typed>(
    check: impl Fn(&mut Review, &K, Option<&K>) + Clone + Send + Sync + 'static,
) -> Webhook {
    Webhook::validating(move |object: K, request: Admission| {
        let (check, is_topology_dry_run) = (check.clone(), is_topology_dry_run(&object, &request));
        async move {
            let mut review = Review { is_topology_dry_run, spec: "spec", causes: Vec::new() };
            if request.operation() != Operation::Delete {
                check(&mut review, &object, request.old()?.as_ref());
            }
            review.verdict(&object)
        }
    })
}

pub(super) fn defaulting<K: Typed>(default: fn(&mut K)) -> Webhook {
    Webhook::defaulting(move |mut object: K, _| async move {
        default(&mut object);
        Ok(object)
    })
}

/// A template that was written as `v1beta1` has the mode that one written today leaves unset. In its
/// dry runs the topology controller must see no difference, or it would replace every machine.
pub(super) fn defaulting_power_off<K: Typed>(
    mode: fn(&mut K) -> &mut Option<PowerOffMode>,
) -> Webhook {
    Webhook::defaulting(move |mut template: K, request: Admission| async move {
        if is_topology_dry_run(&template, &request) {
            mode(&mut template).get_or_insert(PowerOffMode::Hard);
        }
        Ok(template)
    })
}

fn is_topology_dry_run(object: &impl Typed, request: &Admission) -> bool {
    request.is_dry_run() && object.annotations().contains_key(keys::TOPOLOGY_DRY_RUN)
}

impl Review {
    pub(super) fn naming(&mut self, naming: &Naming) {
        if let Err(error) = naming::vm_name(naming, "machine") {
            self.require(false, "naming.template", &error.root_cause().to_string());
        }
    }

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
        for change in json_patch::diff(&json!(old), &json!(new)).iter() {
            let steps = change.path().tokens().map(|it| match it.to_index() {
                Ok(index) => format!("[{index}]"),
                Err(_) => format!(".{}", it.decoded()),
            });
            let path = steps.collect::<String>().split_off(1);
            self.require(free.iter().any(|it| path.starts_with(it)), &path, "it cannot change");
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
