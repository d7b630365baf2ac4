//! Keeps the values of Secrets out of a plan's report.

use std::{cmp::Reverse, collections::HashMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

/// A shorter value of a Secret turns up in other texts by chance.
const SHORTEST: usize = 8;
/// So does a word, such as a user's name.
const SHORTEST_WORD: usize = 16;

/// Puts `(secret 1)` for a value. The number tells a change, and nothing of the value.
pub(super) struct Veil {
    /// Longest first, so that none is left in pieces.
    values: Vec<String>,
    numbers: HashMap<String, usize>,
}

impl Veil {
    /// `encoded` are the values of the Secrets that the plan saw, in base64.
    pub(super) fn new(encoded: Vec<String>) -> Self {
        let mut values = Vec::new();
        for encoded in encoded {
            let bytes = STANDARD.decode(&encoded).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes).trim().to_owned();
            let is_word = text.bytes().all(|it| it.is_ascii_lowercase() || b"-_.".contains(&it));
            if text.len() >= if is_word { SHORTEST_WORD } else { SHORTEST } {
                values.extend([text, encoded]);
            }
        }
        values.sort_by_key(|it| Reverse(it.len()));
        Self { values, numbers: HashMap::new() }
    }

    fn mark(numbers: &mut HashMap<String, usize>, value: &str) -> String {
        let next = numbers.len() + 1;
        format!("(secret {})", numbers.entry(value.into()).or_insert(next))
    }

    pub(super) fn text(&mut self, text: &mut String) {
        for value in &self.values {
            if text.contains(value) {
                *text = text.replace(value, &Self::mark(&mut self.numbers, value));
            }
        }
    }

    /// Hides all of a Secret's data, and in any object what was copied from one.
    pub(super) fn object(&mut self, object: &mut Value) {
        if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
            // An annotation may hold the whole Secret, as kubectl's does, or a hash of a value.
            for path in ["/data", "/stringData", "/metadata/annotations"] {
                let values = object.pointer_mut(path).and_then(Value::as_object_mut);
                for value in values.into_iter().flat_map(|it| it.values_mut()) {
                    *value =
                        Self::mark(&mut self.numbers, value.as_str().unwrap_or_default()).into();
                }
            }
        }
        match object {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.object(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.object(it)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secrets_values_are_hidden_wherever_they_are_and_a_change_still_shows() {
        let seen = ["Tr0ub4dor&3\n", "postgres", "1234"].map(|it| STANDARD.encode(it));
        let mut veil = Veil::new(seen.to_vec());
        let secret =
            |pin: &str| json!({"apiVersion": "v1", "kind": "Secret", "data": {"pin": pin}});
        let mut objects = json!([
            secret(&seen[2]),
            secret("NDMyMQ=="),
            {"spec": {"resources": [secret(&seen[2])]}},
            {"env": ["postgres://me:Tr0ub4dor&3@db:1234", seen[0]]},
        ]);

        veil.object(&mut objects);

        assert_eq!(
            objects,
            json!([
                secret("(secret 1)"),
                secret("(secret 2)"),
                {"spec": {"resources": [secret("(secret 1)")]}},
                {"env": ["postgres://me:(secret 3)@db:1234", "(secret 4)"]},
            ])
        );
    }
}
