//! Two replicas of the allocator under random faults. `cargo xtask soak` runs it for longer.

mod claims;
mod faults;
mod plugin;
mod slots;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use kube_manager_testkit::{ControlPlane, FaultProxy, Process, Signal, User, eventually_within};

use self::{claims::Claims, faults::FAULTS, plugin::Plugin};
use crate::run;

const TERM: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(150);
/// For one fault and the recovery from it: enough for both replicas to list both kinds four times.
const MAX_LISTS: usize = 16;

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().with_context(|| name.to_owned()))
}

fn leads(replica: &Process) -> bool {
    replica.log().contains("became leader")
}

struct Soak {
    plane: ControlPlane,
    proxy: FaultProxy,
    user: User,
    plugin: Plugin,
    namespace: String,
    replicas: Vec<Process>,
    /// The duration of the Lease for replicas that start from now on.
    term: Duration,
    starts: usize,
    rng: Rng,
    claims: Claims,
    crd_versions: usize,
}

#[tokio::test]
async fn random_faults_end_in_exactly_the_desired_objects() -> Result<()> {
    let (seed, rounds) = (setting("SOAK_SEED", 1)?, setting("SOAK_ROUNDS", 1)?);
    let plane = ControlPlane::start().await?;
    let (namespace, proxy) = (plane.namespace("claims").await?, FaultProxy::start(&plane)?);
    let user = plane.user("allocator").allow_in(&namespace, "*", &["*"], &["*"]).await?;
    let mut soak = Soak {
        plugin: Plugin::new(&proxy, &user)?,
        claims: Claims::new(&plane, &namespace),
        rng: Rng::with_seed(seed),
        replicas: Vec::new(),
        term: TERM,
        starts: 0,
        crd_versions: 1,
        plane,
        proxy,
        user,
        namespace,
    };
    soak.outgrow_the_first_crd().await.context("the first CRD upgrade")?;

    // Every round has each fault once, in an order of its own.
    for round in 1..=rounds {
        let mut faults = FAULTS;
        soak.rng.shuffle(&mut faults);
        for fault in faults {
            let what = format!("seed {seed}, round {round} of {rounds}, {fault:?}");
            let (began, starts) = (Instant::now(), soak.starts);
            let survived = async {
                soak.inject(fault).await?;
                soak.claims.check_safety().await?;
                soak.until_a_leader_works().await
            };
            survived.await.context(what.clone())?;
            let (lists, restarts) = (soak.lists_since(began), soak.starts - starts);
            eprintln!("{what}: {lists} lists, {restarts} restarts, {:.0?}", began.elapsed());
            ensure!(lists <= MAX_LISTS, "{what}: {lists} lists");
        }
    }

    soak.until_converged().await.with_context(|| format!("seed {seed}"))?;
    let settled = Instant::now();
    soak.plane.audit().assert_settles(&soak.user).await?;
    ensure!(soak.lists_since(settled) <= 4, "the lists go on");
    soak.claims.check_converged().await
}

impl Soak {
    /// Starts what has exited, as a kubelet would.
    fn revive(&mut self) -> Result<()> {
        for replica in &self.replicas {
            assert!(!replica.log().contains("panicked"), "a replica panicked:\n{}", replica.log());
        }
        self.replicas.retain(|replica| replica.exit_status().is_none());
        while self.replicas.len() < 2 {
            let term = format!("{}s", self.term.as_secs());
            let args = ["-namespace", &self.namespace, "-lease-duration", &term];
            let program = env!("CARGO_BIN_EXE_allocator");
            self.replicas.push(run(program, &self.plugin.kubeconfig(), &args)?);
            self.starts += 1;
        }
        Ok(())
    }

    async fn replace_replicas(&mut self, term: Duration) -> Result<()> {
        // The leader goes last, so that the Lease that it releases stays free.
        self.replicas.sort_by_key(leads);
        for replica in &self.replicas {
            let _ = replica.signal(Signal::Term);
            replica.wait_exit().await?;
        }
        self.term = term;
        self.until_a_leader_works().await
    }

    fn leader(&self) -> &Process {
        self.replicas.iter().find(|it| leads(it)).unwrap_or(&self.replicas[0])
    }

    /// A fault hits only a working leader, so that none passes while nobody leads.
    async fn until_a_leader_works(&mut self) -> Result<()> {
        let probe = self.claims.create().await?;
        eventually_within(PATIENCE, "a leader to work", async || {
            self.revive()?;
            ensure!(self.claims.has_port(&probe).await?, "{probe} has no port");
            Ok(())
        })
        .await
    }

    async fn until_converged(&mut self) -> Result<()> {
        eventually_within(PATIENCE, "the desired objects", async || {
            self.revive()?;
            self.claims.check_safety().await?;
            self.claims.check_converged().await
        })
        .await
    }

    /// Full lists of the two kinds: neither a later page, nor a look at one object or at none.
    fn lists_since(&self, time: Instant) -> usize {
        let lists = self.proxy.requests().into_iter().filter(|it| {
            it.received >= time
                && it.verb == "list"
                && ["claims", "configmaps"].contains(&it.resource.as_str())
                && it.name.is_empty()
                && it.parameter("continue").is_none()
                && it.parameter("limit").is_none_or(|limit| limit != "1")
        });
        lists.count()
    }
}
