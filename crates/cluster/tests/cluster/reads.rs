//! Scopes, selectors, names and kinds.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, Secret},
    rbac::v1::Role,
};
use kube::{
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager_cluster::{ErrorKind, Kind, internal};
use kube_manager_testkit::eventually;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn reading_an_undeclared_kind_starts_no_watch() -> Result<()> {
    let env = Env::new().await?;

    assert!(env.cluster.get::<Secret>("a").await?.is_none());
    assert!(env.cluster.list::<Secret>().await?.is_empty());

    let verbs: Vec<_> = env.proxy.requests().into_iter().map(|it| it.verb).collect();
    assert_eq!(verbs, ["get", "list"]);
    assert!(internal::watches(&env.cluster).is_empty());
    Ok(())
}

#[tokio::test]
async fn views_of_one_kind_share_a_watch_that_ends_with_the_last() -> Result<()> {
    let env = Env::new().await?;
    env.other.create(&map("a", "1")).await?;
    let typed = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let kind = env.cluster.discover("v1", "ConfigMap").await?;
    let dynamic = env.cluster.of_kind(kind).watch::<DynamicObject>();

    assert_eq!(dynamic.list().await?.all()?[0].data["data"]["key"], "1");
    assert!(env.cluster.get::<PartialObjectMeta<ConfigMap>>("a").await?.is_some());
    assert_eq!((env.count("list"), env.count("watch"), env.count("get")), (1, 1, 0));
    assert!(env.cluster.live().get::<ConfigMap>("a").await?.is_some());
    assert_eq!(env.count("get"), 1);

    drop((typed, dynamic));
    eventually("the watch to end", async || {
        ensure!(env.proxy.open_watches().is_empty());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn selectors_mean_the_same_cached_and_live() -> Result<()> {
    let env = Env::new().await?;
    for (name, team) in [("a", "red"), ("b", "blue")] {
        env.other.create(&labelled(map(name, ""), team)).await?;
    }
    env.other.create(&map("c", "")).await?;
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let teams = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();

    for (selector, expected) in [
        (Expression::Equal("team".into(), "red".into()), &["a"][..]),
        (Expression::NotEqual("team".into(), "red".into()), &["b", "c"]),
        (Expression::In("team".into(), teams(&["red", "blue"])), &["a", "b"]),
        (Expression::NotIn("team".into(), teams(&["blue"])), &["a", "c"]),
        (Expression::DoesNotExist("team".into()), &["c"]),
    ] {
        for cluster in [&env.cluster, &env.other] {
            let found = cluster.list_matching::<ConfigMap>(selector.clone()).await?;
            assert_eq!(names(found), expected, "{selector}");
        }
    }
    assert_eq!(env.count("list"), 1);

    for cluster in [&env.cluster, &env.other] {
        let odd = Expression::In("team".into(), teams(&["red,blue"]));
        let error = failure(cluster.list_matching::<ConfigMap>(odd.clone()).await)?;
        assert_says(&error, &["ConfigMap", "red,blue"]);
        failure(cluster.watch::<ConfigMap>().labels(odd).list().await)?;
    }
    let odd = env.cluster.watch::<ConfigMap>().field("metadata.name", "a,metadata.name!=b");
    assert!(odd.list().await?.is_empty());
    let unknown = env.cluster.watch::<ConfigMap>().field("data.key", "1");
    assert_says(&failure(unknown.list().await)?, &["check the selector"]);
    Ok(())
}

#[tokio::test]
async fn a_handle_stays_within_its_namespace() -> Result<()> {
    let env = Env::new().await?;
    let elsewhere = env.plane.namespace("elsewhere").await?;
    let theirs = env.other.in_namespace(&elsewhere).create(&map("a", "")).await?;

    assert!(env.cluster.list::<ConfigMap>().await?.is_empty());
    assert_says(&failure(env.cluster.delete(&theirs).await)?, &["limited to namespace"]);
    assert!(env.cluster.get::<Namespace>(&elsewhere).await?.is_some());

    let whole = env.cluster.all_namespaces();
    assert!(whole.get::<ConfigMap>((&elsewhere, "a")).await?.is_some());
    assert_says(&failure(whole.get::<ConfigMap>("a").await)?, &["no namespace"]);
    let error = failure(whole.in_namespace("absent").ensure(&map("a", ""), |_| ()).await)?;
    assert_says(&error, &["namespaces \"absent\" not found"]);
    Ok(())
}

#[tokio::test]
async fn a_name_is_one_path_segment_or_is_refused() -> Result<()> {
    let env = Env::new().await?;
    let odd = "a b?watch=1&c#d:é+";
    let role: Role = object(json!({"metadata": {"name": odd}}))?;
    env.cluster.apply(&role).await?;
    assert_eq!(
        env.cluster.get::<Role>(odd).await?.and_then(|it| it.metadata.name),
        Some(odd.into())
    );
    assert!(env.cluster.delete(&role).await?);

    // The server decodes an escaped slash before it routes.
    env.other.create(&widget("a", 1)).await?;
    let sent = env.proxy.requests().len();
    for name in ["a/status", "a/", "..", ".", "a%2Fstatus", ""] {
        assert_eq!(failure(env.cluster.get::<Widget>(name).await)?.kind(), ErrorKind::Config);
        assert_eq!(failure(env.cluster.delete(&widget(name, 1)).await)?.kind(), ErrorKind::Config);
    }
    for namespace in ["a/b", ".."] {
        let cluster = env.cluster.in_namespace(namespace);
        assert_eq!(failure(cluster.list::<Widget>().await)?.kind(), ErrorKind::Config);
        assert_eq!(failure(cluster.get::<Widget>("a").await)?.kind(), ErrorKind::Config);
    }
    assert_eq!(env.proxy.requests().len(), sent);
    Ok(())
}

#[tokio::test]
async fn a_broken_api_group_harms_no_other() -> Result<()> {
    let env = Env::new().await?;
    let spec = json!({
        "group": "broken.example.com",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "service": {"namespace": env.namespace, "name": "absent"},
    });
    let services = env.other.discover("apiregistration.k8s.io/v1", "APIService").await?;
    let broken = object(json!({"metadata": {"name": "v1.broken.example.com"}, "spec": spec}))?;
    env.other.of_kind(services).create::<DynamicObject>(&broken).await?;
    eventually("the group to fail", async || {
        let error = failure(env.cluster.discover("broken.example.com/v1", "Thing").await)?;
        ensure!(error.code() == Some(503), "{error}");
        Ok(())
    })
    .await?;
    let sent = env.proxy.requests().len();

    assert_eq!(env.cluster.discover("example.com/v1", "Widget").await?, Kind::of::<Widget>());
    assert_eq!(env.cluster.discover("v1", "Namespace").await?, Kind::of::<Namespace>());

    let paths: Vec<_> = env.proxy.requests().into_iter().skip(sent).map(|it| it.path).collect();
    assert_eq!(paths, ["/apis/example.com/v1", "/api/v1"]);
    let absent = failure(env.cluster.discover("example.com/v1", "Absent").await)?;
    assert_eq!(absent.kind(), ErrorKind::MissingKind);
    assert_says(&failure(env.cluster.get::<DynamicObject>("a").await)?, &["of_kind"]);
    Ok(())
}

#[tokio::test]
async fn a_long_list_comes_in_pages_and_a_relist_reuses_what_is_unchanged() -> Result<()> {
    let env = Env::new().await?;
    let all: Vec<_> = (0..510).map(|number| map(&format!("m{number:03}"), "1")).collect();
    let created = stream::iter(&all).map(|map| env.other.create(map)).buffer_unordered(16);
    created.try_collect::<Vec<_>>().await?;

    assert_eq!(env.cluster.list::<ConfigMap>().await?.len(), 510);
    assert_eq!(env.count("list"), 2);
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let triggers = Triggers::of(&maps)?;

    let held = env.hold_events();
    env.other.edit(&all[505], |map| set(map, "2")).await?;
    env.proxy.when().expire_watches();
    triggers.wait_for("~m505").await?;
    held.lift();

    assert_eq!((triggers.seen().len(), maps.list().await?.len()), (511, 510));
    assert_eq!(env.count("list"), 6);
    Ok(())
}

#[tokio::test]
async fn of_two_watches_the_one_that_is_ahead_serves_the_read() -> Result<()> {
    let env = Env::new().await?;
    let (cluster, team) = (&env.cluster, &env.namespace);
    let ours = || Expression::Equal("team".into(), team.clone());
    let edited = env.other.create(&labelled(map("edited", "old"), team)).await?;
    let deleted = env.other.create(&labelled(map("deleted", "old"), team)).await?;
    let _behind = env.started(cluster.watch::<ConfigMap>()).await?;
    let ahead = env.started(cluster.all_namespaces().watch::<ConfigMap>().labels(ours())).await?;
    let triggers = Triggers::of(&ahead)?;
    let _held = env.proxy.when().namespace(team).hold_events();

    env.other.edit(&edited, |map| set(map, "new")).await?;
    env.other.delete(&deleted).await?;
    triggers.wait_for("-deleted").await?;

    assert_eq!(names(cluster.list_matching::<ConfigMap>(ours()).await?), ["edited"]);
    assert_eq!(value(cluster.get("edited").await?).as_deref(), Some("new"));
    assert_eq!(value(cluster.get("deleted").await?), None);
    Ok(())
}
