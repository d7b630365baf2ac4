//! Makes a change again, on an object that others may have changed meanwhile.

use serde_json::Value;

/// Changes `live` wherever `after` differs from `before`. Maps merge by key. So do lists, if others
/// have changed them too and their items are strings or have a `type`, `uid` or `name` of their own.
pub(super) fn replay(live: &mut Value, before: &Value, after: &Value) {
    if before == after {
        return;
    }
    if live == before {
        return live.clone_from(after);
    }
    let states = [&*live, before, after];
    if states.iter().all(|it| it.is_object() || it.is_null()) && !live.is_null() {
        for name in
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys())
        {
            if before[name] != after[name] {
                replay(&mut live[name], &before[name], &after[name]);
                if live[name].is_null() && after.get(name).is_none() {
                    live.as_object_mut().map(|fields| fields.remove(name));
                }
            }
        }
    } else if let Some(identity) = identity(states) {
        let find =
            |list: &Value, id: &Value| items(list).iter().find(|it| identity(it) == *id).cloned();
        let mut merged = items(live).to_vec();
        merged.retain(|it| {
            find(before, &identity(it)).is_none() || find(after, &identity(it)).is_some()
        });
        for item in items(after).iter().filter(|it| !items(before).contains(it)) {
            match merged.iter_mut().find(|it| identity(it) == identity(item)) {
                Some(theirs) => theirs.clone_from(item),
                None => merged.push(item.clone()),
            }
        }
        *live = merged.into();
    } else {
        live.clone_from(after);
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// What tells the items of each of these lists apart.
fn identity(lists: [&Value; 3]) -> Option<impl Fn(&Value) -> Value + use<>> {
    let by = |pointer: &'static str| {
        move |item: &Value| item.pointer(pointer).cloned().unwrap_or_default()
    };
    let pointer = ["", "/type", "/uid", "/name"].into_iter().find(|pointer| {
        lists.iter().all(|list| {
            let ids: Vec<Value> = items(list).iter().map(by(pointer)).collect();
            let names: std::collections::HashSet<_> =
                ids.iter().filter_map(Value::as_str).collect();
            (list.is_array() || list.is_null()) && names.len() == ids.len()
        })
    });
    pointer.map(by)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn our_changes_land_and_those_of_others_stay() {
        let condition = |type_: &str, status: &str| json!({"type": type_, "status": status});
        for (before, after, mut live, expected) in [
            (
                json!({"a": 1, "b": 1}),
                json!({"a": 2, "b": 1}),
                json!({"a": 1, "b": 3}),
                json!({"a": 2, "b": 3}),
            ),
            (json!({"a": 1}), json!({}), json!({"a": 1, "b": 1}), json!({"b": 1})),
            (
                json!({}),
                json!({"m": {"a": 1}}),
                json!({"m": {"b": 1}}),
                json!({"m": {"a": 1, "b": 1}}),
            ),
            (
                json!({"m": {"a": 1}}),
                json!({}),
                json!({"m": {"a": 1, "b": 1}}),
                json!({"m": {"b": 1}}),
            ),
            (json!(["a", "b"]), json!(["b", "c"]), json!(["a", "b", "d"]), json!(["b", "d", "c"])),
            (json!([1]), json!([2]), json!([3]), json!([2])),
            (
                json!([condition("A", "False"), condition("B", "False")]),
                json!([condition("A", "True"), condition("B", "False")]),
                json!([condition("C", "True"), condition("A", "False"), condition("B", "True")]),
                json!([condition("C", "True"), condition("A", "True"), condition("B", "True")]),
            ),
            (json!({"a": 1}), json!({"a": 2}), json!("text"), json!({"a": 2})),
        ] {
            replay(&mut live, &before, &after);
            assert_eq!(live, expected, "{before} to {after}");
        }
    }
}
