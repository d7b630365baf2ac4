//! Reads objects of any shape. What is absent or of another type reads as empty.

use serde_json::{Map, Value};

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

/// An empty field is an absent one.
pub(crate) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// About how many bytes of memory a value takes.
pub(crate) fn weigh(value: &Value) -> usize {
    32 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weigh).sum(),
        Value::Object(map) => weigh_map(map),
        _ => 0,
    }
}

pub(crate) fn weigh_map(map: &Map<String, Value>) -> usize {
    512 + map.iter().map(|(key, value)| 32 + key.len() + weigh(value)).sum::<usize>()
}

pub(crate) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
