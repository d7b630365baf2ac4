//! Replicas that share a kind by slots.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::{
    coordination::v1::Lease,
    core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Diagnostics, ErrorKind, Manager};
use kube_manager_testkit::{FaultProxy, eventually, free_port, http_get, metric};
use tokio_util::sync::CancellationToken;

use crate::world::{A_WHILE, Journal, Running, SECOND, World, assert_fails_with, map, named};

const KEYS: usize = 100;

#[derive(Clone)]
struct Replica {
    name: &'static str,
    journal: Journal,
    /// An object whose value is `slow` is reconciled until this.
    gate: CancellationToken,
}

async fn reconcile(object: ConfigMap, cx: Context<Replica>) -> Result<Action> {
    let (Replica { name, journal, gate }, key) = (cx.state(), object.name_any());
    let child = cx.child(Secret::default()).await?;
    journal.note(format!("{name} runs {key}"));
    if child.changed() {
        journal.note(format!("{key} gets its child"));
    }
    if object.data.is_some_and(|it| it["value"] == "slow") {
        cx.release_worker();
        gate.cancelled().await;
        let written = cx
            .cluster()
            .create(&Secret { metadata: named(&format!("{key}-by-{name}")), ..Secret::default() })
            .await;
        let is_fenced = written.is_err_and(|it| it.kind() == ErrorKind::NotLeader);
        journal.note(format!("{name} ends {key}{}", if is_fenced { ", fenced" } else { "" }));
    }
    Ok(Action::await_change())
}

struct Fleet {
    world: World,
    journal: Journal,
    gate: CancellationToken,
}

impl Fleet {
    async fn new(value: &str) -> Result<Self> {
        let world = World::new().await?;
        try_join_all((0..KEYS).map(async |n| world.put(&format!("map-{n}"), value).await)).await?;
        Ok(Self { world, journal: Journal::default(), gate: CancellationToken::new() })
    }

    fn manager(&self, name: &'static str, cluster: &Cluster) -> Manager {
        let state = Replica { name, journal: self.journal.clone(), gate: self.gate.clone() };
        let maps = Controller::<ConfigMap>::new(cluster).children::<Secret>(cluster).workers(4);
        // These tests' bursts of writes can hold up a renewal for seconds.
        let lease = self.world.lease(cluster, "lock").timing(24 * SECOND, 20 * SECOND, SECOND / 2);
        Manager::new("shared").elect(lease).add(maps.with_state(state).run(reconcile))
    }

    async fn start(&self, name: &'static str) -> Result<Running> {
        Running::start(self.manager(name, &self.world.cluster().await?).slots::<ConfigMap>())
    }

    /// The keys that each replica has run since the journal had `from` entries.
    fn runs(&self, from: usize) -> BTreeMap<String, BTreeSet<String>> {
        let mut runs = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, key) in
            self.journal.entries()[from..].iter().filter_map(|it| it.split_once(" runs "))
        {
            runs.entry(name.to_owned()).or_default().insert(key.to_owned());
        }
        runs
    }

    /// The replicas that have run each key, in order.
    fn histories(&self) -> BTreeMap<String, String> {
        let mut histories = BTreeMap::<_, String>::new();
        for (name, key) in self.journal.entries().iter().filter_map(|it| it.split_once(" runs ")) {
            histories.entry(key.to_owned()).or_default().push_str(name);
        }
        histories
    }

    /// Waits until the replicas hold so many slots, in some order, cache just the keys that they
    /// ran last, and rest. Gives how many slots they have taken so far.
    async fn holds(&self, replicas: &[(char, &Running)], slots: &[f64]) -> Result<f64> {
        eventually("the slots to even out", async || {
            let (mut held, mut cached, mut taken) = (Vec::new(), 0, 0.0);
            for (name, replica) in replicas {
                let text = replica.scrape().await?;
                held.push(metric(&text, "kube_manager_slots_held", &[])?);
                taken += metric(&text, "kube_manager_slots_taken_total", &[])?;
                let busy = metric(&text, "controller_runtime_active_workers", &[])?;
                ensure!(busy == 0.0, "{name} is at work");
                let ran = self.histories().values().filter(|it| it.ends_with(*name)).count();
                for kind in ["ConfigMap", "Secret"] {
                    let objects = metric(&text, "kube_manager_watch_objects", &[("kind", kind)])?;
                    ensure!(objects == ran as f64, "{name} ran {ran} and caches {objects} {kind}s");
                }
                cached += ran;
            }
            held.sort_by(f64::total_cmp);
            ensure!(held == slots && cached == KEYS, "{held:?} cache {cached}");
            Ok(taken)
        })
        .await
    }

    async fn ran(&self, from: usize, count: usize) -> Result<BTreeMap<String, BTreeSet<String>>> {
        eventually("the keys to run", async || {
            let runs = self.runs(from);
            ensure!(runs.values().map(BTreeSet::len).sum::<usize>() == count, "{runs:?}");
            Ok(runs)
        })
        .await
    }
}

#[tokio::test]
async fn replicas_even_out_and_only_the_keys_that_must_move_run_again() -> Result<()> {
    let fleet = Fleet::new("").await?;
    let (a, b) = (fleet.start("a").await?, fleet.start("b").await?);
    let taken = fleet.holds(&[('a', &a), ('b', &b)], &[32.0, 32.0]).await?;
    tokio::time::sleep(A_WHILE).await;
    fleet.holds(&[('a', &a), ('b', &b)], &[32.0, 32.0]).await?;
    let before = fleet.histories();

    let c = fleet.start("c").await?;
    let all = [('a', &a), ('b', &b), ('c', &c)];
    assert_eq!(fleet.holds(&all, &[21.0, 21.0, 22.0]).await?, taken + 21.0);
    c.shows("kube_manager_slots_replicas", &[("name", "lock")], 3.0).await?;

    a.stop().await?;
    fleet.holds(&[('b', &b), ('c', &c)], &[32.0, 32.0]).await?;
    c.shows("kube_manager_slots_taken_total", &[], 32.0).await?;
    tokio::time::sleep(A_WHILE).await;
    for (key, history) in fleet.histories() {
        // A new holder may run a key for its object and again for its child.
        let (then, since) = history.split_at(before[&key].len());
        let stayed_or_moved = match then.ends_with('a') {
            true => !since.is_empty() && !since.contains('a') && !since.contains("cb"),
            false => since.chars().all(|it| it == 'c'),
        };
        assert!(stayed_or_moved, "{key} ran on {then}, and then on {since}");
    }
    // Each new holder saw the child that its predecessor made.
    let made = fleet.journal.entries().into_iter().filter(|it| it.ends_with("gets its child"));
    assert_eq!(made.count(), KEYS);
    eventually("the Lease of the replica that left to go", async || {
        let leases = fleet.world.admin.list::<Lease>().await?.all()?;
        ensure!(leases.iter().filter(|it| it.name_any().contains("-replica-")).count() == 2);
        Ok(())
    })
    .await?;
    b.stop().await?;
    c.stop().await
}

#[tokio::test]
async fn a_slot_moves_only_when_its_reconciles_have_ended() -> Result<()> {
    let fleet = Fleet::new("slow").await?;
    let a = fleet.start("a").await?;
    fleet.ran(0, KEYS).await?;
    let b = fleet.start("b").await?;
    b.shows("kube_manager_slots_replicas", &[], 2.0).await?;
    tokio::time::sleep(2 * A_WHILE).await;
    assert_eq!(fleet.runs(0).get("b"), None);

    fleet.gate.cancel();

    b.shows("kube_manager_slots_held", &[], 32.0).await?;
    let key = eventually("a key to move", async || {
        Ok(fleet.runs(0).remove("b").ok_or(std::fmt::Error)?.pop_first().unwrap())
    })
    .await?;
    assert!(
        fleet.journal.times(&format!("a ends {key}"))[0]
            < fleet.journal.times(&format!("b runs {key}"))[0]
    );
    a.stop().await?;
    b.stop().await
}

#[tokio::test]
async fn a_replica_that_is_cut_off_starts_no_write_for_the_slots_that_another_took() -> Result<()> {
    let fleet = Fleet::new("slow").await?;
    let (proxy, admin) = (FaultProxy::start(&fleet.world.plane)?, fleet.world.plane.admin());
    let b = fleet.start("b").await?;
    b.shows("leader_election_master_status", &[], 1.0).await?;
    let cluster = fleet.world.connect(proxy.config(&admin)).await?;
    fleet.gate.cancel();
    let gate = CancellationToken::new();
    let held_up =
        Fleet { gate: gate.clone(), journal: fleet.journal.clone(), world: fleet.world.clone() };
    let mut a = Running::start(held_up.manager("a", &cluster).slots::<ConfigMap>())?;
    a.shows("kube_manager_slots_held", &[], 32.0).await?;
    let key = eventually("a key of a's", async || {
        Ok(fleet.runs(0).remove("a").ok_or(std::fmt::Error)?.pop_first().unwrap())
    })
    .await?;

    let _refused = proxy.when().resource("leases").answer(500);
    b.shows("kube_manager_slots_held", &[], 64.0).await?;
    gate.cancel();

    fleet.journal.sees(&format!("a ends {key}, fenced")).await?;
    assert_fails_with(a.ended().await, "was not renewed");
    b.stop().await
}

#[tokio::test]
async fn slots_wait_for_a_leader_without_them_and_an_unsharded_controller_sees_all() -> Result<()> {
    let (fleet, whole) = (Fleet::new("").await?, Journal::default());
    let old = Running::start(fleet.manager("old", &fleet.world.cluster().await?))?;
    fleet.ran(0, KEYS).await?;
    let mut replicas = Vec::new();
    for name in ["a", "b"] {
        let cluster = fleet.world.cluster().await?;
        let allocator =
            whole.follow(Controller::<ConfigMap>::new(&cluster).named("allocator").unsharded());
        replicas.push(Running::start(
            fleet.manager(name, &cluster).add(allocator).slots::<ConfigMap>(),
        )?);
    }
    replicas[0].shows("kube_manager_slots_replicas", &[], 2.0).await?;
    tokio::time::sleep(A_WHILE).await;
    replicas[0].shows("kube_manager_slots_unowned", &[], 64.0).await?;
    assert_eq!(fleet.runs(0).len(), 1);

    let from = fleet.journal.entries().len();
    old.stop().await?;

    assert_eq!(fleet.ran(from, KEYS).await?.len(), 2);
    fleet.world.admin.create(&map("last")).await?;
    whole.sees("last").await?;
    eventually("every key to run once", async || {
        ensure!(whole.entries().len() == KEYS + 1);
        Ok(())
    })
    .await?;
    try_join_all(replicas.into_iter().map(Running::stop)).await.map(drop)
}

#[tokio::test]
async fn slots_for_a_kind_without_a_controller_are_refused() -> Result<()> {
    let world = World::new().await?;
    let manager = Manager::new("shared").elect(world.lease(&world.admin, "lock")).slots::<Secret>();
    assert_fails_with(manager.run_until(async {}).await, "no controller of that kind");
    Ok(())
}

#[tokio::test]
async fn the_status_page_shows_the_slots() -> Result<()> {
    let (fleet, address) = (Fleet::new("").await?, format!("127.0.0.1:{}", free_port()?));
    let manager = fleet.manager("a", &fleet.world.cluster().await?).slots::<ConfigMap>();
    let a = Running::start(manager.diagnostics(Diagnostics::new(&address).controllers()))?;
    a.shows("kube_manager_slots_held", &[], 64.0).await?;
    a.shows("kube_manager_slots_unowned", &[], 0.0).await?;

    let page = http_get(&format!("http://{address}/debug/controllers?format=html")).await?;
    assert!(page.body().contains("This replica, one of 1, holds 64 of 64."), "{}", page.body());
    a.stop().await
}
