use std::fmt;

/// How many objects one error names.
const NAMED: usize = 20;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a set is not as wanted. It names the objects and the cause, and no value of a Secret.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    is_transient: bool,
}

impl Error {
    /// Whether the server failed or gave no response, rather than refusing, for any of the objects.
    pub fn is_transient(&self) -> bool {
        self.is_transient
    }

    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), is_transient: false }
    }

    pub(crate) fn transient(self, is_transient: bool) -> Self {
        Self { is_transient, ..self }
    }

    pub(crate) fn listing(what: impl fmt::Display, items: &[String]) -> Self {
        let named = items[..items.len().min(NAMED)].join("; ");
        match items.len().saturating_sub(NAMED) {
            0 => Self::new(format!("{what}: {named}")),
            more => Self::new(format!("{what}: {named}; and {more} more")),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
