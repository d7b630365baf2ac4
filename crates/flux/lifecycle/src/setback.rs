//! The ways in which a reconcile ends short of success.

use std::time::Duration;

use kube_manager_flux_api::keys::reason;

/// Why a reconcile did not succeed, which decides its conditions, its event and its next run.
///
/// Any error converts to [`failed`](Self::failed) with the reason `ReconciliationFailed`.
#[derive(Debug)]
pub struct Setback {
    pub(crate) then: Then,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Then {
    BackOff,
    Stall,
    Wait(Duration),
    Skip(Duration),
    Yield,
    Stop,
}

impl Setback {
    /// A failure that is tried again with a back-off.
    pub fn failed(reason: &'static str, error: impl Into<anyhow::Error>) -> Self {
        Self { then: Then::BackOff, reason, message: format!("{:#}", error.into()) }
    }

    /// A failure that only a new trigger can mend.
    pub fn stalled(reason: &'static str, error: impl Into<anyhow::Error>) -> Self {
        Self { then: Then::Stall, ..Self::failed(reason, error) }
    }

    /// Not ready, through no fault. One forwarded event marks the start of the wait.
    pub fn waiting(reason: &'static str, message: impl Into<String>, again_in: Duration) -> Self {
        Self { then: Then::Wait(again_in), reason, message: message.into() }
    }

    /// Nothing was done, with a forwarded event. An object that has no verdict yet becomes
    /// ready with this reason; another keeps its conditions.
    pub fn skipped(reason: &'static str, message: impl Into<String>, again_in: Duration) -> Self {
        Self { then: Then::Skip(again_in), reason, message: message.into() }
    }

    /// A new trigger ended the wait for health.
    pub fn canceled() -> Self {
        let message = "a new reconciliation began before the health check ended".to_owned();
        Self { then: Then::Yield, reason: reason::HEALTH_CHECK_CANCELED, message }
    }

    /// The process is stopping. The status is saved without a verdict, for the next leader.
    pub fn stopping() -> Self {
        Self { then: Then::Stop, reason: reason::PROGRESSING, message: String::new() }
    }
}

impl<E: Into<anyhow::Error>> From<E> for Setback {
    fn from(error: E) -> Self {
        Self::failed(reason::RECONCILIATION_FAILED, error)
    }
}
