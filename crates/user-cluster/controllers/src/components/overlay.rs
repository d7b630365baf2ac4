//! How our fields are laid over those that an object has.

use kube_manager::Overlay;
use serde_json::Value;

pub(crate) const USUAL: Overlay = Overlay::new().exact(EXACT).omitted(is_omitted);

/// Fields in which an addition changes the meaning, and to which the server adds no defaults.
const EXACT: &[&str] = &[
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

/// Whether the server stores no field for this value. Most empty maps, such as `emptyDir`, count.
fn is_omitted(name: &str, value: &Value) -> bool {
    match (name, value) {
        (_, Value::Array(items)) => items.is_empty() && name != "default",
        (_, Value::Object(map)) => map.is_empty() && matches!(name, "data" | "properties"),
        // The rest are in CRDs.
        ("description" | "format" | "pattern" | "title" | "type", _) => value == "",
        ("priority", _) => value == 0,
        ("deprecated" | "nullable" | "uniqueItems", _) => value == false,
        ("exclusiveMaximum" | "exclusiveMinimum", _) => value == false,
        ("x-kubernetes-embedded-resource" | "x-kubernetes-int-or-string", _) => value == false,
        _ => false,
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
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn check(mut live: Value, wanted: Value, expected: Value) {
        let changes = live != expected;
        assert_eq!(USUAL.lay(&mut live, &wanted), changes);
        assert_eq!(live, expected);
    }

    #[test]
    fn defaults_in_list_items_are_no_difference() {
        let live = json!({"ports": [{"port": 53, "protocol": "TCP"}]});
        check(live.clone(), json!({"ports": [{"port": 53}], "args": []}), live);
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
}
