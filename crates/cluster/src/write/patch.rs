//! An edit as it goes onto the wire.

use serde_json::{Value, json};

use super::{add_preconditions, merge, nulls};
use crate::cache::Stored;

/// A change to one object.
pub(super) struct Patch {
    /// As a JSON merge patch.
    changes: Value,
    /// The changed object, where it has nulls that a merge patch cannot carry.
    whole: Option<Value>,
}

impl Patch {
    /// `None` if they are equal.
    pub(super) fn between(old: &Value, new: Value) -> Option<Self> {
        let changes = merge::difference(old, &new)?;
        Some(Self { changes, whole: nulls::lost_by_merge_patch(Some(old), &new).then_some(new) })
    }

    pub(super) fn touches_status(&self) -> bool {
        self.changes.get("status").is_some()
    }

    /// Takes out what concerns the status.
    pub(super) fn split_off_status(&mut self) -> Option<Self> {
        let changes = Value::from_iter([self.changes.as_object_mut()?.remove_entry("status")?]);
        Some(Self { changes, whole: self.whole.clone() })
    }

    pub(super) fn is_empty(&self) -> bool {
        !merge::has_content(&self.changes)
    }

    /// The request's body, which fails with a conflict unless the object is still as `seen`.
    pub(super) fn into_body(mut self, seen: &Stored) -> Value {
        add_preconditions(&mut self.changes, seen);
        let Some(mut whole) = self.whole else { return self.changes };
        add_preconditions(&mut whole, seen);
        // Whole fields, and `add` alone: a path that someone else has removed meanwhile
        // would make the patch invalid before the server gets to see the conflict.
        let mut operations = Vec::new();
        for (parent, changes) in [("/metadata", &self.changes["metadata"]), ("", &self.changes)] {
            for name in changes.as_object().into_iter().flat_map(|changes| changes.keys()) {
                let path = format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"));
                if path == "/metadata" {
                    continue;
                }
                let value = whole.pointer(&path);
                operations.push(json!({"op": "add", "path": path, "value": value}));
                operations.extend(value.is_none().then(|| json!({"op": "remove", "path": path})));
            }
        }
        operations.into()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;

    use super::*;
    use crate::{
        Kind,
        cache::Intake,
        field_managers::FieldManagers,
        testing::{any_json, seeded},
    };

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn through_a_complete_type_the_patch_gives_the_edited_object(
            old in any_json(), new in any_json(), removed: bool,
        ) {
            let metadata = json!({"uid": "u", "resourceVersion": "1"});
            let mut old = json!({"metadata": metadata, "v": old, "a/~b": 1});
            let mut new = json!({"metadata": metadata, "v": new});
            if !removed {
                new["a/~b"] = 1.into();
            }
            let managers = Arc::new(FieldManagers::new("test".into(), vec![]));
            let seen = Intake::one(&Kind::new("v1", "A", "as"), &managers, old.to_string().as_bytes());

            let patch = Patch::between(&old, merge::merge(&old, &old, new.clone()));
            match patch.map(|patch| patch.into_body(&seen.unwrap())) {
                Some(body) if body.is_array() => {
                    let operations: json_patch::Patch = serde_json::from_value(body).unwrap();
                    json_patch::patch(&mut old, &operations).unwrap();
                }
                Some(body) => json_patch::merge(&mut old, &body),
                None => {}
            }
            prop_assert_eq!(old, new);
        }
    }
}
