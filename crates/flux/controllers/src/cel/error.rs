use std::collections::BTreeSet;
use std::fmt;

use cel::{ExecutionError, ParseErrors};

/// Why an expression does not parse or evaluate. Never holds the value of a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn syntax(errors: &ParseErrors) -> Self {
        let Some(first) = errors.errors.first() else { return Self::new("syntax error") };
        let (line, column) = first.pos;
        Self(format!("line {line}, column {column}: {:.300}", first.msg))
    }

    /// The interpreter's own messages quote operands, so each is written anew.
    pub(crate) fn evaluation(error: &ExecutionError, words: &BTreeSet<String>) -> Self {
        use ExecutionError as E;
        Self(match error {
            E::NoSuchKey(key) if words.contains(key.as_str()) => format!("no such key: {key}"),
            E::NoSuchKey(_) => "no such key".into(),
            E::UndeclaredReference(name) => format!("no variable or function is named {name}"),
            E::NoSuchOverload(overload) => overload.to_string(),
            E::FunctionError { function, .. } => format!("{function} cannot use its arguments"),
            E::UnsupportedBinaryOperator(name, ..) => format!("{name} has operands of wrong types"),
            E::ValuesNotComparable(..) => "the values cannot be compared".into(),
            E::DivisionByZero(_) | E::RemainderByZero(_) => "division by zero".into(),
            E::Overflow(name, ..) => format!("{name} overflows"),
            E::IndexOutOfBounds(_) => "an index is out of bounds".into(),
            E::DuplicateKey(_) => "a map repeats a key".into(),
            E::InvalidArgumentCount { .. } => "wrong number of arguments".into(),
            _ => "a value has the wrong type".into(),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
