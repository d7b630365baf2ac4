//! An Event, and the queue in which it waits to be sent.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::sync::{mpsc, oneshot};

use crate::fence::Fence;

const MESSAGE_LIMIT: usize = 4096;

/// Something that happened to an object, for `kubectl describe` to show.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Service;
/// # use kube_manager_cluster::{Cluster, Event};
/// # fn example(home: &Cluster, service: &Service) {
/// home.record(service, Event::warning("NoAddress", "the load balancer has no address yet"));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Event {
    pub(crate) severity: &'static str,
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) source: Option<Arc<str>>,
}

impl Event {
    /// An event of type `Normal`. The reason is one `CamelCase` word; the message is cut at 4 KiB.
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MESSAGE_LIMIT));
        let (reason, annotations) = (reason.to_owned(), BTreeMap::new());
        Self { severity: "Normal", reason, message, annotations, source: None }
    }

    /// An event of type `Warning`.
    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self { severity: "Warning", ..Self::normal(reason, message) }
    }

    /// Annotates the Event. One with other annotations is not a repeat.
    pub fn annotated(mut self, annotations: impl IntoIterator<Item = (String, String)>) -> Self {
        self.annotations.extend(annotations);
        self
    }

    /// Names the source, in place of the controller or the field manager.
    pub fn source(mut self, component: &str) -> Self {
        self.source = Some(component.into());
        self
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) queue: OnceLock<mpsc::Sender<Job>>,
}

pub(crate) enum Job {
    Record(Box<Report>),
    Flush(oneshot::Sender<()>),
}

pub(crate) struct Report {
    pub(crate) about: ObjectReference,
    pub(crate) source: Arc<str>,
    pub(crate) event: Event,
    pub(crate) at: jiff::Timestamp,
    pub(crate) fence: Option<Arc<Fence>>,
}
