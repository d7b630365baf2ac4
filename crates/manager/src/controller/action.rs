use std::time::Duration;

/// What a successful reconcile asks for next. A trigger runs the key sooner in any case.
///
/// ```
/// # use std::time::Duration;
/// # use kube_manager::Action;
/// let renews_soon = true;
/// let next = if renews_soon { Action::requeue(Duration::from_secs(60)) } else { Action::await_change() };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[doc(alias = "Result", alias = "RequeueAfter")]
pub struct Action(pub(super) Next);

/// The soonest first. A back-off starts at milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Next {
    Retry,
    After(Duration),
    Wait,
}

impl Action {
    /// Nothing, until the next trigger.
    pub const fn await_change() -> Self {
        Self(Next::Wait)
    }

    /// Another run after `delay`.
    pub const fn requeue(delay: Duration) -> Self {
        Self(Next::After(delay))
    }

    /// Another run after the key's back-off, without counting as an error.
    pub const fn retry() -> Self {
        Self(Next::Retry)
    }

    /// Whichever of the two runs the key first.
    pub fn sooner(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

/// Why a controller's watch no longer holds an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gone {
    /// It does not exist.
    Deleted,
    /// It exists outside the watch's selectors, perhaps in another shard.
    Left,
}
