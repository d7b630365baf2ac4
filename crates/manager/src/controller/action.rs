use std::{fmt, time::Duration};

/// What a successful reconcile asks for next. A trigger runs the key sooner in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Action(pub(super) Then);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Then {
    Wait,
    After(Duration),
    Retry,
}

impl Action {
    /// Nothing, until the next trigger.
    pub const fn await_change() -> Self {
        Self(Then::Wait)
    }

    /// Another run after `delay`.
    pub const fn requeue(delay: Duration) -> Self {
        Self(Then::After(delay))
    }

    /// Another run after the key's back-off, without counting as an error.
    pub const fn retry() -> Self {
        Self(Then::Retry)
    }
}

/// Marks an error as one that trying again cannot mend, such as a bad spec.
///
/// The key is not retried; its next trigger runs it as usual.
pub fn terminal(error: impl Into<anyhow::Error>) -> anyhow::Error {
    Terminal(error.into()).into()
}

#[derive(Debug)]
struct Terminal(anyhow::Error);

pub(super) fn is_terminal(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Terminal>())
}

impl fmt::Display for Terminal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl std::error::Error for Terminal {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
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

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn the_mark_survives_context_and_does_not_show() {
        let error = terminal(anyhow!("cause").context("inner")).context("outer");
        assert!(is_terminal(&error));
        assert_eq!(format!("{error:#}"), "outer: inner: cause");
        assert!(!is_terminal(&anyhow!("cause")));
    }
}
