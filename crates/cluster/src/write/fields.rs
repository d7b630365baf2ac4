//! Field sets in the `fieldsV1` form of `managedFields`.
//!
//! A set is a tree of maps. `f:name` is a field, `k:{"port":80}` a list item
//! with that key, `v:"x"` a set item with that value, and `.` the node itself.

use serde_json::{Map, Value};

type Fields = Map<String, Value>;

/// Whether applying `wanted` is certain to change neither a value of `live` nor the `owned` set.
///
/// `false` means "cannot tell". In particular a leaf must be equal, not merely
/// contained: within an atomic list, a field that we have stopped sending looks
/// just like one that the server defaulted.
pub(super) fn is_applied(wanted: &Value, live: &Value, owned: &Value) -> bool {
    let Some(owned) = owned.as_object() else { return false };
    let children = owned.len() - usize::from(owned.contains_key("."));
    match (wanted, live) {
        _ if children == 0 => wanted == live && is_leaf(wanted, owned),
        (Value::Object(wanted), Value::Object(live)) => {
            wanted.len() == children
                && wanted.iter().all(|(name, wanted)| {
                    let found = live.get(name).zip(owned.get(&format!("f:{name}")));
                    found.is_some_and(|(live, owned)| is_applied(wanted, live, owned))
                })
        }
        (Value::Array(wanted), Value::Array(live)) => {
            wanted.len() == children && items_are_applied(wanted, live, owned)
        }
        _ => false,
    }
}

/// An owner of a bare `.` has the map or list, and nothing in it.
fn is_leaf(wanted: &Value, owned: &Fields) -> bool {
    owned.is_empty() || !super::merge::has_content(wanted)
}

fn items_are_applied(wanted: &[Value], live: &[Value], owned: &Fields) -> bool {
    let selectors: Vec<_> =
        owned.iter().filter_map(|(name, owned)| Some((Item::parse(name)?, owned))).collect();
    // Ours must be there in our order, among whatever others have added.
    let mut ours = live.iter().filter_map(|live| {
        let (selector, owned) = selectors.iter().find(|(selector, _)| selector.selects(live))?;
        Some((live, selector, *owned))
    });
    wanted.iter().all(|wanted| match ours.next() {
        Some((live, Item::Key(_), owned)) => is_applied(wanted, live, owned),
        Some((live, Item::Value(_), _)) => wanted == live,
        None => false,
    })
}

enum Item {
    Key(Fields),
    Value(Value),
}

impl Item {
    fn parse(name: &str) -> Option<Self> {
        match name.split_at_checked(2)? {
            ("k:", key) => serde_json::from_str(key).ok().map(Self::Key),
            ("v:", value) => serde_json::from_str(value).ok().map(Self::Value),
            _ => None,
        }
    }

    fn selects(&self, item: &Value) -> bool {
        match self {
            Self::Key(key) => key.iter().all(|(name, value)| item.get(name) == Some(value)),
            Self::Value(value) => item == value,
        }
    }
}

/// Adds `other` to `set`.
pub fn unite(set: &mut Value, other: &Value) {
    let Some(other) = other.as_object() else { return };
    if !set.is_object() {
        *set = Fields::new().into();
    }
    for (name, child) in other {
        unite(&mut set[name], child);
    }
}

/// Removes from `object` what is in `set` and not in `kept`.
pub(crate) fn remove(object: &mut Value, set: &Value, kept: &Value) {
    for (name, child) in set.as_object().into_iter().flatten() {
        let kept = kept.get(name);
        // A node that only leads to others is not itself in the set.
        let whole = kept.is_none()
            && child.as_object().is_some_and(|c| c.is_empty() || c.contains_key("."));
        let kept = kept.unwrap_or(&Value::Null);
        match (&mut *object, name.strip_prefix("f:"), Item::parse(name)) {
            (Value::Object(map), Some(field), _) if whole => drop(map.remove(field)),
            (Value::Object(map), Some(field), _) => {
                map.get_mut(field).into_iter().for_each(|value| remove(value, child, kept));
            }
            (Value::Array(items), _, Some(item)) if whole => items.retain(|i| !item.selects(i)),
            (Value::Array(items), _, Some(item)) => {
                items.iter_mut().filter(|i| item.selects(i)).for_each(|i| remove(i, child, kept));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{any_json, seeded};

    fn ports(keys: &[u16]) -> Value {
        let item = |port| {
            (format!(r#"k:{{"port":{port},"protocol":"TCP"}}"#), json!({".": {}, "f:port": {}}))
        };
        keys.iter().map(item).collect()
    }

    fn live_ports(ports: &[u16]) -> Value {
        ports.iter().map(|port| json!({"port": port, "protocol": "TCP"})).collect()
    }

    #[test]
    fn only_certain_matches_count_as_applied() {
        let a = json!({"f:a": {}});
        let two = json!([{"port": 1}, {"port": 2}]);
        for (why, wanted, live, owned, applied) in [
            ("equal", json!({"a": 1}), json!({"a": 1, "theirs": 2}), &a, true),
            ("other value", json!({"a": 1}), json!({"a": 2}), &a, false),
            ("not ours yet", json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2}), &a, false),
            (
                "dropped",
                json!({"a": 1}),
                json!({"a": 1, "b": 2}),
                &json!({"f:a": {}, "f:b": {}}),
                false,
            ),
            ("atomic", json!({"a": [{"p": 1}]}), json!({"a": [{"p": 1, "end": 2}]}), &a, false),
            ("bare node", json!({"a": 1}), json!({"a": 1}), &json!({".": {}}), false),
            ("defaulted key", two.clone(), live_ports(&[1, 9, 2]), &ports(&[1, 2]), true),
            ("reordered", two.clone(), live_ports(&[2, 1]), &ports(&[1, 2]), false),
            ("item dropped", two.clone(), live_ports(&[1, 2, 3]), &ports(&[1, 2, 3]), false),
            ("set", json!(["x"]), json!(["theirs", "x"]), &json!({"v:\"x\"": {}}), true),
            ("other set", json!(["y"]), json!(["y", "x"]), &json!({"v:\"x\"": {}}), false),
        ] {
            assert_eq!(is_applied(&wanted, &live, owned), applied, "{why}");
        }
    }

    #[test]
    fn removal_spares_what_is_kept_or_was_never_in_the_set() {
        let mut object = json!({"m": {"a": 1, "b": 2, "c": 3}, "ports": live_ports(&[1, 2, 3])});
        let set = json!({"f:m": {".": {}, "f:a": {}, "f:b": {}}, "f:ports": ports(&[1, 2])});
        remove(&mut object, &set, &json!({"f:m": {"f:b": {}}, "f:ports": ports(&[2])}));
        assert_eq!(object, json!({"m": {"b": 2, "c": 3}, "ports": live_ports(&[2, 3])}));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_malformed_set_matches_only_equal_values_and_removes_nothing(
            wanted in any_json(), live in any_json(), set in any_json(),
        ) {
            prop_assert!(!is_applied(&wanted, &live, &set) || wanted == live);
            let mut object = live.clone();
            remove(&mut object, &set, &Value::Null);
            prop_assert_eq!(object, live);
        }
    }
}
