//! What a request's URL is about.

use std::collections::BTreeMap;

use http::Uri;
use kube::core::{Selector, SelectorExt};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{kind::escape, parse_selector, transport::Transport};

/// One version of one resource on one server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Resource {
    pub(super) server: String,
    pub(super) api_version: String,
    pub(super) plural: String,
}

/// An object, or with an empty name a collection.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id {
    pub(super) resource: Resource,
    pub(super) namespace: String,
    pub(super) name: String,
}

#[derive(Clone)]
pub(super) struct Address {
    pub(super) id: Id,
    pub(super) subresource: String,
    pub(super) query: BTreeMap<String, String>,
}

impl Resource {
    pub(super) fn group(&self) -> &str {
        self.api_version.rsplit_once('/').map_or("", |it| it.0)
    }

    pub(super) fn is(&self, group: &str, plural: &str) -> bool {
        self.group() == group && self.plural == plural
    }
}

impl Id {
    pub(super) fn path(&self) -> String {
        let Resource { api_version, plural, .. } = &self.resource;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let step = |prefix: &str, name: &str| match name {
            "" => String::new(),
            name => format!("{prefix}/{}", escape(name)),
        };
        let (namespace, name) = (step("/namespaces", &self.namespace), step("", &self.name));
        format!("/{root}/{api_version}{namespace}/{plural}{name}")
    }

    /// The object of this resource that has `metadata`.
    pub(super) fn of(resource: &Resource, metadata: &Value) -> Self {
        let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
        Self { resource: resource.clone(), namespace: text("namespace"), name: text("name") }
    }
}

impl Address {
    /// `None` for a path that names no resource, such as discovery's.
    pub(super) fn of(transport: &Transport, uri: &Uri) -> Option<Self> {
        let decoded = |it| percent_decode_str(it).decode_utf8_lossy().into_owned();
        let steps: Vec<String> =
            uri.path().split('/').filter(|it| !it.is_empty()).map(decoded).collect();
        let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
        let (api_version, rest) = match &steps[..] {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _] | ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let server = transport.settings.kube.cluster_url.to_string();
        Some(Self {
            id: Id {
                resource: Resource { server, api_version, plural: (*rest.first()?).into() },
                namespace: namespace.into(),
                name: rest.get(1).copied().unwrap_or_default().into(),
            },
            subresource: rest.get(2..).unwrap_or_default().join("/"),
            query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
        })
    }

    pub(super) fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    /// The query, with these parameters set.
    pub(super) fn query_with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.iter().filter(|(name, _)| changes.iter().all(|it| it.0 != *name));
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(kept).extend_pairs(changes).finish()
    }

    /// Whether a POST here asks something and stores nothing.
    pub(super) fn is_question(&self) -> bool {
        let resource = &self.id.resource;
        matches!(resource.group(), "authentication.k8s.io" | "authorization.k8s.io")
            || resource.is("", "serviceaccounts") && self.subresource == "token"
    }

    pub(super) fn is_event(&self) -> bool {
        self.id.resource.is("", "events") || self.id.resource.is("events.k8s.io", "events")
    }

    /// Whether a list or a watch of this address has the object.
    pub(super) fn selects(&self, id: &Id, object: &Value) -> bool {
        let labels = serde_json::from_value(object["metadata"]["labels"].clone());
        let selector: Selector =
            parse_selector(self.parameter("labelSelector")).unwrap_or_default();
        // A comma that is part of a value has a backslash.
        let fields = self.parameter("fieldSelector").replace("\\,", "\0");
        let has_field = |term: &str| {
            let Some((path, wanted)) = term.split_once('=') else { return true };
            let (path, must) = path.strip_suffix('!').map_or((path, true), |path| (path, false));
            let wanted = wanted.trim_start_matches('=').replace('\0', ",").replace('\\', "");
            must == match path.split('.').fold(object, |it, step| &it[step]) {
                Value::String(value) => *value == wanted,
                Value::Null => matches!(&*wanted, "" | "false" | "0"),
                value => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *value),
            }
        };
        id.resource == self.id.resource
            && ["", &id.namespace].contains(&&*self.id.namespace)
            && selector.matches(&labels.unwrap_or_default())
            && fields.split(',').all(has_field)
    }
}
