//! Leader election on Leases, compatible with client-go's.

mod candidate;
mod record;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, future};
use kube_manager_cluster::{
    Cluster,
    internal::Fence,
    names::{is_dns_label, is_dns_subdomain},
};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};
use tokio_util::sync::CancellationToken;

use self::candidate::Candidate;
pub(crate) use self::record::Observer;
use crate::{Shard, label::label_value};

/// On the Leases of the slots and of the replicas that share them.
const SLOTS_LABEL: &str = "kube-manager/slots";
const NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
/// How long a stopping manager spends on releasing, and again on its last events.
const RELEASE_LIMIT: Duration = Duration::from_millis(800);

/// A Lease that a [`Manager`](crate::Manager) must hold to lead.
///
/// It can be shared with Go managers. It needs `get`, `create` and `update` on
/// Leases; with `watch` too, a standby takes over the moment it is released.
///
/// ```no_run
/// # use kube_manager::{Cluster, Lease, Manager};
/// # fn example(home: &Cluster) {
/// let manager = Manager::new("widgets").elect(Lease::new(home, "widgets").or_in_namespace("default"));
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Lease {
    pub(crate) cluster: Cluster,
    name: String,
    pub(crate) namespace: Option<String>,
    outside_a_pod: Option<String>,
    duration: Duration,
    renew_deadline: Duration,
    pub(crate) retry_period: Duration,
    release: bool,
    /// Only the Lease of a replica among slots has any.
    pub(crate) labels: BTreeMap<String, String>,
}

impl Lease {
    /// The Lease of this name in the Pod's own namespace.
    pub fn new(cluster: &Cluster, name: impl Into<String>) -> Self {
        Self {
            cluster: cluster.clone(),
            name: name.into(),
            namespace: None,
            outside_a_pod: None,
            duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
            release: true,
            labels: BTreeMap::new(),
        }
    }

    /// The Lease's namespace, which must be given outside a Pod. Empty means the Pod's own.
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into()).filter(|namespace| !namespace.is_empty());
        self
    }

    /// The namespace to use when none is [given](Self::in_namespace) and this is no Pod.
    pub fn or_in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.outside_a_pod = Some(namespace.into());
        self
    }

    /// Others may take the Lease `duration` after its last renewal. The leader renews
    /// every `retry_period`, and gives up `renew_deadline` after the last renewal
    /// that succeeded was sent. The defaults are 15 s, 10 s and 2 s.
    pub fn timing(
        mut self,
        duration: Duration,
        renew_deadline: Duration,
        retry_period: Duration,
    ) -> Self {
        (self.duration, self.renew_deadline) = (duration, renew_deadline);
        self.retry_period = retry_period;
        self
    }

    /// Whether a clean stop frees the Lease at once. The default is that it does.
    pub fn release_on_stop(mut self, release: bool) -> Self {
        self.release = release;
        self
    }

    /// The Lease of one shard: its name gets `-` and the shard's name appended.
    pub fn shard(mut self, shard: &Shard) -> Self {
        self.name = format!("{}-{}", self.name, shard.name);
        self
    }

    pub(crate) fn term(&self) -> Duration {
        self.duration
    }

    /// Checks the settings, and finds the namespace.
    pub(crate) fn resolve(mut self, identity: &str) -> Result<Arc<Standing>> {
        let name = self.name.clone();
        let namespace = self.check().with_context(|| format!("Lease {name:?}"))?;
        // The record holds whole seconds.
        self.duration = Duration::from_secs(self.duration.as_secs());
        let (identity, state) = (identity.to_owned(), Mutex::default());
        Ok(Arc::new(Standing { lease: self, name, namespace, identity, state }))
    }

    fn check(&self) -> Result<String> {
        let Self { duration, renew_deadline, retry_period, .. } = *self;
        let whole = Duration::from_secs(duration.as_secs());
        ensure!(duration.as_secs() <= i32::MAX as u64, "its duration is too long");
        ensure!(!retry_period.is_zero(), "its retry period must be above zero");
        ensure!(
            whole > renew_deadline,
            "its duration in whole seconds ({whole:?}) must exceed its renew deadline ({renew_deadline:?})"
        );
        ensure!(
            renew_deadline > retry_period.saturating_add(retry_period / 5),
            "its renew deadline ({renew_deadline:?}) must exceed 1.2 times its retry period ({retry_period:?})"
        );
        let namespace = match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => std::fs::read_to_string(NAMESPACE_FILE)
                .or_else(|error| self.outside_a_pod.clone().ok_or(error))
                .context("its namespace must be given when not running in a Pod")?
                .trim()
                .to_owned(),
        };
        let name = &self.name;
        ensure!(is_dns_subdomain(name), "its name {name:?} is not a lower-case DNS name");
        ensure!(is_dns_label(&namespace), "its namespace {namespace:?} is not a DNS label");
        Ok(namespace)
    }
}

/// A Lease and where this manager stands with it.
pub(crate) struct Standing {
    pub(crate) lease: Lease,
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) identity: String,
    pub(crate) state: Mutex<State>,
}

impl Standing {
    /// The Lease by which this replica shows the others that it lives, and holds its slots.
    pub(crate) fn of_replica(&self) -> Result<Arc<Self>> {
        let labels = [(SLOTS_LABEL.into(), label_value(&self.name))].into();
        let name = replica_lease(&self.name, &self.identity);
        Lease { name, labels, ..self.lease.clone() }.resolve(&self.identity)
    }
}

pub(crate) fn replica_lease(election: &str, identity: &str) -> String {
    format!("{election}-replica-{}", identity.rsplit('_').next().unwrap_or_default())
}

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    /// Since when we hold it.
    pub(crate) leading: Option<Instant>,
    /// The holder when we last looked; empty for none.
    pub(crate) holder: String,
    /// Why the last attempt to read, take or renew it failed.
    pub(crate) failure: Option<String>,
    pub(crate) failures: u64,
    /// Renewals that had to read the Lease first.
    pub(crate) slow_renewals: u64,
}

pub(crate) fn new_identity() -> String {
    let host = hostname::get().unwrap_or_default();
    format!("{}_{}", host.to_string_lossy(), uuid::Uuid::new_v4())
}

/// A manager's election. It has a thread, a runtime and connections of its own,
/// so that neither busy reconcilers nor a spent rate limit can starve a renewal.
///
/// A lost Lease closes the fence. Dropping this ends the election without releasing.
pub(crate) struct Election {
    pub(crate) elected: CancellationToken,
    loss: Arc<Mutex<Option<String>>>,
    release: oneshot::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl Election {
    /// Takes the Leases in order, and keeps them. After `stop` it takes no more.
    pub(crate) fn start(
        leases: &[Arc<Standing>],
        fence: &Arc<Fence>,
        stop: &CancellationToken,
    ) -> Result<Self> {
        let ((release, release_asked), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let election =
            Self { elected: CancellationToken::new(), loss: Arc::default(), release, ended };
        if leases.is_empty() {
            election.elected.cancel();
            return Ok(election);
        }
        let thread = Thread {
            leases: leases.to_vec(),
            fence: fence.clone(),
            stop: stop.clone(),
            elected: election.elected.clone(),
            loss: election.loss.clone(),
        };
        let runtime = tokio::runtime::Builder::new_current_thread();
        let logging = tracing::dispatcher::get_default(Clone::clone);
        let run = move || {
            let (_end, _logging): (oneshot::Sender<()>, _) =
                (end, tracing::dispatcher::set_default(&logging));
            let _closer = CloseOnDrop(thread.fence.clone());
            let ran = { runtime }.enable_all().build().map_err(Into::into).and_then(|runtime| {
                let ran = runtime.block_on(thread.run(release_asked));
                runtime.shutdown_background();
                ran
            });
            if let Err(error) = ran {
                *thread.loss.lock() = Some(format!("{error:#}"));
            }
        };
        std::thread::Builder::new()
            .name("election".into())
            .spawn(run)
            .context("cannot start the election")?;
        Ok(election)
    }

    /// Why the fence closed.
    pub(crate) fn loss(&self) -> anyhow::Error {
        self.loss_later()()
    }

    pub(crate) fn loss_later(&self) -> impl Fn() -> anyhow::Error + use<> {
        let loss = self.loss.clone();
        move || {
            let cause =
                loss.lock().clone().unwrap_or_else(|| "a Lease was not renewed in time".into());
            anyhow::anyhow!("leader election lost: {cause}")
        }
    }

    /// Stops renewing, and frees the Leases that are still ours.
    pub(crate) async fn release(self) {
        let _ = self.release.send(());
        let _ = self.ended.await;
    }
}

/// Whatever ends an election, a panic included, must also end the writes.
pub(crate) struct CloseOnDrop(pub(crate) Arc<Fence>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

struct Thread {
    leases: Vec<Arc<Standing>>,
    fence: Arc<Fence>,
    stop: CancellationToken,
    elected: CancellationToken,
    loss: Arc<Mutex<Option<String>>>,
}

impl Thread {
    async fn run(&self, release_asked: oneshot::Receiver<()>) -> Result<()> {
        let leases = self.leases.iter().enumerate();
        let mut candidates = leases
            .map(|(position, standing)| {
                Candidate::new(standing.clone(), self.fence.clone(), position)
            })
            .collect::<Result<Vec<_>>>()?;

        // Each candidate's turn comes when the one before holds its Lease.
        let mut turns: Vec<_> = candidates.iter().map(|_| CancellationToken::new()).collect();
        turns[0].cancel();
        turns.push(self.elected.clone());
        let terms = candidates.iter_mut().zip(turns.windows(2)).map(|(candidate, turn)| {
            async {
                turn[0].cancelled().await;
                match self.stop.run_until_cancelled(candidate.acquire()).await {
                    Some(Ok(())) => turn[1].cancel(),
                    Some(Err(loss)) => return loss,
                    None => future::pending().await,
                }
                candidate.hold().await
            }
            .boxed_local()
        });
        let asked = tokio::select! {
            biased;
            asked = release_asked => asked,
            (loss, ..) = future::select_all(terms) => return Err(loss),
        };

        if asked.is_ok() {
            let releases = candidates.iter_mut().map(|candidate| candidate.release(RELEASE_LIMIT));
            future::join_all(releases).await;
        }
        Ok(())
    }
}
