//! Two replicas of the allocator under random faults. `cargo xtask soak` runs it for longer.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use examples::Claim;
use fastrand::Rng;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{Cluster, Owned};
use kube_manager_testkit::{ControlPlane, Fault, FaultProxy, Process, Signal, eventually_within};
use tokio::time::sleep;

use crate::{claim, claims_namespace, run};

const TERM: Duration = Duration::from_secs(5);
const FAULTS: usize = 13;

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().with_context(|| name.to_owned()))
}

struct Soak {
    plane: ControlPlane,
    proxy: FaultProxy,
    admin: Cluster,
    namespace: String,
    kubeconfig: PathBuf,
    replicas: Vec<Process>,
    rng: Rng,
    /// Each Claim that should exist, with its purpose.
    wanted: BTreeMap<String, String>,
    /// The port that each Claim was first seen with.
    ports: BTreeMap<String, u16>,
    serial: usize,
}

#[tokio::test]
async fn random_faults_end_in_exactly_the_desired_objects() -> Result<()> {
    let (seed, rounds) = (setting("SOAK_SEED", 1)?, setting("SOAK_ROUNDS", 1)?);
    let plane = ControlPlane::start().await?;
    let ((namespace, admin), proxy) = (claims_namespace(&plane).await?, FaultProxy::start(&plane)?);
    let user = plane.user("allocator").allow_in(&namespace, "*", &["*"], &["*"]).await?;
    let mut soak = Soak {
        kubeconfig: proxy.kubeconfig(&user)?,
        rng: Rng::with_seed(seed),
        replicas: Vec::new(),
        wanted: BTreeMap::new(),
        ports: BTreeMap::new(),
        serial: 0,
        plane,
        proxy,
        admin,
        namespace,
    };

    // Every round has each fault once, in an order of its own.
    for round in 1..=rounds {
        let mut faults: Vec<usize> = (0..FAULTS).collect();
        soak.rng.shuffle(&mut faults);
        for fault in faults {
            soak.step(fault).await.with_context(|| format!("seed {seed}, round {round}"))?;
        }
        eprintln!(
            "round {round} of {rounds}: {} claims made, {} wanted",
            soak.serial,
            soak.wanted.len()
        );
    }

    soak.proxy.heal();
    let converged = eventually_within(30 * TERM, "the desired objects", async || {
        soak.revive()?;
        soak.check_safety().await?;
        soak.check_converged().await
    });
    converged.await.with_context(|| format!("seed {seed}"))?;
    soak.plane.audit().assert_settles(&user).await?;
    soak.check_converged().await
}

impl Soak {
    /// Starts what has exited, as a kubelet would.
    fn revive(&mut self) -> Result<()> {
        for replica in &self.replicas {
            ensure!(!replica.log().contains("panicked"), "a replica panicked:\n{}", replica.log());
        }
        self.replicas.retain(|replica| replica.exit_status().is_none());
        while self.replicas.len() < 2 {
            let term = format!("{}s", TERM.as_secs());
            let args = ["-namespace", &self.namespace, "-lease-duration", &term];
            self.replicas.push(run(env!("CARGO_BIN_EXE_allocator"), &self.kubeconfig, &args)?);
        }
        Ok(())
    }

    /// A fault hits only a working leader, so that none passes while nobody leads.
    async fn step(&mut self, fault: usize) -> Result<()> {
        let probe = self.create().await?;
        eventually_within(30 * TERM, "a leader to work", async || {
            self.revive()?;
            ensure!(self.admin.get::<Claim>(&probe).await?.is_some_and(|c| c.status.is_some()));
            Ok(())
        })
        .await?;

        let standing = self.lay(fault);
        for _ in 0..self.rng.usize(3..8) {
            self.churn().await?;
        }
        sleep(Duration::from_millis(self.rng.u64(..40))).await;
        if standing.is_none() {
            self.strike(fault).await?;
        }
        sleep(Duration::from_millis(self.rng.u64(300..900))).await;
        drop(standing);
        self.check_safety().await
    }

    /// The faults that stand while Claims change.
    fn lay(&mut self, fault: usize) -> Option<Fault> {
        let resource = ["claims", "configmaps"][self.rng.usize(..2)];
        let (some, times) = (self.proxy.when().resource(resource), self.rng.usize(1..4));
        Some(match fault {
            0 => self.proxy.when().hold_events(),
            1 => some.writes().times(times).drop_answer(),
            2 => some.times(times).answer(500),
            3 => some.times(times).throttle(Duration::from_secs(1)),
            4 => some.writes().delay(Duration::from_millis(150)),
            5 => some.writes().delay_answer(Duration::from_millis(150)),
            _ => return None,
        })
    }

    /// The faults that strike while the leader is busy.
    async fn strike(&mut self, fault: usize) -> Result<()> {
        let leads = |replica: &&Process| replica.log().contains("became leader");
        let leader = self.replicas.iter().find(leads).unwrap_or(&self.replicas[0]);
        match fault {
            6 => self.proxy.cut(),
            7 => self.proxy.black_hole(),
            8 => drop(self.proxy.when().expire_watches()),
            9 => self.plane.restart_apiserver().await?,
            // It may have just exited by itself.
            10 => drop(leader.signal(Signal::Kill)),
            11 => drop(leader.signal(Signal::Term)),
            _ => {
                let _ = leader.signal(Signal::Stop);
                sleep(TERM * 3 / 2).await;
                let _ = leader.signal(Signal::Cont);
            }
        }
        Ok(())
    }

    async fn create(&mut self) -> Result<String> {
        self.serial += 1;
        let new = self.admin.create(&claim(&format!("claim-{}", self.serial))).await?;
        self.wanted.insert(new.name_any(), new.spec.purpose.clone());
        Ok(new.name_any())
    }

    async fn churn(&mut self) -> Result<()> {
        let victim = self.rng.choice(self.wanted.keys()).cloned();
        match (self.rng.usize(..5), victim) {
            (0 | 1, Some(name)) if self.wanted.len() > 5 => {
                self.admin.delete(&claim(&name)).await?;
                self.wanted.remove(&name);
            }
            (2, Some(name)) => {
                let purpose = format!("purpose {}", self.rng.u32(..));
                self.admin
                    .edit(&claim(&name), |claim| claim.spec.purpose.clone_from(&purpose))
                    .await?;
                self.wanted.insert(name, purpose);
            }
            _ => drop(self.create().await?),
        }
        Ok(())
    }

    /// What must hold at every moment.
    async fn check_safety(&mut self) -> Result<()> {
        let mut taken = BTreeSet::new();
        for claim in self.admin.list::<Claim>().await?.all()? {
            let (name, Some(status)) = (claim.name_any(), &claim.status) else { continue };
            assert!(taken.insert(status.port), "port {} was given twice", status.port);
            assert_eq!(
                *self.ports.entry(name).or_insert(status.port),
                status.port,
                "a port changed"
            );
        }
        Ok(())
    }

    async fn check_converged(&self) -> Result<()> {
        let mut expected = Vec::new();
        let claims = self.admin.list::<Claim>().await?.all()?;
        let names: BTreeSet<String> = claims.iter().map(Claim::name_any).collect();
        ensure!(names.iter().eq(self.wanted.keys()), "the Claims are {names:?}");
        for claim in claims {
            let (name, port) = (claim.name_any(), claim.status.as_ref().context("no port")?.port);
            expected.push((claim.uid(), vec![port.to_string(), self.wanted[&name].clone()]));
        }
        let children = self.admin.list::<ConfigMap>().await?.all()?.into_iter().map(|child| {
            let owner = child.controller().map(|owner| owner.uid.clone());
            (owner, child.data.unwrap_or_default().into_values().collect::<Vec<_>>())
        });
        let mut found: Vec<_> = children.collect();
        expected.sort();
        found.sort();
        ensure!(found == expected, "the children are {found:?}, not {expected:?}");
        Ok(())
    }
}
