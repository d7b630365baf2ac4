//! Which key runs next. It does no I/O and reads no clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use kube_manager_cluster::{Key, internal::Transition};
use tokio::time::Instant;

use super::{
    echo::{Echoes, Settled},
    turns::Turns,
};

/// A longer delay is never, and would overflow the clock.
const LONGEST_DELAY: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(crate) struct Queue {
    entries: HashMap<Key, Entry>,
    /// May hold keys that have since moved to another priority, or been forgotten.
    due: Turns,
    later: BTreeSet<(Instant, Key)>,
    /// Due keys by priority.
    depth: BTreeMap<i32, usize>,
    /// Running keys that hold a worker, by cluster.
    busy: HashMap<Box<str>, usize>,
    pub(crate) workers: usize,
    /// Whether the writes of a run that succeeds are no trigger either.
    pub(crate) ignores_own_writes: bool,
    settled: Settled,
    pub(crate) first_backoff: Duration,
    pub(crate) longest_backoff: Duration,
    /// Keys that became due.
    pub(crate) adds: u64,
    /// Keys that were put off.
    pub(crate) retries: u64,
}

#[derive(Default)]
struct Entry {
    next: Option<Next>,
    running_since: Option<Instant>,
    has_worker: bool,
    failure: Option<Box<Failure>>,
    echoes: Option<Box<Echoes>>,
}

struct Next {
    /// When it is to run; for one that is due, since when.
    at: Instant,
    is_due: bool,
    priority: i32,
    trigger: Trigger,
}

/// Why a key was queued.
#[derive(Clone, Debug)]
pub(crate) struct Trigger {
    /// A kind, or a word such as `requeue`.
    pub(crate) source: Arc<str>,
    pub(crate) object: Option<Key>,
}

/// A key whose last run failed, or asked for a retry.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// `None` for a retry that the reconciler asked for.
    pub(crate) error: Option<String>,
    /// Failures in a row, not counting those of runs that cut a back-off short.
    pub(crate) count: u32,
    /// `None` after a terminal error.
    pub(crate) next_try: Option<Instant>,
    pub(crate) trigger: Trigger,
}

/// A key that a worker has taken.
pub(crate) struct Job {
    pub(crate) key: Key,
    pub(crate) trigger: Trigger,
    pub(crate) due_since: Instant,
    pub(crate) started: Instant,
    /// What the run changed, which the worker fills in.
    pub(crate) writes: Vec<Transition>,
    priority: i32,
}

pub(crate) enum Ending {
    Done,
    After(Duration),
    Retry,
    Failed(String),
    Terminal(String),
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            entries: HashMap::default(),
            due: Turns::default(),
            later: BTreeSet::new(),
            depth: BTreeMap::from([(0, 0)]),
            busy: HashMap::default(),
            workers: 1,
            ignores_own_writes: false,
            settled: Settled::default(),
            first_backoff: Duration::from_millis(5),
            longest_backoff: Duration::from_secs(1000),
            adds: 0,
            retries: 0,
        }
    }
}

impl Queue {
    /// Makes a key due now. If it is running, it runs once more afterwards.
    ///
    /// A `cause` that a failed run of this key wrote itself changes nothing.
    pub(crate) fn add(
        &mut self,
        key: Key,
        priority: i32,
        trigger: Trigger,
        cause: Option<Transition>,
        now: Instant,
    ) {
        if self.settled.expects(&key, cause) {
            return;
        }
        if let Some(entry) = self.entries.get_mut(&key) {
            if entry.echoes.as_ref().is_some_and(|echoes| echoes.is_expected(cause)) {
                return;
            }
            if entry.running_since.is_some() {
                entry.echoes.get_or_insert_default().hear(cause);
            }
        }
        self.schedule(key, Next { at: now, is_due: true, priority, trigger });
    }

    /// Merges `new` with what the key has: the earliest time and the highest priority win.
    fn schedule(&mut self, key: Key, mut new: Next) {
        let entry = self.entries.entry(key.clone()).or_default();
        match entry.next.take() {
            Some(old) if old.is_due && old.priority >= new.priority => {
                entry.next = Some(old);
                return;
            }
            Some(old) if old.is_due => {
                *self.depth.entry(old.priority).or_default() -= 1;
                new = Next { priority: new.priority, ..old };
            }
            old => {
                if let Some(old) = old {
                    self.later.remove(&(old.at, key.clone()));
                    new.priority = new.priority.max(old.priority);
                }
                self.adds += u64::from(new.is_due);
            }
        }
        if new.is_due {
            *self.depth.entry(new.priority).or_default() += 1;
            if entry.running_since.is_none() {
                self.due.push(new.priority, key);
            }
        } else {
            self.later.insert((new.at, key));
        }
        entry.next = Some(new);
    }

    pub(crate) fn is_due(&self, key: &Key) -> bool {
        self.entries.get(key).and_then(|entry| entry.next.as_ref()).is_some_and(|next| next.is_due)
    }

    /// When a key that was put off becomes due.
    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.later.first().map(|(at, _)| *at)
    }

    pub(crate) fn take(&mut self, now: Instant) -> Option<Job> {
        while self.next_wake().is_some_and(|at| at <= now) {
            let (_, key) = self.later.pop_first()?;
            if let Some(next) = self.entries.get_mut(&key).and_then(|entry| entry.next.take()) {
                self.schedule(key, Next { is_due: true, ..next });
            }
        }
        loop {
            let has_room = |cluster: &str| self.busy.get(cluster).is_none_or(|n| *n < self.workers);
            let (priority, key) = self.due.pop(has_room)?;
            let idle = self.entries.get_mut(&key).filter(|entry| entry.running_since.is_none());
            let Some(entry) = idle else { continue };
            let Some(next) = entry.next.take_if(|next| next.is_due && next.priority == priority)
            else {
                continue;
            };
            (entry.running_since, entry.has_worker) = (Some(now), true);
            *self.depth.entry(priority).or_default() -= 1;
            *self.busy.entry(key.cluster().unwrap_or("").into()).or_default() += 1;
            return Some(Job {
                key,
                trigger: next.trigger,
                due_since: next.at,
                started: now,
                writes: Vec::new(),
                priority,
            });
        }
    }

    /// Frees the worker of a running key, which stays held.
    pub(crate) fn release_worker(&mut self, key: &Key) {
        if !self.entries.get_mut(key).is_some_and(|entry| std::mem::take(&mut entry.has_worker)) {
            return;
        }
        let cluster = key.cluster().unwrap_or("");
        match self.busy.get_mut(cluster) {
            Some(running) if *running > 1 => *running -= 1,
            _ => drop(self.busy.remove(cluster)),
        }
    }

    pub(crate) fn finish(&mut self, job: Job, outcome: Ending, now: Instant) {
        let Job { key, trigger, started, priority, mut writes, .. } = job;
        self.release_worker(&key);
        let Some(entry) = self.entries.get_mut(&key) else { return };
        entry.running_since = None;
        let has_succeeded = matches!(outcome, Ending::Done | Ending::After(_));
        if has_succeeded || matches!(outcome, Ending::Terminal(_)) {
            // No retry follows that would find the object gone.
            writes.retain(|write| !write.is_deletion());
        }
        if has_succeeded && self.ignores_own_writes {
            self.settled.expect(&key, &writes);
        }
        if (!has_succeeded || self.ignores_own_writes)
            && entry.echoes.get_or_insert_default().only_echoes(writes)
            && let Some(echo) = entry.next.take()
        {
            *self.depth.entry(echo.priority).or_default() -= 1;
        }
        if has_succeeded {
            entry.echoes = None;
        }
        if let Some(again) = &entry.next {
            self.due.push(again.priority, key.clone());
        }

        let (count, planned) = entry.failure.take().map_or((0, None), |f| (f.count, f.next_try));
        let back_off = |error| {
            // A run that an event brought forward says nothing new about how long the trouble lasts.
            let (count, next_try) = match planned.filter(|planned| started < *planned) {
                Some(planned) => (count, planned),
                None => {
                    let wait = self.first_backoff.saturating_mul(2_u32.saturating_pow(count));
                    (
                        count.saturating_add(1),
                        now + wait.min(self.longest_backoff).min(LONGEST_DELAY),
                    )
                }
            };
            let trigger = trigger.clone();
            (Some(Failure { error, count, next_try: Some(next_try), trigger }), Some(next_try))
        };
        let (failure, again) = match outcome {
            Ending::Done => (None, None),
            Ending::After(delay) => (None, Some(now + delay.min(LONGEST_DELAY))),
            Ending::Retry => back_off(None),
            Ending::Failed(error) => back_off(Some(error)),
            Ending::Terminal(error) => {
                let (error, trigger) = (Some(error), trigger.clone());
                (Some(Failure { error, count: count.max(1), next_try: None, trigger }), None)
            }
        };
        // A retry keeps the trigger that began the trouble.
        let trigger = match failure {
            Some(_) => trigger,
            None if again.is_some() => Trigger { source: "requeue".into(), object: None },
            None => trigger,
        };
        entry.failure = failure.map(Box::new);
        if let Some(at) = again {
            self.retries += 1;
            self.schedule(key, Next { at, is_due: false, priority, trigger });
        } else if entry.next.is_none() && entry.failure.is_none() {
            self.entries.remove(&key);
            // A first list queues every object; do not keep room for them all.
            if self.entries.capacity() > 64 + 8 * self.entries.len() {
                self.entries.shrink_to_fit();
            }
        }
    }

    /// Drops the keys of a cluster that has disconnected. Running ones finish first.
    pub(crate) fn forget(&mut self, cluster: &str) {
        self.later.retain(|(_, key)| key.cluster() != Some(cluster));
        self.entries.retain(|key, entry| {
            if key.cluster() != Some(cluster) {
                return true;
            }
            if let Some(next) = entry.next.take().filter(|next| next.is_due) {
                *self.depth.entry(next.priority).or_default() -= 1;
            }
            entry.running_since.is_some()
        });
    }

    /// Makes every key that was put off due now.
    pub(crate) fn hasten(&mut self, now: Instant) {
        for (_, key) in std::mem::take(&mut self.later) {
            if let Some(next) = self.entries.get_mut(&key).and_then(|entry| entry.next.take()) {
                self.schedule(key, Next { at: now, is_due: true, ..next });
            }
        }
    }

    /// The keys that run or are due.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = &Key> {
        let is_left =
            |it: &Entry| it.running_since.is_some() || it.next.as_ref().is_some_and(|it| it.is_due);
        self.entries.iter().filter(move |(_, entry)| is_left(entry)).map(|(key, _)| key)
    }

    /// Due keys by priority.
    pub(crate) fn depth(&self) -> &BTreeMap<i32, usize> {
        &self.depth
    }

    /// Keys that wait for their time.
    pub(crate) fn scheduled(&self) -> usize {
        self.later.len()
    }

    pub(crate) fn busy_workers(&self) -> usize {
        self.busy.values().sum()
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = (&Key, Instant)> {
        self.entries.iter().filter_map(|(key, entry)| Some((key, entry.running_since?)))
    }

    pub(crate) fn failures(&self) -> impl Iterator<Item = (&Key, &Failure)> {
        let all = self.entries.iter().filter_map(|(key, e)| Some((key, e.failure.as_deref()?)));
        all.filter(|(_, failure)| failure.error.is_some())
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.object.iter().try_for_each(|object| write!(f, " {object}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// `cluster:namespace/name`, with the first two optional.
    fn key(text: &str) -> Key {
        let (cluster, rest) = text.split_once(':').unwrap_or(("", text));
        let key = Key::from(rest.split_once('/').unwrap_or(("", rest)));
        if cluster.is_empty() { key } else { key.in_cluster(cluster) }
    }

    fn add(queue: &mut Queue, text: &str, priority: i32, now: Instant) {
        queue.add(key(text), priority, Trigger { source: "test".into(), object: None }, None, now);
    }

    fn changed(queue: &mut Queue, from: u64, to: u64, now: Instant) {
        let trigger = Trigger { source: "test".into(), object: None };
        queue.add(key("a"), 0, trigger, Some(Transition::new("uid", from, to)), now);
    }

    fn order(added: &[(&str, i32)]) -> String {
        let (mut queue, now, mut order) = (Queue::default(), Instant::now(), Vec::new());
        added.iter().for_each(|(key, priority)| add(&mut queue, key, *priority, now));
        while let Some(job) = queue.take(now) {
            order.push(job.key.to_string());
            queue.finish(job, Ending::Done, now);
        }
        assert!(queue.entries.is_empty() && queue.depth.values().all(|depth| *depth == 0));
        order.join(" ")
    }

    /// Runs the key at `at` with this outcome, and returns the wait until its next run.
    fn run(queue: &mut Queue, at: Instant, outcome: Ending) -> Option<Duration> {
        let job = queue.take(at).unwrap();
        queue.finish(job, outcome, at);
        queue.next_wake().map(|wake| wake - at)
    }

    fn failed() -> Ending {
        Ending::Failed("no".into())
    }

    #[test]
    fn keys_are_held_once_and_go_by_priority_then_arrival() {
        assert_eq!(order(&[("a", -100), ("b", 0), ("c", 0), ("b", 0), ("b", -100)]), "b c a");
        assert_eq!(order(&[("a", -100), ("b", -100), ("b", 0)]), "b a");
    }

    #[test]
    fn a_flood_takes_turns_with_other_namespaces_and_clusters() {
        assert_eq!(order(&[("n/1", 0), ("n/2", 0), ("n/3", 0), ("m/1", 0)]), "n/1 m/1 n/2 n/3");
        let flood = [("x:n/1", 0), ("x:m/1", 0), ("x:o/1", 0), ("y:n/1", 0), ("y:n/2", 0)];
        assert_eq!(order(&flood), "x:n/1 y:n/1 x:m/1 y:n/2 x:o/1");
    }

    #[test]
    fn a_stuck_cluster_uses_only_its_own_workers() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        ["x:a", "x:b", "y:a"].iter().for_each(|key| add(&mut queue, key, 0, now));
        let taken: Vec<_> = std::iter::from_fn(|| queue.take(now)).map(|job| job.key).collect();
        assert_eq!(taken, [key("x:a"), key("y:a")]);
    }

    #[test]
    fn a_released_worker_serves_one_other_key_and_never_the_same() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        add(&mut queue, "a", 0, now);
        let waiting = queue.take(now).unwrap();
        ["a", "b", "c"].iter().for_each(|key| add(&mut queue, key, 0, now));
        queue.release_worker(&waiting.key);
        assert_eq!(queue.take(now).unwrap().key, key("b"));

        queue.release_worker(&waiting.key);
        queue.finish(waiting, Ending::Done, now);
        assert!(queue.take(now).is_none());
        assert_eq!(queue.busy_workers(), 1);
    }

    #[test]
    fn backoff_doubles_to_its_cap_and_success_clears_it() {
        let (mut queue, mut now) = (Queue::default(), Instant::now());
        add(&mut queue, "a", 0, now);
        let mut waits = Vec::new();
        for _ in 0..70 {
            waits.push(run(&mut queue, now, failed()).unwrap());
            assert!(queue.take(now).is_none());
            now += waits[waits.len() - 1];
        }
        assert_eq!([waits[0], waits[1], waits[69]], [5 * MS, 10 * MS, 1_000_000 * MS]);
        assert_eq!(run(&mut queue, now, Ending::After(MS)), Some(MS));
        assert_eq!(run(&mut queue, now + MS, failed()), Some(5 * MS));
    }

    #[test]
    fn events_cut_a_backoff_short_without_raising_it() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        for _ in 0..30 {
            add(&mut queue, "a", 0, now);
            assert_eq!(run(&mut queue, now, failed()), Some(5 * MS));
        }
        assert_eq!(run(&mut queue, now + 5 * MS, failed()), Some(10 * MS));
    }

    #[test]
    fn only_the_echo_of_a_failed_run_leaves_its_backoff_alone() {
        // The run writes version 2 over 1. The events come during it or after it.
        for (during, after, runs_again) in [
            (vec![(1, 2)], vec![], false),
            (vec![], vec![(1, 2)], false),
            (vec![(1, 2), (2, 3)], vec![], true),
            (vec![(1, 2)], vec![(2, 3)], true),
            // A list that has merged someone else's change with ours.
            (vec![], vec![(0, 2)], true),
        ] {
            for outcome in [failed(), Ending::Retry, Ending::Terminal("no".into())] {
                let (mut queue, now) = (Queue::default(), Instant::now());
                add(&mut queue, "a", 0, now);
                let mut job = queue.take(now).unwrap();
                job.writes = vec![Transition::new("uid", 1, 2)];
                during.iter().for_each(|(from, to)| changed(&mut queue, *from, *to, now));
                queue.finish(job, outcome, now);
                after.iter().for_each(|(from, to)| changed(&mut queue, *from, *to, now));
                assert_eq!(queue.take(now).is_some(), runs_again, "{during:?} {after:?}");
                assert!(queue.depth.values().all(|depth| *depth == 0));
            }
        }
    }

    #[test]
    fn a_terminal_error_is_shown_and_not_retried() {
        let (mut queue, now) = (Queue::default(), Instant::now());
        add(&mut queue, "a", 0, now);
        assert_eq!(run(&mut queue, now, Ending::Terminal("never".into())), None);
        assert_eq!(queue.failures().count(), 1);
        add(&mut queue, "a", 0, now);
        assert!(run(&mut queue, now, Ending::After(Duration::MAX)).is_some());
        assert_eq!(queue.failures().count(), 0);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_key_runs_twice_at_once_and_no_trigger_is_lost(
            steps in prop::collection::vec((0..5_u8, 0..4_usize, -1..2_i32), 0..80),
        ) {
            let names = ["x:n/a", "x:n/b", "y:n/a", "y:m/a"];
            let (mut queue, mut now) = (Queue { workers: 2, ..Queue::default() }, Instant::now());
            let (mut running, mut owed) = (Vec::<Job>::new(), BTreeSet::new());
            for (step, pick, priority) in steps {
                now += MS;
                match step {
                    0 | 1 => {
                        add(&mut queue, names[pick], priority, now);
                        owed.insert(key(names[pick]));
                    }
                    2 => if let Some(job) = queue.take(now) {
                        prop_assert!(running.iter().all(|other| other.key != job.key));
                        owed.remove(&job.key);
                        running.push(job);
                    }
                    3 if !running.is_empty() => {
                        let job = running.remove(pick % running.len());
                        owed.insert(job.key.clone());
                        queue.finish(job, failed(), now);
                    }
                    _ if pick == 0 => {
                        queue.forget("x");
                        owed.retain(|key| key.cluster() != Some("x"));
                    }
                    _ => {}
                }
            }
            running.into_iter().for_each(|job| queue.finish(job, Ending::Done, now));
            now += LONGEST_DELAY;
            while let Some(job) = queue.take(now) {
                owed.remove(&job.key);
                queue.finish(job, Ending::Done, now);
            }
            prop_assert!(owed.is_empty() && queue.entries.is_empty());
            prop_assert!(queue.depth.values().all(|depth| *depth == 0));
        }
    }
}
