//! What the numbers in protobuf mean, for the stable versions of the built-in kinds.
//!
//! `cargo xtask gen-protobuf` writes `tables.txt` from `k8s.io/api`. It has a line for each message,
//! sorted by name: `v1.PodIP 1:ip:string`. A field is its number, its name in JSON, which is empty
//! if it is inlined, and its type. That starts with `[]` for a list or `{}` for a map, and ends with
//! `?` if JSON omits a zero. A message of the same API version is named without that.

use std::sync::{LazyLock, OnceLock};

static MESSAGES: LazyLock<Vec<Message>> = LazyLock::new(|| {
    let lines = include_str!("tables.txt").lines().map(|it| it.split_once(' ').unwrap_or((it, "")));
    lines.map(|(name, line)| Message { name, line, fields: OnceLock::new() }).collect()
});

pub(crate) struct Message {
    name: &'static str,
    line: &'static str,
    /// By number. They are read on first use, so a program holds only those of its own kinds.
    fields: OnceLock<Box<[Option<Field>]>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) item: Type,
    pub(crate) omits_zero: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    One,
    List,
    Map,
}

#[derive(Clone, Copy)]
pub(crate) enum Type {
    Bool,
    Int,
    String,
    Bytes,
    Time,
    MicroTime,
    Quantity,
    IntOrString,
    /// JSON text, in a message.
    Json,
    /// A list of strings, in a message.
    Strings,
    Message(&'static Message),
}

impl Message {
    pub(crate) fn of(api_version: &str, name: &str) -> Option<&'static Self> {
        Self::named(&format!("{api_version}.{name}"))
    }

    /// One of `meta.k8s.io/v1`.
    pub(crate) fn meta(name: &str) -> Option<&'static Self> {
        Self::of("meta.k8s.io/v1", name)
    }

    fn named(name: &str) -> Option<&'static Self> {
        MESSAGES.get(MESSAGES.binary_search_by_key(&name, |it| it.name).ok()?)
    }

    /// Whether the server gives it an `apiVersion` and a `kind` in JSON although it is within
    /// another object, as it does a StatefulSet's claims alone.
    pub(crate) fn is_claim(&self) -> bool {
        self.name == "v1.PersistentVolumeClaim"
    }

    #[inline]
    pub(crate) fn fields(&self) -> &[Option<Field>] {
        self.fields.get_or_init(|| {
            let mut fields = Vec::new();
            for (number, field) in self.line.split(' ').filter_map(|it| self.field(it)) {
                fields.resize(fields.len().max(number + 1), None);
                fields[number] = Some(field);
            }
            fields.into()
        })
    }

    fn field(&self, text: &'static str) -> Option<(usize, Field)> {
        let (number, rest) = text.split_once(':')?;
        let (name, kind) = rest.split_once(':')?;
        let shape = match kind.get(..2) {
            Some("[]") => Shape::List,
            Some("{}") => Shape::Map,
            _ => Shape::One,
        };
        let item = match kind.trim_matches(['[', ']', '{', '}', '?']) {
            "bool" => Type::Bool,
            "int" => Type::Int,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "time" => Type::Time,
            "microtime" => Type::MicroTime,
            "quantity" => Type::Quantity,
            "intorstring" => Type::IntOrString,
            "json" => Type::Json,
            "strings" => Type::Strings,
            name if name.contains('.') => Type::Message(Self::named(name)?),
            name => Type::Message(Self::of(self.name.rsplit_once('.')?.0, name)?),
        };
        let omits_zero = kind.ends_with('?') && shape == Shape::One;
        Some((number.parse().ok()?, Field { name, shape, item, omits_zero }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_in_the_tables_is_understood() {
        assert!(MESSAGES.is_sorted_by_key(|it| it.name));
        for message in &*MESSAGES {
            let (listed, read) =
                (message.line.split_whitespace(), message.fields().iter().flatten());
            assert_eq!(listed.count(), read.count(), "{}", message.name);
        }
    }
}
