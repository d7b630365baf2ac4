//! What is left out of a comparison, or made equal.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Regex, RegexSet};
use serde_json::Value;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static TIME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,}(Z|[+-][0-9]{2}:[0-9]{2})"));
static DURATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)([0-9]+[hm])*[0-9]+(\.[0-9]+)?(ns|µs|us|ms|s)(?-u:\b)"));
static UID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));

#[derive(Clone, Default)]
pub(super) struct Masks {
    ignored: RegexSet,
    masked: Vec<Regex>,
    /// The masked form of each name that the server has generated.
    generated: BTreeMap<String, String>,
}

impl Masks {
    pub(super) fn new(ignored: &[String], masked: &[String]) -> Result<Self> {
        let masked: Result<_, _> = masked.iter().map(|it| Regex::new(it)).collect();
        Ok(Self {
            ignored: RegexSet::new(ignored).context("bad pattern for CrashTest::ignore")?,
            masked: masked.context("bad pattern for CrashTest::mask")?,
            generated: BTreeMap::new(),
        })
    }

    pub(super) fn ignores(&self, address: &str) -> bool {
        self.ignored.is_match(address)
    }

    /// Takes note of an object's name, if it was generated.
    pub(super) fn meet(&mut self, object: &Value) {
        let text = |field: &str| object["metadata"][field].as_str();
        if let (Some(name), Some(prefix)) = (text("name"), text("generateName"))
            && name.len() == prefix.len().min(58) + 5
        {
            self.generated.insert(name.to_owned(), generated(prefix));
        }
    }

    pub(super) fn forget_names(&mut self) {
        self.generated.clear();
    }

    /// For what things are found by: the names of objects, and the keys of maps.
    pub(super) fn name(&self, name: &str) -> String {
        UID.replace_all(&self.value(name), "<uid>").into_owned()
    }

    /// Uids stay, to be compared as random values are.
    pub(super) fn value(&self, value: &str) -> String {
        let mut value = TIME.replace_all(value, "<time>").into_owned();
        // Backwards, since a child's name may begin with its owner's.
        for (name, masked) in self.generated.iter().rev() {
            if value.contains(name) {
                value = value.replace(name, masked);
            }
        }
        self.masked.iter().fold(value, |value, it| it.replace_all(&value, "<masked>").into_owned())
    }

    /// A duration in a status is a measurement. Elsewhere it is a setting.
    pub(super) fn status(&self, value: &str) -> String {
        DURATION.replace_all(&self.value(value), "<duration>").into_owned()
    }
}

pub(super) fn is_uid(value: &str) -> bool {
    UID.find(value).is_some_and(|it| it.len() == value.len())
}

pub(super) fn generated(prefix: &str) -> String {
    format!("{prefix}<generated>")
}
