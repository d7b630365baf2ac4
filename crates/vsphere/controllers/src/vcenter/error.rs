//! What can go wrong.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// A failed call. Its text names the call and the cause, and never a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// vCenter says that the object does not exist.
    NotFound,
    /// The name matches more than one object.
    Ambiguous,
    /// An address, a thumbprint or an id is not well formed.
    Invalid,
    /// The credentials or the session were not accepted.
    NotAuthenticated,
    /// vCenter responded that it did not do it.
    Refused,
    /// No usable response came. The call may have had its effect.
    Unreachable,
    /// No response came in time. The call may have had its effect.
    TimedOut,
    /// The call was not made, because the process is stopping or no longer leads.
    Stopped,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(2048));
        Self { kind, message }
    }

    pub(crate) fn malformed(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unreachable, format!("the response is not vCenter's: {what}"))
    }

    pub(crate) fn within(self, what: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{what}: {}", self.message))
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn is_not_found(&self) -> bool {
        self.kind == ErrorKind::NotFound
    }
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}
