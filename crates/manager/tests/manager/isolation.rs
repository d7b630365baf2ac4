//! A fault stops only what depends on it, shows by name, and heals without a restart.

use anyhow::{Result, ensure};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Secret},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{CustomResource, CustomResourceExt, Resource, core::ObjectMeta};
use kube_manager::{Action, Controller, Manager, Source};
use kube_manager_testkit::{FaultProxy, eventually, metric};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::world::{Journal, Log, Running, World};

#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "isolation.example.com", version = "v1", kind = "Late", namespaced)]
struct LateSpec {}

#[tokio::test]
async fn a_missing_crd_holds_up_only_its_controller_at_the_start_and_later() -> Result<()> {
    let (log, world, journal) = (Log::capture(), World::new().await?, Journal::default());
    let cluster = world.cluster().await?;
    let manager = Manager::new("m")
        .add(journal.follow(Controller::<Late>::new(&cluster)))
        .add(journal.follow(Controller::<ConfigMap>::new(&cluster)));
    let running = Running::start(manager)?;

    for round in ["first", "second"] {
        running
            .shows("kube_manager_watch_up", &[("kind", "Late.isolation.example.com")], 0.0)
            .await?;
        world.put(round, "").await?;
        journal.sees(round).await?;

        world.plane.install_crds([Late::crd()]).await?;
        world.admin.create(&Late::new(&format!("late-{round}"), LateSpec {})).await?;
        journal.sees(&format!("late-{round}")).await?;
        running.shows("kube_manager_controller_waiting", &[("controller", "late")], 0.0).await?;

        world.admin.delete(&Late::crd()).await?;
        world.plane.wait_gone::<CustomResourceDefinition>("", Late::crd_name()).await?;
    }
    assert!(
        log.count(
            "cannot list Late.isolation.example.com in cluster default: the server does not serve"
        ) > 0
    );
    running.stop().await
}

#[tokio::test]
async fn a_forbidden_list_holds_up_only_the_controller_that_needs_it() -> Result<()> {
    let (log, world) = (Log::capture(), World::new().await?);
    let (needy, free) = (Journal::default(), Journal::default());
    let user =
        world.plane.user("half").allow_in(&world.namespace, "", &["configmaps"], &["*"]).await?;
    let cluster = world.connect(user.config()).await?;
    let manager =
        Manager::new("m")
            .add(needy.follow(
                Controller::<ConfigMap>::new(&cluster).named("needy").owns::<Secret>(&cluster),
            ))
            .add(free.follow(Controller::<ConfigMap>::new(&cluster)));
    let running = Running::start(manager)?;
    world.put("a", "").await?;

    free.sees("a").await?;
    running.shows("kube_manager_controller_waiting", &[("controller", "needy")], 1.0).await?;
    eventually("several refusals", async || {
        let page = running.scrape().await?;
        ensure!(metric(&page, "kube_manager_watch_errors_total", &[("kind", "Secret")])? > 1.0);
        Ok(())
    })
    .await?;
    assert_eq!((needy.count("a"), log.count("cannot list Secret in cluster default")), (0, 1));

    user.allow_in(&world.namespace, "", &["secrets"], &["list", "watch"]).await?;
    needy.sees("a").await?;
    running.shows("kube_manager_watch_up", &[("kind", "Secret")], 1.0).await
}

#[derive(Deserialize, Resource, Serialize)]
#[resource(inherit = ConfigMap)]
struct Picky {
    metadata: ObjectMeta,
    data: PickyData,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "value", rename_all = "lowercase")]
enum PickyData {
    Good,
}

#[tokio::test]
async fn an_undecodable_object_holds_up_only_its_own_key() -> Result<()> {
    let (log, world, journal) = (Log::capture(), World::new().await?, Journal::default());
    world.put("bad", "hunter2").await?;
    world.put("fine", "good").await?;
    let task = Controller::<Picky>::new(&world.cluster().await?)
        .with_state(journal.clone())
        .on_gone(async |_, cx| {
            cx.state().note("taken for deleted");
            Ok(Action::await_change())
        })
        .run(async |_, cx| {
            cx.state().note(cx.key().name());
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("m").add(task))?;

    journal.sees("fine").await?;
    let bad = format!("{}/bad", world.namespace);
    running
        .shows("kube_manager_undecodable_object", &[("kind", "ConfigMap"), ("object", &bad)], 1.0)
        .await?;
    assert!(log.count(&format!("ConfigMap {bad} does not decode: data")) > 0);
    assert_eq!(log.count("hunter2"), 0);

    world.put("bad", "good").await?;
    journal.sees("bad").await?;
    running.shows("kube_manager_watch_undecodable_objects", &[], 0.0).await?;
    running.shows("kube_manager_controller_failing_keys", &[], 0.0).await?;
    assert_eq!(journal.entries(), ["fine", "bad"]);
    Ok(())
}

#[tokio::test]
async fn an_undecodable_object_heals_though_a_filter_hides_its_repair() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    world.put("bad", "odd").await?;
    // A ConfigMap's generation never changes, just as a status write changes no other kind's.
    let source =
        Source::<Picky>::from(&world.cluster().await?).filter(|change| change.generation_changed());
    let running = Running::start(Manager::new("m").add(journal.follow(Controller::new(source))))?;
    running.shows("kube_manager_controller_failing_keys", &[], 1.0).await?;

    world.put("bad", "good").await?;

    journal.sees("bad").await?;
    running.stop().await
}

#[tokio::test]
async fn a_watch_that_fails_after_its_first_sync_shows_in_the_metrics() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let proxy = FaultProxy::start(&world.plane)?;
    let cluster = world.connect(proxy.config(&world.plane.admin())).await?;
    world.put("before", "").await?;
    let running = Running::start(
        Manager::new("m").add(journal.follow(Controller::<ConfigMap>::new(&cluster))),
    )?;
    journal.sees("before").await?;

    let outage = proxy.when().verb("watch").answer(500);
    proxy.cut();
    world.put("during", "").await?;

    running.shows("kube_manager_watch_up", &[], 0.0).await?;
    eventually("the silence to grow", async || {
        ensure!(metric(&running.scrape().await?, "kube_manager_watch_silence_seconds", &[])? > 1.0);
        Ok(())
    })
    .await?;
    outage.lift();
    journal.sees("during").await?;
    running.shows("kube_manager_watch_up", &[], 1.0).await
}
