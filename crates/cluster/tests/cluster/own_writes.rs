//! Reads see our own writes, however far the watch is behind.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager_cluster::{ErrorKind, Kind};

use crate::support::*;

#[tokio::test]
async fn every_read_sees_every_verb_while_the_watch_is_held_back() -> Result<()> {
    let env = Env::new().await?;
    let cluster = &env.cluster;
    let maps = env.started(cluster.watch::<ConfigMap>()).await?;
    let (index, triggers) = (maps.index(|map| value(Some(map.clone()))), Triggers::of(&maps)?);
    let held = env.hold_events();
    let check = async |expected: Option<&str>| -> Result<()> {
        assert_eq!(value(cluster.get("a").await?).as_deref(), expected);
        assert_eq!(value(maps.get("a").await?).as_deref(), expected);
        assert_eq!(value(cluster.list().await?.all()?.pop()).as_deref(), expected);
        assert_eq!(value(maps.list().await?.all()?.pop()).as_deref(), expected);
        for filed in ["created", "edited", "applied", "again"] {
            assert_eq!(index.list(filed).await?.len(), usize::from(Some(filed) == expected));
        }
        Ok(())
    };

    let created = cluster.create(&map("a", "created")).await?;
    check(Some("created")).await?;
    cluster.edit(&created, |map| set(map, "edited")).await?;
    check(Some("edited")).await?;
    cluster.apply(&map("a", "applied")).await?;
    check(Some("applied")).await?;
    assert!(cluster.delete(&created).await?);
    check(None).await?;
    cluster.ensure(&map("a", "again"), |_| ()).await?;
    check(Some("again")).await?;

    assert_eq!((env.count("get"), env.count("list")), (0, 1), "a read went to the server");
    assert!(triggers.seen().is_empty(), "a write triggered before its event");
    held.lift();
    env.other.create(&map("last", "")).await?;
    triggers.wait_for("+last").await?;
    assert_eq!(triggers.seen(), ["+a", "~a", "~a", "-a", "+a", "+last"]);
    assert_eq!(names(index.list("again").await?), ["a"]);
    Ok(())
}

#[tokio::test]
async fn after_a_dropped_response_reads_go_live_once() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let (_held, _dropped) = (env.hold_events(), env.proxy.when().writes().drop_answer());

    let error = failure(env.cluster.create(&map("a", "1")).await)?;
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(env.writes(), 1, "a write of unknown outcome was repeated");
    assert_eq!(names(maps.list().await?), ["a"]);

    failure(env.cluster.edit(&map("a", ""), |map| set(map, "2")).await)?;
    assert_eq!(value(env.cluster.get("a").await?).as_deref(), Some("2"));

    failure(env.cluster.delete(&map("a", "")).await)?;
    assert!(maps.get("a").await?.is_none() && maps.list().await?.is_empty());
    assert_eq!(env.count("get"), 3);
    Ok(())
}

#[tokio::test]
async fn a_read_that_overtakes_a_slow_write_does_not_clear_the_doubt() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let (_held, timed_out) = (env.hold_events(), env.proxy.when().writes().answer(504));
    let (wanted, began) = (map("a", "1"), std::time::Instant::now());

    let (created, early) = tokio::join!(env.cluster.create(&wanted), async {
        timed_out.wait_for_hits(1).await?;
        tokio::time::sleep(Duration::from_millis(100)).await;
        anyhow::Ok(maps.get("a").await?)
    });
    assert!(created.is_err() && early?.is_none());
    assert!(began.elapsed() >= Duration::from_secs(1), "the write was given no time to land");

    let landing = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    env.plane.apply_yaml_in(&env.namespace, landing).await?;
    assert!(maps.get("a").await?.is_some());
    Ok(())
}

#[tokio::test]
async fn after_a_cancelled_write_reads_go_live() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    let _late = env.proxy.when().writes().delay_answer(Duration::from_secs(600));

    let wanted = map("a", "1");
    tokio::select! {
        outcome = env.cluster.create(&wanted) => anyhow::bail!("it was answered: {outcome:?}"),
        landed = env.plane.wait_for::<ConfigMap>(&env.namespace, "a", |_| true) => landed?,
    };

    assert_eq!(value(maps.get("a").await?).as_deref(), Some("1"));
    Ok(())
}

#[tokio::test]
async fn a_generated_name_is_found_even_if_its_response_was_lost() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    let mut nameless = ConfigMap::default();
    nameless.metadata.generate_name = Some("child-".into());

    let first = env.cluster.create(&nameless).await?;
    assert_eq!(names(maps.list().await?), [first.name_any()]);

    let _dropped = env.proxy.when().writes().drop_answer();
    failure(env.cluster.create(&nameless).await)?;
    assert_eq!(maps.list().await?.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_write_reaches_each_watch_in_its_own_scope_and_form() -> Result<()> {
    let env = Env::new().await?;
    let team = |name: &str| Expression::Equal("team".into(), name.into());
    let red = env.started(env.cluster.watch::<ConfigMap>().labels(team("red"))).await?;
    let named = env.started(env.cluster.watch::<ConfigMap>().field("metadata.name", "b")).await?;
    let meta = env.started(env.cluster.watch::<PartialObjectMeta<ConfigMap>>()).await?;
    let elsewhere = env.cluster.in_namespace(&env.plane.namespace("elsewhere").await?);
    let elsewhere = env.started(elsewhere.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();

    let a = env.cluster.create(&labelled(map("a", "1"), "red")).await?;
    env.cluster.create(&labelled(map("b", "2"), "blue")).await?;

    assert_eq!(names(red.list().await?), ["a"]);
    assert_eq!(names(named.list().await?), ["b"]);
    assert_eq!(names(meta.list().await?), ["a", "b"]);
    assert!(elsewhere.list().await?.is_empty());
    assert_eq!(value(env.cluster.get("b").await?).as_deref(), Some("2"));

    env.cluster.edit(&a, |map| map.labels_mut().clear()).await?;
    assert!(red.list().await?.is_empty());
    assert_eq!(meta.get("a").await?.map(|a| a.labels().len()), Some(0));
    Ok(())
}

#[tokio::test]
async fn a_write_in_one_api_version_is_seen_in_another() -> Result<()> {
    let env = Env::new().await?;
    let v2 = env.cluster.of_kind(Kind::new("example.com/v2", "Widget", "widgets"));
    let widgets = env.started(v2.watch::<DynamicObject>()).await?;
    let _held = env.hold_events();

    let created = env.cluster.create(&widget("a", 1)).await?;
    env.cluster.edit(&created, |widget| widget.spec.size = 2).await?;

    let seen = serde_json::to_value(widgets.list().await?.all()?)?;
    assert_eq!(seen[0]["apiVersion"], "example.com/v2");
    assert_eq!(seen[0]["spec"]["size"], 2);
    env.cluster.delete(&created).await?;
    assert!(widgets.get("a").await?.is_none());
    Ok(())
}
