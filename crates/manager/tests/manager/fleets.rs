//! Controllers over a pool. Each member is the shared server behind a proxy of its own.

use anyhow::{Result, ensure};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::ResourceExt;
use kube_manager::{Action, Context, Controller, Key, Manager, Owned, Pool, PoolBuilder, Source};
use kube_manager_testkit::{FaultProxy, eventually};

use crate::world::{Journal, Running, SECOND, World, named};

pub(crate) async fn join(world: &World, name: &str, proxy: &FaultProxy) -> Result<Secret> {
    let user = world.plane.user("member").allow_in(&world.namespace, "", &["*"], &["*"]).await?;
    let kubeconfig = ByteString(std::fs::read(proxy.kubeconfig(&user)?)?);
    let secret = Secret { metadata: named(name), ..Secret::default() };
    let written = world.admin.ensure(&secret, |secret| {
        secret
            .labels_mut()
            .insert("sigs.k8s.io/multicluster-runtime-kubeconfig".into(), "true".into());
        secret.data = Some([("kubeconfig".into(), kubeconfig.clone())].into());
    });
    Ok(written.await?.into_inner())
}

async fn pool(world: &World) -> Result<PoolBuilder> {
    Ok(Pool::multicluster_runtime(&world.cluster().await?))
}

pub(crate) fn each<K: kube_manager::Object>(pool: &Pool, world: &World) -> Source<K> {
    let namespace = world.namespace.clone();
    Source::each(pool, move |cluster| cluster.in_namespace(&namespace).watch())
}

/// Notes `cluster:name` after a request to the key's own cluster.
async fn visit(map: ConfigMap, cx: Context<Journal>) -> Result<Action> {
    ensure!(cx.key().cluster() == Some(cx.cluster().name()));
    cx.cluster().live().get::<ConfigMap>(cx.key()).await?;
    cx.state().note(format!("{}:{}", cx.cluster().name(), map.name_any()));
    Ok(Action::await_change())
}

#[tokio::test]
async fn one_controller_follows_clusters_as_they_come_rotate_and_go() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let (east, west) = (FaultProxy::start(&world.plane)?, FaultProxy::start(&world.plane)?);
    join(&world, "east", &east).await?;
    let owner = world.put("a", "").await?;
    let pool = pool(&world).await?.start()?;
    let controller =
        Controller::<ConfigMap>::new(each(&pool, &world)).owns::<Secret>(each(&pool, &world));
    let running =
        Running::start(Manager::new("m").add(controller.with_state(journal.clone()).run(visit)))?;
    journal.sees("east:a").await?;

    let west_secret = join(&world, "west", &west).await?;
    journal.sees("west:a").await?;
    let labels = [("cluster_name", "west"), ("cluster_namespace", &world.namespace)];
    running.shows("capi_cluster_cache_connection_up", &labels, 1.0).await?;

    let mut child = Secret { metadata: named("child"), ..Secret::default() };
    child.set_controller(&owner)?;
    world.admin.create(&child).await?;
    journal.reaches("east:a", 2).await?;
    journal.reaches("west:a", 2).await?;

    join(&world, "east", &east).await?;
    journal.reaches("east:a", 3).await?;

    world.admin.delete(&west_secret).await?;
    eventually("nothing to be left of west", async || {
        ensure!(west.open_connections() == 0 && !running.scrape().await?.contains("west"));
        Ok(())
    })
    .await?;
    world.put("b", "").await?;
    journal.sees("east:b").await?;
    assert_eq!(journal.count("west:b"), 0);
    running.stop().await
}

#[tokio::test]
async fn a_key_without_its_namespace_is_no_second_name_for_an_object() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let east = FaultProxy::start(&world.plane)?;
    join(&world, "east", &east).await?;
    world.put("a", "").await?;
    world.put("marker", "").await?;
    let (pool, (keys, stream)) =
        (pool(&world).await?.start()?, futures::channel::mpsc::unbounded());
    let controller = Controller::<ConfigMap>::new(each(&pool, &world)).triggered_by(stream);
    let running =
        Running::start(Manager::new("m").add(controller.with_state(journal.clone()).run(visit)))?;
    journal.sees("east:a").await?;
    journal.sees("east:marker").await?;

    keys.unbounded_send(Key::named("a").in_cluster("east"))?;
    keys.unbounded_send(Key::new(&world.namespace, "marker").in_cluster("east"))?;

    journal.reaches("east:marker", 2).await?;
    assert_eq!(journal.count("east:a"), 1);
    running.stop().await
}

#[tokio::test]
async fn a_dead_cluster_delays_no_other() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let [alive, hanging, unreachable] = [(); 3].map(|()| FaultProxy::start(&world.plane));
    let (alive, hanging, unreachable) = (alive?, hanging?, unreachable?);
    unreachable.black_hole_all();
    let hang = hanging.when().verb("get").resource("configmaps").delay(600 * SECOND);
    for (name, proxy) in [("hanging", &hanging), ("unreachable", &unreachable), ("alive", &alive)] {
        join(&world, name, proxy).await?;
    }
    // With no time limit to end the hanging call, only separate workers can get past it.
    let pool = pool(&world).await?.configure(|config| config.timeout(600 * SECOND)).start()?;
    let controller = Controller::<ConfigMap>::new(each(&pool, &world)).with_state(journal.clone());
    let running = Running::start(Manager::new("m").add(controller.run(visit)))?;
    world.put("first", "").await?;
    hang.wait_for_hits(1).await?;

    world.put("second", "").await?;

    journal.sees("alive:second").await?;
    assert_eq!(journal.entries(), ["alive:first", "alive:second"]);
    running
        .shows("capi_cluster_cache_connection_up", &[("cluster_name", "unreachable")], 0.0)
        .await?;
    hang.lift();
    journal.sees("hanging:second").await?;
    running.stop().await
}

#[tokio::test]
async fn a_controller_at_home_is_triggered_from_the_pool() -> Result<()> {
    let (world, remote, journal) = (World::new().await?, World::new().await?, Journal::default());
    world.put("east", "").await?;
    let (pool, proxy) = (pool(&world).await?.start()?, FaultProxy::start(&world.plane)?);
    let controller = Controller::<ConfigMap>::new(&world.cluster().await?)
        .triggered_by(futures::StreamExt::map(pool.changes(), |name| Key::named(&name)))
        .watches_changes::<ConfigMap>(each(&pool, &remote), |change| {
            vec![Key::named(change.cluster())]
        });
    let running = Running::start(Manager::new("m").add(journal.follow(controller)))?;
    journal.sees("east").await?;

    let kubeconfig = ByteString(std::fs::read(proxy.kubeconfig(&world.plane.admin())?)?);
    let mut secret = Secret { metadata: named("east"), ..Secret::default() };
    secret.labels_mut().insert("sigs.k8s.io/multicluster-runtime-kubeconfig".into(), "true".into());
    secret.data = Some([("kubeconfig".into(), kubeconfig)].into());
    world.admin.create(&secret).await?;
    journal.reaches("east", 2).await?;

    remote.put("anything", "").await?;
    journal.reaches("east", 3).await?;
    running.stop().await
}
