//! Takes and releases the slots' Leases.
//!
//! A replica renews only one Lease, its own. A slot's Lease names its holder, and is good for as
//! long as that one is. So the load does not grow with the slots, and one write releases them all.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{
    Api, ResourceExt,
    core::{Expression, Selector},
};
use kube_manager_cluster::{
    Cluster,
    internal::{self, Fence, Scope, Subscription},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use super::{SLOTS, Slots, deal::deal};
use crate::election::{Standing, replica_lease};

/// Writes to Leases that are under way at once.
const AT_ONCE: usize = 16;
/// How often a replica that must wait for the leader looks whether there is one.
const LEADER_POLL: Duration = Duration::from_millis(20);

pub(crate) struct Keeper {
    pub(crate) slots: Arc<Slots>,
    /// The election's Lease, and the replica's own with its fence.
    pub(crate) leader: Arc<Standing>,
    pub(crate) own: Arc<Standing>,
    pub(crate) fence: Arc<Fence>,
}

struct Memory {
    /// Each replica's Lease: its resource version, and since when we know that one.
    renewals: HashMap<String, (Option<String>, Instant)>,
    /// Deleting a slot's Lease does not stop its holder.
    holders: [String; SLOTS],
    /// Before this, a replica that finds no slot held waits for those that start with it.
    gathered: Instant,
}

fn holder(lease: &Lease) -> &str {
    lease.spec.as_ref().and_then(|it| it.holder_identity.as_deref()).unwrap_or_default()
}

impl Keeper {
    /// Ends only with an error.
    pub(crate) async fn run(&self) -> Result<()> {
        let (home, timing) = (self.own.lease.cluster.clone(), &self.own.lease);
        let limit = timing.term() / 3;
        let cluster = tokio::task::spawn_blocking(move || internal::detach(&home, "/slots", limit));
        // Each write names the version that it replaces, so it needs no fence.
        let cluster = internal::bind(&cluster.await??, Scope::every_replica());
        let cluster = cluster.in_namespace(&self.own.namespace);
        let changed = Arc::new(Notify::new());
        let tell = changed.clone();
        let _watch =
            Subscription::new(&cluster.watch::<Lease>().labels(self.selector()), move |it| {
                it.differs(|lease| holder(&lease).to_owned()).then(|| tell.notify_one());
            })?;
        let gathered = Instant::now() + timing.retry_period;
        let holders = [const { String::new() }; SLOTS];
        let mut memory = Memory { renewals: HashMap::new(), holders, gathered };
        loop {
            let leader = self.leader.state.lock().holder.clone();
            let outcome = self.look(&cluster, &leader, &mut memory).await;
            let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
            let earlier = std::mem::replace(&mut self.slots.seen.lock().failure, failure.clone());
            if let Some(failure) = failure.filter(|it| Some(it) != earlier.as_ref()) {
                tracing::warn!("{failure}");
            }
            let new_leader = async {
                while self.leader.state.lock().holder == leader {
                    sleep(LEADER_POLL).await;
                }
            };
            let is_waiting = self.slots.seen.lock().unowned > 0;
            tokio::select! {
                () = sleep_until(outcome.unwrap_or_else(|_| Instant::now() + timing.retry_period)) => {}
                () = changed.notified() => {}
                () = self.slots.drained.notified() => {}
                () = new_leader, if is_waiting => {}
            }
        }
    }

    fn selector(&self) -> Selector {
        let labels = self.own.lease.labels.iter();
        labels.map(|(name, value)| Expression::Equal(name.clone(), value.clone())).collect()
    }

    /// Reads all the Leases at one moment, acts on them, and says when to look again.
    async fn look(&self, cluster: &Cluster, leader: &str, memory: &mut Memory) -> Result<Instant> {
        let (me, term, asked) = (&*self.own.identity, self.own.lease.term(), Instant::now());
        let all = cluster.live().list_matching::<Lease>(self.selector()).await?.all()?;
        let mut all: HashMap<String, Lease> =
            all.into_iter().map(|it| (it.name_any(), it)).collect();
        let name = |slot| format!("{}-slot-{slot}", self.slots.name);
        let leases: [Option<Lease>; SLOTS] = std::array::from_fn(|slot| all.remove(&name(slot)));
        for (known, lease) in memory.holders.iter_mut().zip(&leases) {
            lease.iter().for_each(|lease| holder(lease).clone_into(known));
        }

        // As in the election, a Lease has expired when it has not changed for its duration.
        let named = memory.holders.iter().map(String::as_str).chain(all.values().map(holder));
        let (mut renewals, mut replicas) = (HashMap::new(), BTreeSet::from([me]));
        let mut next = asked + term / 3;
        for replica in BTreeSet::from_iter(named.filter(|it| !it.is_empty())) {
            let lease = all.get(&replica_lease(&self.slots.name, replica));
            let version = lease.and_then(ResourceExt::resource_version);
            let known = memory.renewals.remove(replica).filter(|known| known.0 == version);
            let since = known.map_or_else(Instant::now, |known| known.1);
            let seconds = lease.and_then(|it| it.spec.as_ref()?.lease_duration_seconds);
            let expiry =
                since + seconds.map_or(term, |it| Duration::from_secs(it.unsigned_abs().into()));
            if asked < expiry && lease.is_none_or(|it| holder(it) == replica) {
                replicas.insert(replica);
                next = next.min(expiry);
            }
            renewals.insert(replica.to_owned(), (version, since));
        }
        memory.renewals = renewals;
        let place = |who: &str| replicas.iter().position(|it| *it == who);
        let holders = memory.holders.each_ref().map(|who| place(who));
        let mask =
            |who| (0..SLOTS).filter(|it| holders[*it] == who).fold(0_u64, |m, it| m | 1 << it);
        let (mine, free) = (mask(place(me)), mask(None));
        let mut wanted = deal(replicas.len(), &holders, place(me).unwrap_or_default());

        let is_early = free == u64::MAX && asked < memory.gathered;
        if is_early {
            next = memory.gathered;
        }
        // A leader that is none of us, as during the upgrade to slots, runs every key.
        if is_early || place(leader).is_none() {
            wanted &= mine;
        }
        self.slots.hold(self.slots.held() & mine, &self.fence);
        let held = self.slots.held();
        let kept = held & !self.slots.drain(wanted, term);
        self.slots.hold(kept, &self.fence);

        let (api, goal) = (
            &Api::<Lease>::namespaced(cluster.client(), &self.own.namespace),
            kept | wanted & !held,
        );
        let is_due = |slot: &usize| {
            (goal ^ mine) >> slot & 1 == 1 || goal >> slot & 1 == 1 && leases[*slot].is_none()
        };
        let writes = Vec::from_iter((0..SLOTS).filter(is_due).map(|slot| {
            let lease = self.handed(leases[slot].clone(), name(slot), goal >> slot & 1 == 1);
            async move { (slot, write(api, &lease).await) }
        }));
        let (mut ours, mut outcome) = (goal, Ok(next));
        for (slot, written) in
            stream::iter(writes).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await
        {
            if !written.as_ref().is_ok_and(|is| *is) {
                ours &= !(1 << slot) | kept;
                outcome =
                    outcome.and(written.map(|_| Instant::now() + self.own.lease.retry_period));
            }
        }
        self.slots.hold(ours, &self.fence);
        {
            let mut seen = self.slots.seen.lock();
            (seen.replicas, seen.unowned) = (replicas.len(), (free & !ours).count_ones() as usize);
        }

        if place(me) == Some(0) {
            let needed = replicas.iter().copied().chain(memory.holders.iter().map(String::as_str));
            let needed = BTreeSet::from_iter(needed.map(|it| replica_lease(&self.slots.name, it)));
            for (_, lease) in all.iter().filter(|(name, _)| !needed.contains(*name)) {
                cluster.delete(lease).await?;
            }
        }
        outcome
    }

    /// A slot's Lease as we take it, or release it.
    fn handed(&self, stored: Option<Lease>, name: String, is_ours: bool) -> Lease {
        let mut lease = stored.unwrap_or_default();
        lease.metadata.name = Some(name);
        lease.labels_mut().extend(self.own.lease.labels.clone());
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = is_ours.then(|| self.own.identity.clone());
        spec.acquire_time = is_ours.then(|| MicroTime(jiff::Timestamp::now()));
        lease
    }
}

/// `false` if another replica wrote first.
async fn write(api: &Api<Lease>, lease: &Lease) -> Result<bool> {
    let (name, params) = (lease.name_any(), &Default::default());
    let written = match lease.metadata.resource_version {
        Some(_) => api.replace(&name, params, lease).await,
        None => api.create(params, lease).await,
    };
    match written {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
        written => written.map(|_| true).with_context(|| format!("cannot write Lease {name}")),
    }
}
