//! Finds what an object would lose on its way through a handler's type.
//!
//! Fields go by paths such as `spec.rules[].host`, which stand for all items of a list.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube_manager_cluster::internal;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The API server keeps these itself, whatever a conversion returns, apart from labels and
/// annotations, which every type has.
const ENVELOPE: [&str; 3] = ["apiVersion", "kind", "metadata"];
const PROBE: &str = "kube-manager-probe";

/// A field that does not come back from the type.
struct Suspect {
    pointer: String,
    path: String,
}

/// A field of `whole` that `K`, which made `view` of it, lacks.
pub(super) fn in_conversion<K>(whole: Value, view: &Value) -> Result<Option<String>>
where
    K: DeserializeOwned + Serialize,
{
    unknown::<K>(whole, view, |_| true)
}

/// A field of `whole` that `K` lacks and that is gone from `merged`, though the handler removed
/// nothing around it. That happens to a list item that it changed beyond recognition.
pub(super) fn in_mutation<K>(whole: Value, view: &Value, merged: &Value) -> Result<Option<String>>
where
    K: DeserializeOwned + Serialize,
{
    let [old, known, new] = [&whole, view, merged].map(|object| {
        let mut counts = HashMap::new();
        count(object, String::new(), &mut counts);
        counts
    });
    let shrank = |path: &str| new.get(path) < old.get(path);
    unknown::<K>(whole, view, |path| {
        let mut parents = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]);
        // An item with another name is another item.
        let is_named = |it: &str| it.ends_with("[]") && known.contains_key(&format!("{it}.name"));
        shrank(path) && !parents.any(|it| known.contains_key(it) && (shrank(it) || is_named(it)))
    })
}

/// Not every field that fails to come back is unknown: a type may skip a default, or have an
/// alias. But then it refuses another kind of value in that place, or shows it.
fn unknown<K>(
    mut whole: Value,
    view: &Value,
    matters: impl Fn(&str) -> bool,
) -> Result<Option<String>>
where
    K: DeserializeOwned + Serialize,
{
    let (mut suspects, mut paths) = (Vec::new(), HashSet::new());
    for (name, value) in whole.as_object().into_iter().flatten() {
        if !ENVELOPE.contains(&name.as_str()) {
            compare(value, view.get(name), &format!("/{}", escape(name)), name, &mut suspects);
        }
    }
    // Each costs a decode, so the first item of a list to lack a field stands for the others.
    suspects.retain(|suspect| paths.insert(suspect.path.clone()) && matters(&suspect.path));

    for Suspect { pointer, path } in suspects {
        let Some(place) = whole.pointer_mut(&pointer) else { continue };
        let other = if place.is_array() { json!({PROBE: [[]]}) } else { json!([{PROBE: []}]) };
        let original = std::mem::replace(place, other);
        if let Ok(probed) = internal::from_value::<K>(&whole)
            && !serde_json::to_string(&probed)?.contains(PROBE)
        {
            return Ok(Some(path));
        }
        if let Some(place) = whole.pointer_mut(&pointer) {
            *place = original;
        }
    }
    Ok(None)
}

fn compare(whole: &Value, view: Option<&Value>, pointer: &str, path: &str, to: &mut Vec<Suspect>) {
    match (whole, view) {
        (Value::Null, _) => {}
        (Value::Object(fields), view)
            if !fields.is_empty() && view.is_none_or(Value::is_object) =>
        {
            for (name, value) in fields {
                let (pointer, path) =
                    (format!("{pointer}/{}", escape(name)), format!("{path}.{name}"));
                compare(value, view.and_then(|view| view.get(name)), &pointer, &path, to);
            }
        }
        (Value::Array(items), view) if !items.is_empty() && view.is_none_or(Value::is_array) => {
            for (index, item) in items.iter().enumerate() {
                let view = view.and_then(|view| view.get(index));
                compare(item, view, &format!("{pointer}/{index}"), &format!("{path}[]"), to);
            }
        }
        (_, None) => to.push(Suspect { pointer: pointer.into(), path: path.into() }),
        _ => {}
    }
}

/// How many values there are at each path.
fn count(value: &Value, path: String, counts: &mut HashMap<String, usize>) {
    match value {
        Value::Null => return,
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields.iter().for_each(|(name, it)| count(it, format!("{path}{dot}{name}"), counts));
        }
        Value::Array(items) => items.iter().for_each(|it| count(it, format!("{path}[]"), counts)),
        _ => {}
    }
    *counts.entry(path).or_default() += 1;
}

fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}
