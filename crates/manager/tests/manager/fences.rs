//! The fence covers writes from tasks that the manager did not start.

use anyhow::{Context as _, Result};
use k8s_openapi::api::{coordination::v1 as coordination, core::v1::ConfigMap};
use kube::{Api, api::PostParams};
use kube_manager::{Cluster, ErrorKind, Manager, Task};
use kube_manager_testkit::FaultProxy;
use tokio::sync::oneshot;

use crate::world::*;

/// What becomes of a write from a task without a scope, by a verb and by a plain client.
async fn spawned_write(cluster: &Cluster, name: &str) -> Result<Result<(), ErrorKind>> {
    let (cluster, name) = (cluster.clone(), name.to_owned());
    let api = Api::<ConfigMap>::default_namespaced(cluster.client());
    let writing = tokio::spawn(async move {
        let plain = api.create(&PostParams::default(), &map(&format!("{name}-plain"))).await;
        let written = cluster.create(&map(&name)).await;
        assert_eq!(plain.is_ok(), written.is_ok(), "{plain:?}, but {written:?}");
        assert!(api.get_opt(&name).await.is_ok(), "a read was fenced");
        written.map(drop).map_err(|error| error.kind())
    });
    Ok(writing.await?)
}

#[tokio::test]
async fn a_spawned_task_writes_only_while_its_replica_leads() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let home = world.connect(proxy.config(&world.plane.admin())).await?;
    // The manager is not told of this one.
    let (kept, (hand_over, handed)) = (world.cluster().await?, oneshot::channel());
    let spawner = Task::leader("spawner", async move |_| {
        hand_over.send(kept.clone()).ok().context("the test has ended")
    });
    let manager = Manager::new("first").elect(world.lease(&home, "lock"));
    let mut leader = Running::start(manager.add(journal.leader("first")).add(spawner))?;
    let kept = handed.await?;
    assert_eq!(spawned_write(&home, "led").await?, Ok(()));
    assert_eq!(spawned_write(&kept, "led-too").await?, Ok(()));

    let (other, (hand_over, handed)) = (world.cluster().await?, oneshot::channel());
    let everywhere = Task::every_replica("everywhere", {
        let other = other.clone();
        async move |cx| hand_over.send(cx.bind(&other)).ok().context("the test has ended")
    });
    let manager = Manager::new("second").elect(world.lease(&other, "lock"));
    let standby = Running::start(manager.add(journal.leader("second")).add(everywhere))?;
    assert_eq!(spawned_write(&handed.await?, "declared").await?, Ok(()));
    assert_eq!(spawned_write(&other, "standby").await?, Err(ErrorKind::NotLeader));

    let _cut_off = proxy.when().resource("leases").answer(500);
    assert_fails_with(leader.ended().await, "leader election lost");
    assert_eq!(spawned_write(&home, "deposed").await?, Err(ErrorKind::NotLeader));
    assert_eq!(spawned_write(&kept, "deposed-too").await?, Err(ErrorKind::NotLeader));
    journal.sees("second leads").await?;
    assert_eq!(spawned_write(&other, "elected").await?, Ok(()));

    standby.stop().await?;
    other.create(&map("after-the-run")).await?;
    assert_eq!(world.admin.list::<ConfigMap>().await?.len(), 9);
    Ok(())
}

#[tokio::test]
async fn a_write_that_races_the_first_election_waits_for_it() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let home = world.connect(proxy.config(&world.plane.admin())).await?;
    let slow = proxy.when().resource("leases").times(1).delay(SECOND);
    let manager = Manager::new("racing").elect(world.lease(&home, "lock"));
    let running = Running::start(manager.add(journal.leader("racing")))?;
    slow.wait_for_hits(1).await?;

    home.create(&map("early")).await?;

    assert!(world.admin.get::<coordination::Lease>("lock").await?.is_some());
    running.stop().await
}
