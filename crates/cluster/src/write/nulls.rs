//! Tells a null that is a value, as in Helm's values, from one that stands for an unset field.

use serde::Serialize;
use serde_json::Value;
use serde_value::Value as Shape;

use crate::Kind;

/// Removes from `json`, which `object` serialized to, the nulls that are no values.
pub(super) fn remove_unset(json: &mut Value, object: &impl Serialize, kind: &Kind) {
    if !has_null(json) {
        return;
    }
    // JSON spells `None` and `Value::Null` alike. serde's own model does not.
    match kind.can_hold_null().then(|| serde_value::to_value(object)) {
        Some(Ok(shape)) => remove_nones(json, &shape),
        _ => remove_all(json),
    }
}

fn remove_nones(json: &mut Value, shape: &Shape) {
    match (json, shape) {
        (json, Shape::Option(Some(inner)) | Shape::Newtype(inner)) => remove_nones(json, inner),
        (Value::Array(items), Shape::Seq(shapes)) => {
            items.iter_mut().zip(shapes).for_each(|(item, shape)| remove_nones(item, shape));
        }
        (Value::Object(fields), Shape::Map(shapes)) => {
            for (key, shape) in shapes {
                let name = match serde_json::to_value(key) {
                    Ok(Value::String(name)) => name,
                    other => other.unwrap_or_default().to_string(),
                };
                if matches!(shape, Shape::Option(None)) {
                    fields.remove(&name);
                } else if let Some(field) = fields.get_mut(&name) {
                    remove_nones(field, shape);
                }
            }
        }
        _ => {}
    }
}

/// Removes every field that is null.
pub(crate) fn remove_all(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(remove_all);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_all),
        _ => {}
    }
}

pub(super) fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        other => other.is_null(),
    }
}

/// Whether a merge patch from `old` to `new` would lose a null. The server takes each
/// for a removal, even within a list.
pub(super) fn lost_by_merge_patch(old: Option<&Value>, new: &Value) -> bool {
    match (old, new) {
        (Some(Value::Object(old)), Value::Object(new)) => {
            new.iter().any(|(name, new)| lost_by_merge_patch(old.get(name), new))
        }
        _ => old != Some(new) && has_null(new),
    }
}
