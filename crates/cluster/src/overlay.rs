//! Our fields of an object, laid over those that it has.

use serde_json::Value;

/// Gives stored JSON the fields that we want, and takes the server's defaults for no difference.
/// It serves inside [`ensure`](crate::Cluster::ensure) and [`edit`](crate::Cluster::edit), where
/// what we want comes from a manifest or from `json!`.
///
/// - Maps merge, and a null removes a field.
/// - A list gets our items in our order. An item stays while it has all our fields, whatever else
///   it has. Otherwise it is replaced whole, so that it never ends up with two alternatives, such
///   as `value` and `valueFrom`.
///
/// ```
/// use kube_manager_cluster::Overlay;
/// use serde_json::json;
///
/// let mut spec = json!({"ports": [{"port": 53, "protocol": "TCP"}], "selector": {"old": "1"}});
/// let wanted = json!({"ports": [{"port": 53}], "selector": {"app": "dns"}});
///
/// let overlay = Overlay::new().exact(&["selector"]);
/// assert!(overlay.lay(&mut spec, &wanted));
/// assert_eq!(spec["ports"][0]["protocol"], "TCP");
/// assert_eq!(spec["selector"], json!({"app": "dns"}));
/// assert!(!overlay.lay(&mut spec, &wanted));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Overlay {
    exact: &'static [&'static str],
    omitted: fn(&str, &Value) -> bool,
}

impl Overlay {
    /// With no exact fields, for a server that stores all that it is sent.
    pub const fn new() -> Self {
        Self { exact: &[], omitted: |_, _| false }
    }

    /// Fields of these names, at any depth, hold nothing but what we want. That suits those in
    /// which an addition changes the meaning, and to which the server adds no defaults.
    pub const fn exact(mut self, names: &'static [&'static str]) -> Self {
        self.exact = names;
        self
    }

    /// Tells by its name and value a field that the server would not store, such as an empty list
    /// in a built-in kind. Its absence is then no difference.
    pub const fn omitted(mut self, test: fn(&str, &Value) -> bool) -> Self {
        self.omitted = test;
        self
    }

    /// Lays `wanted` over `stored`, whatever shape that has, and says whether that changed it.
    pub fn lay(&self, stored: &mut Value, wanted: &Value) -> bool {
        if self.holds(stored, wanted, false) {
            return false;
        }
        match (stored, wanted) {
            (Value::Object(stored), Value::Object(wanted)) => {
                for (name, wanted) in wanted {
                    if self.field_holds(stored.get(name), name, wanted, false) {
                        continue;
                    }
                    match stored.get_mut(name) {
                        _ if wanted.is_null() => drop(stored.remove(name)),
                        Some(field) if !self.is_exact(name) => _ = self.lay(field, wanted),
                        _ => drop(stored.insert(name.clone(), without_nulls(wanted))),
                    }
                }
            }
            (Value::Array(stored), Value::Array(wanted)) => {
                let mut old = std::mem::take(stored).into_iter();
                stored.extend(wanted.iter().map(|item| {
                    let kept = old.next().filter(|old| self.holds(old, item, false));
                    kept.unwrap_or_else(|| without_nulls(item))
                }));
            }
            (stored, _) => *stored = without_nulls(wanted),
        }
        true
    }

    fn holds(&self, stored: &Value, wanted: &Value, exactly: bool) -> bool {
        match (stored, wanted) {
            (Value::Object(stored), Value::Object(wanted)) => {
                let has = |(name, it): (&String, _)| {
                    self.field_holds(stored.get(name), name, it, exactly)
                };
                wanted.iter().all(has)
                    && (!exactly || stored.keys().all(|name| wanted.contains_key(name)))
            }
            (Value::Array(stored), Value::Array(wanted)) => {
                stored.len() == wanted.len()
                    && stored.iter().zip(wanted).all(|(a, b)| self.holds(a, b, exactly))
            }
            // The server spells 1.0 as 1.
            (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
                a.as_f64() == b.as_f64()
            }
            _ => stored == wanted,
        }
    }

    fn field_holds(
        &self,
        stored: Option<&Value>,
        name: &str,
        wanted: &Value,
        exactly: bool,
    ) -> bool {
        match stored {
            Some(stored) => self.holds(stored, wanted, exactly || self.is_exact(name)),
            None => wanted.is_null() || (self.omitted)(name, wanted),
        }
    }

    fn is_exact(&self, name: &str) -> bool {
        self.exact.contains(&name)
    }
}

impl Default for Overlay {
    fn default() -> Self {
        Self::new()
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

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const OVERLAY: Overlay =
        Overlay::new().exact(&["rules"]).omitted(|name, it| name == "args" && *it == json!([]));

    #[test]
    fn only_what_differs_is_changed() {
        // What is stored, what is wanted, and the outcome.
        let table = json!({
            "the fields of others stay and a null removes": [
                {"spec": {"a": 1, "b": 1, "theirs": 1}},
                {"spec": {"a": 2, "b": null, "c": null}},
                {"spec": {"a": 2, "theirs": 1}},
            ],
            "items keep their defaults until they change": [
                [{"port": 1, "nodePort": 9}, {"port": 2, "nodePort": 8}, {"port": 3}],
                [{"port": 1}, {"port": 4, "name": null}],
                [{"port": 1, "nodePort": 9}, {"port": 4}],
            ],
            "an item never has two alternatives": [
                [{"name": "A", "valueFrom": {}}],
                [{"name": "A", "value": "1"}],
                [{"name": "A", "value": "1"}],
            ],
            "an added item is no default": [[{"from": [1, 2]}], [{"from": [1]}], [{"from": [1]}]],
            "an addition to an exact field goes, at any depth": [
                [{"rules": [{"verbs": ["get"], "resourceNames": ["x"]}]}],
                [{"rules": [{"verbs": ["get"]}]}],
                [{"rules": [{"verbs": ["get"]}]}],
            ],
            "false, zero and empty are not absence": [
                {},
                {"a": false, "b": 0, "c": {}, "d": []},
                {"a": false, "b": 0, "c": {}, "d": []},
            ],
            "what the server omits is not missed": [
                {"rules": {}}, {"args": [], "rules": {"args": []}}, {"rules": {}},
            ],
            "what the server would omit still replaces": [{"args": [1]}, {"args": []}, {"args": []}],
            "a number has two spellings": [[1], [1.0], [1]],
            "large integers are told apart": [[u64::MAX], [u64::MAX - 1], [u64::MAX - 1]],
            "another shape is replaced": [{"a": [1]}, {"a": {"b": 1, "c": null}}, {"a": {"b": 1}}],
        });
        for (case, row) in table.as_object().unwrap() {
            let mut stored = row[0].clone();
            assert_eq!(OVERLAY.lay(&mut stored, &row[1]), row[0] != row[2], "{case}");
            assert_eq!(stored, row[2], "{case}");
        }
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop::sample::select(vec![json!(0), json!("a"), json!(false), Value::Null]);
        leaf.prop_recursive(4, 24, 3, |inner| {
            let name = prop::sample::select(vec!["a", "b", "rules", "args"]);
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
        fn a_second_overlay_changes_nothing(mut stored in any_json(), wanted in any_json()) {
            let before = stored.clone();
            prop_assert_eq!(OVERLAY.lay(&mut stored, &wanted), stored != before);
            prop_assert!(!OVERLAY.lay(&mut stored, &wanted));
        }
    }
}
