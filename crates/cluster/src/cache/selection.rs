use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use kube::core::{Expression, Selector, SelectorExt};
use serde_json::Value;

use super::{Share, Stored};
use crate::{Error, Key, Kind, Result, kind::escape};

/// Which objects a watch or a list asks for, and in what form.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Selection {
    pub(crate) kind: Kind,
    pub(crate) namespace: Option<Arc<str>>,
    pub(crate) labels: Selector,
    /// Fields that must have these values.
    pub(crate) fields: BTreeMap<String, String>,
    pub(crate) metadata_only: bool,
    pub(crate) share: Option<Share>,
}

impl Selection {
    /// Every object of a kind, whole.
    pub(crate) fn all(kind: Kind) -> Self {
        let (namespace, labels, fields) = Default::default();
        Self { kind, namespace, labels, fields, metadata_only: false, share: None }
    }

    pub(crate) fn is_filtered(&self) -> bool {
        !self.labels.selects_all() || !self.fields.is_empty() || self.share.is_some()
    }

    /// Whether the selectors admit whatever object has this name.
    pub(crate) fn covers(&self, key: &Key) -> bool {
        let is_its_name =
            |(path, name): (&String, &String)| path == "metadata.name" && name == key.name();
        self.labels.selects_all() && self.fields.iter().all(is_its_name) && self.share.is_none()
    }

    /// Whether every object in `namespace` (or in all of them) is within the scope.
    pub(crate) fn spans(&self, namespace: Option<&str>) -> bool {
        self.namespace.as_deref().is_none_or(|ours| Some(ours) == namespace)
    }

    /// Whether the server would send this object.
    pub(crate) fn matches(&self, object: &Stored) -> bool {
        let field_matches = |(path, wanted): (&String, &String)| {
            match object.body.field(&path.split('.').collect::<Vec<_>>()) {
                Some(Value::String(value)) => value == *wanted,
                // The server compares the zero value of a field that JSON omits.
                None | Some(Value::Null) => matches!(wanted.as_str(), "" | "false" | "0"),
                Some(value) => wanted.parse::<Value>().is_ok_and(|wanted| wanted == value),
            }
        };
        self.spans(object.key.namespace())
            && has_labels(object, &self.labels)
            && self.fields.iter().all(field_matches)
            && self.is_in(self.slots(), object)
    }

    /// The slots that a list would keep now.
    pub(super) fn slots(&self) -> u64 {
        self.share.as_ref().map_or(u64::MAX, Share::held)
    }

    pub(super) fn is_in(&self, slots: u64, object: &Stored) -> bool {
        self.share.as_ref().is_none_or(|share| share.has(slots, object))
    }

    /// Label selectors have no escapes, so the server would read such text as further terms.
    pub(crate) fn check_labels(&self) -> Result<()> {
        use Expression::{DoesNotExist, Equal, Exists, In, NotEqual, NotIn};
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        for term in self.labels.clone() {
            let texts = match term {
                In(key, values) | NotIn(key, values) => values.into_iter().chain([key]).collect(),
                Equal(key, value) | NotEqual(key, value) => vec![key, value],
                Exists(key) | DoesNotExist(key) => vec![key],
            };
            if let Some(text) = texts.iter().find(|text| !text.chars().all(allowed)) {
                return Err(Error::config(format!("{text:?} cannot be part of a label")));
            }
        }
        Ok(())
    }

    /// The collection's path and selectors, ready for more query parameters.
    pub(crate) fn url(&self) -> String {
        let mut url = self.kind.collection_path(self.namespace.as_deref()) + "?";
        if !self.labels.selects_all() {
            let _ = write!(url, "labelSelector={}&", escape(&self.labels.to_string()));
        }
        if !self.fields.is_empty() {
            let _ = write!(url, "fieldSelector={}&", escape(&self.field_selector()));
        }
        url
    }

    /// The selectors as a person would write them.
    pub(crate) fn selectors(&self) -> String {
        let share = if self.share.is_some() { "own slots" } else { "" };
        let all = [self.labels.to_string(), self.field_selector(), share.into()];
        all.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(",")
    }

    fn field_selector(&self) -> String {
        let terms = self.fields.iter().map(|(path, value)| {
            let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            format!("{path}={value}")
        });
        terms.collect::<Vec<_>>().join(",")
    }
}

pub(crate) fn has_labels(object: &Stored, selector: &Selector) -> bool {
    selector.selects_all() || selector.matches(&object.meta("labels").unwrap_or_default())
}
