//! Runs a controller: subscribes to its sources, and hands due keys to workers.

use std::{
    collections::HashMap,
    future::pending,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use futures::{
    StreamExt,
    stream::{self, BoxStream, FuturesUnordered},
};
use kube_manager_cluster::{
    Cluster, Key,
    internal::{self, Scope, Subscription, Transition},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Pause,
    load::Reconcile,
    source::{Feed, Origin, REPLAY_PRIORITY},
    worker::{Instruments, Worker},
};
use crate::{
    Shard, Task,
    needs::Need,
    slots::{Holding, SLOTS, slot},
    workqueue::{
        Phase, Shape, Status,
        queue::{Queue, Trigger},
    },
};

/// How long a controller waits before it asks again for a pause that it could not read.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(10);

/// A reconcile that hangs holds its key and a worker, and by default there is one worker.
const RECONCILE_LIMIT: Duration = Duration::from_secs(600);

/// A controller's settings, with its types erased.
pub(super) struct Driver {
    pub(super) name: String,
    pub(super) event_source: Option<String>,
    pub(super) shape: Shape,
    /// The controller's own kind, if it has one, comes first.
    pub(super) feeds: Vec<Feed>,
    pub(super) pauses: Vec<Pause>,
    pub(super) streams: Vec<BoxStream<'static, Key>>,
    pub(super) queue: Queue,
    pub(super) timeout: Duration,
    pub(super) resync: Duration,
    pub(super) shard: Option<Shard>,
    pub(super) is_unsharded: bool,
    /// Beside those of the feeds.
    pub(super) needs: Vec<Need>,
    /// Whether other objects get an owner reference to its own.
    pub(super) is_owner: bool,
    pub(super) strictness: super::strict::Strictness,
}

/// Where a source puts its keys.
#[derive(Clone)]
pub(super) struct Sink {
    pub(super) status: Arc<Status>,
    /// The pool's member that the source watches.
    pub(super) member: Option<Arc<str>>,
}

impl Sink {
    pub(super) fn add(&self, key: Key, priority: i32, trigger: Trigger, cause: Option<Transition>) {
        let is_ours = |key: &Key| self.status.slots.get().is_none_or(|slots| slots.has(key));
        if let Some(key) = self.canonical(key).filter(is_ours) {
            self.status.queue.lock().add(key, priority, trigger, cause, Instant::now());
            self.status.wake.notify_one();
            self.status.triggered.notify_waiters();
        }
    }

    pub(super) fn add_all(&self, priority: i32, trigger: Trigger, cause: Option<Transition>) {
        match &self.status.shape.single {
            Some(key) => self.add(key.clone(), priority, trigger, cause),
            // The driver replays its watch, once for a whole burst of changes.
            None => self.status.rerun.notify_one(),
        }
    }

    pub(super) fn pause_changed(&self) {
        self.status.pause_changed.store(true, Ordering::Release);
        self.status.wake.notify_one();
    }

    /// One spelling for each object, or two could run at once. `None` if it is out of scope.
    fn canonical(&self, key: Key) -> Option<Key> {
        let Shape { kind, namespace: limit, pooled, by_namespace, single, .. } = &self.status.shape;
        if single.is_some() {
            return single.clone();
        }
        let namespace = match (key.namespace(), limit.as_deref()) {
            _ if !kind.is_namespaced() => None,
            (Some(theirs), Some(limit)) if theirs != limit => return None,
            (theirs, limit) => theirs.or(limit),
        };
        let spans_clusters = *pooled && !by_namespace;
        let cluster = key.cluster().or(self.member.as_deref()).filter(|_| spans_clusters);
        if spans_clusters && cluster.is_none() {
            let controller = &self.status.name;
            tracing::error!(controller, "key {key} names no cluster; use Key::in_cluster");
            return None;
        }
        // Each cluster of a pool may have its own namespace limit, so none can be filled in here.
        if *pooled && kind.is_namespaced() && namespace.is_none() {
            let controller = &self.status.name;
            tracing::error!(controller, "key {key} names no namespace; use Key::new");
            return None;
        }
        if (namespace, cluster) == (key.namespace(), key.cluster()) {
            return Some(key);
        }
        let local = Key::new(namespace.unwrap_or(""), key.name());
        Some(match cluster {
            Some(cluster) => local.in_cluster(cluster),
            None => local,
        })
    }
}

/// A controller's watches in one connected cluster of a pool.
pub(super) struct Member {
    pub(super) cluster: Cluster,
    pub(super) subscriptions: Vec<Subscription>,
    pub(super) disconnected: CancellationToken,
}

/// By the pool's place among the controller's pools, and the cluster's name.
pub(super) type Members = Mutex<HashMap<(usize, String), Arc<Member>>>;

impl Driver {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            name: shape.kind.name().to_lowercase(),
            event_source: None,
            shape,
            feeds: Vec::new(),
            pauses: Vec::new(),
            streams: Vec::new(),
            queue: Queue::default(),
            timeout: RECONCILE_LIMIT,
            resync: Duration::from_secs(10 * 3600),
            shard: None,
            is_unsharded: false,
            needs: Vec::new(),
            is_owner: false,
            strictness: Default::default(),
        }
    }

    pub(super) fn into_task(
        self,
        reconciler: Arc<dyn Reconcile>,
        problem: Option<String>,
        every_replica: bool,
    ) -> Task {
        let Self {
            name,
            event_source,
            shape,
            feeds,
            pauses,
            streams,
            queue,
            timeout,
            resync,
            shard,
            is_unsharded,
            mut needs,
            is_owner: _,
            strictness: _,
        } = self;
        let problem = problem
            .or_else(|| feeds.iter().find_map(|feed| feed.problem.clone()))
            .or_else(|| (queue.workers == 0).then(|| "it has no workers".into()))
            .or_else(|| {
                let zero = queue.first_backoff.min(queue.longest_backoff).is_zero();
                zero.then(|| "its back-off is zero".into())
            });
        needs.extend(feeds.iter().flat_map(|feed| feed.needs.iter().cloned()));
        let (mut clusters, mut pools) = (Vec::new(), Vec::new());
        for feed in &feeds {
            match &feed.origin {
                Origin::One(cluster) => clusters.push(cluster.clone()),
                Origin::Each(pool) if pools.iter().any(|p| internal::same_pool(p, pool)) => {}
                Origin::Each(pool) => pools.push(pool.clone()),
            }
        }
        let status = Arc::new(Status {
            name: name.clone(),
            shape,
            queue: queue.into(),
            phase: Mutex::new(Phase::Standby),
            wake: Notify::new(),
            triggered: Notify::new(),
            rerun: Notify::new(),
            pause_changed: AtomicBool::new(true),
            slots: OnceLock::new(),
            hand_over: OnceLock::new(),
        });
        let (feeds, has_shard): (Arc<[Feed]>, _) = (feeds.into(), shard.is_some());
        let (announced, own) = (feeds.clone(), status.clone());
        let running = Running {
            status: status.clone(),
            feeds,
            pauses,
            pools: pools.clone(),
            resync,
            shard: shard.clone(),
        };

        let mut task = Task::new(name, !every_replica, move |task| async move {
            let instruments = Instruments::new(task.metrics(), &running.status.name);
            let (status, members) = (running.status.clone(), Members::default());
            running
                .run(streams, Worker { status, members, reconciler, timeout, instruments, task })
                .await
        });
        (task.event_source, task.needs) = (event_source, needs);
        (task.clusters, task.pools) = (clusters, pools);
        task.takes_slots = !every_replica && !is_unsharded && status.shape.single.is_none();
        task.shard = shard;
        task.announce = Some(Box::new(move || {
            announced.iter().for_each(|feed| (feed.announce)(has_shard, own.slots.get().is_some()));
        }));
        (task.controller, task.problem) = (Some(status), problem);
        task
    }
}

struct Running {
    status: Arc<Status>,
    feeds: Arc<[Feed]>,
    pauses: Vec<Pause>,
    /// If the controller's own kind is in a pool, that pool comes first.
    pools: Vec<kube_manager_cluster::Pool>,
    resync: Duration,
    shard: Option<Shard>,
}

impl Running {
    async fn run(self, streams: Vec<BoxStream<'static, Key>>, worker: Worker) -> Result<()> {
        let (worker, mut workers) = (Arc::new(worker), JoinSet::new());
        let mut slots = self.status.slots.get().map(|slots| slots.changes());
        if let Some(slots) = &mut slots {
            // A list would keep nothing before that.
            tokio::select! {
                () = worker.task.stopping() => return Ok(()),
                _ = slots.wait_for(|held| held.iter().any(Option::is_some)) => {}
            }
        }
        let slots = slots.map(|mut slots| {
            let held = *slots.borrow_and_update();
            (held, slots)
        });
        let fixed = self.subscribe(None, |origin| matches!(origin, Origin::One(_)))?;
        tracing::info!(controller = self.status.name, "starting");
        self.run_single("start");
        tokio::select! {
            biased;
            () = worker.task.stopping() => {}
            () = self.follow_reruns(&fixed, &worker.members) => {}
            () = self.dispatch(&fixed, &worker, &mut workers) => {}
            failed = self.follow_pools(&worker.members) => failed?,
            () = self.follow_streams(streams) => {}
            () = self.follow_slots(slots, &fixed, &worker.members) => {}
            () = self.resync(&fixed, &worker.members) => {}
        }
        // Running reconciles may use the grace period. If they overrun it, the
        // manager drops this task, and the set aborts them.
        *self.status.phase.lock() = Phase::Stopping;
        while workers.join_next().await.is_some() {}
        Ok(())
    }

    fn subscribe(
        &self,
        member: Option<(&str, &Cluster)>,
        wanted: impl Fn(&Origin) -> bool,
    ) -> Result<Vec<Subscription>> {
        let (name, member) = member.unzip();
        let sink = Sink { status: self.status.clone(), member: name.map(Into::into) };
        let shard = self.shard.as_ref().map(|shard| &shard.selector);
        let feeds = self.feeds.iter().filter(|feed| wanted(&feed.origin));
        feeds.map(|feed| Ok((feed.subscribe)(member, shard, sink.clone())?)).collect()
    }

    async fn dispatch(
        &self,
        fixed: &[Subscription],
        worker: &Arc<Worker>,
        workers: &mut JoinSet<()>,
    ) {
        self.wait_for_sync(fixed, worker.task.scope()).await;
        *self.status.phase.lock() = Phase::Running;
        loop {
            while workers.try_join_next().is_some() {}
            self.wait_for_sync(fixed, worker.task.scope()).await;
            if self.status.pause_changed.swap(false, Ordering::Acquire)
                && self.wait_out_pause(fixed, worker.task.scope()).await
            {
                self.run_all(fixed, &worker.members, "resume");
            }
            let (job, wake_at) = {
                let mut queue = self.status.queue.lock();
                (queue.take(Instant::now()), queue.next_wake())
            };
            match (job, wake_at) {
                (Some(job), _) => {
                    let reconciles = &worker.task.shared.reconciles;
                    workers.spawn(reconciles.track_future(worker.clone().work(job)));
                }
                (None, None) => self.status.wake.notified().await,
                (None, Some(at)) => tokio::select! {
                    () = self.status.wake.notified() => {}
                    () = sleep_until(at) => {}
                },
            }
        }
    }

    async fn wait_for_sync(&self, subscriptions: &[Subscription], scope: &Scope) {
        // Asking all before waiting for one lets their lists run side by side.
        while let Some(last) =
            subscriptions.iter().filter(|s| !s.is_optional && !s.is_synced(scope)).reduce(|_, s| s)
        {
            *self.status.phase.lock() = Phase::Waiting(last.kind());
            last.synced(scope).await;
            *self.status.phase.lock() = Phase::Running;
        }
    }

    /// Ends when no pause holds, and tells whether one did.
    async fn wait_out_pause(&self, subscriptions: &[Subscription], scope: &Scope) -> bool {
        let (controller, mut paused) = (&self.status.name, false);
        loop {
            match Pause::any_holds(&self.pauses).await {
                Ok(false) => break,
                Ok(true) if paused => {}
                Ok(true) => tracing::info!(controller, "paused"),
                Err(error) => tracing::warn!(controller, "paused, as it cannot tell: {error:#}"),
            }
            paused = true;
            *self.status.phase.lock() = Phase::Paused;
            let changed = async {
                while !self.status.pause_changed.swap(false, Ordering::Acquire) {
                    self.status.wake.notified().await;
                }
            };
            let _ = timeout(UNREADABLE_PAUSE, changed).await;
            self.wait_for_sync(subscriptions, scope).await;
        }
        if paused {
            tracing::info!(controller, "resumed");
            *self.status.phase.lock() = Phase::Running;
        }
        paused
    }

    async fn follow_reruns(&self, fixed: &[Subscription], members: &Members) {
        loop {
            self.status.rerun.notified().await;
            self.run_all(fixed, members, "rerun");
        }
    }

    fn run_all(&self, fixed: &[Subscription], members: &Members, why: &str) {
        if self.status.shape.single.is_some() {
            self.run_single(why);
        } else if self.status.shape.pooled {
            let own = |(id, member): (&(usize, String), &Arc<Member>)| {
                (id.0 == 0).then(|| member.clone())
            };
            let members: Vec<_> = members.lock().iter().filter_map(own).collect();
            members.iter().filter_map(|it| it.subscriptions.first()).for_each(Subscription::replay);
        } else if let Some(own) = fixed.first() {
            own.replay();
        }
    }

    fn run_single(&self, why: &str) {
        if let Some(key) = &self.status.shape.single {
            let sink = Sink { status: self.status.clone(), member: None };
            sink.add(key.clone(), 0, Trigger { source: why.into(), object: None }, None);
        }
    }

    /// Watches each cluster while it is connected. Ends only with an error.
    async fn follow_pools(&self, members: &Members) -> Result<()> {
        let pools = self.pools.iter().enumerate();
        let mut changes =
            stream::select_all(pools.map(|(at, pool)| pool.changes().map(move |name| (at, name))));
        while let Some(id) = changes.next().await {
            let (pool, name) = (&self.pools[id.0], &id.1);
            let connected = pool.get(name).ok();
            let known = members.lock().get(&id).cloned();
            if let Some(known) = known {
                if connected.as_ref().is_some_and(|now| internal::same_cluster(now, &known.cluster))
                {
                    continue;
                }
                members.lock().remove(&id);
                known.disconnected.cancel();
                if id.0 == 0 && self.status.shape.pooled {
                    self.status.queue.lock().forget(name);
                }
            }
            if let Some(cluster) = connected {
                // Nothing is dispatched before the insert: that happens on this same task.
                let ours = |origin: &Origin| matches!(origin, Origin::Each(p) if internal::same_pool(p, pool));
                let subscriptions = self.subscribe(Some((name, &cluster)), ours)?;
                let disconnected = CancellationToken::new();
                members
                    .lock()
                    .insert(id, Arc::new(Member { cluster, subscriptions, disconnected }));
            }
        }
        pending().await
    }

    /// Has the watches catch up with each change of the replica's slots, and runs the new keys.
    async fn follow_slots(
        &self,
        slots: Option<(Holding, watch::Receiver<Holding>)>,
        fixed: &[Subscription],
        members: &Members,
    ) {
        let Some((mut before, mut slots)) = slots else { return pending().await };
        let mut arrivals = FuturesUnordered::new();
        loop {
            tokio::select! {
                Some(()) = arrivals.next() => continue,
                _ = slots.changed() => {}
            }
            let (held, now) = (*slots.borrow_and_update(), Instant::now());
            let is_new: [bool; SLOTS] =
                std::array::from_fn(|at| held[at].is_some() && held[at] != before[at]);
            before = held;
            let members: Vec<_> =
                members.lock().iter().map(|(id, it)| (id.clone(), it.clone())).collect();
            let pooled = members.iter().flat_map(|(_, member)| &member.subscriptions);
            fixed.iter().chain(pooled).for_each(|watch| watch.relist(now, is_new.contains(&true)));

            // The list tells nothing of a slot that went and came back before it.
            let arrive = async move |member: Option<(String, Arc<Member>)>| {
                let own = member.as_ref().map_or(fixed, |it| &it.1.subscriptions).first()?;
                let sink = Sink {
                    status: self.status.clone(),
                    member: member.as_ref().map(|it| it.0.as_str().into()),
                };
                for key in own.keys(now).await.into_iter().filter(|key| is_new[slot(key)]) {
                    sink.add(
                        key,
                        REPLAY_PRIORITY,
                        Trigger { source: "slot".into(), object: None },
                        None,
                    );
                }
                Some(())
            };
            let own =
                members.into_iter().filter(|(id, _)| id.0 == 0).map(|(id, it)| Some((id.1, it)));
            let sources = if self.status.shape.pooled { own.collect() } else { vec![None] };
            for member in sources.into_iter().filter(|_| is_new.contains(&true)) {
                let gone = member.as_ref().map(|it| it.1.disconnected.clone()).unwrap_or_default();
                arrivals.push(async move { _ = gone.run_until_cancelled(arrive(member)).await });
            }
        }
    }

    async fn follow_streams(&self, streams: Vec<BoxStream<'static, Key>>) {
        let sink = Sink { status: self.status.clone(), member: None };
        let (trigger, mut keys) =
            (Trigger { source: "stream".into(), object: None }, stream::select_all(streams));
        while let Some(key) = keys.next().await {
            sink.add(key, 0, trigger.clone(), None);
            tokio::task::coop::consume_budget().await;
        }
        pending().await
    }

    async fn resync(&self, fixed: &[Subscription], members: &Members) {
        if self.resync.is_zero() {
            return pending().await;
        }
        loop {
            sleep((self.resync / 1000).saturating_mul(fastrand::u32(900..=1100))).await;
            self.run_single("resync");
            let members: Vec<_> = members.lock().values().cloned().collect();
            let pooled = members.iter().flat_map(|member| &member.subscriptions);
            fixed.iter().chain(pooled).for_each(Subscription::replay);
        }
    }
}
