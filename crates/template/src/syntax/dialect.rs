//! What the authors of templates may write.

use super::{Template, parser};
use crate::budget::{MAX_TEXT, MIB};
use crate::error::Error;
use crate::functions::{self, Function};

#[rustfmt::skip]
const LANGUAGE: &[&str] = &[
    "and", "call", "eq", "ge", "gt", "html", "index", "js", "le", "len", "lt", "ne", "not", "or",
    "print", "printf", "println", "urlquery",
];

/// The delimiters of actions, the functions that exist, and how a template reaches its data.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Dialect {
    pub(crate) open: &'static str,
    pub(crate) close: &'static str,
    /// Those beyond the language's own. `None` is all.
    functions: Option<&'static [&'static str]>,
    pub(crate) has_inputs: bool,
}

impl Dialect {
    /// `{{` and `}}`, the language's own functions, and the data as dot.
    pub const fn go() -> Self {
        Self { open: "{{", close: "}}", functions: Some(&[]), has_inputs: false }
    }

    /// Other delimiters. As in Go, an empty one changes nothing.
    pub const fn delimiters(self, open: &'static str, close: &'static str) -> Self {
        let open = if open.is_empty() { self.open } else { open };
        let close = if close.is_empty() { self.close } else { close };
        Self { open, close, ..self }
    }

    /// These functions exist beside the language's own.
    pub const fn functions(self, names: &'static [&'static str]) -> Self {
        Self { functions: Some(names), ..self }
    }

    /// Every function exists: slim-sprig's hermetic ones, `slugify` and `toYaml`.
    pub const fn all_functions(self) -> Self {
        Self { functions: None, ..self }
    }

    /// The function `inputs` gives the data, and dot starts as nil.
    pub(crate) const fn data_as_inputs(self) -> Self {
        Self { has_inputs: true, ..self }
    }

    /// Parses up to 8 MiB. An unknown function is an error even in a branch that never runs.
    pub fn parse(self, source: &str) -> Result<Template<'_>, Error> {
        if source.len() > MAX_TEXT {
            return Err(Error::whole(format!(
                "the template is longer than {} MiB",
                MAX_TEXT / MIB
            )));
        }
        parser::parse(source, self)
    }

    pub(crate) fn function(self, name: &str) -> Option<&'static Function> {
        let is_chosen = self.functions.is_none_or(|names| names.contains(&name));
        match name {
            "inputs" => functions::find(name).filter(|_| self.has_inputs),
            // Sprig's takes the place of the language's.
            "slice" if !is_chosen => Some(&functions::SLICE),
            _ => functions::find(name).filter(|_| is_chosen || LANGUAGE.contains(&name)),
        }
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self::go()
    }
}
