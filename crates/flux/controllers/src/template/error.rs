use std::fmt;

use kube_manager_template::{Error as Fault, Place};

/// Why a ResourceSet does not render: names the item, the input, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub(crate) field: String,
    pub(crate) input: Option<usize>,
    pub(crate) fault: Fault,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field)?;
        if let Some(input) = self.input {
            write!(f, ", input {input}")?;
        }
        let separator = if self.fault.place() == Place::Whole { ':' } else { ',' };
        write!(f, "{separator} {}", self.fault)
    }
}

impl std::error::Error for Error {}
