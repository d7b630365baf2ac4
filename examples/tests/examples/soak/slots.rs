//! Four replicas that share slots, under kills, freezes and scaling.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use examples::Claim;
use fastrand::Rng;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::ConfigMap};
use kube::ResourceExt;
use kube_manager::Cluster;
use kube_manager_testkit::{ControlPlane, Process, Signal, eventually_within};
use tokio::time::sleep;

use super::{PATIENCE, TERM, setting};
use crate::{claim, claims_namespace, run};

const CLAIMS: usize = 60;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    /// For less than the time after which it gives up its Lease.
    Pause,
    Freeze,
    ScaleDown,
    ScaleUp,
}

struct Soak {
    plane: ControlPlane,
    namespace: String,
    admin: Cluster,
    /// Also those that have ended, for their logs.
    replicas: Vec<Process>,
}

#[tokio::test]
async fn no_key_runs_on_two_replicas_at_once_and_none_is_lost() -> Result<()> {
    let (seed, rounds) = (setting("SOAK_SEED", 1)?, setting("SOAK_ROUNDS", 1)?);
    let (plane, mut rng) = (ControlPlane::shared().await?, Rng::with_seed(seed));
    let (namespace, admin) = claims_namespace(&plane).await?;
    let mut soak = Soak { plane, namespace, admin: admin.clone(), replicas: Vec::new() };
    for n in 0..CLAIMS {
        admin.create(&claim(&format!("claim-{n}"))).await?;
    }
    soak.scale_to(4).await?;

    for round in 1..=rounds {
        let mut faults =
            [Fault::Kill, Fault::Pause, Fault::Freeze, Fault::ScaleDown, Fault::ScaleUp];
        rng.shuffle(&mut faults);
        for fault in faults {
            let what = format!("seed {seed}, round {round} of {rounds}, {fault:?}");
            tokio::select! {
                failed = keep_changing(&admin, rng.fork()) => failed?,
                survived = soak.inject(fault, rng.usize(..4)) => survived.context(what.clone())?,
            }
            // The last changes were made amid the fault, and nothing else triggers their keys.
            soak.scale_to(4).await.context(what.clone())?;
            eprintln!("{what}: {} reconciles so far", soak.check_records().context(what.clone())?);
        }
    }
    Ok(())
}

async fn keep_changing(admin: &Cluster, mut rng: Rng) -> Result<()> {
    loop {
        let (name, purpose) = (format!("claim-{}", rng.usize(..CLAIMS)), rng.u64(..).to_string());
        admin.edit(&claim(&name), |it| it.spec.purpose.clone_from(&purpose)).await?;
        sleep(Duration::from_millis(40)).await;
    }
}

impl Soak {
    fn running(&self) -> Vec<&Process> {
        self.replicas.iter().filter(|it| it.exit_status().is_none()).collect()
    }

    async fn inject(&mut self, fault: Fault, victim: usize) -> Result<()> {
        sleep(Duration::from_millis(500)).await;
        let victim = self.running().into_iter().cycle().nth(victim).context("none runs")?;
        match fault {
            Fault::Kill => victim.signal(Signal::Kill)?,
            Fault::Pause | Fault::Freeze => {
                victim.signal(Signal::Stop)?;
                sleep(if matches!(fault, Fault::Pause) { TERM / 4 } else { TERM * 2 }).await;
                victim.signal(Signal::Cont)?;
            }
            Fault::ScaleDown => {
                self.running()[..2].iter().try_for_each(|it| it.signal(Signal::Term))?
            }
            Fault::ScaleUp => self.start(6)?,
        }
        sleep(TERM / 2).await;
        Ok(())
    }

    fn start(&mut self, count: usize) -> Result<()> {
        while self.running().len() < count {
            let args = ["--namespace", &self.namespace, "--lease-duration", &format!("{TERM:?}")];
            self.replicas.push(run(env!("CARGO_BIN_EXE_slots"), self.plane.kubeconfig(), &args)?);
        }
        Ok(())
    }

    /// Waits until so many replicas hold equal shares, and every Claim's child is current.
    async fn scale_to(&mut self, count: usize) -> Result<()> {
        for surplus in self.running().into_iter().skip(count) {
            surplus.signal(Signal::Term)?;
            surplus.wait_exit().await?;
        }
        eventually_within(PATIENCE, "even shares and current children", async || {
            self.start(count)?;
            let mut shares = BTreeMap::<_, usize>::new();
            for lease in self.admin.list::<Lease>().await?.all()? {
                if lease.name_any().contains("-slot-") {
                    *shares.entry(lease.spec.and_then(|it| it.holder_identity)).or_default() += 1;
                }
            }
            ensure!(
                shares.values().eq(&vec![64 / count; count]) && !shares.contains_key(&None),
                "{shares:?}"
            );
            let maps = self.admin.list::<ConfigMap>().await?.all()?;
            let has = BTreeMap::from_iter(maps.into_iter().map(|it| (it.name_any(), it.data)));
            for claim in self.admin.list::<Claim>().await?.all()? {
                let name = claim.name_any();
                let wanted = Some([("purpose".into(), claim.spec.purpose)].into());
                ensure!(has.get(&name) == Some(&wanted), "the child of {name} is behind");
            }
            Ok(())
        })
        .await
    }

    /// Reads what the reconcilers logged, and counts it.
    fn check_records(&self) -> Result<usize> {
        let mut runs = Vec::new();
        for (replica, log) in self.replicas.iter().map(Process::log).enumerate() {
            ensure!(!log.contains("panicked"), "a replica panicked:\n{log}");
            for record in log.split("worked on ").skip(1) {
                // A kill may have cut the last one short.
                if let [name, from, until, end, ..] = record.splitn(4, ' ').collect::<Vec<_>>()[..]
                    && end.starts_with('.')
                {
                    runs.push((
                        name.to_owned(),
                        from.parse::<u64>()?,
                        until.parse::<u64>()?,
                        replica,
                    ));
                }
            }
        }
        runs.sort();
        for [earlier, later] in runs.array_windows() {
            ensure!(earlier.0 != later.0 || earlier.2 <= later.1, "{earlier:?} overlaps {later:?}");
        }
        ensure!(runs.len() >= CLAIMS, "there are only {} records", runs.len());
        Ok(runs.len())
    }
}
