//! Objects as flat lists of fields, in a form that is the same in every run.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::masks::Masks;
use crate::rest::items;

/// The values of an object, by path.
pub(super) type Fields = BTreeMap<String, String>;

/// An object's address, and the path of one of its fields.
pub(super) type Place = (String, String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    pub(super) cluster: usize,
    pub(super) plural: String,
    pub(super) group: String,
}

impl Kind {
    /// `widgets.example.com default/blue`, with `in cluster 2` for all but the first.
    pub(super) fn address(&self, namespace: &str, name: &str) -> String {
        let Self { cluster, plural, group } = self;
        let dot = if group.is_empty() { "" } else { "." };
        let slash = if namespace.is_empty() { "" } else { "/" };
        let address = format!("{plural}{dot}{group} {namespace}{slash}{name}");
        if *cluster == 0 { address } else { format!("{address} in cluster {}", cluster + 1) }
    }

    pub(super) fn address_of(&self, object: &Value) -> String {
        self.address(metadata(object, "namespace"), metadata(object, "name"))
    }
}

pub(super) fn metadata<'a>(object: &'a Value, field: &str) -> &'a str {
    object["metadata"][field].as_str().unwrap_or_default()
}

/// What a run has made or changed so far, by masked address.
#[derive(Clone, Default)]
pub(super) struct State(pub(super) BTreeMap<String, Fields>);

impl State {
    /// Objects whose masked names are equal are numbered, in the order of their content.
    pub(super) fn new(objects: impl Iterator<Item = (String, Value)>, masks: &Masks) -> Self {
        let mut alike: BTreeMap<String, Vec<Fields>> = BTreeMap::new();
        for (address, object) in objects {
            let address = masks.name(&address);
            if !masks.ignores(&address) {
                let mut fields = flatten(&object, masks);
                fields.retain(|path, _| !masks.ignores(&format!("{address} {path}")));
                alike.entry(address).or_default().push(fields);
            }
        }
        let mut state = Self::default();
        for (address, mut objects) in alike {
            objects.sort_by_cached_key(|it| Vec::from_iter(it.values().map(|it| masks.name(it))));
            for (index, fields) in objects.into_iter().enumerate() {
                let number = if index == 0 { String::new() } else { format!(" #{}", index + 1) };
                state.0.insert(format!("{address}{number}"), fields);
            }
        }
        state
    }

    pub(super) fn get(&self, (address, path): &Place) -> Option<&String> {
        self.0.get(address)?.get(path)
    }
}

/// Every value that the operator's writes have left in each field, by the object's real address.
#[derive(Default)]
pub(super) struct History(BTreeMap<Place, BTreeSet<String>>);

impl History {
    pub(super) fn add(&mut self, kind: &Kind, object: &Value, masks: &Masks) {
        let address = kind.address_of(object);
        for (path, value) in flatten(object, masks) {
            // A status tells of work in progress, which may well be begun again.
            if !path.starts_with(".status") {
                self.0.entry((address.clone(), path)).or_default().insert(value);
            }
        }
    }

    /// How many values each field has had, by masked address.
    pub(super) fn counts(&self, masks: &Masks) -> BTreeMap<Place, usize> {
        let mut counts = BTreeMap::new();
        for ((address, path), values) in self.0.iter().filter(|(_, values)| values.len() > 1) {
            let count = counts.entry((masks.name(address), path.clone())).or_insert(0);
            *count = values.len().max(*count);
        }
        counts
    }
}

/// An object without what only counts its writes.
pub(super) fn content(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata
            .retain(|it, _| !["resourceVersion", "generation", "managedFields"].contains(&&**it));
    }
    object
}

fn flatten(object: &Value, masks: &Masks) -> Fields {
    let generation = &object["metadata"]["generation"];
    let mut object = content(object);
    // Decoded, so that a copy of a password elsewhere is seen to be one.
    if object["kind"] == "Secret"
        && let Some(data) = object.get_mut("data").and_then(Value::as_object_mut)
    {
        for value in data.values_mut() {
            let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default());
            if let Ok(Ok(text)) = bytes.map(String::from_utf8) {
                *value = text.into();
            }
        }
    }
    let mut walk = Walk { masks, generation, fields: Fields::new() };
    walk.visit(String::new(), &object);
    walk.fields
}

struct Walk<'a> {
    masks: &'a Masks,
    generation: &'a Value,
    fields: Fields,
}

impl Walk<'_> {
    fn visit(&mut self, path: String, value: &Value) {
        let text = match value {
            Value::Null => return,
            Value::Object(map) => {
                for (key, value) in map {
                    self.visit(format!("{path}.{}", self.masks.name(key)), value);
                }
                return;
            }
            Value::Array(_) => {
                for (index, item) in items(value).enumerate() {
                    let key = key(&path, item).map_or(index.to_string(), |it| self.masks.name(&it));
                    self.visit(format!("{path}[{key}]"), item);
                }
                return;
            }
            Value::String(text) if path.starts_with(".status") => self.masks.status(text),
            Value::String(text) => self.masks.value(text),
            _ if path.ends_with(".observedGeneration") => {
                if value == self.generation { "<current>" } else { "<older>" }.to_owned()
            }
            other => other.to_string(),
        };
        self.fields.insert(path, text);
    }
}

/// What tells an item from the others, in the lists whose order means nothing.
fn key(path: &str, item: &Value) -> Option<String> {
    match path {
        ".metadata.finalizers" => item.as_str().map(str::to_owned),
        ".metadata.ownerReferences" => {
            Some(format!("{} {}", item["kind"].as_str()?, item["name"].as_str()?))
        }
        _ if path.ends_with(".conditions") => item["type"].as_str().map(str::to_owned),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_differs_between_any_two_runs_is_masked_and_a_setting_is_not() {
        let state = |name: &str, generation: u8, took: &str, types: [&str; 2], interval: &str| {
            let conditions = types.map(|it| {
                let message = format!("made {name} in {took} at 2026-01-0{generation}T00:00:00.5Z");
                json!({"type": it, "observedGeneration": generation, "message": message})
            });
            let object = json!({
                "metadata": {"name": name, "generateName": "a-", "generation": generation, "finalizers": types},
                "spec": {"interval": interval},
                "status": {"conditions": conditions},
            });
            let mut masks = Masks::default();
            masks.meet(&object);
            State::new([(name.to_owned(), object)].into_iter(), &masks).0
        };
        let first = state("a-x7k2p", 1, "12ms", ["A", "B"], "5s");
        assert_eq!(state("a-bbbbb", 2, "1m3.5s", ["B", "A"], "5s"), first);
        assert_ne!(state("a-x7k2p", 1, "12ms", ["A", "B"], "6s"), first);
    }
}
