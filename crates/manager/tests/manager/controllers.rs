use anyhow::{Result, anyhow, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use kube_manager::{
    Action, Assessment, Context, Controller, Gone, Key, Manager, Owned, Source, install_crds,
    terminal,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::world::{A_WHILE, Journal, Running, SECOND, World, map, named};

fn secret(name: &str) -> Secret {
    Secret { metadata: named(name), ..Secret::default() }
}

#[tokio::test]
async fn only_the_controlling_owner_is_triggered() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let (owner, bystander) = (world.put("owner", "").await?, world.put("bystander", "").await?);
    let cluster = world.cluster().await?;
    let controller = Controller::<ConfigMap>::new(&cluster).owns::<Secret>(&cluster);
    let running = Running::start(Manager::new("m").add(journal.follow(controller)))?;
    journal.sees("owner").await?;
    journal.sees("bystander").await?;

    let mut child = secret("child");
    child.owner_references_mut().extend(kube::Resource::owner_ref(&bystander, &()));
    child.set_controller(&owner)?;
    let child = world.admin.create(&child).await?;
    journal.reaches("owner", 2).await?;
    world.admin.delete(&child).await?;
    journal.reaches("owner", 3).await?;

    assert_eq!(journal.count("bystander"), 1);
    running.stop().await
}

#[tokio::test]
async fn a_cluster_scoped_owner_is_triggered_by_its_namespaced_child() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let cluster = world.cluster().await?;
    let ours = cluster.watch::<Namespace>().field("metadata.name", &world.namespace);
    let controller = Controller::<Namespace>::new(&ours).owns::<Secret>(&cluster);
    let running = Running::start(Manager::new("m").add(journal.follow(controller)))?;
    journal.sees(&world.namespace).await?;

    let mut child = secret("child");
    child.set_controller(&ours.list().await?.all()?[0])?;
    world.admin.create(&child).await?;

    journal.reaches(&world.namespace, 2).await?;
    running.stop().await
}

#[tokio::test]
async fn a_mapping_from_another_cluster_sees_the_old_and_the_new_object() -> Result<()> {
    let (home, hub, journal) = (World::new().await?, World::new().await?, Journal::default());
    home.put("red", "wants-one").await?;
    home.put("blue", "wants-two").await?;
    let maps = home.cluster().await?.watch::<ConfigMap>();
    let by_value = maps.index(|map| map.data.clone().unwrap_or_default().into_values());
    let controller = Controller::<ConfigMap>::new(&maps).watches::<Secret>(
        &hub.cluster().await?,
        move |secret| {
            assert_ne!(secret.name_any(), "poison", "a mapper's panic must cost one call only");
            secret.labels().values().flat_map(|value| by_value.known_keys(value)).collect()
        },
    );
    let running = Running::start(Manager::new("m").add(journal.follow(controller)))?;
    journal.sees("red").await?;
    journal.sees("blue").await?;
    let label = |value: &'static str| {
        move |s: &mut Secret| _ = s.labels_mut().insert("for".into(), value.into())
    };

    hub.admin.create(&secret("poison")).await?;
    hub.admin.ensure(&secret("s"), label("wants-one")).await?;
    journal.reaches("red", 2).await?;
    assert_eq!(journal.count("blue"), 1);
    hub.admin.ensure(&secret("s"), label("wants-two")).await?;

    journal.reaches("red", 3).await?;
    journal.reaches("blue", 2).await?;
    running.stop().await
}

#[tokio::test]
async fn a_filter_hides_changes_but_not_the_resync() -> Result<()> {
    let (world, filtered, resynced) = (World::new().await?, Journal::default(), Journal::default());
    let (a, cluster) = (world.put("a", "1").await?, world.cluster().await?);
    let source =
        Source::<ConfigMap>::from(&cluster).filter(|change| change.differs(|map| map.data));
    let manager = Manager::new("m")
        .add(filtered.follow(Controller::new(source.clone())))
        .add(resynced.follow(Controller::new(source).named("resynced").resync(SECOND / 5)));
    let running = Running::start(manager)?;
    filtered.sees("a").await?;

    world.admin.edit(&a, |map| _ = map.labels_mut().insert("ignored".into(), "".into())).await?;
    world.put("marker", "").await?;
    filtered.sees("marker").await?;
    assert_eq!(filtered.count("a"), 1);
    world.put("a", "2").await?;
    filtered.reaches("a", 2).await?;

    resynced.reaches("a", 5).await?;
    // Both controllers share one watch, and a resync lists nothing.
    running.shows("kube_manager_watch_lists_total", &[("kind", "ConfigMap")], 1.0).await
}

#[tokio::test]
async fn a_fresh_change_overtakes_the_first_list() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    for n in 0..5 {
        world.put(&format!("old-{n}"), "").await?;
    }
    let (open, gate) = tokio::sync::watch::channel(false);
    let controller =
        Controller::<ConfigMap>::new(&world.cluster().await?).with_state((journal.clone(), gate));
    let task = controller.run(async |map, cx| {
        let (journal, mut gate) = cx.state().clone();
        journal.note(map.name_any());
        gate.wait_for(|open| *open).await?;
        Ok(Action::await_change())
    });
    let running = Running::start(Manager::new("m").add(task))?;
    running.shows("workqueue_depth", &[("priority", "-100")], 4.0).await?;
    world.put("fresh", "").await?;
    running.shows("workqueue_depth", &[("priority", "0")], 1.0).await?;

    open.send(true)?;

    journal.sees("fresh").await?;
    assert_eq!(journal.entries()[1], "fresh");
    running.stop().await
}

#[tokio::test]
async fn each_way_of_ending_is_counted_and_retried_as_it_should_be() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let names = ["error", "panic", "slow", "retry", "later", "terminal"];
    for name in names {
        world.put(name, "").await?;
    }
    let controller = Controller::<ConfigMap>::new(&world.cluster().await?).timeout(SECOND / 2);
    let task = controller.with_state(journal.clone()).run(async |map, cx: Context<Journal>| {
        let name = map.name_any();
        cx.state().note(&name);
        match name.as_str() {
            "terminal" => Err(terminal(anyhow!("hopeless")).context("wrapped")),
            _ if cx.state().count(&name) > 2 => Ok(Action::await_change()),
            "error" => bail!("not yet"),
            "panic" => std::panic::resume_unwind(Box::new("oh")),
            "slow" => std::future::pending().await,
            "retry" => Ok(Action::retry()),
            _ => Ok(Action::requeue(SECOND / 10)),
        }
    });
    let running = Running::start(Manager::new("m").add(task))?;

    let result = |result| [("result", result)];
    running.shows("controller_runtime_reconcile_total", &result("success"), 5.0).await?;
    for (name, labels, value) in [
        ("controller_runtime_reconcile_total", &result("error")[..], 7.0),
        ("controller_runtime_reconcile_total", &result("requeue"), 2.0),
        ("controller_runtime_reconcile_total", &result("requeue_after"), 2.0),
        ("controller_runtime_reconcile_panics_total", &[], 2.0),
        ("controller_runtime_reconcile_timeouts_total", &[], 2.0),
        ("controller_runtime_terminal_reconcile_errors_total", &[], 1.0),
        ("kube_manager_controller_failing_keys", &[], 1.0),
    ] {
        running.shows(name, labels, value).await?;
    }
    assert_eq!(names.map(|name| journal.count(name)), [3, 3, 3, 3, 3, 1]);
    running.stop().await
}

#[tokio::test]
async fn a_panic_while_a_slow_reconcile_is_dropped_frees_its_worker() -> Result<()> {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            std::panic::resume_unwind(Box::new("oh"));
        }
    }
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    let controller = Controller::<ConfigMap>::new(&world.cluster().await?).timeout(SECOND / 2);
    let task = controller.with_state(journal.clone()).run(async |_, cx: Context<Journal>| {
        cx.state().note("ran");
        if cx.state().count("ran") == 1 {
            let _bomb = Bomb;
            std::future::pending::<()>().await;
        }
        Ok(Action::await_change())
    });
    let running = Running::start(Manager::new("m").add(task))?;

    journal.reaches("ran", 2).await?;
    running.shows("controller_runtime_reconcile_panics_total", &[], 1.0).await?;
    running.stop().await
}

#[tokio::test]
async fn a_key_has_one_spelling_and_never_runs_twice_at_once() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("a", "").await?;
    let (keys, stream) = futures::channel::mpsc::unbounded();
    let controller =
        Controller::<ConfigMap>::new(&world.cluster().await?).triggered_by(stream).workers(4);
    let task = controller.with_state(journal.clone()).run(async |_, cx: Context<Journal>| {
        cx.state().note("in");
        sleep(A_WHILE).await;
        cx.state().note("out");
        Ok(Action::await_change())
    });
    let running = Running::start(Manager::new("m").add(task))?;
    journal.sees("in").await?;

    let ours = Key::new(&world.namespace, "a");
    for key in [Key::named("a"), ours.clone(), ours.in_cluster("x"), Key::new("elsewhere", "a")] {
        keys.unbounded_send(key)?;
    }

    running.shows("controller_runtime_reconcile_total", &[("result", "success")], 2.0).await?;
    running.stop().await?;
    assert_eq!(journal.entries(), ["in", "out", "in", "out"]);
    Ok(())
}

#[tokio::test]
async fn a_deleted_object_goes_to_the_gone_handler() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let object = world.put("a", "").await?;
    let task = Controller::<ConfigMap>::new(&world.cluster().await?)
        .with_state(journal.clone())
        .on_gone(async |gone: Gone, cx| {
            cx.state().note(format!("{} {gone:?}", cx.key().name()));
            Ok(Action::await_change())
        })
        .run(async |_, cx| {
            cx.state().note("present");
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("m").add(task))?;
    journal.sees("present").await?;
    world.admin.delete(&object).await?;
    journal.sees("a Deleted").await?;
    running.stop().await
}

#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "controllers.example.com",
    version = "v1",
    kind = "Order",
    namespaced,
    status = "OrderStatus"
)]
struct OrderSpec {}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
struct OrderStatus {
    conditions: Vec<Condition>,
}

async fn fill(order: Order, cx: Context<Journal>) -> Result<Action> {
    let cluster = cx.cluster();
    if order.metadata.deletion_timestamp.is_some() {
        cluster.delete(&map(&order.name_any())).await?;
        cluster.remove_finalizer(&order, "example.com/child").await?;
        return Ok(Action::await_change());
    }
    let order = cluster.add_finalizer(&order, "example.com/child").await?;
    cluster.ensure(&map(&order.name_any()), |child| child.set_controller(&order)).await?;
    let ready = Assessment::new("Ready", true, "Filled").observed(&order);
    cluster
        .edit(&order, |order| {
            _ = ready.set_in(&mut order.status.get_or_insert_default().conditions)
        })
        .await?;
    cx.state().note("filled");
    Ok(Action::await_change())
}

#[tokio::test]
async fn a_generation_filter_does_not_hide_the_work_behind_a_finalizer_and_a_restart_writes_nothing()
-> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    install_crds(&world.admin, [Order::crd()]).await?;
    let user = world.plane.user("orders").allow_in(&world.namespace, "*", &["*"], &["*"]).await?;
    let start = async || {
        let cluster = world.connect(user.config()).await?;
        let orders = Source::<Order>::from(&cluster).filter(|change| change.generation_changed());
        let controller =
            Controller::new(orders).reads::<ConfigMap>(&cluster).with_state(journal.clone());
        Running::start(Manager::new("m").add(controller.run(fill)))
    };
    let first = start().await?;
    let order = world.admin.create(&Order::new("a", OrderSpec {})).await?;
    world.plane.wait_for::<Order>(&world.namespace, "a", |order| order.status.is_some()).await?;
    first.stop().await?;
    assert_eq!(journal.count("filled"), 1, "one run does it all, and its writes trigger no other");

    let audit = world.plane.audit();
    let second = start().await?;
    journal.reaches("filled", 2).await?;
    audit.assert_no_writes(&user).await?;

    world.admin.delete(&order).await?;
    world.plane.wait_gone::<Order>(&world.namespace, "a").await?;
    assert!(world.admin.get::<ConfigMap>("a").await?.is_none());
    second.stop().await
}
