//! Pauses: what they hold back, and what runs when they end.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::{Action, Context, Controller, Key, Manager, Pause};

use crate::world::{A_WHILE, Journal, Running, World, named};

const PAUSED: &str = "kube_manager_controller_paused";

#[tokio::test]
async fn nothing_runs_during_a_pause_and_everything_after_it() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let home = world.cluster().await?;
    let pause = Pause::when(&home, Key::named("stop"), |it: Option<&Secret>| it.is_some());
    world.put("untouched", "1").await?;
    let single = Controller::single("single", &home).paused_by(&pause).with_state(journal.clone());
    let manager = Manager::new("test")
        .add(journal.follow(Controller::<ConfigMap>::new(&home).paused_by(&pause)))
        .add(single.run_single(async |cx: Context<Journal>| {
            cx.state().note("single");
            Ok(Action::await_change())
        }));
    let running = Running::start(manager)?;
    journal.sees("untouched").await?;
    journal.sees("single").await?;

    let stop = Secret { metadata: named("stop"), ..Secret::default() };
    world.admin.create(&stop).await?;
    running.shows(PAUSED, &[("controller", "configmap")], 1.0).await?;
    running.shows(PAUSED, &[("controller", "single")], 1.0).await?;
    world.put("new", "1").await?;
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.entries().len(), 2);

    world.admin.delete(&stop).await?;
    journal.sees("new").await?;
    journal.reaches("untouched", 2).await?;
    journal.reaches("single", 2).await?;
    running.shows(PAUSED, &[("controller", "configmap")], 0.0).await?;
    running.stop().await
}

#[tokio::test]
async fn a_pause_that_cannot_be_read_holds() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let user = world.plane.user("paused").allow_in(&world.namespace, "", &["configmaps"], &["*"]);
    let user = user.await?;
    let home = world.connect(user.config()).await?;
    let pause = Pause::when(&home, Key::named("stop"), |it: Option<&Secret>| {
        assert!(it.is_none(), "the author's test fails");
        false
    });
    let stop = Secret { metadata: named("stop"), ..Secret::default() };
    world.admin.create(&stop).await?;
    world.put("a", "1").await?;
    let maps = journal.follow(Controller::<ConfigMap>::new(&home).paused_by(&pause));
    let running = Running::start(Manager::new("test").add(maps))?;

    running.shows("kube_manager_controller_waiting", &[], 1.0).await?;
    user.allow_in(&world.namespace, "", &["secrets"], &["*"]).await?;
    running.shows(PAUSED, &[], 1.0).await?;
    assert_eq!(journal.count("a"), 0);

    world.admin.delete(&stop).await?;
    journal.sees("a").await?;
    running.stop().await
}
