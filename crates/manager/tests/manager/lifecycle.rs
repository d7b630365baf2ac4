use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Event as CoreEvent};
use kube::{ResourceExt, api::DynamicObject};
use kube_manager::{Action, Context, Controller, Event, Lease, Manager, Metrics, Task};
use kube_manager_testkit::{FaultProxy, eventually, free_port, http_get, metric};
use tokio::time::sleep;

use crate::world::{A_WHILE, Journal, Running, SECOND, World, assert_fails_with};

#[tokio::test]
async fn a_stop_takes_no_new_keys_and_lets_the_running_one_finish_with_its_events() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    world.put("b", "").await?;
    let controller =
        Controller::<ConfigMap>::new(&world.cluster().await?).with_state(journal.clone());
    let task = controller.event_source("tester").run(async |map, cx: Context<Journal>| {
        cx.state().note("began");
        cx.stopping().await;
        sleep(SECOND / 2).await;
        cx.cluster()
            .edit(&map, |map| _ = map.labels_mut().insert("done".into(), "".into()))
            .await?;
        cx.cluster().record(&map, Event::normal("Finished", "just in time"));
        Ok(Action::await_change())
    });
    let running =
        Running::start(Manager::new("m").elect(world.lease(&world.admin, "lock")).add(task))?;
    journal.sees("began").await?;

    running.stop().await?;

    let maps = world.admin.list::<ConfigMap>().await?.all()?;
    assert_eq!(maps.iter().filter(|map| map.labels().contains_key("done")).count(), 1);
    assert_eq!(journal.count("began"), 1);
    let events = world.admin.list::<CoreEvent>().await?.all()?;
    let ours = events.into_iter().find(|event| event.reason.as_deref() == Some("Finished"));
    assert_eq!(ours.and_then(|event| event.source?.component).as_deref(), Some("tester"));
    Ok(())
}

#[tokio::test]
async fn work_that_outlasts_the_grace_period_is_dropped_and_the_stop_is_still_clean() -> Result<()>
{
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    let controller =
        Controller::<ConfigMap>::new(&world.cluster().await?).with_state(journal.clone());
    let task = controller.run(async |_, cx: Context<Journal>| {
        let _dropped = cx.state().note_on_drop("dropped".into());
        cx.state().note("began");
        std::future::pending().await
    });
    let manager =
        Manager::new("m").elect(world.lease(&world.admin, "lock")).grace_period(SECOND / 4);
    let running = Running::start(manager.add(task))?;
    journal.sees("began").await?;

    running.stop().await?;

    assert_eq!(journal.entries(), ["began", "dropped"]);
    assert_eq!(world.holder("lock").await?, "");
    Ok(())
}

#[tokio::test]
async fn a_standby_runs_only_what_is_for_every_replica_and_watches_nothing_else() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let leader =
        Manager::new("a").elect(world.lease(&world.admin, "lock")).add(journal.leader("a"));
    let leader = Running::start(leader)?;
    journal.sees("a leads").await?;
    world.put("map", "").await?;
    let cluster = world.cluster().await?;
    let standby = Manager::new("b")
        .elect(world.lease(&cluster, "lock"))
        .add(journal.follow(Controller::<ConfigMap>::new(&cluster).on_every_replica()))
        .add(journal.follow(Controller::<CoreEvent>::new(&cluster)))
        .add(journal.leader("b"));
    let standby = Running::start(standby)?;
    journal.sees("map").await?;
    sleep(A_WHILE).await;
    assert_eq!(journal.entries(), ["a leads", "map"]);
    assert!(!standby.scrape().await?.contains(r#"kind="Event""#));

    leader.stop().await?;
    journal.sees("b leads").await?;
    standby.stop().await
}

#[tokio::test]
async fn a_task_that_fails_or_panics_stops_every_manager_by_name() -> Result<()> {
    for (name, message) in [
        ("failing", "a stopped: failing failed: broken"),
        ("panicking", "panicking failed: panicked: oh"),
    ] {
        let journal = Journal::default();
        let finished = Task::leader("finished", async |_| Ok(()));
        let other = Manager::new("b").add(finished).add(journal.leader("b"));
        let seen = journal.clone();
        let late = Task::leader(name, async move |_| {
            while seen.count("b leads") == 0 {
                sleep(SECOND / 100).await;
            }
            match name {
                "failing" => bail!("broken"),
                _ => std::panic::resume_unwind(Box::new("oh")),
            }
        });
        assert_fails_with(Manager::run_all([Manager::new("a").add(late), other]).await, message);
        assert_eq!(journal.entries(), ["b leads", "b ended"]);
    }
    Ok(())
}

#[tokio::test]
async fn bad_wiring_is_named_before_any_request() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let maps = || Controller::<ConfigMap>::new(&cluster);
    let good =
        || Manager::new("m").elect(world.lease(&cluster, "lock")).add(journal.follow(maps()));
    let (taken, metrics) = (std::net::TcpListener::bind("127.0.0.1:0")?, Metrics::default());
    metrics.counter("no-total", "Help.", []);

    for (manager, message) in [
        (good().add(journal.follow(maps())), "two controllers are named configmap"),
        (
            good().add(journal.follow(maps().named("x").workers(0))),
            "controller x: it has no workers",
        ),
        (
            good().add(journal.follow(Controller::<DynamicObject>::new(&cluster))),
            "use Cluster::of_kind",
        ),
        (good().elect(world.lease(&cluster, "Upper")), r#"its name "Upper" is not"#),
        (
            good().elect(world.lease(&cluster, "x").timing(SECOND, SECOND, SECOND)),
            "must exceed its renew deadline",
        ),
        (good().elect(Lease::new(&cluster, "x").in_namespace("a/b")), r#"its namespace "a/b""#),
        (good().health("8081"), r#"cannot serve probes on "8081""#),
        (good().metrics(taken.local_addr()?), "cannot serve metrics"),
        (good().registry(&metrics), r#"metric "no-total""#),
        (
            good().readiness_check("x", || Ok(())).readiness_check("x", || Ok(())),
            "checks are named x",
        ),
    ] {
        assert_fails_with(Manager::run_all([good(), manager]).await, message);
    }
    sleep(SECOND / 4).await;
    assert_eq!(proxy.requests().len(), 0);
    Ok(())
}

#[tokio::test]
async fn probes_respond_while_the_cluster_is_unreachable_and_follow_their_checks() -> Result<()> {
    let (world, port, ready) =
        (World::new().await?, free_port()?, Arc::new(AtomicBool::new(false)));
    let proxy = FaultProxy::start(&world.plane)?;
    proxy.refuse();
    let (cluster, flag) = (world.connect(proxy.config(&world.plane.admin())).await?, ready.clone());
    let manager = Manager::new("m")
        .elect(world.lease(&cluster, "lock"))
        .health(format!("127.0.0.1:{port}"))
        .readiness_check("warm", move || {
            ensure!(flag.load(Ordering::SeqCst), "cold");
            Ok(())
        });
    let running = Running::start(manager)?;
    let get = async |path| http_get(&format!("http://127.0.0.1:{port}{path}")).await;

    let live = eventually("the listener", async || get("/healthz").await).await?;
    assert_eq!((live.status().as_u16(), live.body().as_str()), (200, "ok"));
    assert_eq!(live.headers()["content-type"], "text/plain; charset=utf-8");
    assert_eq!(live.headers()["x-content-type-options"], "nosniff");
    assert_eq!(get("/readyz").await?.status(), 500);
    assert_eq!(get("/metrics").await?.status(), 404);
    ready.store(true, Ordering::SeqCst);
    assert_eq!(get("/readyz").await?.status(), 200);
    running.shows("kube_manager_election_failing", &[("name", "lock")], 1.0).await?;

    running.stop().await?;
    eventually("the port to close", async || {
        get("/healthz").await.err().ok_or(anyhow::anyhow!("open"))
    })
    .await?;
    Ok(())
}

#[tokio::test]
async fn two_managers_in_one_process_share_nothing_unless_asked() -> Result<()> {
    let (one, two, journal) = (World::new().await?, World::new().await?, Journal::default());
    one.put("a", "").await?;
    two.put("b", "").await?;
    two.put("c", "").await?;
    let manager = |world: &World| {
        Manager::new("same").add(journal.follow(Controller::<ConfigMap>::new(&world.admin)))
    };
    let (first, second) = (Running::start(manager(&one))?, Running::start(manager(&two))?);

    let successes = [("controller", "configmap"), ("result", "success")];
    second.shows("controller_runtime_reconcile_total", &successes, 2.0).await?;
    first.shows("controller_runtime_reconcile_total", &successes, 1.0).await?;

    let shared = Metrics::default();
    let _third = Running::start(manager(&one).registry(&shared))?;
    let idle = Running::start(Manager::new("idle").registry(&shared))?;
    idle.shows("controller_runtime_reconcile_total", &successes, 1.0).await
}

#[tokio::test]
async fn metrics_have_the_names_and_labels_of_controller_runtime() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    let cluster = world.cluster().await?;
    let manager = Manager::new("m").elect(world.lease(&cluster, "lock"));
    let running = Running::start(
        manager.add(journal.follow(Controller::<ConfigMap>::new(&cluster).workers(3))),
    )?;
    let (controller, name) = (("controller", "configmap"), ("name", "configmap"));
    running
        .shows("controller_runtime_reconcile_total", &[controller, ("result", "success")], 1.0)
        .await?;
    running.shows("controller_runtime_active_workers", &[controller], 0.0).await?;

    let (page, host) = (running.scrape().await?, world.plane.url().trim_start_matches("https://"));
    for (series, labels, value) in [
        ("controller_runtime_reconcile_total", &[controller, ("result", "requeue_after")][..], 0.0),
        ("controller_runtime_reconcile_errors_total", &[controller], 0.0),
        ("controller_runtime_reconcile_panics_total", &[controller], 0.0),
        ("controller_runtime_reconcile_timeouts_total", &[controller], 0.0),
        ("controller_runtime_terminal_reconcile_errors_total", &[controller], 0.0),
        ("controller_runtime_reconcile_time_seconds_bucket", &[controller, ("le", "+Inf")], 1.0),
        ("controller_runtime_max_concurrent_reconciles", &[controller], 3.0),
        ("workqueue_depth", &[name, controller, ("priority", "-100")], 0.0),
        ("workqueue_adds_total", &[name, controller], 1.0),
        ("workqueue_retries_total", &[name, controller], 0.0),
        ("workqueue_queue_duration_seconds_count", &[name, controller], 1.0),
        ("workqueue_work_duration_seconds_count", &[name, controller], 1.0),
        ("workqueue_unfinished_work_seconds", &[name, controller], 0.0),
        ("workqueue_longest_running_processor_seconds", &[name, controller], 0.0),
        ("rest_client_requests_total", &[("code", "404"), ("method", "GET"), ("host", host)], 1.0),
        ("leader_election_master_status", &[("name", "lock")], 1.0),
    ] {
        assert_eq!(metric(&page, series, labels)?, value, "{series}");
    }
    assert!(
        metric(
            &page,
            "rest_client_request_duration_seconds_count",
            &[("verb", "GET"), ("host", host)]
        )? > 0.0
    );
    for series in
        ["process_resident_memory_bytes", "process_open_fds", "process_start_time_seconds"]
    {
        assert!(metric(&page, series, &[])? > 0.0, "{series}");
    }
    assert!(page.contains("# TYPE process_cpu_seconds_total counter\n"), "{page}");
    running.stop().await
}
