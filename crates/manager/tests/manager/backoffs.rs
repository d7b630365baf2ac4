//! What a reconcile's own writes trigger.

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::ResourceExt;
use kube_manager::{Action, Context, Controller, Manager, Owned, Source, terminal};

use crate::world::*;

#[tokio::test]
async fn an_error_written_into_the_object_does_not_cut_its_own_backoff_short() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let home = world.cluster().await?;
    let controller = Controller::<ConfigMap>::new(&home).owns::<Secret>(&home);
    let controller = controller.backoff(3600 * SECOND, 3600 * SECOND).with_state(journal.clone());
    let controller = controller.run(async |map: ConfigMap, cx: Context<Journal>| {
        let request_id = Some([("error".into(), uuid::Uuid::new_v4().to_string())].into());
        cx.cluster().edit(&map, |map| map.metadata.annotations.clone_from(&request_id)).await?;
        let mut child = Secret { metadata: named(&map.name_any()), ..Secret::default() };
        child.set_controller(&map)?;
        cx.cluster().delete(&child).await?;
        cx.cluster().create(&child).await?;
        cx.state().note(map.name_any());
        match &*map.name_any() {
            "retries" => Ok(Action::retry()),
            _ => Err(anyhow!("it failed")),
        }
    });
    let running = Running::start(Manager::new("failing").add(controller))?;

    for (run, value) in [(1, "a"), (2, "b"), (3, "c")] {
        for name in ["fails", "retries"] {
            world.put(name, value).await?;
            journal.reaches(name, run).await?;
        }
    }
    tokio::time::sleep(A_WHILE).await;

    assert_eq!((journal.count("fails"), journal.count("retries")), (3, 3));
    running.stop().await
}

#[tokio::test]
async fn a_terminal_error_written_into_the_object_waits_for_news() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let controller =
        Controller::<ConfigMap>::new(&world.cluster().await?).with_state(journal.clone());
    let controller = controller.run(async |map: ConfigMap, cx: Context<Journal>| {
        let request_id = Some([("error".into(), uuid::Uuid::new_v4().to_string())].into());
        cx.cluster().edit(&map, |map| map.metadata.annotations.clone_from(&request_id)).await?;
        cx.state().note("ran");
        Err(terminal(anyhow!("it cannot work")))
    });
    let running = Running::start(Manager::new("stalling").add(controller))?;

    for (run, value) in [(1, "a"), (2, "b")] {
        world.put("a", value).await?;
        journal.reaches("ran", run).await?;
    }
    tokio::time::sleep(A_WHILE).await;

    assert_eq!(journal.count("ran"), 2);
    running.stop().await
}

#[tokio::test]
async fn a_run_that_ends_with_its_finalizer_is_followed_by_another_behind_any_filter() -> Result<()>
{
    let (world, journal) = (World::new().await?, Journal::default());
    let source = Source::<ConfigMap>::from(&world.cluster().await?);
    let controller = Controller::new(source.filter(|change| change.generation_changed()));
    let controller =
        controller.with_state(journal.clone()).run(async |map: ConfigMap, cx: Context<Journal>| {
            cx.state().note(format!("{} finalizers", map.finalizers().len()));
            cx.cluster().add_finalizer(&map, "example.com/hold").await?;
            Ok(Action::await_change())
        });
    let running = Running::start(Manager::new("finalizing").add(controller))?;

    world.put("a", "1").await?;
    journal.sees("1 finalizers").await?;
    tokio::time::sleep(A_WHILE).await;

    assert_eq!(journal.entries(), ["0 finalizers", "1 finalizers"]);
    running.stop().await
}
