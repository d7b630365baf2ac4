use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{ResourceExt, core::Expression};
use kube_manager::{Action, Context, Controller, Gone, Manager, Owned, Shard};

use tokio_util::sync::CancellationToken;

use crate::world::{A_WHILE, Journal, Running, World, named};

type State = (&'static str, Journal);

async fn keep_children(map: ConfigMap, cx: Context<State>) -> Result<Action> {
    let child = |suffix| Secret {
        metadata: named(&format!("{}-{suffix}", map.name_any())),
        ..Secret::default()
    };
    cx.cluster().ensure(&child("ensured"), |child| child.set_controller(&map)).await?;
    let mut applied = child("applied");
    applied.set_controller(&map)?;
    cx.cluster().apply(&applied).await?;
    cx.cluster().ensure(&child("unowned"), |_| ()).await?;
    let (shard, journal) = cx.state();
    journal.note(format!("{shard} has {}", map.name_any()));
    Ok(Action::await_change())
}

async fn start(
    world: &World,
    name: &'static str,
    selector: Expression,
    journal: &Journal,
) -> Result<Running> {
    let (shard, cluster) = (Shard::new(name, selector), world.cluster().await?);
    let controller = Controller::<ConfigMap>::new(&cluster)
        .owns::<Secret>(&cluster)
        .shard(&shard)
        .with_state((name, journal.clone()))
        .on_gone(async |gone: Gone, cx| {
            let (shard, journal) = cx.state();
            journal.note(format!("{shard}: {} {gone:?}", cx.key().name()));
            Ok(Action::await_change())
        });
    let lease = world.lease(&cluster, "lock").shard(&shard);
    Running::start(Manager::new(name).elect(lease).add(controller.run(keep_children)))
}

#[tokio::test]
async fn an_object_changes_shard_with_its_children_and_is_not_taken_for_deleted() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let rest = start(&world, "rest", Expression::DoesNotExist("shard".into()), &journal).await?;
    let blue =
        start(&world, "blue", Expression::Equal("shard".into(), "blue".into()), &journal).await?;
    let object = world.put("a", "").await?;
    journal.sees("rest has a").await?;
    blue.shows("leader_election_master_status", &[("name", "lock-blue")], 1.0).await?;
    rest.shows("leader_election_master_status", &[("name", "lock-rest")], 1.0).await?;
    assert_eq!(journal.count("blue has a"), 0);
    let children_are_in = async |shard: Option<&str>| {
        for child in ["a-ensured", "a-applied"] {
            let labelled =
                |child: &Secret| child.labels().get("shard").map(String::as_str) == shard;
            world.plane.wait_for(&world.namespace, child, labelled).await?;
        }
        anyhow::Ok(())
    };

    world
        .admin
        .edit(&object, |map| _ = map.labels_mut().insert("shard".into(), "blue".into()))
        .await?;
    journal.sees("rest: a Left").await?;
    children_are_in(Some("blue")).await?;
    blue.shows("kube_manager_watch_objects", &[("kind", "Secret")], 2.0).await?;

    world.admin.edit(&object, |map| map.labels_mut().clear()).await?;
    journal.sees("blue: a Left").await?;
    children_are_in(None).await?;
    assert_eq!(journal.count("rest: a Deleted") + journal.count("blue: a Deleted"), 0);

    world.admin.delete(&object).await?;
    journal.sees("rest: a Deleted").await?;
    rest.stop().await?;
    blue.stop().await
}

#[tokio::test]
async fn a_new_shard_waits_for_the_old_ones_reconcile_or_for_its_lease() -> Result<()> {
    let (world, journal, gate) =
        (World::new().await?, Journal::default(), CancellationToken::new());
    let start = async |name: &'static str| {
        let (shard, cluster) = (
            Shard::new(name, Expression::Equal("shard".into(), name.into())),
            world.cluster().await?,
        );
        let (journal, gate) = (journal.clone(), gate.clone());
        let controller =
            Controller::<ConfigMap>::new(&cluster).shard(&shard).run_closure(async move |_, _| {
                journal.note(format!("{name} begins"));
                gate.cancelled().await;
                journal.note(format!("{name} ends"));
                Ok(Action::await_change())
            });
        Running::start(
            Manager::new("maps").elect(world.lease(&cluster, "lock").shard(&shard)).add(controller),
        )
    };
    let (red, blue, object) =
        (start("red").await?, start("blue").await?, world.put("a", "").await?);
    let move_to = async |shard: &str| {
        world
            .admin
            .edit(&object, |map| _ = map.labels_mut().insert("shard".into(), shard.into()))
            .await
    };

    move_to("red").await?;
    journal.sees("red begins").await?;
    move_to("blue").await?;
    tokio::time::sleep(A_WHILE).await;
    gate.cancel();
    journal.sees("blue ends").await?;
    assert_eq!(journal.entries()[..3], ["red begins", "red ends", "blue begins"]);

    blue.stop().await?;
    move_to("red").await?;
    journal.reaches("red begins", 2).await?;
    red.stop().await
}
