//! Strategic merge patches.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::Meter;
use crate::distribution::object::text;

const DIRECTIVE: &str = "$patch";
/// Pairing the items of two lists takes the product of their lengths.
const MAX_ITEMS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

/// Leaves null in the place of an object that the patch deletes.
pub(super) fn apply(object: &mut Value, patch: &Value, meter: &mut Meter) -> Result<()> {
    meter.grows(patch)?;
    match directive(patch)? {
        Directive::Delete => *object = Value::Null,
        // kustomize takes no notice of a whole new object.
        Directive::Replace => {}
        Directive::Merge => {
            let mut patch = patch.clone();
            for (parent, key) in [
                ("", "apiVersion"),
                ("", "kind"),
                ("/metadata", "name"),
                ("/metadata", "namespace"),
            ] {
                patch.pointer_mut(parent).and_then(Value::as_object_mut).map(|it| it.remove(key));
            }
            let (kind, api) = (text(&object["kind"]).to_owned(), text(&object["apiVersion"]));
            let group = api.split_once('/').map_or("", |it| it.0);
            let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
            let identity =
                ["name", "namespace"].map(|key| (key, object["metadata"].get(key).cloned()));
            let mut merger = Merger { kind: is_built_in.then_some(&kind), path: Vec::new(), meter };
            let merged = merger.merge(Some(object.take()), &patch);
            *object = merged
                .with_context(|| format!("at {:.300}", merger.path.join(".")))?
                .unwrap_or_default();
            if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                metadata.extend(identity.into_iter().filter_map(|(k, v)| Some((k.into(), v?))));
            }
        }
    }
    Ok(())
}

fn directive(value: &Value) -> Result<Directive> {
    Ok(match value.get(DIRECTIVE).map(text) {
        None | Some("merge") => Directive::Merge,
        Some("replace") => Directive::Replace,
        Some("delete") => Directive::Delete,
        Some(_) => bail!("{DIRECTIVE} must be merge, replace or delete"),
    })
}

struct Merger<'a> {
    /// None for a custom resource, all of whose lists are replaced.
    kind: Option<&'a str>,
    /// The fields that lead to where we are. After an error, to where it was.
    path: Vec<&'a str>,
    meter: &'a mut Meter,
}

impl<'a> Merger<'a> {
    /// Gives None for a value that is to go.
    fn merge(&mut self, old: Option<Value>, patch: &'a Value) -> Result<Option<Value>> {
        Ok(match (old.filter(|old| !old.is_null()), patch) {
            (_, Value::Null) => None,
            (None, Value::Object(fields)) => self.map(Map::new(), fields, directive(patch)?)?,
            (Some(Value::Object(old)), Value::Object(fields)) => {
                self.map(old, fields, directive(patch)?)?
            }
            (None, Value::Array(items)) => self.list(None, items)?,
            (Some(Value::Array(old)), Value::Array(items)) => self.list(Some(old), items)?,
            (Some(Value::Object(_)), _) => bail!("expected a map"),
            (Some(Value::Array(_)), _) => bail!("expected a list"),
            (Some(_), Value::Object(_) | Value::Array(_)) => bail!("expected a single value"),
            // A value that had to be quoted keeps its quotes.
            (Some(Value::String(old)), Value::Bool(_) | Value::Number(_)) if needs_quotes(&old) => {
                Some(patch.to_string().into())
            }
            _ => Some(patch.clone()),
        })
    }

    fn map(
        &mut self,
        mut map: Map<String, Value>,
        patch: &'a Map<String, Value>,
        directive: Directive,
    ) -> Result<Option<Value>> {
        match directive {
            Directive::Delete => return Ok(None),
            Directive::Replace => map.clear(),
            Directive::Merge => {}
        }
        for (key, value) in patch.iter().filter(|(key, _)| *key != DIRECTIVE) {
            self.path.push(key);
            let merged = self.merge(map.remove(key), value)?;
            map.extend(merged.map(|merged| (key.clone(), merged)));
            self.path.pop();
        }
        Ok(Some(map.into()))
    }

    fn list(&mut self, old: Option<Vec<Value>>, patch: &'a [Value]) -> Result<Option<Value>> {
        let Some(keys) = self.kind.and_then(|kind| merge_keys(kind, &self.path)) else {
            return Ok(Some(patch.into()));
        };
        let (is_new, mut old) = (old.is_none(), old.unwrap_or_default());
        ensure!(old.len().max(patch.len()) <= MAX_ITEMS, "the list has over {MAX_ITEMS} items");
        self.meter.works(16 * patch.len() * (old.len() + patch.len()))?;
        let is_directive = |item: &&Value| {
            item.as_object().is_some_and(|it| it.len() == 1 && it.contains_key(DIRECTIVE))
        };
        match patch.iter().find(is_directive).map(directive).transpose()? {
            Some(Directive::Delete) => return Ok(None),
            Some(Directive::Replace) => old.clear(),
            _ => {}
        }

        let same = |a: &Value, b: &Value, keys: &[&str]| match keys {
            [] => a == b,
            keys => keys.iter().all(|key| a[key] == b[key]),
        };
        let (mut front, items) = (Vec::new(), patch.iter().filter(|it| !is_directive(it)));
        for (index, item) in items.clone().enumerate() {
            if let Some(key) = keys.first() {
                ensure!(!item[key].is_null(), "each item needs its {key}");
            }
            let place = old.iter().position(|it| same(it, item, keys));
            // kustomize skips a repeat, and a known port that comes without its protocol.
            let is_vague = matches!(keys, [first, second] if place.is_none()
                && item[second].is_null()
                && old.iter().any(|it| it[first] == item[first]));
            if is_vague || items.clone().take(index).any(|it| same(it, item, keys)) {
                continue;
            }
            // Nor can it delete such a port from among others. To a new list it even adds it.
            if let [_, second] = keys
                && item[second].is_null()
                && directive(item)? == Directive::Delete
                && old.iter().chain(patch).any(|it| !it[second].is_null())
            {
                if let Some(fields) = item.as_object().filter(|_| is_new) {
                    front.extend(self.map(Map::new(), fields, Directive::Merge)?);
                }
                continue;
            }
            let known = place.map(|place| old.remove(place));
            let merged = match known {
                // kustomize takes no notice of a whole new item either.
                Some(known) if directive(item)? == Directive::Replace => Some(known),
                known => self.merge(known, item)?,
            };
            match (merged, place) {
                (Some(merged), Some(place)) if keys.len() > 1 => old.insert(place, merged),
                (merged, _) => front.extend(merged),
            }
        }
        front.append(&mut old);
        Ok(Some(front.into()))
    }
}

/// The fields that tell a list's items apart; none for a set of plain values. Any other list
/// is replaced.
fn merge_keys(kind: &str, path: &[&str]) -> Option<&'static [&'static str]> {
    Some(match path {
        ["metadata", rest] | ["spec", "template", "metadata", rest] => match *rest {
            "finalizers" => &[],
            "ownerReferences" => &["uid"],
            _ => return None,
        },
        ["secrets"] if kind == "ServiceAccount" => &["name"],
        ["spec", "ports"] if kind == "Service" => &["port", "protocol"],
        ["spec", "template", "spec", rest @ ..] => match rest {
            [
                "containers"
                | "initContainers"
                | "ephemeralContainers"
                | "imagePullSecrets"
                | "volumes",
            ]
            | [_, "env"] => &["name"],
            ["hostAliases"] => &["ip"],
            ["topologySpreadConstraints"] => &["topologyKey", "whenUnsatisfiable"],
            ["containers" | "initContainers", "ports"] => &["containerPort", "protocol"],
            [_, "volumeMounts"] => &["mountPath"],
            [_, "volumeDevices"] => &["devicePath"],
            _ => return None,
        },
        _ => return None,
    })
}

fn needs_quotes(text: &str) -> bool {
    let words = ["", "~", "null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
        || text.parse::<f64>().is_ok_and(f64::is_finite)
}
