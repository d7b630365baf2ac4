//! Reads objects of any shape. What is absent or of another type reads as empty.

use serde_json::Value;

/// The string at a JSON pointer.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The first of these strings that is not empty.
pub(crate) fn first_text<'a>(object: &'a Value, pointers: &[&str]) -> &'a str {
    pointers.iter().map(|at| text(object, at)).find(|text| !text.is_empty()).unwrap_or_default()
}

/// The Ready condition, or null.
pub(crate) fn ready(object: &Value) -> &Value {
    let conditions = items(object, "/status/conditions");
    conditions.iter().find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

pub(crate) fn present(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
