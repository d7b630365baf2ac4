//! Shows a step's failure in one of Cluster API's conditions.

use std::{fmt, time::Duration};

use anyhow::Result;
use kube_manager::{Action, NotReady};
use kube_manager_vsphere_api::conditions::{Conditions, Severity};

use crate::vcenter::{self, ErrorKind};

pub(crate) const PROVISIONED: &str = "VMProvisioned";
pub(crate) const VCENTER: &str = "VCenterAvailable";
pub(crate) const UNREACHABLE: &str = "VCenterUnreachable";
/// How often to look at what may change without a watch event.
pub(crate) const POLL: Duration = Duration::from_secs(10);

pub(crate) trait FailOn {
    /// Makes a condition false if the step has failed. To wait or to be stopped is no failure.
    fn fail_on<T>(&mut self, type_: &str, reason: &str, _: Severity, step: Result<T>) -> Result<T>;
}

impl FailOn for Conditions {
    fn fail_on<T>(&mut self, of: &str, reason: &str, is: Severity, step: Result<T>) -> Result<T> {
        step.inspect_err(|error| {
            if NotReady::of(error).is_none() && !is_stop(error) {
                self.fail(of, reason, is, format!("{error:#}"));
            }
        })
    }
}

pub(crate) fn requeue_after(delay: Duration, why: impl fmt::Display) -> anyhow::Error {
    NotReady::waiting(why).then(Action::requeue(delay)).into()
}

/// Whether a call was not made because this process is stopping, which says nothing of vCenter.
pub(crate) fn is_stop(error: &anyhow::Error) -> bool {
    error.downcast_ref::<vcenter::Error>().is_some_and(|it| it.kind() == ErrorKind::Stopped)
}
