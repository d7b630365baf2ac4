//! Events for the cluster and, for some, Flux's notification controller.

use std::collections::BTreeMap;

use kube::{Resource, ResourceExt, core::DynamicObject};
use kube_manager::{Cluster, Event, Kind, Object};
use kube_manager_flux_api::keys;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, error::TrySendError};

use crate::lifecycle::forward::QUEUE;

/// The notification controller refuses a longer message.
const MESSAGE_LIMIT: usize = 39_000;

/// Something that happened to an object.
#[derive(Clone, Debug)]
#[must_use]
pub struct Notice {
    warning: bool,
    reason: String,
    message: String,
    metadata: BTreeMap<String, String>,
    source: &'static str,
    forwarded: bool,
}

impl Notice {
    /// An event of type `Normal`.
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        let (reason, metadata) = (reason.to_owned(), BTreeMap::new());
        Self { warning: false, reason, message, metadata, source: keys::MANAGER, forwarded: false }
    }

    /// An event of type `Warning`.
    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, message) }
    }

    /// Also goes to the [`Receiver`](crate::lifecycle::Receiver).
    pub fn forwarded(self) -> Self {
        Self { forwarded: true, ..self }
    }

    /// Adds annotations to those that it takes from the object, over which they win.
    pub fn annotated(mut self, annotations: impl IntoIterator<Item = (String, String)>) -> Self {
        self.metadata.extend(annotations);
        self
    }

    /// Names a source other than `flux-operator`.
    pub fn source(self, source: &'static str) -> Self {
        Self { source, ..self }
    }

    fn about(mut self, object: &impl Resource) -> Self {
        for (key, value) in object.annotations() {
            if key.starts_with(keys::EVENT_METADATA_PREFIX) {
                self.metadata.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        self
    }
}

/// Where events go: to the cluster and, if it came from a [`Forwarder`](crate::lifecycle::Forwarder), to
/// that too. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Events {
    pub(super) cluster: Cluster,
    pub(super) outbox: Option<mpsc::Sender<Value>>,
}

impl Events {
    /// Events that stay in the cluster.
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), outbox: None }
    }

    /// Tells the notification controller of an event that the cluster has already.
    pub(crate) fn forward<K: Object + Resource<DynamicType = ()>>(
        &self,
        object: &DynamicObject,
        notice: Notice,
    ) {
        self.send(&Kind::of::<K>(), object, &notice.about(object));
    }

    fn send(&self, kind: &Kind, object: &impl Resource, notice: &Notice) {
        let Notice { warning, reason, message, metadata, source, .. } = notice;
        if let Some(outbox) = &self.outbox {
            let body = json!({
                "involvedObject": {
                    "apiVersion": kind.api_version(),
                    "kind": kind.name(),
                    "namespace": object.namespace(),
                    "name": object.name_any(),
                    "uid": object.uid(),
                    "resourceVersion": object.resource_version(),
                },
                "severity": if *warning { "error" } else { "info" },
                "timestamp": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
                "message": message,
                "reason": reason,
                "metadata": metadata,
                "reportingController": source,
            });
            if let Err(TrySendError::Full(_)) = outbox.try_send(body) {
                tracing::warn!("event {reason} is not forwarded: {QUEUE} are waiting already");
            }
        }
    }

    /// Records an event about a typed object.
    pub(crate) fn emit<K: Object + Resource<DynamicType = ()>>(&self, object: &K, notice: Notice) {
        self.emit_as(Kind::of::<K>(), object, notice);
    }

    /// Records an event about an object whose kind is known only at run time.
    #[doc(hidden)]
    pub fn emit_as<K: Object>(&self, kind: Kind, object: &K, notice: Notice) {
        let notice = notice.about(object);
        if notice.forwarded {
            self.send(&kind, object, &notice);
        }
        let Notice { warning, reason, message, metadata, source, .. } = notice;
        let event = if warning { Event::warning } else { Event::normal };
        let event = event(&reason, message).annotated(metadata).source(source);
        self.cluster.of_kind(kind).record(object, event);
    }
}
