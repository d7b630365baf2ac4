use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    coordination::v1 as coordination,
    core::v1::{ConfigMap, Event},
};
use kube::{Api, api::PostParams};
use kube_manager::{ClusterConfig, ErrorKind, Lease, Manager, Task};
use kube_manager_testkit::{FaultProxy, Signal, eventually};
use tokio::{sync::oneshot, time::sleep};

use crate::world::{A_WHILE, Journal, Running, SECOND, World, assert_fails_with, map};

const LEASES: (&str, &[&str]) = ("coordination.k8s.io", &["leases"]);

async fn steal(world: &World, lease: &str) -> Result<()> {
    let lease =
        world.admin.get::<coordination::Lease>(lease).await?.ok_or(anyhow::anyhow!("none"))?;
    let take = |lease: &mut coordination::Lease| {
        lease.spec.get_or_insert_default().holder_identity = Some("thief".into());
    };
    Ok(world.admin.edit(&lease, take).await.map(drop)?)
}

#[tokio::test]
async fn a_lease_passes_to_and_from_client_go_and_never_has_two_leaders() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let ours = |name, cluster| {
        Manager::new(name).elect(world.lease(cluster, "shared")).add(journal.leader(name))
    };
    let cluster = world.cluster().await?;
    let first = Running::start(ours("first", &cluster))?;
    journal.sees("first leads").await?;

    let go = world.plane.user("go").allow_in(&world.namespace, LEASES.0, LEASES.1, &["*"]).await?;
    let (audit, place) =
        (world.plane.audit(), format!("--leader-elect-resource-namespace={}", world.namespace));
    let args = [
        "--leader-elect-resource-name=shared",
        &place,
        "--leader-elect-lease-duration=6s",
        "--leader-elect-renew-deadline=4s",
        "--leader-elect-retry-period=500ms",
    ];
    let rival = world.plane.controller_manager(&go, &args).await?;
    let go_did = async |verb: &str| -> Result<Vec<SystemTime>> {
        let requests = audit.requests(&go).await?.into_iter();
        Ok(requests
            .filter(|r| r.resource == "leases" && r.verb == verb)
            .map(|r| r.received)
            .collect())
    };
    eventually("client-go to watch us for more than a term", async || {
        let reads = go_did("get").await?;
        ensure!(reads.first().is_some_and(|first| first.elapsed().is_ok_and(|t| t > 8 * SECOND)));
        Ok(())
    })
    .await?;
    assert!(go_did("update").await?.is_empty(), "client-go took a Lease that we were renewing");

    first.stop().await?;
    let ended = SystemTime::now() - journal.times("first ended")[0].elapsed();
    eventually("client-go to lead", async || {
        ensure!(go_did("update").await?.len() > 1);
        Ok(())
    })
    .await?;
    assert!(go_did("update").await?[0] > ended);

    let second = Running::start(ours("second", &cluster))?;
    sleep(8 * SECOND).await;
    assert_eq!((journal.count("second leads"), rival.exit_status()), (0, None));

    // It never releases, and would go on leading for its renew deadline after its last renewal.
    rival.signal(Signal::Kill)?;
    journal.sees("second leads").await?;
    let led = SystemTime::now() - journal.times("second leads")[0].elapsed();
    let last_renewal = go_did("update").await?.into_iter().max().unwrap_or(led);
    assert!(led.duration_since(last_renewal)? > 5 * SECOND, "we did not wait out its term");
    let lease = world.admin.get::<coordination::Lease>("shared").await?;
    assert_eq!(lease.and_then(|lease| lease.spec?.lease_transitions), Some(2));
    second.stop().await
}

#[tokio::test]
async fn a_clean_stop_hands_over_at_once_to_a_standby_that_watches() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    // Neither expiry nor polling comes round within the test.
    let lease = || world.lease(&cluster, "lock").timing(900 * SECOND, 600 * SECOND, 300 * SECOND);
    let first = Running::start(Manager::new("a").elect(lease()).add(journal.leader("a")))?;
    journal.sees("a leads").await?;
    let second = Running::start(Manager::new("b").elect(lease()).add(journal.leader("b")))?;
    eventually("the standby's watch", async || {
        ensure!(proxy.open_watches().len() == 1);
        Ok(())
    })
    .await?;
    first.shows("leader_election_master_status", &[("name", "lock")], 1.0).await?;
    second.shows("leader_election_master_status", &[("name", "lock")], 0.0).await?;

    first.stop().await?;

    journal.sees("b leads").await?;
    assert_eq!(journal.entries(), ["a leads", "a ended", "b leads"]);
    second.stop().await?;
    assert_eq!(world.holder("lock").await?, "");
    let events = world.admin.list::<Event>().await?.all()?;
    let said = |what| {
        events.iter().filter(|e| e.message.as_ref().is_some_and(|m| m.ends_with(what))).count()
    };
    assert_eq!((said(" became leader"), said(" stopped leading")), (2, 2));
    let agent = &proxy.requests()[0].headers["user-agent"];
    assert!(agent.to_str()?.ends_with("/leader-election"), "{agent:?}");
    Ok(())
}

#[tokio::test]
async fn a_standby_that_may_not_watch_polls() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let verbs = ["get", "create", "update"];
    let user =
        world.plane.user("old").allow_in(&world.namespace, LEASES.0, LEASES.1, &verbs).await?;
    let (cluster, audit) = (world.connect(user.config()).await?, world.plane.audit());
    let lease = || world.lease(&cluster, "lock").timing(900 * SECOND, 600 * SECOND, SECOND / 4);
    let first = Running::start(Manager::new("a").elect(lease()).add(journal.leader("a")))?;
    journal.sees("a leads").await?;
    let second = Running::start(Manager::new("b").elect(lease()).add(journal.leader("b")))?;
    sleep(A_WHILE).await;

    first.stop().await?;

    journal.sees("b leads").await?;
    let requests = audit.requests(&user).await?;
    assert_eq!(requests.iter().filter(|request| request.verb == "watch").count(), 1);
    second.stop().await
}

#[tokio::test]
async fn the_lease_is_renewed_while_work_drains() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let cluster = world.cluster().await?;
    let (notes, writer) = (journal.clone(), cluster.clone());
    let slow = Task::leader("slow", async move |cx| {
        notes.note("a leads");
        cx.stopping().await;
        sleep(8 * SECOND).await;
        writer.create(&map("last-word")).await?;
        notes.note("a ended");
        Ok(())
    });
    let first = Running::start(Manager::new("a").elect(world.lease(&cluster, "lock")).add(slow))?;
    journal.sees("a leads").await?;
    let standby = Manager::new("b").elect(world.lease(&cluster, "lock")).add(journal.leader("b"));
    let second = Running::start(standby)?;

    first.stop().await?;

    journal.sees("b leads").await?;
    assert_eq!(journal.entries(), ["a leads", "a ended", "b leads"]);
    second.stop().await
}

#[tokio::test]
async fn losing_the_lease_during_a_slow_stop_ends_the_work_and_its_writes_before_a_rival_starts()
-> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let (notes, home, (send, escaped)) = (journal.clone(), cluster.clone(), oneshot::channel());
    let stubborn = Task::leader("stubborn", async move |cx| {
        let _ended = notes.note_on_drop("a ended".into());
        let _ = send.send((cx.bind(&home), home.client(), cx.leadership().clone()));
        std::future::pending().await
    });
    let manager = Manager::new("a").elect(world.lease(&cluster, "lock")).grace_period(600 * SECOND);
    let mut first = Running::start(manager.add(stubborn))?;
    let (bound, client, leadership) = escaped.await?;
    let standby =
        Manager::new("b").elect(world.lease(&world.admin, "lock")).add(journal.leader("b"));
    let second = Running::start(standby)?;
    bound.create(&map("while-leading")).await?;

    first.ask_to_stop();
    let _outage = proxy.when().resource("leases").answer(500);

    assert_fails_with(first.ended().await, "leader election lost: ");
    journal.sees("b leads").await?;
    assert_eq!(journal.entries(), ["a ended", "b leads"]);
    assert!(leadership.check().is_err());
    assert_eq!(
        bound.create(&map("late")).await.map_err(|e| e.kind()).err(),
        Some(ErrorKind::NotLeader)
    );
    let plain = Api::default_namespaced(client).create(&PostParams::default(), &map("late")).await;
    assert_fails_with(plain.map_err(Into::into), "does not lead");
    assert!(
        bound.get::<ConfigMap>("late").await?.is_none(),
        "reads still work, and nothing landed"
    );
    second.stop().await
}

#[tokio::test]
async fn a_stolen_lease_stops_the_manager_and_is_left_to_the_thief() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let manager =
        Manager::new("a").elect(world.lease(&world.admin, "lock")).add(journal.leader("a"));
    let mut running = Running::start(manager)?;
    journal.sees("a leads").await?;

    steal(&world, "lock").await?;

    assert_fails_with(running.ended().await, "leader election lost");
    assert_eq!((journal.count("a ended"), world.holder("lock").await?.as_str()), (1, "thief"));
    Ok(())
}

#[tokio::test]
async fn a_stop_releases_only_what_is_still_ours() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let lease =
        |name| world.lease(&world.admin, name).timing(900 * SECOND, 600 * SECOND, 300 * SECOND);
    let manager =
        Manager::new("a").elect(lease("stolen")).elect(lease("kept").release_on_stop(false));
    let running = Running::start(manager.elect(lease("freed")).add(journal.leader("a")))?;
    journal.sees("a leads").await?;
    steal(&world, "stolen").await?;

    running.stop().await?;

    assert_eq!(world.holder("stolen").await?, "thief");
    assert_ne!(world.holder("kept").await?, "");
    assert_eq!(world.holder("freed").await?, "");
    Ok(())
}

#[tokio::test]
async fn a_write_without_a_response_keeps_the_lease_from_being_released() -> Result<()> {
    let world = World::new().await?;
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let stuck = proxy.when().verb("create").resource("configmaps").delay(600 * SECOND);
    let writer = cluster.clone();
    let task =
        Task::leader("writer", async move |_| Ok(writer.create(&map("a")).await.map(drop)?));
    let manager = Manager::new("a").elect(world.lease(&cluster, "lock")).grace_period(SECOND / 4);
    let running = Running::start(manager.add(task))?;
    stuck.wait_for_hits(1).await?;

    running.stop().await?;

    assert_ne!(world.holder("lock").await?, "");
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reconcile_that_blocks_its_thread_keeps_the_lease_from_being_released() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    let (_unblock, blocked) = std::sync::mpsc::channel::<()>();
    let controller = kube_manager::Controller::<ConfigMap>::new(&world.cluster().await?)
        .with_state((journal.clone(), parking_lot::Mutex::new(blocked)));
    let task = controller.run(async |_, cx| {
        let (journal, blocked) = cx.state();
        journal.note("began");
        let _ = tokio::task::block_in_place(|| blocked.lock().recv());
        Ok(kube_manager::Action::await_change())
    });
    let manager =
        Manager::new("a").elect(world.lease(&world.admin, "lock")).grace_period(SECOND / 4);
    let running = Running::start(manager.add(task))?;
    journal.sees("began").await?;

    running.stop().await?;

    assert_ne!(world.holder("lock").await?, "");
    Ok(())
}

#[tokio::test]
async fn several_leases_are_taken_in_order_and_all_are_needed() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let lease = |name| world.lease(&world.admin, name);
    let blocker =
        Running::start(Manager::new("x").elect(lease("second")).add(journal.leader("x")))?;
    journal.sees("x leads").await?;
    let manager =
        Manager::new("a").elect(lease("first")).elect(lease("second")).elect(lease("third"));
    let mut running = Running::start(manager.add(journal.leader("a")))?;
    running.shows("leader_election_master_status", &[("name", "first")], 1.0).await?;
    sleep(A_WHILE).await;
    assert_fails_with(world.holder("third").await, "no Lease");
    assert_eq!(journal.count("a leads"), 0);

    blocker.stop().await?;
    journal.sees("a leads").await?;

    steal(&world, "first").await?;
    assert_fails_with(running.ended().await, "/first was taken by thief");
    Ok(())
}

#[tokio::test]
async fn two_leases_of_one_name_show_as_one_leadership() -> Result<()> {
    let (home, hub, journal) = (World::new().await?, World::new().await?, Journal::default());
    let manager = Manager::new("a").elect(home.lease(&home.admin, "lock"));
    let manager = manager.elect(hub.lease(&hub.admin, "lock"));
    let running = Running::start(manager.add(journal.leader("a")))?;
    journal.sees("a leads").await?;

    running.shows("leader_election_master_status", &[("name", "lock")], 1.0).await?;
    running.stop().await
}

#[tokio::test]
async fn a_candidate_that_cannot_stand_shows_it_and_heals() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let user = world.plane.user("candidate").await?;
    let lease = world.lease(&world.connect(user.config()).await?, "lock");
    let running = Running::start(Manager::new("a").elect(lease).add(journal.leader("a")))?;
    running.shows("kube_manager_election_failing", &[("name", "lock")], 1.0).await?;

    user.allow_in(&world.namespace, LEASES.0, LEASES.1, &["*"]).await?;

    journal.sees("a leads").await?;
    running.shows("kube_manager_election_failing", &[("name", "lock")], 0.0).await?;
    running.stop().await
}

#[tokio::test]
async fn neither_a_blocked_runtime_nor_a_spent_rate_limit_starves_the_renewal() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let cluster =
        world.connect(ClusterConfig::from(world.plane.config()).rate_limit(0.001, 1)).await?;
    let (notes, reader) = (journal.clone(), cluster.clone());
    let hog = Task::leader("hog", async move |cx| {
        reader.get::<ConfigMap>("spends-the-only-request").await?;
        // This test's runtime has one thread.
        std::thread::sleep(7 * SECOND);
        cx.leadership().check()?;
        notes.note("still leading");
        Ok(())
    });
    let running = Running::start(Manager::new("a").elect(world.lease(&cluster, "lock")).add(hog))?;
    journal.sees("still leading").await?;
    running.stop().await
}

#[tokio::test]
async fn a_leader_keeps_its_lease_when_its_connection_is_black_holed() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let lease = Lease::new(&cluster, "lock").in_namespace(&world.namespace);
    let running = Running::start(Manager::new("a").elect(lease).add(journal.leader("a")))?;
    journal.sees("a leads").await?;

    proxy.black_hole();
    let past_the_deadline = Instant::now() + Duration::from_secs(12);

    tokio::time::sleep_until(past_the_deadline.into()).await;
    assert_eq!(journal.entries(), ["a leads"]);
    running.stop().await
}

#[tokio::test]
async fn a_new_leader_reads_what_the_old_one_wrote_though_its_watch_lags() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let old = Running::start(
        Manager::new("a").elect(world.lease(&world.admin, "lock")).add(journal.leader("a")),
    )?;
    journal.sees("a leads").await?;
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let _lag = proxy.when().resource("configmaps").hold_events();
    let warm = cluster.watch::<ConfigMap>();
    assert!(warm.list().await?.is_empty());
    world.put("allocated", "1").await?;
    assert!(warm.list().await?.is_empty(), "the watch should be held back");
    let (notes, reader) = (journal.clone(), cluster.clone());
    let count = Task::leader("count", async move |_| {
        notes.note(format!("b sees {}", reader.list::<ConfigMap>().await?.len()));
        Ok(())
    });
    let new = Running::start(Manager::new("b").elect(world.lease(&cluster, "lock")).add(count))?;

    old.stop().await?;

    journal.sees("b sees 1").await?;
    new.stop().await
}

#[tokio::test]
async fn losing_the_lease_kills_a_program_and_its_children() -> Result<()> {
    let (world, folder) = (World::new().await?, tempfile::tempdir()?);
    let (beat, (send, escaped)) = (folder.path().join("beat"), oneshot::channel());
    let task = Task::leader("runner", async move |cx| {
        let _ = send.send(cx.leadership().clone());
        Ok(())
    });
    let _running =
        Running::start(Manager::new("a").elect(world.lease(&world.admin, "lock")).add(task))?;
    let leadership = escaped.await?;
    let mut command = std::process::Command::new("sh");
    let script = r#"(for _ in $(seq 600); do echo >> "$1"; sleep 0.1; done) & wait"#;
    command.args(["-c", script, "sh"]).arg(&beat);
    let program = tokio::spawn(async move { leadership.output(command).await });
    eventually("the grandchild to run", async || Ok(std::fs::metadata(&beat)?)).await?;

    steal(&world, "lock").await?;

    assert_fails_with(program.await?, "killed sh");
    sleep(SECOND / 2).await;
    let beats = std::fs::metadata(&beat)?.len();
    sleep(A_WHILE).await;
    assert_eq!(std::fs::metadata(&beat)?.len(), beats);
    Ok(())
}
