use std::fmt;

/// Why a ResourceSet does not render: names the item, the input, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) field: String,
    pub(crate) input: Option<usize>,
    pub(crate) fault: Fault,
}

/// A cause that has no place yet.
pub(crate) type Result<T, E = String> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) place: Place,
    pub(crate) cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Whole,
    TemplateLine(usize),
    OutputLine(usize),
}

impl Fault {
    pub(crate) fn at(line: usize, cause: String) -> Self {
        Self { place: Place::TemplateLine(line), cause }
    }
}

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self { place: Place::Whole, cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field)?;
        if let Some(input) = self.input {
            write!(f, ", input {input}")?;
        }
        match self.fault.place {
            Place::Whole => {}
            Place::TemplateLine(line) => write!(f, ", line {line}")?,
            Place::OutputLine(line) => write!(f, ", line {line} of the rendered YAML")?,
        }
        // The tenant chooses names and the message of `fail`; a status has to hold them.
        write!(f, ": {:.500}", self.fault.cause)
    }
}

impl std::error::Error for Error {}
