//! Drops the fields that the server says a kind does not have.
//!
//! Server-side apply refuses them whatever `fieldValidation` says. The server is the one
//! that knows its schema, so the paths come from its error, as in
//! `.spec.containers[name="web"].colour: field not declared in schema`.

use serde_json::Value;

const COMPLAINT: &str = ": field not declared in schema";

/// Removes the fields that `message` complains of, and gives their paths.
pub(crate) fn drop_fields(object: &mut Value, message: &str) -> Vec<String> {
    let lines = message.lines().filter_map(|line| line.strip_suffix(COMPLAINT));
    let paths = lines.map(|line| line.find(" .").map_or(line, |at| &line[at + 1..]));
    paths.filter(|path| remove(object, path)).map(str::to_owned).collect()
}

/// A field's name may hold dots and brackets, so the object guides the reading of the path.
fn remove(value: &mut Value, path: &str) -> bool {
    match value {
        Value::Object(map) => path.strip_prefix('.').is_some_and(|path| {
            map.remove(path).is_some()
                || map.iter_mut().any(|(field, value)| {
                    path.strip_prefix(field.as_str()).is_some_and(|rest| remove(value, rest))
                })
        }),
        Value::Array(items) => {
            let Some((selector, rest)) = path.strip_prefix('[').and_then(|it| it.split_once("]."))
            else {
                return false;
            };
            // Items of one list have one schema, so the field is unknown in all of them.
            let rest = &path[selector.len() + 2..][..=rest.len()];
            items.iter_mut().filter_map(|item| remove(item, rest).then_some(())).count() > 0
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::id::tests::seeded;

    #[test]
    fn one_complaint_or_many_lead_to_their_fields() {
        let mut object =
            json!({"a.b": 1, "spec": {"x": 1, "c": [{"name": "w", "y": 1}, {"y": 2}]}});
        let one = format!("failed to create typed patch object (n/w; v1, Kind=P): .a.b{COMPLAINT}");
        assert_eq!(drop_fields(&mut object, &one), [".a.b"]);
        let many =
            format!("failed: errors:\n  .spec.x{COMPLAINT}\n  .spec.c[name=\"w\"].y{COMPLAINT}");
        assert_eq!(drop_fields(&mut object, &many).len(), 2);
        assert_eq!(object, json!({"spec": {"c": [{"name": "w"}, {}]}}));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_path_is_reported_exactly_when_something_goes(path in r"(\.[abé]|\[0\]|\]|\.){0,4}") {
            let before = json!({"a": [{"b": 1, "é": {"a": 2}}], "é": {"b": 3}});
            let mut after = before.clone();
            let dropped = drop_fields(&mut after, &format!("failed: {path}{COMPLAINT}"));
            prop_assert_eq!(dropped.is_empty(), after == before);
        }
    }
}
