//! Finds what a spec holds and a type does not know.
//!
//! The object is decoded and serialized again, and a field that comes back is known. One that
//! does not may still be: an alias, or a default that the type leaves out. So it is given a value
//! that fits nothing, and is unknown if the type does not notice. Unlike a look at what serde
//! skips, this sees into flattened structs and tagged enums.

use std::collections::HashSet;

use kube_manager_cluster::{Object, internal};
use serde_json::{Value, json};

use super::Stall;

/// No more are looked for. Each costs a decoding of the object.
const FINDINGS: usize = 32;
/// After this many decodings, a name that was known in one place counts as known in all.
const PROBES: usize = 64;

/// Decodes an object as a type, and serializes that. The error starts with a field's path.
type RoundTrip = fn(&Value) -> Result<Value, String>;

/// What a program knows of a spec. Paths are as `spec.ports[].name`.
#[derive(Clone)]
pub(super) struct Knowledge {
    round_trip: RoundTrip,
    /// Only a type that writes its own `kind`, as kube's `CustomResource` does, is taken to be whole.
    pub(super) spares_views: bool,
    /// Fields that do not matter: at all, or while they have this value.
    pub(super) ignored: Vec<(String, Option<Value>)>,
    /// Strings that are enums.
    pub(super) enums: Vec<(String, Vec<String>)>,
}

/// One thing that is not understood.
#[derive(Debug)]
pub(super) struct Finding {
    pub(super) path: String,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Knowledge {
    pub(super) fn of<K: Object>() -> Self {
        let round_trip: RoundTrip = |object| {
            let typed: K = internal::from_value(object)?;
            serde_json::to_value(typed).map_err(|_| "it does not serialize".into())
        };
        Self { round_trip, spares_views: false, ignored: Vec::new(), enums: Vec::new() }
    }

    /// A status that does not decode is no finding: it is ours, and no order.
    pub(super) fn findings(&self, whole: &Value) -> Vec<Finding> {
        let fields = whole.as_object().into_iter().flatten().filter(|(name, _)| *name != "status");
        // The metadata says nothing about the spec, and is often the larger part.
        let lean = |name, value: &Value| if name == "metadata" { json!({}) } else { value.clone() };
        let mut object: Value = fields.map(|(name, value)| (name, lean(name, value))).collect();
        let mut typed = (self.round_trip)(&object);
        if typed.as_ref().is_err_and(|cause| !is_about_spec(cause)) {
            object = whole.clone();
            typed = (self.round_trip)(&object);
        }
        let typed = match typed {
            Ok(typed) if self.spares_views && typed.get("kind").is_none() => return Vec::new(),
            Ok(typed) => typed,
            Err(cause) if is_about_spec(&cause) => return vec![undecodable(cause)],
            Err(_) => return Vec::new(),
        };

        let mut search = Search {
            knowledge: self,
            object,
            typed: &typed,
            path: Vec::new(),
            probes: 0,
            known: HashSet::new(),
            findings: Vec::new(),
        };
        search.field("spec", &whole["spec"], &typed);
        let mut findings = search.findings;
        for (path, allowed) in &self.enums {
            let mut words = values_at(whole, path).into_iter().filter_map(Value::as_str);
            if words.any(|word| !allowed.iter().any(|known| known == word)) {
                let message = format!("{path}: expected one of {}", allowed.join(", "));
                findings.push(Finding { path: path.clone(), ..undecodable(message) });
            }
        }
        findings
    }
}

fn is_about_spec(cause: &str) -> bool {
    cause.starts_with("spec") || cause == "missing field `spec`"
}

fn undecodable(message: String) -> Finding {
    let is_enum = message.contains(": expected one of ");
    let reason = if is_enum { Stall::UNKNOWN_VALUE } else { Stall::UNDECODABLE };
    Finding { path: "spec".into(), reason, message }
}

fn values_at<'a>(object: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![object], |values, step| match step.strip_suffix("[]") {
        Some(list) => values.iter().filter_map(|value| value[list].as_array()).flatten().collect(),
        None => values.iter().map(|value| &value[step]).collect(),
    })
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Item(usize),
}

struct Search<'a> {
    knowledge: &'a Knowledge,
    /// What probes change, and change back.
    object: Value,
    typed: &'a Value,
    path: Vec<Step<'a>>,
    probes: usize,
    known: HashSet<&'a str>,
    findings: Vec<Finding>,
}

impl<'a> Search<'a> {
    /// `typed` is what the type made of the map that holds the field.
    fn field(&mut self, name: &'a str, stored: &'a Value, typed: &Value) {
        if stored.is_null() || self.findings.len() > FINDINGS {
            return;
        }
        self.path.push(Step::Field(name));
        match typed.get(name) {
            Some(typed) => self.inside(stored, typed),
            None if self.is_ignored(stored) => {}
            None if self.is_read(name) => self.inside(stored, &Value::Null),
            None => {
                // The last one stands for all that are not looked for.
                let is_last = self.findings.len() == FINDINGS;
                let path = if is_last { "spec".into() } else { self.written(false) };
                let message = format!("unknown field {}", self.written(true));
                self.findings.push(Finding { path, reason: Stall::UNKNOWN_FIELD, message });
            }
        }
        self.path.pop();
    }

    fn inside(&mut self, stored: &'a Value, typed: &Value) {
        match stored {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| self.field(name, value, typed));
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    self.path.push(Step::Item(at));
                    self.inside(item, &typed[at]);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn is_ignored(&self, stored: &Value) -> bool {
        let path = self.written(false);
        let mut rules = self.knowledge.ignored.iter().filter(|(ignored, _)| *ignored == path);
        rules.any(|(_, value)| value.as_ref().is_none_or(|value| value == stored))
    }

    /// Whether the type notices when the field at the path gets a value that fits nothing.
    fn is_read(&mut self, name: &'a str) -> bool {
        if self.probes >= PROBES && self.known.contains(name) {
            return true;
        }
        self.probes += 1;
        let stored = self.replace(json!([[[{"": 0.5}]]]));
        let is_read = (self.knowledge.round_trip)(&self.object).as_ref() != Ok(self.typed);
        self.replace(stored);
        if is_read {
            self.known.insert(name);
        }
        is_read
    }

    fn replace(&mut self, value: Value) -> Value {
        let place = self.path.iter().try_fold(&mut self.object, |parent, step| match *step {
            Step::Field(name) => parent.get_mut(name),
            Step::Item(at) => parent.get_mut(at),
        });
        place.map(|place| std::mem::replace(place, value)).unwrap_or_default()
    }

    fn written(&self, with_indices: bool) -> String {
        let steps = self.path.iter().map(|step| match step {
            Step::Field(name) => format!(".{name}"),
            Step::Item(at) if with_indices => format!("[{at}]"),
            Step::Item(_) => "[]".to_owned(),
        });
        steps.collect::<String>().split_off(1)
    }
}
