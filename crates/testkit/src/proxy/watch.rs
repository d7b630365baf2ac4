//! Relaying a watch, event by event.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::{Bytes, BytesMut};
use futures::stream;
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::ProxiedRequest;
use super::body::Body;
use super::forward::status;
use super::state::{OpenWatch, Shared};

pub(super) fn relay(
    shared: Arc<Shared>,
    request: Arc<ProxiedRequest>,
    response: Response<Body>,
) -> Response<Body> {
    let expire = CancellationToken::new();
    let id = {
        let watches = &mut shared.state.lock().watches;
        let id = watches.last_key_value().map_or(0, |(last, _)| last + 1);
        let (expire, holds) = (expire.clone(), Vec::new());
        watches.insert(id, OpenWatch { request, expire, holds, is_behind: false });
        id
    };
    let content_type = response.headers().get(CONTENT_TYPE);
    let json = content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
    response.map(|upstream| {
        let (partial, queue) = (BytesMut::new(), VecDeque::new());
        let flushes = shared.flushes.load(Ordering::SeqCst);
        let relay = Relay { shared, id, expire, json, upstream, partial, queue, flushes, due: 0 };
        let frames = stream::unfold(Some(relay), |relay| async {
            let mut relay = relay?;
            match relay.next().await {
                Step::Event(event) => Some((Ok(Frame::data(event)), Some(relay))),
                Step::Last(last) => Some((last.map(Frame::data), None)),
            }
        });
        StreamBody::new(frames).boxed_unsync()
    })
}

struct Relay {
    shared: Arc<Shared>,
    id: u64,
    expire: CancellationToken,
    json: bool,
    upstream: Body,
    /// The start of an event whose end has not come yet.
    partial: BytesMut,
    /// The end of the stream queues up too, so that it cannot overtake held events.
    queue: VecDeque<Step>,
    /// The last flush seen, and how much of the queue it has yet to deliver.
    flushes: u64,
    due: usize,
}

enum Step {
    Event(Bytes),
    Last(io::Result<Bytes>),
}

impl Relay {
    async fn next(&mut self) -> Step {
        let shared = self.shared.clone();
        loop {
            // Before the check, so that a lift right after it is not missed.
            let lifted = shared.lifted.notified();
            if self.expire.is_cancelled() {
                let event = json!({"type": "ERROR", "object": status(StatusCode::GONE)});
                let last =
                    if self.json { format!("{event}\n").into() } else { expired_in_protobuf() };
                return Step::Last(Ok(last));
            }
            let flushes = shared.flushes.load(Ordering::SeqCst);
            if std::mem::replace(&mut self.flushes, flushes) != flushes {
                self.due = self.queue.len();
                shared.caught_up(self.id);
            }
            if let Some(step) = self.queue.pop_front_if(|_| self.due > 0 || !shared.holds(self.id))
            {
                self.due = self.due.saturating_sub(1);
                return step;
            }
            // Reading goes on during a hold, or the server would drop a slow watcher.
            let ended = matches!(self.queue.back(), Some(Step::Last(_)));
            tokio::select! {
                () = lifted => {}
                () = self.expire.cancelled() => {}
                frame = self.upstream.frame(), if !ended => self.take(frame),
            }
        }
    }

    fn take(&mut self, frame: Option<io::Result<Frame<Bytes>>>) {
        match frame.map(|frame| frame.map(|frame| frame.into_data().unwrap_or_default())) {
            None => self.queue.push_back(Step::Last(Ok(self.partial.split().freeze()))),
            Some(Err(error)) => self.queue.push_back(Step::Last(Err(error))),
            Some(Ok(data)) if !self.json => {
                self.partial.extend_from_slice(&data);
                while let Some(length) = self.partial.first_chunk()
                    && let size = 4 + u32::from_be_bytes(*length) as usize
                    && size <= self.partial.len()
                {
                    self.queue.push_back(Step::Event(self.partial.split_to(size).freeze()));
                }
            }
            Some(Ok(data)) => {
                for piece in data.split_inclusive(|byte| *byte == b'\n') {
                    self.partial.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        self.queue.push_back(Step::Event(self.partial.split().freeze()));
                    }
                }
            }
        }
    }
}

/// An `ERROR` event with a Status of 410, after its length.
fn expired_in_protobuf() -> Bytes {
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let code = vec![6 << 3, 0x9a, 0x03];
    let status =
        [field(2, b"Failure"), field(3, b"too old resource version"), field(4, b"Expired"), code];
    let kind = [field(1, b"v1"), field(2, b"Status")].concat();
    let envelope = [b"k8s\0".to_vec(), field(1, &kind), field(2, &status.concat())].concat();
    let event = [field(1, b"ERROR"), field(2, &field(1, &envelope))].concat();
    [&(event.len() as u32).to_be_bytes()[..], &event].concat().into()
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.state.lock().watches.remove(&self.id);
    }
}
