//! The list-and-watch loop that keeps an [`Informer`] current.

use std::{sync::Arc, time::Duration};

use kube::core::Status;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Informer, Intake, Siblings, Stored,
    frames::{EventReader, EventType},
    listing::{Opened, Pages, list, next_chunk, open, server_version},
    objects::Objects,
    packed::Packer,
};
use crate::{Error, ErrorKind, Result, kind::escape, transport::Transport};

const FIRST_PAUSE: Duration = Duration::from_millis(800);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A missing CRD or role costs the server little, and whoever fixes it is waiting.
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_secs(10);
/// Readers wait for it, so the pause before a list that they ask for stays short.
const LONGEST_RELIST_PAUSE: Duration = Duration::from_secs(10);
/// A watch that lasted this long was healthy, and its end is no reason to back off.
const HEALTHY_AFTER: Duration = Duration::from_secs(5);
/// Growth of the dictionary, per object and overall, below which it is never rebuilt.
const SLACK_PER_OBJECT: usize = 64;
const SLACK: usize = 128 << 10;

pub(super) struct Syncer {
    siblings: Siblings,
    informer: Arc<Informer>,
    transport: Arc<Transport>,
    intake: Intake,
    /// Where the next watch starts. `None` calls for a list.
    version: Option<String>,
    stream: Stream,
    /// When the last list ended, and how long after it a reader may have another.
    last_list: Instant,
    relist_pause: Duration,
    /// Once a list has outlived its continue token, paging may never finish.
    paged: bool,
    /// The dictionary's size beyond which it is mostly strings that no object has any more.
    dictionary_limit: usize,
    /// Those of the last list. Of any other, the store would have only some objects.
    slots: u64,
}

/// How the last attempt to watch went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stream {
    /// It ran its time, or a list has followed.
    Continuous,
    /// It opened and ended early, so the next may meet a server with another history.
    Interrupted,
    Unopened,
}

impl Syncer {
    pub(super) fn new(
        informer: Arc<Informer>,
        transport: Arc<Transport>,
        intake: Intake,
        siblings: Siblings,
    ) -> Self {
        Self {
            siblings,
            informer,
            transport,
            intake,
            version: None,
            stream: Stream::Continuous,
            last_list: Instant::now(),
            relist_pause: Duration::ZERO,
            paged: true,
            dictionary_limit: 0,
            slots: 0,
        }
    }

    pub(super) async fn run(mut self) {
        let transport = self.transport.clone();
        if let Err(closed) = transport.while_open(self.keep_current()).await {
            self.informer.abandon(self.named("watch", closed));
        }
    }

    async fn keep_current(&mut self) {
        let mut pause = Duration::ZERO;
        loop {
            let outcome = match self.version.clone() {
                None => match self.list().await {
                    Ok(()) if self.version.is_some() => continue,
                    // A kind without versions cannot be watched, so it is polled.
                    Ok(()) => {
                        self.informer.state().failure = None;
                        Ok(())
                    }
                    Err(error) => Err(self.named("list", error)),
                },
                Some(version) => {
                    let (started, was_protobuf) = (Instant::now(), self.intake.takes_protobuf());
                    let outcome = self.watch(&version).await;
                    if was_protobuf && !self.intake.takes_protobuf() {
                        continue;
                    }
                    if started.elapsed() >= HEALTHY_AFTER {
                        pause = Duration::ZERO;
                    }
                    if outcome.is_ok() && self.version.is_none() {
                        continue;
                    }
                    outcome.map_err(|error| self.named("watch", error))
                }
            };
            let longest = outcome.err().map_or(LONGEST_PAUSE, |error| self.fail(error));
            let jittered = pause.min(longest).mul_f32(0.5 + fastrand::f32() / 2.0);
            let _ = timeout(jittered, self.informer.responding.notified()).await;
            pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        }
    }

    /// Records a failure, and returns the longest pause that suits it.
    fn fail(&mut self, error: Error) -> Duration {
        // etcd may be restored while the server is away, and pass our version again before we ask.
        let was_away = self.stream == Stream::Unopened
            && error.is(ErrorKind::Unavailable)
            && !matches!(error.code(), Some(410 | 429));
        // Some servers respond with 504 to a version from the future.
        self.informer.state().versions_may_repeat |= was_away || error.code() == Some(504);
        if matches!(error.code(), Some(410 | 504)) {
            let was_watching = self.version.take().is_some();
            if was_watching {
                tracing::debug!("{error}; listing again");
                return LONGEST_PAUSE;
            }
            self.paged &= error.code() != Some(410);
        }
        self.version.take_if(|_| was_away);
        let refused = matches!(error.code(), Some(403 | 404));
        let mut state = self.informer.state();
        if refused {
            // This can last for days, so the store must not pass for current.
            (self.version, state.listed) = (None, None);
        }
        if state.failure.as_ref().is_none_or(|last| last.to_string() != error.to_string()) {
            tracing::warn!("{error}");
        }
        state.failure = Some(error);
        state.failures += 1;
        self.informer.progress.notify_waiters();
        if refused { LONGEST_PAUSE_WHEN_REFUSED } else { LONGEST_PAUSE }
    }

    fn named(&self, verb: &str, error: Error) -> Error {
        let Informer { selection, cluster, .. } = &*self.informer;
        error.during(format_args!("cannot {verb} {} in cluster {cluster}", selection.kind))
    }

    async fn list(&mut self) -> Result<()> {
        let Self { informer, transport, intake, paged, siblings, .. } = self;
        let (began_at, began) = (Instant::now(), informer.state().store.tick());
        let versions_may_repeat = informer.state().versions_may_repeat;
        let pages = if *paged { Pages::All } else { Pages::Unpaged };
        let slots = informer.selection.slots();
        let gained = if informer.state().lists == 0 { 0 } else { slots & !self.slots };
        let keep = |listed: &mut Objects, object: Stored| {
            if !informer.selection.is_in(slots, &object) {
                return;
            }
            // Keeping the unchanged ones is what stops a relist from doubling the memory.
            let old = informer.state().store.watched().get(&object.key).cloned();
            let old = old.filter(|old| match versions_may_repeat || object.version == 0 {
                true => old.same_content(&object),
                false => old.same_revision(&object),
            });
            let object = old.unwrap_or_else(|| Arc::new(object));
            if gained != 0 && informer.selection.is_in(gained, &object) {
                informer.announce(&object);
            }
            listed.insert(object);
        };
        let (listed, meta) = list(transport, &informer.selection, intake, pages, keep).await?;
        let version = meta.resource_version;

        // This list may be of another history than the watches that still wait out the outage.
        // No reconcile that it triggers may read those.
        if versions_may_repeat {
            siblings.end_outage(informer);
        }

        let mut first = false;
        informer.update(|state| {
            first = state.lists == 0;
            state.lists += 1;
            state.listed = Some(began_at);
            state.versions_may_repeat &= !versions_may_repeat;
            let mut deltas = state.store.replace(listed, version.parse().unwrap_or(0), began);
            deltas.iter_mut().for_each(|delta| delta.replayed = first);
            deltas
        });
        informer.progress.notify_waiters();
        (self.version, self.paged) = (Some(version).filter(|it| !it.is_empty()), true);
        (self.stream, self.last_list, self.slots) = (Stream::Continuous, Instant::now(), slots);
        if first {
            self.reset_dictionary_limit();
        }
        self.compact().await;
        Ok(())
    }

    /// Watches until the stream ends, or until a reader needs a new list.
    async fn watch(&mut self, version: &str) -> Result<()> {
        let (informer, earliest) = (self.informer.clone(), self.last_list + self.relist_pause);
        let relist_wanted = async {
            while informer.state().is_fresh_enough() {
                informer.relist.notified().await;
            }
            sleep_until(earliest).await;
        };
        // The spread keeps many watches from reconnecting together.
        let lifetime = Duration::from_secs(fastrand::u64(300..600));
        // Should a proxy swallow the end of the stream, this ends it anyway.
        let events = timeout(lifetime + Duration::from_secs(30), self.events(version, lifetime));
        tokio::select! {
            biased;
            () = relist_wanted => {}
            outcome = events => return outcome.unwrap_or(Ok(())),
        }
        self.relist_pause = match self.last_list.elapsed() < LONGEST_PAUSE {
            true => (self.relist_pause * 2).clamp(FIRST_PAUSE, LONGEST_RELIST_PAUSE),
            false => Duration::ZERO,
        };
        self.version = None;
        Ok(())
    }

    /// Whether the server has come as far as we have. It accepts a watch from a version of
    /// the future, as ours is after a restore of etcd, and then says nothing.
    async fn can_resume(&mut self, version: &str) -> Result<bool> {
        let Ok(ours) = version.parse::<u64>() else { return Ok(true) };
        match server_version(&self.transport, &self.informer.selection, &mut self.intake).await {
            Ok(theirs) if theirs.parse().is_ok_and(|theirs: u64| theirs < ours) => {
                self.informer.rewound();
                Ok(false)
            }
            Ok(_) => Ok(true),
            Err(error) if error.is(ErrorKind::Invalid) => Ok(true),
            Err(error) => Err(error),
        }
    }

    async fn events(&mut self, version: &str, lifetime: Duration) -> Result<()> {
        let last = std::mem::replace(&mut self.stream, Stream::Unopened);
        if last != Stream::Continuous && !self.can_resume(version).await? {
            self.version = None;
            return Ok(());
        }
        let began = Instant::now();
        let selection = &self.informer.selection;
        let url = format!(
            "{}watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            selection.url(),
            lifetime.as_secs(),
            escape(version),
        );
        let Opened { mut body, is_protobuf, .. } =
            open(&self.transport, &url, &mut self.intake, false).await?;
        self.stream = Stream::Interrupted;
        if self.informer.state().failure.take().is_some() {
            let cluster = &*self.informer.cluster;
            tracing::info!(cluster, "the watch of {} works now", selection.kind);
        }

        let mut reader = EventReader::new(is_protobuf);
        while let Some(chunk) = next_chunk(&mut body).await? {
            reader.push(&chunk)?;
            while let Some((what, object)) = reader.next(&mut self.intake)? {
                self.take_event(what, object)?;
            }
            self.compact().await;
        }
        if began.elapsed() >= lifetime {
            self.stream = Stream::Continuous;
        }
        Ok(())
    }

    fn take_event(&mut self, what: EventType, object: Stored) -> Result<()> {
        if what == EventType::Error {
            let status: Status = object.body.decode().map_err(Error::unavailable)?;
            return Err(Error::from_status(status, false));
        }
        if let Some((reached, version)) = self.version.as_mut().zip(object.meta("resourceVersion"))
        {
            str::clone_into(version, reached);
        }
        let is_ours =
            what == EventType::Bookmark || self.informer.selection.is_in(self.slots, &object);
        let what = match is_ours {
            true => what,
            // It has gone to an owner in another replica's slot.
            false if self.informer.state().store.watched().get(&object.key).is_some() => {
                EventType::Deleted
            }
            false => EventType::Bookmark,
        };
        match what {
            EventType::Deleted => self.informer.update(|state| [state.store.remove(object.into())]),
            EventType::Bookmark => self.informer.update(|state| {
                state.store.bookmark(object.version);
                []
            }),
            _ => self.informer.update(|state| [state.store.put(object.into())]),
        }
        Ok(())
    }

    /// Moves every object to a new dictionary once the old one has doubled,
    /// which frees the strings of objects long gone.
    async fn compact(&mut self) {
        if self.intake.packer.dictionary_bytes() <= self.dictionary_limit {
            return;
        }
        self.intake.packer = Packer::sharing();
        let mut objects: Vec<_> =
            self.informer.state().store.watched().iter(None).cloned().collect();
        // Objects of one workload have neighbouring names, and share strings only if seen together.
        objects.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        for object in objects {
            if let Some(repacked) = object.repacked(&mut self.intake.packer) {
                self.informer.state().store.exchange(repacked.into());
            }
            tokio::task::coop::consume_budget().await;
        }
        self.reset_dictionary_limit();
    }

    fn reset_dictionary_limit(&mut self) {
        let objects = self.informer.state().store.watched().len();
        self.dictionary_limit =
            2 * self.intake.packer.dictionary_bytes() + SLACK + SLACK_PER_OBJECT * objects;
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeSeed;
    use serde_json::{Value, json};

    use super::*;
    use crate::{ClusterConfig, Key};

    #[tokio::test]
    async fn the_dictionary_stays_bounded_under_churn() {
        // Connecting sends nothing.
        let cluster = ClusterConfig::for_server("http://127.0.0.1:1").unwrap();
        let cluster = cluster.connect().await.unwrap();
        let selection = cluster.selection::<k8s_openapi::api::core::v1::Namespace>().unwrap();
        let intake = Intake::many(&selection, &cluster.shared.managers);
        let informer = Arc::new(Informer::new("test".into(), selection));
        let mut syncer = Syncer::new(
            informer.clone(),
            cluster.shared.transport.clone(),
            intake,
            Siblings::default(),
        );
        let text = |round: u32| format!("{round:04}").repeat(250);

        let mut largest = 0;
        for (round, name) in (0..2000).flat_map(|round| [(round, "a"), (round, "b")]) {
            let object = json!({"metadata": {"name": name}, "text": text(round)}).to_string();
            let json = &mut serde_json::Deserializer::from_str(&object);
            let object = syncer.intake.deserialize(json).unwrap();
            syncer.take_event(EventType::Modified, object).unwrap();
            largest = largest.max(syncer.intake.packer.dictionary_bytes());
            syncer.compact().await;
        }

        assert!((SLACK..2 * SLACK).contains(&largest), "it grew to {largest} bytes");
        for name in ["a", "b"] {
            let object = informer.state().store.get(&Key::named(name)).cloned().unwrap();
            assert_eq!(object.body.decode::<Value>().unwrap()["text"], text(1999));
        }
    }
}
