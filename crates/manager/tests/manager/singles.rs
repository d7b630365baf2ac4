//! Controllers with one key, and triggers that run every key.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::{Action, Context, Controller, Key, Manager};
use kube_manager_testkit::{eventually, free_port, http_get};

use crate::world::{A_WHILE, Journal, Running, SECOND, World, named};

#[tokio::test]
async fn a_single_runs_at_the_start_and_every_trigger_leads_to_its_key() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let home = world.cluster().await?;
    let census = Controller::single("census", &home)
        .rerun_on::<ConfigMap>(&home)
        .watches::<Secret>(&home, |secret| vec![Key::of(secret)])
        .with_state(journal.clone())
        .run_single(async |cx: Context<Journal>| {
            let maps = cx.cluster().list::<ConfigMap>().await?.all()?.len();
            cx.state().note(format!("{} counts {maps}", cx.key().name()));
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("test").add(census))?;
    journal.sees("census counts 0").await?;

    world.put("a", "1").await?;
    journal.sees("census counts 1").await?;
    world.admin.create(&Secret { metadata: named("s"), ..Secret::default() }).await?;
    journal.reaches("census counts 1", 2).await?;

    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.entries().len(), 3);
    running.stop().await
}

#[tokio::test]
async fn readiness_waits_for_the_first_good_pass_and_then_stays() -> Result<()> {
    let (world, journal, port) = (World::new().await?, Journal::default(), free_port()?);
    let (home, works) = (world.cluster().await?, Arc::new(AtomicBool::new(false)));
    let roles = Controller::single("roles", &home)
        .ready_after_first_pass("roles-written")
        .resync(SECOND / 10)
        .with_state((journal.clone(), works.clone()))
        .run_single(async |cx: Context<(Journal, Arc<AtomicBool>)>| {
            let (journal, works) = cx.state();
            journal.note("pass");
            if journal.count("pass") == 2 {
                return Ok(Action::retry());
            }
            ensure!(works.load(Ordering::SeqCst), "not yet");
            Ok(Action::await_change())
        });
    let manager = Manager::new("test").health(format!("127.0.0.1:{port}")).add(roles);
    let running = Running::start(manager)?;
    let url = format!("http://127.0.0.1:{port}/readyz/roles-written");

    journal.reaches("pass", 3).await?;
    assert!(http_get(&url).await?.body().contains("controller roles has not completed a pass"));
    works.store(true, Ordering::SeqCst);
    eventually("readiness", async || {
        ensure!(http_get(&url).await?.status() == 200);
        Ok(())
    })
    .await?;

    works.store(false, Ordering::SeqCst);
    journal.reaches("pass", journal.count("pass") + 2).await?;
    assert_eq!(http_get(&url).await?.status(), 200);
    running.stop().await
}

#[tokio::test]
async fn a_rerun_reaches_every_object() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let home = world.cluster().await?;
    world.put("a", "1").await?;
    world.put("b", "1").await?;
    let maps = journal.follow(Controller::<ConfigMap>::new(&home).rerun_on::<Secret>(&home));
    let running = Running::start(Manager::new("test").add(maps))?;
    journal.sees("a").await?;
    journal.sees("b").await?;

    world.admin.create(&Secret { metadata: named("s"), ..Secret::default() }).await?;

    journal.reaches("a", 2).await?;
    journal.reaches("b", 2).await?;
    running.stop().await
}

#[tokio::test]
async fn only_a_trigger_of_its_own_key_ends_a_runs_wait() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let maps = Controller::<ConfigMap>::new(&world.cluster().await?)
        .workers(2)
        .with_state(journal.clone())
        .run(async |_, cx: Context<Journal>| {
            cx.state().note(format!("{} waits", cx.key().name()));
            tokio::select! {
                () = cx.retriggered() => cx.state().note(format!("{} yields", cx.key().name())),
                () = cx.stopping() => {}
            }
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("test").add(maps))?;
    for name in ["a", "b"] {
        world.put(name, "1").await?;
        journal.sees(&format!("{name} waits")).await?;
    }

    world.put("b", "2").await?;
    journal.reaches("b waits", 2).await?;

    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.entries(), ["a waits", "b waits", "b yields", "b waits"]);
    running.stop().await
}
