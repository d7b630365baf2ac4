//! What templates have made.

use serde_json::Value;

/// One object, as JSON text. A set of thousands would take hundreds of megabytes as `Value`s.
pub(crate) struct Rendered(Box<str>);

impl Rendered {
    /// Templates nest less deeply than serde_json reads.
    pub(crate) fn new(object: &Value) -> Self {
        Self(object.to_string().into())
    }

    pub(crate) fn get(&self) -> Value {
        self.0.parse().unwrap_or_default()
    }

    pub(crate) fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> T {
        let mut object = self.get();
        let outcome = change(&mut object);
        *self = Self::new(&object);
        outcome
    }
}
