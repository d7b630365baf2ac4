//! Watches under faults.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::DynamicObject;
use kube_manager_cluster::{
    ClusterConfig, ErrorKind, Kind,
    internal::{self, Subscription},
};
use kube_manager_testkit::{ControlPlane, eventually};
use parking_lot::Mutex;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_black_holed_connection_is_replaced_and_the_watch_resumes() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let triggers = Triggers::of(&maps)?;

    env.proxy.black_hole();
    env.other.create(&map("a", "")).await?;

    triggers.wait_for("+a").await?;
    let lists = env.proxy.requests().into_iter().filter(|it| it.verb == "list");
    let selectors: Vec<_> = lists.map(|it| it.parameter("fieldSelector")).collect();
    assert_eq!(selectors, [None, Some("metadata.name=none".into())], "it listed everything again");
    env.cluster.create(&map("b", "")).await?;
    Ok(())
}

#[tokio::test]
async fn an_expired_watch_relists_and_reports_what_it_missed() -> Result<()> {
    let env = Env::new().await?;
    for name in ["changed", "deleted", "same"] {
        env.other.create(&map(name, "1")).await?;
    }
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let (index, triggers) = (maps.index(|map| value(Some(map.clone()))), Triggers::of(&maps)?);
    assert_eq!(index.list("1").await?.len(), 3);
    let held = env.hold_events();
    env.other.delete(&map("deleted", "")).await?;
    env.other.edit(&map("changed", ""), |map| set(map, "2")).await?;
    env.other.create(&map("added", "1")).await?;

    assert_eq!(env.proxy.when().expire_watches(), 1);
    triggers.wait_for("-deleted").await?;

    held.lift();
    env.other.create(&map("last", "")).await?;
    triggers.wait_for("+last").await?;
    let mut missed = triggers.seen().split_off(3);
    missed.sort();
    assert_eq!(missed, ["+added", "+last", "-deleted", "~changed"]);
    assert_eq!(names(index.list("1").await?), ["added", "same"]);
    let watches = env.proxy.requests().into_iter().filter(|it| it.verb == "watch");
    let versions: Vec<_> = watches.map(|it| it.parameter("resourceVersion")).collect();
    assert!(versions.len() == 2 && versions[0] != versions[1], "{versions:?}");
    Ok(())
}

#[tokio::test]
async fn listeners_hear_of_a_relist_only_once_all_of_it_is_stored() -> Result<()> {
    let env = Env::new().await?;
    env.other.create(&map("old", "")).await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let sizes = Arc::new(Mutex::new(Vec::new()));
    let (sink, store) = (sizes.clone(), maps.clone());
    let _listener = Subscription::new(&maps, move |_| sink.lock().push(store.known_keys().len()))?;
    let (triggers, _held) = (Triggers::of(&maps)?, env.hold_events());
    env.other.delete(&map("old", "")).await?;
    for name in ["a", "b", "c"] {
        env.other.create(&map(name, "")).await?;
    }

    env.proxy.when().expire_watches();
    triggers.wait_for("-old").await?;

    assert_eq!(*sizes.lock(), [1, 3, 3, 3, 3]);
    Ok(())
}

#[tokio::test]
async fn a_read_before_the_first_list_waits_or_fails() -> Result<()> {
    let env = Env::new().await?;
    env.other.create(&map("a", "")).await?;
    let slow = env.proxy.when().verb("list").delay(Duration::from_secs(600));
    let maps = env.cluster.watch::<ConfigMap>();

    let (listed, got, lifted) =
        tokio::join!(maps.list(), env.cluster.get::<ConfigMap>("a"), async {
            slow.wait_for_hits(1).await.map(|()| slow.lift())
        });
    lifted?;
    assert!(listed?.len() == 1 && got?.is_some());

    let _failing = env.proxy.when().verb("list").answer(500);
    let error = failure(env.cluster.watch::<Secret>().list().await)?;
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(&error, &["cannot list Secret"]);
    Ok(())
}

#[tokio::test]
async fn an_undecodable_object_is_set_aside_named_and_not_taken_for_deleted() -> Result<()> {
    let env = Env::new().await?;
    let deep = (0..300).fold(json!(1), |inner, _| json!([inner]));
    env.put_widget("mistyped", json!({"size": "large"})).await?;
    env.put_widget("nested", json!({"deep": deep})).await?;
    env.put_widget("plain", json!({"size": 1})).await?;
    let widgets = env.started(env.cluster.watch::<Widget>()).await?;
    let (index, triggers) =
        (widgets.index(|it| [it.spec.size.to_string()]), Triggers::of(&widgets)?);
    env.put_widget("nested-later", json!({"deep": deep})).await?;
    env.put_widget("plain-later", json!({"size": 1})).await?;
    triggers.wait_for("+plain-later").await?;

    let list = widgets.list().await?;
    assert_eq!((list.len(), list.readable().count()), (5, 2));
    assert_says(&failure(list.all())?, &["mistyped", "spec.size"]);
    assert_says(&failure(widgets.get("nested").await)?, &["nested more than 100"]);
    let by_size = index.list("1").await?;
    assert_eq!(by_size.readable().count(), 2);
    assert_eq!(failure(by_size.all())?.kind(), ErrorKind::Undecodable);
    let ensured = env.cluster.ensure(&widget("mistyped", 1), |_| ()).await;
    assert_eq!((failure(ensured)?.kind(), env.writes()), (ErrorKind::Undecodable, 0));
    assert_eq!(internal::watches(&env.cluster)[0].undecodable.len(), 3);
    assert_eq!(env.logged("mistyped does not decode"), 1);

    env.put_widget("mistyped", json!({"size": 1})).await?;
    assert!(env.cluster.delete(&widget("nested", 0)).await?);
    assert!(env.cluster.delete(&widget("nested-later", 0)).await?);
    eventually("the watch to heal", async || {
        ensure!(index.list("1").await?.all()?.len() == 3);
        ensure!(internal::watches(&env.cluster)[0].undecodable.is_empty());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_missing_crd_is_named_at_once_and_the_watch_follows_its_coming_and_going() -> Result<()> {
    let env = Env::new().await?;
    let kind = Kind::new("late.example.com/v1", "Gadget", "gadgets");
    let late = env.cluster.of_kind(kind.clone());
    let gadgets = late.watch::<DynamicObject>();
    let error = failure(gadgets.list().await)?;
    assert_eq!(error.kind(), ErrorKind::MissingKind);
    assert_says(&error, &["Gadget.late.example.com", "install its CRD"]);
    assert_eq!(failure(late.live().get::<DynamicObject>("a").await)?.kind(), error.kind());
    env.cluster.watch::<ConfigMap>().list().await?;

    let crds = include_str!("crds.yaml").replace("example.com", "late.example.com");
    env.plane.apply_yaml(&crds).await?;
    env.other.of_kind(kind).create(&widget("a", 1)).await?;
    eventually("the kind", async || {
        ensure!(gadgets.list().await?.len() == 1);
        Ok(())
    })
    .await?;

    let crd = env.other.discover("apiextensions.k8s.io/v1", "CustomResourceDefinition").await?;
    let named = object(json!({"metadata": {"name": "gadgets.late.example.com"}}))?;
    env.other.of_kind(crd).delete::<DynamicObject>(&named).await?;
    eventually("the kind to go", async || {
        ensure!(failure(gadgets.list().await)?.kind() == ErrorKind::MissingKind);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_forbidden_list_names_its_verb_and_heals_when_allowed() -> Result<()> {
    let env = Env::new().await?;
    let verbs = &["list", "watch"];
    let user =
        env.plane.user("reader").allow_in(&env.namespace, "", &["configmaps"], verbs).await?;
    let cluster = env.connect(ClusterConfig::from(user.config())).await?;
    let secrets = cluster.watch::<Secret>();

    let error = failure(secrets.list().await)?;
    assert_eq!(error.kind(), ErrorKind::Forbidden);
    assert_says(&error, &["cannot list Secret", user.name(), "add that verb"]);
    assert!(internal::watches(&cluster)[0].failure.is_some());
    cluster.watch::<ConfigMap>().list().await?;

    user.allow_in(&env.namespace, "", &["secrets"], verbs).await?;
    eventually("the watch to heal", async || {
        secrets.list().await?;
        ensure!(internal::watches(&cluster)[0].failure.is_none());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_watch_outlives_a_restart_of_the_server() -> Result<()> {
    let env = Env::on(ControlPlane::start().await?).await?;
    let old = env.other.create(&map("old", "")).await?;
    let maps = env.other.watch::<ConfigMap>();
    let triggers = Triggers::of(&maps)?;
    triggers.wait_for("+old").await?;

    env.plane.stop_apiserver().await?;
    assert!(maps.get("old").await?.is_some());
    let error = failure(env.other.create(&map("refused", "")).await)?;
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(names(maps.list().await?), ["old"], "a write that was never sent invalidated it");
    env.plane.start_apiserver().await?;
    env.cluster.delete(&old).await?;
    env.other.create(&map("new", "")).await?;

    triggers.wait_for("-old").await?;
    triggers.wait_for("+new").await
}

#[tokio::test]
async fn more_watches_than_a_connection_has_streams_block_nothing() -> Result<()> {
    let env = Env::new().await?;
    let config = ClusterConfig::from(env.plane.config()).timeout(Duration::from_secs(20));
    let cluster = env.connect(config).await?;
    let mut watches = Vec::new();
    for number in 0..130 {
        let watch = cluster.watch::<ConfigMap>().field("metadata.name", &format!("m{number}"));
        watch.list().await?;
        watches.push(Triggers::of(&watch)?);
    }

    let (first, last) = (map("m0", ""), map("m129", ""));
    try_join_all([cluster.create(&first), cluster.create(&last)]).await?;

    watches[0].wait_for("+m0").await?;
    watches[129].wait_for("+m129").await?;
    cluster.edit(&last, |map| set(map, "2")).await?;
    watches[129].wait_for("~m129").await?;
    let requests = internal::request_stats(&cluster).requests;
    assert_eq!(requests.values().sum::<u64>(), 2 * 130 + 3, "some were repeated: {requests:?}");
    Ok(())
}

#[tokio::test]
async fn contents_stay_right_while_churn_renews_the_dictionary() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let triggers = Triggers::of(&maps)?;
    env.other.create(&labelled(map("quiet", "untouched"), "red")).await?;

    // A string that two objects share enters the dictionary; these add up to several of its limits.
    for round in 0..40 {
        let text = format!("{round}é").repeat(3500);
        for name in ["a", "b"] {
            env.other.ensure(&map(name, ""), |map| set(map, &text)).await?;
        }
    }
    env.other.create(&map("last", "")).await?;
    triggers.wait_for("+last").await?;

    assert!(maps.list().await?.all()? == env.other.list::<ConfigMap>().await?.all()?);
    assert_eq!((triggers.seen().len(), env.count("list")), (82, 1));
    Ok(())
}
