//! The state of the cluster's own source.

use std::collections::HashMap;

use kube_manager_flux_api::{keys, report::SyncReport};
use serde_json::Value;

use crate::{
    json::{present, ready, text},
    lifecycle::without_credentials,
};

/// Picks the sync's objects out of all. It must see the FluxInstance first.
pub(crate) struct Finder<'a> {
    namespace: &'a str,
    name: String,
    by_kind: HashMap<String, Value>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(namespace: &'a str) -> Self {
        Self { namespace, name: namespace.into(), by_kind: HashMap::new() }
    }

    pub(crate) fn see(&mut self, object: Value) {
        if text(&object, "/metadata/namespace") != self.namespace {
            return;
        }
        let (kind, name) = (text(&object, "/kind").to_owned(), text(&object, "/metadata/name"));
        if kind == "FluxInstance" && name == keys::SINGLETON {
            self.name = present(text(&object, "/spec/sync/name")).unwrap_or(self.namespace.into());
        } else if name == self.name {
            self.by_kind.insert(kind, object);
        }
    }

    pub(crate) fn report(&self) -> Option<SyncReport> {
        let applier = self.by_kind.get("Kustomization")?;
        let verdict = ready(applier);
        let message = if verdict.is_null() { "not initialized" } else { text(verdict, "/message") };
        let prefix = if applier["spec"]["suspend"] == true { "Suspended " } else { "" };
        let mut report = SyncReport {
            id: format!("kustomization/{}", self.name),
            path: present(text(applier, "/spec/path")),
            ready: !verdict.is_null() && verdict["status"] != "False",
            source: None,
            status: format!("{prefix}{message}"),
        };
        if let Some(source) = self.by_kind.get(text(applier, "/spec/sourceRef/kind")) {
            report.source = match text(source, "/spec/bucketName") {
                "" => present(&without_credentials(text(source, "/spec/url"))),
                bucket => Some(format!("{}/{bucket}", text(source, "/spec/endpoint"))),
            };
            if ready(source)["status"] == "False" {
                report.ready = false;
                report.status = format!("{}\n{}", report.status, text(ready(source), "/message"));
            }
        }
        Some(report)
    }
}
