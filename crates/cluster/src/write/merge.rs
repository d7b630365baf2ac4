//! Carries a change made through a partial type over to the whole object.

use std::collections::HashMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Map, Value};

use super::nulls;

/// Fields that name a list item, most telling first.
const ITEM_KEYS: [&str; 13] = [
    "uid",
    "mountPath",
    "devicePath",
    "name",
    "type",
    "id",
    "key",
    "containerPort",
    "port",
    "ip",
    "topologyKey",
    "cluster",
    "path",
];

/// Beyond this many unpaired items on a side, they count as replaced.
const SIMILARITY_LIMIT: usize = 256;

/// Removes differences that the server would not store.
pub(crate) fn normalize(object: &mut Value, is_secret: bool) {
    let Some(object) = object.as_object_mut() else { return };
    if let Some(Value::Object(meta)) = object.get_mut("metadata") {
        meta.retain(|_, value| has_content(value));
    }
    // The server moves stringData into data, where a key that we drop later would survive.
    if is_secret && let Some(Value::Object(texts)) = object.remove("stringData") {
        let encoded = texts.into_iter().map(|(name, text)| {
            (name, Value::from(STANDARD.encode(text.as_str().unwrap_or_default())))
        });
        match object.get_mut("data") {
            Some(Value::Object(data)) => data.extend(encoded),
            _ if encoded.len() == 0 => {}
            _ => drop(object.insert("data".into(), encoded.collect())),
        }
    }
}

/// Removes what only the server sets, so that a copy of a stored object can be sent as new.
pub(super) fn remove_server_fields(object: &mut Value) {
    if let Some(Value::Object(meta)) = object.get_mut("metadata") {
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]
        {
            meta.remove(field);
        }
    }
}

pub(crate) fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Object(map) => !map.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

/// Does to `stored` what turned its view `before` into `after`, whose nulls all stand for unset fields.
pub fn merge_view(stored: &Value, before: &Value, mut after: Value) -> Value {
    let mut before = before.clone();
    nulls::remove_all(&mut before);
    nulls::remove_all(&mut after);
    merge(stored, &before, after)
}

/// Does to `stored` what turned its view `before` into `after`.
pub(crate) fn merge(stored: &Value, before: &Value, mut after: Value) -> Value {
    if *before == after {
        // A copy of a long list is worth sparing.
        return if *stored == after { after } else { stored.clone() };
    }
    match (stored, before, &mut after) {
        (Value::Object(stored), Value::Object(before), Value::Object(after)) => {
            merge_maps(stored, before, std::mem::take(after)).into()
        }
        (Value::Array(stored), Value::Array(before), Value::Array(after)) => {
            merge_lists(stored, before, std::mem::take(after)).into()
        }
        _ => after,
    }
}

/// Adds `new` to `old` as a merge patch would, but with nulls as values.
pub(super) fn lay_over(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (name, new) in new {
                lay_over(old.entry(name).or_insert(Value::Null), new);
            }
        }
        (old, new) => *old = new,
    }
}

type Fields = Map<String, Value>;

fn merge_maps(stored: &Fields, before: &Fields, after: Fields) -> Fields {
    let unseen = |name: &String| !after.contains_key(name) && !before.contains_key(name);
    let unseen = stored.iter().filter(|(name, _)| unseen(name));
    let mut merged: Fields = unseen.map(|(name, value)| (name.clone(), value.clone())).collect();
    for (name, new) in after {
        let value = match (stored.get(&name), before.get(&name)) {
            (None, Some(old)) if *old == new => continue,
            (Some(stored), Some(old)) => merge(stored, old, new),
            // The view skips a struct that has none of the fields it knows.
            (Some(stored), None) if stored.is_object() => merge(stored, &Fields::new().into(), new),
            _ => new,
        };
        merged.insert(name, value);
    }
    merged
}

fn merge_lists(stored: &[Value], before: &[Value], after: Vec<Value>) -> Vec<Value> {
    // A `Vec` decodes item by item; a set may have sorted or merged them.
    let aligned =
        stored.len() == before.len() && stored.iter().zip(before).all(|(s, b)| agree(s, b));
    let sources =
        if aligned { (0..before.len()).map(Some).collect() } else { pair(stored, before) };
    let origins = pair(before, &after);
    let merged = after.into_iter().zip(origins).map(|(item, origin)| {
        match origin.and_then(|old| Some((sources[old]?, old))) {
            Some((source, old)) => merge(&stored[source], &before[old], item),
            None => item,
        }
    });
    merged.collect()
}

/// Whether `view` can be what a type made of `stored`, going by the strings that both have.
fn agree(stored: &Value, view: &Value) -> bool {
    match (stored, view) {
        (Value::Object(stored), Value::Object(view)) => ITEM_KEYS.iter().all(|key| {
            stored.get(*key).zip(view.get(*key)).is_none_or(|(a, b)| a == b || !is_scalar(a))
        }),
        _ => stored == view,
    }
}

fn is_scalar(value: &Value) -> bool {
    matches!(value, Value::String(_) | Value::Number(_))
}

/// For each new item, the old one that it continues. Position alone never decides.
fn pair(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut origins = vec![None; new.len()];
    let mut taken = vec![false; old.len()];

    // Equal items first, in order.
    let mut equal = HashMap::<&Value, Vec<usize>>::new();
    for (index, item) in old.iter().enumerate().rev() {
        equal.entry(item).or_default().push(index);
    }
    for (origin, item) in origins.iter_mut().zip(new) {
        *origin = equal.get_mut(item).and_then(Vec::pop).inspect(|index| taken[*index] = true);
    }

    let free_old: Vec<usize> = (0..old.len()).filter(|index| !taken[*index]).collect();
    let free_new: Vec<usize> = (0..new.len()).filter(|index| origins[*index].is_none()).collect();
    if let Some((key, by_key)) = ITEM_KEYS
        .iter()
        .find_map(|key| keyed(new, key).and(keyed(old, key)).map(|by_key| (key, by_key)))
    {
        for index in free_new {
            origins[index] = by_key.get(&new[index][key]).copied();
        }
    } else if free_old.len().max(free_new.len()) <= SIMILARITY_LIMIT {
        // No known key: pair items that are each other's one best match.
        for &index in &free_new {
            origins[index] = best_match(&new[index], old, &free_old)
                .filter(|origin| best_match(&old[*origin], new, &free_new) == Some(index));
        }
    }
    origins
}

/// The items by `key`, if each has it and no two share it.
fn keyed<'a>(items: &'a [Value], key: &str) -> Option<HashMap<&'a Value, usize>> {
    let entries = items.iter().enumerate();
    let by_key: HashMap<_, _> = entries
        .map(|(index, item)| item.get(key).filter(|key| is_scalar(key)).map(|key| (key, index)))
        .collect::<Option<_>>()?;
    (by_key.len() == items.len()).then_some(by_key)
}

/// The one candidate that shares the most fields with `item`, and at least half of them.
fn best_match(item: &Value, others: &[Value], candidates: &[usize]) -> Option<usize> {
    let item = item.as_object()?;
    let mut scores: Vec<(usize, usize)> = candidates
        .iter()
        .filter_map(|&index| {
            let other = others[index].as_object()?;
            let set = |fields: &Fields| fields.values().filter(|value| !value.is_null()).count();
            let same =
                item.iter().filter(|(k, v)| !v.is_null() && other.get(*k) == Some(v)).count();
            (same > 0 && 2 * same >= set(item).min(set(other))).then_some((same, index))
        })
        .collect();
    scores.sort_unstable();
    let (score, best) = scores.pop()?;
    scores.last().is_none_or(|(second, _)| *second < score).then_some(best)
}

/// The JSON merge patch from `old` to `new`, unless they are equal.
pub(crate) fn difference(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    let changed = new.iter().filter_map(|(name, value)| {
        let change =
            old.get(name).map_or_else(|| Some(value.clone()), |old| difference(old, value));
        Some((name.clone(), change?))
    });
    let patch: Fields = removed.map(|name| (name.clone(), Value::Null)).chain(changed).collect();
    (!patch.is_empty()).then(|| patch.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patch(stored: &Value, before: &Value, after: Value) -> Option<Value> {
        difference(stored, &merge_view(stored, before, after))
    }

    /// Views `stored` through a type that lacks the field `x`, edits the view into `after`.
    #[track_caller]
    fn check(stored: Value, after: Value, expected: Value) {
        fn view(value: &Value) -> Value {
            match value {
                Value::Object(map) => {
                    map.iter().filter(|(k, _)| *k != "x").map(|(k, v)| (k, view(v))).collect()
                }
                Value::Array(items) => items.iter().map(view).collect(),
                other => other.clone(),
            }
        }
        let mut stored = json!({"field": stored});
        if let Some(patch) = patch(&stored, &view(&stored), json!({"field": after})) {
            json_patch::merge(&mut stored, &patch);
        }
        assert_eq!(stored["field"], expected);
    }

    #[test]
    fn unknown_fields_of_maps_survive() {
        check(json!({"a": 1, "b": 1, "x": 9}), json!({"a": 2, "c": null}), json!({"a": 2, "x": 9}));
    }

    #[test]
    fn items_keep_their_unknown_fields_when_moved_changed_or_removed() {
        check(
            json!([{"name": "a", "x": 1}, {"name": "b", "x": 2}, {"name": "c", "v": 1, "x": 3}]),
            json!([{"name": "new"}, {"name": "c", "v": 2}, {"name": "b"}]),
            json!([{"name": "new"}, {"name": "c", "v": 2, "x": 3}, {"name": "b", "x": 2}]),
        );
    }

    #[test]
    fn a_replaced_item_inherits_nothing_from_its_position() {
        check(
            json!([{"name": "a", "v": 1, "x": 1}]),
            json!([{"name": "b", "v": 1}]),
            json!([{"name": "b", "v": 1}]),
        );
        check(json!([{"host": "a", "x": 1}]), json!([{"host": "b"}]), json!([{"host": "b"}]));
    }

    #[test]
    fn items_without_a_known_key_pair_by_likeness() {
        check(
            json!([{"host": "a", "weight": 1, "x": 1}, {"host": "b", "weight": 2, "x": 2}]),
            json!([{"host": "b", "weight": 7}, {"host": "a", "weight": 8}]),
            json!([{"host": "b", "weight": 7, "x": 2}, {"host": "a", "weight": 8, "x": 1}]),
        );
    }

    #[test]
    fn a_key_that_repeats_is_no_key() {
        check(
            json!([{"port": 53, "protocol": "TCP", "x": 1}, {"port": 53, "protocol": "UDP", "x": 2}]),
            json!([{"port": 53, "protocol": "UDP", "on": true}]),
            json!([{"port": 53, "protocol": "UDP", "on": true, "x": 2}]),
        );
    }

    #[test]
    fn lists_within_items_are_paired_too() {
        check(
            json!([{"type": "t", "inner": [{"type": "u", "v": 1, "x": 1}]}]),
            json!([{"type": "t", "inner": [{"type": "u", "v": 2}]}]),
            json!([{"type": "t", "inner": [{"type": "u", "v": 2, "x": 1}]}]),
        );
    }

    #[test]
    fn a_type_that_sorts_its_items_does_not_mix_them_up() {
        let stored = json!([{"name": "b", "x": 2}, {"name": "a", "x": 1}]);
        let before = json!([{"name": "a"}, {"name": "b"}]);
        assert_eq!(merge(&stored, &before, json!([{"name": "a"}])), json!([{"name": "a", "x": 1}]));
    }

    #[test]
    fn a_struct_that_the_view_skipped_keeps_its_unknown_fields() {
        let merged = merge(&json!({"s": {"x": 1}}), &json!({}), json!({"s": {"a": 2}}));
        assert_eq!(merged, json!({"s": {"a": 2, "x": 1}}));
    }

    #[test]
    fn the_defaults_of_a_type_are_sent_only_with_a_new_parent() {
        let (before, after) = (json!({"s": {"a": 0, "b": 0}}), json!({"s": {"a": 1, "b": 0}}));
        let sent = |stored| patch(&stored, &before, after.clone());
        assert_eq!(sent(json!({"s": {}})), Some(json!({"s": {"a": 1}})));
        assert_eq!(sent(json!({})), Some(after.clone()));
    }
}
