//! Lays the fields that we want over those that an object has.
//!
//! Maps merge. A list stays while it has our items in our order, each perhaps with more fields,
//! which is what the server's defaults look like. Otherwise it is replaced whole, so that an item
//! never ends up with two alternatives, such as `value` and `valueFrom`.

use serde_json::{Map, Value};

/// Fields in which an addition changes the meaning, and to which the server adds no defaults.
pub(crate) const EXACT: &[&str] = &[
    "affinity",
    "capabilities",
    "egress",
    "ingress",
    "namespaceSelector",
    "nodeSelector",
    "objectSelector",
    "podSelector",
    "resources",
    "rules",
    "selector",
    "subjects",
    "subsets",
    "tolerations",
    "versions",
];

/// Says whether `live` changed. A null in `wanted` removes a field.
pub(crate) fn overlay(live: &mut Value, wanted: &Value, exact: &[&str]) -> bool {
    if contains(live, wanted, exact) {
        return false;
    }
    let (Value::Object(live), Value::Object(wanted)) = (&mut *live, wanted) else {
        *live = without_nulls(wanted);
        return true;
    };
    for (name, wanted) in wanted {
        if field_holds(live, name, wanted, exact) {
            continue;
        }
        match live.get_mut(name) {
            _ if wanted.is_null() => drop(live.remove(name)),
            Some(field) if !exact.contains(&name.as_str()) => _ = overlay(field, wanted, exact),
            _ => drop(live.insert(name.clone(), without_nulls(wanted))),
        }
    }
    true
}

fn contains(live: &Value, wanted: &Value, exact: &[&str]) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            wanted.iter().all(|(name, wanted)| field_holds(live, name, wanted, exact))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len()
                && live.iter().zip(wanted).all(|(live, wanted)| contains(live, wanted, exact))
        }
        _ => equals(live, wanted),
    }
}

fn field_holds(live: &Map<String, Value>, name: &str, wanted: &Value, exact: &[&str]) -> bool {
    match live.get(name) {
        None => is_empty(name, wanted),
        Some(live) if exact.contains(&name) => equals(live, wanted),
        Some(live) => contains(live, wanted, exact),
    }
}

/// Equality, but for how the server spells things.
fn equals(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            live.keys().all(|name| wanted.contains_key(name))
                && wanted.iter().all(|(name, wanted)| match live.get(name) {
                    Some(live) => equals(live, wanted),
                    None => is_empty(name, wanted) || is_omitted_from_crd(name, wanted),
                })
        }
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(a, b)| equals(a, b))
        }
        (Value::Number(live), Value::Number(wanted)) => live.as_f64() == wanted.as_f64(),
        _ => live == wanted,
    }
}

/// Whether the server stores no field for this value. Most empty maps, such as `emptyDir`, count.
fn is_empty(name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty() && name != "default",
        Value::Object(map) => map.is_empty() && matches!(name, "data" | "properties"),
        _ => false,
    }
}

fn is_omitted_from_crd(name: &str, value: &Value) -> bool {
    match name {
        "description" | "format" | "pattern" | "title" | "type" => value == "",
        "priority" => value == 0,
        "deprecated"
        | "exclusiveMaximum"
        | "exclusiveMinimum"
        | "nullable"
        | "uniqueItems"
        | "x-kubernetes-embedded-resource"
        | "x-kubernetes-int-or-string" => value == false,
        _ => false,
    }
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let set = map.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

/// Adds to what a builder has so far: maps merge, lists grow, and anything else is replaced.
pub(crate) fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(into), Value::Object(more)) => {
            for (name, value) in more {
                merge(into.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(more)) => into.extend(more),
        (into, more) => *into = more,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(mut live: Value, wanted: Value, expected: Value) {
        let changes = live != expected;
        assert_eq!(overlay(&mut live, &wanted, EXACT), changes);
        assert_eq!(live, expected);
    }

    #[test]
    fn the_fields_of_others_stay_and_a_null_removes() {
        check(
            json!({"spec": {"a": 1, "b": 1, "theirs": 1}}),
            json!({"spec": {"a": 2, "b": null, "c": null}}),
            json!({"spec": {"a": 2, "theirs": 1}}),
        );
    }

    #[test]
    fn defaults_in_list_items_are_no_difference() {
        let live = json!({"ports": [{"port": 53, "protocol": "TCP"}]});
        check(live.clone(), json!({"ports": [{"port": 53}], "args": []}), live);
    }

    #[test]
    fn an_item_that_differs_is_replaced_whole() {
        let wanted = json!({"env": [{"name": "A", "value": "1"}]});
        check(json!({"env": [{"name": "A", "valueFrom": {}}]}), wanted.clone(), wanted);
    }

    #[test]
    fn an_addition_to_an_exact_field_goes() {
        let wanted = json!({"rules": [{"verbs": ["get"]}]});
        check(
            json!({"rules": [{"verbs": ["get"], "resourceNames": ["x"]}]}),
            wanted.clone(),
            wanted,
        );
    }

    #[test]
    fn false_and_zero_are_not_absence() {
        let wanted = json!({"automountServiceAccountToken": false, "runAsUser": 0, "emptyDir": {}});
        for (name, value) in wanted.as_object().unwrap() {
            check(json!({}), json!({name: value}), json!({name: value}));
        }
    }

    #[test]
    fn a_schema_equals_the_servers_spelling_of_it() {
        let live = json!({"versions": [{"minimum": 0}]});
        let wanted = json!({"versions": [{"minimum": 0.0, "nullable": false, "properties": {}}]});
        check(live.clone(), wanted, live);
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop::sample::select(vec![json!(0), json!("a"), json!(false), Value::Null]);
        leaf.prop_recursive(4, 24, 3, |inner| {
            let name = prop::sample::select(vec!["a", "b", "rules", "data"]);
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((name, inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_second_overlay_changes_nothing(live in any_json(), wanted in any_json()) {
            let mut live = without_nulls(&live);
            let before = live.clone();
            prop_assert_eq!(overlay(&mut live, &wanted, EXACT), live != before);
            prop_assert!(!overlay(&mut live, &wanted, EXACT));
        }
    }
}
