use std::fmt;

/// Why a template does not parse or render, or its output does not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) place: Place,
    pub(crate) cause: String,
}

/// A cause that has no place yet.
pub(crate) type Result<T, E = String> = std::result::Result<T, E>;

/// Where something is. Lines count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// On no line in particular.
    Whole,
    /// In the template.
    TemplateLine(usize),
    /// In the YAML that it gave.
    OutputLine(usize),
}

impl Error {
    pub(crate) fn new(place: Place, cause: impl Into<String>) -> Self {
        Self { place, cause: cause.into() }
    }

    /// Where it is.
    pub fn place(&self) -> Place {
        self.place
    }

    pub(crate) fn at(line: usize, cause: String) -> Self {
        Self::new(Place::TemplateLine(line), cause)
    }

    pub(crate) fn whole(cause: String) -> Self {
        Self::new(Place::Whole, cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            Place::Whole => {}
            Place::TemplateLine(line) => write!(f, "line {line}: ")?,
            Place::OutputLine(line) => write!(f, "line {line} of the rendered YAML: ")?,
        }
        // The tenant chooses names and the message of `fail`; a status has to hold them.
        write!(f, "{:.500}", self.cause)
    }
}

impl std::error::Error for Error {}
