//! Paths into an object, such as `spec.network.devices[].dhcp4`, and what its schema calls unset.

use kube_manager::Amount;
use serde_json::{Map, Value};

/// What means something even while it is empty.
const MEANINGFUL: [&str; 6] = [
    "allowedNamespaces",
    "deprecated",
    "dhcp4Overrides",
    "dhcp6Overrides",
    "failureDomainSelector",
    "v1beta1",
];

pub(super) fn get<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, name| &value[name])
}

/// Whether a schema has a field.
pub(super) fn has(schema: &Value, path: &str) -> bool {
    path.split('.').fold(schema, |schema, name| &schema["properties"][name]).is_object()
}

pub(super) fn take(value: &mut Value, path: &str) -> Option<Value> {
    let (parents, name) = path.rsplit_once('.').unwrap_or(("", path));
    let parent =
        parents.split_terminator('.').try_fold(value, |value, name| value.get_mut(name))?;
    parent.as_object_mut()?.remove(name).filter(|it| !it.is_null())
}

/// Sets a field that is absent, with the maps above it.
pub(super) fn fill(value: &mut Value, path: &str, new: impl Into<Value>) {
    let field = path.split('.').try_fold(value, |value, name| {
        (value.is_object() || value.is_null()).then(|| &mut value[name])
    });
    if let Some(field) = field.filter(|it| it.is_null()) {
        *field = new.into();
    }
}

/// Calls `visit` with each map that could hold the path's last field, with that field's name, and
/// with its value in `other`. Lists are paired by index, and only if they are equally long.
pub(super) fn each(
    value: &mut Value,
    other: &Value,
    path: &str,
    visit: &impl Fn(&mut Map<String, Value>, &str, &Value),
) {
    let Some((step, rest)) = path.split_once('.') else {
        return value.as_object_mut().into_iter().for_each(|map| visit(map, path, &other[path]));
    };
    let name = step.trim_end_matches("[]");
    match value.get_mut(name) {
        Some(Value::Array(items)) if name != step => {
            let others = other[name].as_array().filter(|it| it.len() == items.len());
            for (at, item) in items.iter_mut().enumerate() {
                each(item, others.map_or(&Value::Null, |it| &it[at]), rest, visit);
            }
        }
        Some(below) if name == step => each(below, &other[name], rest, visit),
        _ => {}
    }
}

/// Removes the empty values that stand for "unset", and gives quantities their canonical form.
pub(super) fn tidy(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|name, field| {
            let own = schema["properties"].get(name).or(schema.get("additionalProperties"));
            let Some(own) = own else { return true };
            tidy(field, own);
            if let ("requests" | "limits", Some(1)) = (&**name, field.as_object().map(Map::len)) {
                ["cpu", "memory"].iter().for_each(|name| fill(field, name, "0"));
            }
            let is_required =
                schema["required"].as_array().is_some_and(|it| it.iter().any(|it| it == name));
            let may_be_empty =
                is_required && own["minProperties"].is_null() || MEANINGFUL.contains(&&**name);
            match field {
                Value::Null => false,
                Value::Bool(_) => true,
                Value::Number(_) => {
                    *field != 0 || own["minimum"].as_f64().is_none_or(|it| it <= 0.0)
                }
                Value::String(text) => {
                    !text.is_empty() || own["minLength"].is_null() && own["enum"].is_null()
                }
                Value::Array(items) => !items.is_empty() || may_be_empty,
                Value::Object(fields) => !fields.is_empty() || may_be_empty,
            }
        }),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            if let Ok(amount) = text.parse::<Amount>() {
                *value = amount.to_string().into();
            }
        }
        _ => {}
    }
}
