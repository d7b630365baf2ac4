//! Wiring is right by default, or refused at the start.

use anyhow::{Context as _, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, ResourceExt};
use kube_manager::{Action, Cluster, ClusterConfig, Context, Controller, Manager, Metrics, Task};
use kube_manager_testkit::{FaultProxy, eventually};

use crate::world::*;

async fn unreachable(port: u16) -> Result<Cluster> {
    Ok(ClusterConfig::for_server(&format!("http://127.0.0.1:{port}"))?.connect().await?)
}

#[tokio::test]
async fn bad_wiring_is_refused_by_name() -> Result<()> {
    let (home, again, other) =
        (unreachable(1).await?, unreachable(1).await?, unreachable(2).await?);
    let start = async |controller: Controller<ConfigMap>| {
        Manager::new("wired").add(Journal::default().follow(controller)).run_until(async {}).await
    };

    assert_fails_with(start(Controller::new(&home.in_namespace("red,blue"))).await, "red,blue");
    let elsewhere = Controller::new(&home).owns::<Secret>(&other);
    assert_fails_with(start(elsewhere).await, "it owns Secret in another cluster");
    start(Controller::new(&home).owns::<Secret>(&again)).await?;

    let refusing = Manager::new("wired").require(false, "the hub is not limited").require(true, "");
    assert_fails_with(refusing.run_until(async {}).await, "the hub is not limited");
    Ok(())
}

#[tokio::test]
async fn every_on_gone_handler_runs_wherever_the_state_was_given() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let early = journal.clone();
    let controller = Controller::<ConfigMap>::new(&world.cluster().await?)
        .on_gone(move |_, _| {
            early.note("first");
            async { Ok(Action::await_change()) }
        })
        .with_state(journal.clone())
        .on_gone(async |_, cx: Context<Journal>| {
            cx.state().note("second");
            Ok(Action::await_change())
        })
        .run(async |_, cx: Context<Journal>| {
            cx.state().note("exists");
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("gone").add(controller))?;

    let map = world.put("a", "1").await?;
    journal.sees("exists").await?;
    world.admin.delete(&map).await?;

    journal.sees("second").await?;
    assert_eq!(journal.entries(), ["exists", "first", "second"]);
    running.stop().await
}

#[tokio::test]
async fn a_reconcile_that_hangs_is_cancelled_without_being_told_to() -> Result<()> {
    let journal = Journal::default();
    let hanging = Controller::single("hanging", &unreachable(1).await?).with_state(journal.clone());
    let hanging = hanging.run_single(async |cx: Context<Journal>| {
        let _cancelled = cx.state().note_on_drop("cancelled".into());
        std::future::pending().await
    });
    tokio::time::pause();
    let (manager, watched) = (Manager::new("hanging").add(hanging), journal.clone());

    let counted = async move {
        for (seconds, cancelled) in [(599, 0), (2, 1)] {
            tokio::time::sleep(seconds * SECOND).await;
            assert_eq!(watched.count("cancelled"), cancelled);
        }
    };
    manager.run_until(counted).await
}

#[tokio::test]
async fn series_show_though_their_set_was_given_to_no_manager() -> Result<()> {
    let forgotten = Metrics::default().counter("forgotten_total", "Help.", []);
    forgotten.with([]).inc();
    let private = Metrics::default();
    private.render();
    private.counter("private_total", "Help.", []).with([]).inc();

    let running = Running::start(Manager::new("measured"))?;

    running.shows("forgotten_total", &[], 1.0).await?;
    assert!(!running.scrape().await?.contains("private_total"));
    running.stop().await
}

#[tokio::test]
async fn fields_move_from_the_programs_name_to_the_managers() -> Result<()> {
    let world = World::new().await?;
    let wanted = |keys: &[&str]| {
        let data = keys.iter().map(|key| ((*key).to_owned(), "1".to_owned())).collect();
        ConfigMap { data: Some(data), ..map("child") }
    };
    let appliers = async || {
        let api = Api::<ConfigMap>::namespaced(world.plane.client(), &world.namespace);
        let entries = api.get("child").await?.managed_fields().to_vec().into_iter();
        let applied = entries.filter(|entry| entry.operation.as_deref() == Some("Apply"));
        anyhow::Ok(applied.filter_map(|entry| entry.manager).collect::<Vec<_>>())
    };
    let run = async |home: Cluster, wanted: ConfigMap| {
        let (journal, manager) = (Journal::default(), Manager::new("widgets").uses(&home));
        let noted = journal.clone();
        let running = Running::start(manager.add(Task::leader("apply", async move |_| {
            for _ in 0..2 {
                noted.note(format!("{:?}", home.apply(&wanted).await?.effect()));
            }
            Ok(())
        })))?;
        eventually("two applies", async || journal.entries().get(1).cloned().context("not yet"))
            .await?;
        running.stop().await?;
        anyhow::Ok(journal.entries())
    };

    // Outside a manager, the field manager is the program's file name.
    let home = world.cluster().await?;
    home.apply(&wanted(&["a", "b"])).await?;
    home.edit(&map("child"), |map| _ = map.labels_mut().insert("edited".into(), "1".into()))
        .await?;
    assert_ne!(appliers().await?, ["widgets"]);
    let maps = home.watch::<ConfigMap>();
    maps.list().await?;

    assert_eq!(run(home, wanted(&["a", "b"])).await?, ["Updated", "Unchanged"]);
    assert_eq!(appliers().await?, ["widgets"]);

    let renamed = world.connect(ClusterConfig::from(world.plane.config()).field_manager("widgets"));
    let child = renamed.await?.apply(&wanted(&["a"])).await?;
    assert_eq!((&child.data, child.labels().len()), (&wanted(&["a"]).data, 1));

    let chosen = world.connect(ClusterConfig::from(world.plane.config()).field_manager("chosen"));
    run(chosen.await?, wanted(&["a"])).await?;
    assert!(appliers().await?.contains(&"chosen".to_owned()));
    Ok(())
}

#[tokio::test]
async fn a_watch_of_metadata_shares_the_whole_watch_of_a_later_controller() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    let metadata =
        Controller::<kube::core::PartialObjectMeta<ConfigMap>>::new(&cluster).named("metadata");
    let manager = Manager::new("both").add(journal.follow(metadata));
    let running =
        Running::start(manager.add(journal.follow(Controller::<ConfigMap>::new(&cluster))))?;

    world.put("a", "").await?;

    journal.reaches("a", 2).await?;
    assert_eq!(proxy.requests().iter().filter(|it| it.verb == "list").count(), 1);
    running.stop().await
}
