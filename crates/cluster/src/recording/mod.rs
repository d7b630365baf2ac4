//! Core `v1` Events, sent in the background.

mod correlate;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use http::{HeaderValue, Method, header};
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use self::correlate::{Correlator, Occurrence};
use crate::{
    Cluster, Error, ErrorKind, Key, Kind, Object, Result,
    cluster::Shared,
    event::{Event, Job, Report},
    transport::{JSON, Terms, request},
};

const QUEUE: usize = 1000;
const TRIES: u32 = 12;
const RETRY_PAUSE: Duration = Duration::from_secs(10);

impl Cluster {
    /// Records an event on an object. It never waits or fails.
    ///
    /// Repeats raise a count, and many similar events are combined. After a burst
    /// of 25, one object gets one event per type and source every five minutes.
    /// Events beyond a queue of 1000 are dropped.
    pub fn record<K: Object>(&self, object: &K, event: Event) {
        let Ok(kind) = self.kind_of::<K>().inspect_err(|e| tracing::warn!("no event: {e}")) else {
            return;
        };
        let (meta, scope) = (object.meta(), self.scope());
        let fence = scope.fence.map_or_else(|| self.shared.custody.fence(), |own| Ok(Some(own)));
        let Ok(fence) = fence.inspect_err(|e| tracing::debug!("no event: {e}")) else { return };
        let namespace = meta.namespace.as_deref().filter(|it| !it.is_empty()).or(self.namespace());
        let report = Report {
            about: ObjectReference {
                api_version: Some(kind.api_version()),
                kind: Some(kind.name().to_owned()),
                namespace: namespace.filter(|_| kind.is_namespaced()).map(str::to_owned),
                name: meta.name.clone(),
                uid: meta.uid.clone(),
                resource_version: meta.resource_version.clone(),
                field_path: None,
            },
            source: (event.source.clone().or(scope.component))
                .unwrap_or_else(|| self.shared.managers.ours().into()),
            at: jiff::Timestamp::now(),
            fence,
            event,
        };
        let queue = self.shared.recorder.queue.get_or_init(|| {
            let (queue, jobs) = mpsc::channel(QUEUE);
            tokio::spawn(send_all(Arc::downgrade(&self.shared), jobs));
            queue
        });
        if queue.try_send(Job::Record(Box::new(report))).is_err() {
            tracing::debug!(cluster = self.name(), "the event queue is full; dropping one");
        }
    }
}

/// Ends when every event recorded so far has been dealt with.
pub async fn flush_events(cluster: &Cluster) {
    let (done, flushed) = oneshot::channel();
    if let Some(queue) = cluster.shared.recorder.queue.get()
        && queue.send(Job::Flush(done)).await.is_ok()
    {
        let _ = flushed.await;
    }
}

async fn send_all(shared: Weak<Shared>, mut jobs: mpsc::Receiver<Job>) {
    let mut correlator = Correlator::default();
    while let Some(job) = jobs.recv().await {
        let report = match job {
            Job::Record(report) => report,
            Job::Flush(done) => {
                let _ = done.send(());
                continue;
            }
        };
        let Some(occurrence) = correlator.observe(&report, Instant::now()) else { continue };
        for tried in 1..=TRIES {
            let Some(cluster) = Cluster::upgrade(&shared) else { return };
            match send(&cluster, &report, &occurrence).await {
                Err(error) if error.is(ErrorKind::Unavailable) && tried < TRIES => {}
                // The rest is a namespace that is gone, or a term that is over.
                Err(error)
                    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotLeader) =>
                {
                    let reason = &report.event.reason;
                    tracing::warn!(
                        cluster = cluster.name(),
                        "cannot record event {reason}: {error}"
                    );
                    break;
                }
                _ => break,
            }
            drop(cluster);
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn send(cluster: &Cluster, report: &Report, occurrence: &Occurrence) -> Result<()> {
    let Occurrence { name, message, count, first } = occurrence;
    let kind = Kind::new("v1", "Event", "events");
    let key = Key::new(report.about.namespace.as_deref().unwrap_or("default"), name);
    let time = |at: &jiff::Timestamp| at.strftime("%FT%TZ").to_string();
    let call = async |method, path: String, content_type, body: &Value| {
        let mut request = request(method, &path, JSON)?;
        request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        *request.body_mut() = serde_json::to_vec(body).map_err(Error::config)?.into();
        let terms = Terms { fence: report.fence.as_ref(), sensitive: false };
        cluster.shared.transport.call(request, terms).await.map(drop)
    };

    let mut body = json!({"count": count, "message": message, "lastTimestamp": time(&report.at)});
    if *count > 1 {
        let path = kind.object_path(&key)?;
        match call(Method::PATCH, path, "application/merge-patch+json", &body).await {
            // Events expire.
            Err(error) if error.is(ErrorKind::NotFound) => {}
            outcome => return outcome,
        }
    }
    body["metadata"] = json!({"name": name, "annotations": report.event.annotations});
    body["involvedObject"] = json!(report.about);
    body["type"] = report.event.severity.into();
    body["reason"] = report.event.reason.as_str().into();
    body["source"] = json!({"component": &*report.source});
    body["reportingComponent"] = (*report.source).into();
    body["firstTimestamp"] = time(first).into();
    match call(Method::POST, kind.collection_path(key.namespace()), JSON, &body).await {
        // An earlier try landed after all.
        Err(error) if error.is(ErrorKind::AlreadyExists) => Ok(()),
        outcome => outcome,
    }
}
