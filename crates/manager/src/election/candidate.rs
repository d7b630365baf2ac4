//! Takes, renews and releases one Lease.

use std::{future::ready, pin::pin, sync::Arc, time::Duration};

use anyhow::{Error, Result, anyhow};
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1 as coordination;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams, WatchEvent, WatchParams},
};
use kube_manager_cluster::{
    Cluster, Event, Kind,
    internal::{self, Fence, Scope},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::{
    Lease, Standing,
    record::{self, Observer},
};

pub(super) struct Candidate {
    standing: Arc<Standing>,
    fence: Arc<Fence>,
    position: usize,
    cluster: Cluster,
    /// Untyped, so that fields newer than our types survive the update.
    api: Api<DynamicObject>,
    request_limit: Duration,
    observer: Observer,
    /// The Lease's version when we last saw it.
    seen: Arc<Mutex<Option<String>>>,
    /// The Lease as we last wrote it.
    ours: Option<DynamicObject>,
    /// Whether we ever sent a claim, answered or not.
    claimed: bool,
    deadline: Instant,
    /// The second that our last renewal was stamped with, and when the first of that second was sent.
    second: Option<(i64, Instant)>,
}

enum Attempt {
    Ours,
    HeldUntil(Instant),
    /// Someone wrote between our read and our write.
    Raced,
}

impl Candidate {
    pub(super) fn new(standing: Arc<Standing>, fence: Arc<Fence>, position: usize) -> Result<Self> {
        let request_limit = (standing.lease.renew_deadline / 2).max(Duration::from_secs(1));
        let cluster = internal::detach(&standing.lease.cluster, "/leader-election", request_limit)?;
        let scope =
            Scope { component: Some(standing.identity.as_str().into()), ..Scope::default() };
        let cluster = internal::bind(&cluster, scope).of_kind(Kind::of::<coordination::Lease>());
        Ok(Self {
            api: Api::namespaced_with(cluster.client(), &standing.namespace, &resource()),
            standing,
            fence,
            position,
            cluster,
            request_limit,
            observer: Observer::default(),
            seen: Arc::default(),
            ours: None,
            claimed: false,
            deadline: Instant::now(),
            second: None,
        })
    }

    /// Tries until the Lease is ours. Fails only if an earlier Lease was lost meanwhile.
    pub(super) async fn acquire(&mut self) -> Result<()> {
        let Standing { name, identity, lease, .. } = &*self.standing.clone();
        // A replica's own Lease has no rival.
        let is_contested = lease.labels.is_empty();
        if is_contested {
            tracing::info!(lease = name, identity, "standing for election");
        }
        let mut changes = pin!(changes(self.api.clone(), self.standing.clone(), self.seen.clone()));
        loop {
            self.fence.check()?;
            let mut wake = Instant::now() + lease.retry_period.mul_f64(1.0 + 1.2 * fastrand::f64());
            match self.attempt().await {
                Ok(Attempt::Ours) => break,
                Ok(Attempt::HeldUntil(expiry)) => wake = wake.min(expiry),
                Ok(Attempt::Raced) | Err(_) => {}
            }
            loop {
                let lease = tokio::select! {
                    () = sleep_until(wake) => break,
                    Some(lease) = changes.next() => lease,
                };
                // The watch may lag, so it only ever brings the next read forward.
                match self.observe(Some(&lease)) {
                    Some(expiry) => wake = wake.min(expiry),
                    None => break,
                }
            }
        }
        if is_contested {
            self.standing.state.lock().leading = Some(Instant::now());
            tracing::info!(lease = name, "became leader");
            self.announce("became leader");
        }
        Ok(())
    }

    /// Renews until the Lease is lost, and says why.
    pub(super) async fn hold(&mut self) -> Error {
        let Lease { retry_period, renew_deadline, .. } = self.standing.lease;
        let mut pause = retry_period;
        let cause = loop {
            sleep_until(self.deadline.min(Instant::now() + pause)).await;
            let overdue = |standing: &Standing| {
                let cause = standing.state.lock().failure.clone();
                let cause = cause.unwrap_or_else(|| "the server or this process stalled".into());
                format!("was not renewed within {renew_deadline:?}: {cause}")
            };
            // A process that was frozen wakes up here, and must not renew.
            if Instant::now() >= self.deadline {
                break overdue(&self.standing);
            }
            match timeout_at(self.deadline, self.renew()).await {
                Ok(Ok(Attempt::Ours)) => pause = retry_period,
                Ok(Ok(Attempt::HeldUntil(_))) => {
                    break format!("was taken by {}", self.standing.state.lock().holder);
                }
                Ok(Ok(Attempt::Raced) | Err(_)) => pause = retry_period / 4,
                Err(_) => break overdue(&self.standing),
            }
        };
        anyhow!("Lease {}/{} {cause}", self.standing.namespace, self.standing.name)
    }

    async fn renew(&mut self) -> Result<Attempt> {
        if let Some(ours) = self.ours.take()
            && let Ok(Attempt::Ours) = self.claim(Some(ours)).await
        {
            return Ok(Attempt::Ours);
        }
        self.standing.state.lock().slow_renewals += 1;
        self.attempt().await
    }

    async fn attempt(&mut self) -> Result<Attempt> {
        let stored = self.call("read", self.api.get_opt(&self.standing.name)).await?;
        match self.observe(stored.as_ref()) {
            Some(expiry) => {
                self.standing.state.lock().failure = None;
                Ok(Attempt::HeldUntil(expiry))
            }
            None => self.claim(stored).await,
        }
    }

    fn observe(&mut self, stored: Option<&DynamicObject>) -> Option<Instant> {
        let spec = stored.map(|lease| &lease.data["spec"]);
        *self.seen.lock() = stored.and_then(|lease| lease.metadata.resource_version.clone());
        self.standing.state.lock().holder = spec.map_or("", record::holder).to_owned();
        self.observer.observe(spec, &self.standing.identity, Instant::now())
    }

    async fn claim(&mut self, stored: Option<DynamicObject>) -> Result<Attempt> {
        let Standing { name, identity, lease: settings, .. } = &*self.standing.clone();
        let (sent, now, exists) = (Instant::now(), Timestamp::now(), stored.is_some());
        let mut lease = stored.unwrap_or_else(|| DynamicObject::new(name, &resource()));
        lease.labels_mut().extend(settings.labels.clone());
        record::claim(&mut lease.data["spec"], identity, settings.duration, exists, now);
        self.claimed = true;
        let Some(written) = self.write(&lease, exists).await? else { return Ok(Attempt::Raced) };

        // client-go cuts times to seconds, so it sees only the first renewal of each.
        let first = self.second.filter(|(second, _)| *second == now.as_second());
        let first = self.second.insert(first.unwrap_or((now.as_second(), sent))).1;
        let deadline = (sent + settings.renew_deadline).min(first + settings.duration);
        self.observe(Some(&written));
        self.ours = Some(written);
        self.standing.state.lock().failure = None;
        // A response that took this long must not begin a term that is over already.
        if deadline <= Instant::now() {
            return Ok(Attempt::Raced);
        }
        self.deadline = deadline;
        // A stopping manager closes the fence while we still renew, and a loss shows in `hold`.
        let _ = self.fence.extend(self.position, deadline);
        Ok(Attempt::Ours)
    }

    /// `None` if the Lease is not as we last saw it.
    async fn write(&self, lease: &DynamicObject, exists: bool) -> Result<Option<DynamicObject>> {
        let params = PostParams::default();
        let writing = async {
            let written = match exists {
                true => self.api.replace(&self.standing.name, &params, lease).await,
                false => self.api.create(&params, lease).await,
            };
            match written {
                Err(kube::Error::Api(status)) if status.code == 409 => Ok(None),
                written => written.map(Some),
            }
        };
        self.call(if exists { "update" } else { "create" }, writing).await
    }

    /// Frees the Lease if it is ours and that is wanted.
    pub(super) async fn release(&mut self, limit: Duration) {
        let (last, name) = (self.ours.clone(), &self.standing.name);
        let releasing = async {
            let mut known = last;
            for _ in 0..3 {
                let stored = match known.take() {
                    None => self.call("read", self.api.get_opt(name)).await?,
                    known => known,
                };
                let is_ours = |lease: &DynamicObject| {
                    record::holder(&lease.data["spec"]) == self.standing.identity
                };
                let Some(mut lease) = stored.filter(is_ours) else { break };
                record::release(&mut lease.data["spec"], Timestamp::now());
                if self.write(&lease, true).await?.is_some() {
                    tracing::info!(lease = name, "released");
                    break;
                }
            }
            anyhow::Ok(())
        };
        if self.claimed && self.standing.lease.release && timeout(limit, releasing).await.is_err() {
            tracing::warn!(lease = name, "not released: no response within {limit:?}");
        }
        if self.standing.state.lock().leading.take().is_some() {
            self.announce("stopped leading");
            let _ = timeout(limit, internal::flush_events(&self.cluster)).await;
        }
    }

    fn announce(&self, what: &str) {
        if let Some(lease) = &self.ours {
            let message = format!("{} {what}", self.standing.identity);
            self.cluster.record(lease, Event::normal("LeaderElection", message));
        }
    }

    /// Makes a request, and shows its failure in the log and the diagnostics.
    async fn call<T>(
        &self,
        verb: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T> {
        // The client's own limit comes first, because that one also replaces the connection.
        let cause = match timeout(self.request_limit.mul_f32(1.1), request).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(kube::Error::Api(status))) if status.is_forbidden() => {
                format!("{}; add that verb to its Role", status.message)
            }
            Ok(Err(kube::Error::Api(status))) => status.message,
            Ok(Err(kube::Error::Service(cause))) => cause.to_string(),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => format!("no response within {:?}", self.request_limit),
        };
        let Standing { namespace, name, state, .. } = &*self.standing;
        let failure = format!("cannot {verb} Lease {namespace}/{name}: {cause}");
        let mut state = state.lock();
        state.failures += 1;
        if state.failure.replace(failure.clone()).as_ref() != Some(&failure) {
            tracing::warn!("{failure}");
        }
        Err(anyhow!(failure))
    }
}

impl Drop for Candidate {
    fn drop(&mut self) {
        self.standing.state.lock().leading = None;
    }
}

fn resource() -> ApiResource {
    ApiResource::erase::<coordination::Lease>(&())
}

/// The Lease each time it changes. It ends if we may not watch, which leaves polling.
///
/// Each watch starts at the version last seen. Without one, servers that lack
/// streaming lists refuse it, and getting one from a list would take another verb.
fn changes(
    api: Api<DynamicObject>,
    standing: Arc<Standing>,
    seen: Arc<Mutex<Option<String>>>,
) -> impl Stream<Item = DynamicObject> {
    let pauses =
        std::iter::once(Duration::ZERO).chain(std::iter::repeat(standing.lease.retry_period));
    let params = WatchParams::default().fields(&format!("metadata.name={}", standing.name));
    let watches = stream::iter(pauses).then(move |pause| {
        let (api, params, seen) = (api.clone(), params.clone(), seen.clone());
        async move {
            sleep(pause).await;
            let Some(version) = seen.lock().clone() else { return stream::empty().boxed() };
            match api.watch(&params, &version).await {
                Ok(events) => events.boxed(),
                Err(error) => stream::iter([Err(error)]).boxed(),
            }
        }
    });
    let allowed = |event: &kube::Result<WatchEvent<DynamicObject>>| {
        ready(!matches!(event, Err(kube::Error::Api(status)) if status.is_forbidden()))
    };
    let leases = watches.flatten().take_while(allowed).filter_map(|event| {
        ready(match event {
            Ok(WatchEvent::Added(lease) | WatchEvent::Modified(lease)) => Some(lease),
            _ => None,
        })
    });
    leases.fuse()
}
