//! etcd is restored from a snapshot, and resource versions go back.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager_testkit::{ControlPlane, eventually};

use crate::support::*;

/// Moves the server's resource version on by more than its own start does.
async fn churn(env: &Env, name: &str, writes: usize) -> Result<()> {
    for round in 0..writes {
        env.other.apply(&map(name, &round.to_string())).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_watch_follows_the_server_back_however_it_meets_the_restore() -> Result<()> {
    let env = Env::on(ControlPlane::start().await?).await?;
    env.other.create(&map("kept", "old")).await?;
    let snapshot = env.plane.snapshot().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let triggers = Triggers::of(&maps)?;
    let holds = async |expected: &[&str]| {
        eventually("the cache to match the server", async || {
            let found = names(maps.list().await?);
            ensure!(found == expected, "it has {found:?}");
            Ok(())
        })
        .await
    };

    // It saw the server away, and by its next try the server has passed its version again.
    env.other.edit(&map("kept", ""), |map| set(map, "new")).await?;
    env.other.create(&map("lost", "")).await?;
    holds(&["kept", "lost"]).await?;
    let away = env.proxy.when().resource("configmaps").answer(503);
    env.plane.restore(&snapshot).await?;
    churn(&env, "later", 20).await?;
    away.lift();
    holds(&["kept", "later"]).await?;
    assert_eq!(value(maps.get("kept").await?).as_deref(), Some("old"));
    triggers.wait_for("-lost").await?;

    // It is sitting out a back-off when its own write shows that the versions went back.
    churn(&env, "later", 200).await?;
    env.other.create(&map("last", "")).await?;
    holds(&["kept", "last", "later"]).await?;
    let away = env.proxy.when().verb("list").answer(503);
    env.plane.restore(&snapshot).await?;
    away.lift();
    let created = env.cluster.create(&map("fresh", "")).await?;
    let read = env.cluster.get::<ConfigMap>("fresh").await?;
    assert_eq!(read.and_then(|map| map.uid()), created.uid());
    assert_eq!(names(maps.list().await?), ["fresh", "kept"]);

    // It never sees the server away, as when the process was frozen meanwhile.
    churn(&env, "later", 200).await?;
    env.other.create(&map("last", "")).await?;
    holds(&["fresh", "kept", "last", "later"]).await?;
    let throttled = env.proxy.when().resource("configmaps").answer(429);
    env.plane.restore(&snapshot).await?;
    throttled.lift();
    holds(&["kept"]).await?;
    env.other.create(&map("after", "")).await?;
    triggers.wait_for("+after").await
}
