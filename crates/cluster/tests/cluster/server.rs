//! Ways in which kube-apiserver surprises, and what the cluster makes of each.

use anyhow::{Context, Result};
use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, Pod, Secret, Service},
    networking::v1::NetworkPolicy,
};
use kube::{ResourceExt, core::Expression};
use kube_manager_cluster::{
    Effect, ErrorKind, Kind,
    internal::{Whereabouts, whereabouts},
};
use serde_json::json;

use crate::{
    applies::{named, policy, service},
    support::*,
};

#[tokio::test]
async fn a_terminating_object_stays_until_its_last_finalizer_goes() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    let created = env.cluster.create(&map("a", "")).await?;
    for finalizer in ["example.com/one", "example.com/two"] {
        env.cluster.add_finalizer(&created, finalizer).await?;
    }

    assert!(env.cluster.delete(&created).await?);
    assert!(!env.cluster.delete(&created).await?);
    assert_eq!(env.count("delete"), 1);
    for finalizer in ["example.com/one", "example.com/two"] {
        assert!(maps.get("a").await?.context("hidden")?.metadata.deletion_timestamp.is_some());
        assert!(env.cluster.remove_finalizer(&created, finalizer).await?);
    }

    assert!(maps.get("a").await?.is_none() && env.other.get::<ConfigMap>("a").await?.is_none());
    Ok(())
}

#[tokio::test]
async fn each_form_of_response_to_a_delete_is_understood() -> Result<()> {
    let env = Env::new().await?;
    let cluster = &env.cluster;
    let pod = |name, node| {
        let spec = json!({"nodeName": node, "containers": [{"name": "a", "image": "a"}]});
        object::<Pod>(json!({"metadata": {"name": name}, "spec": spec}))
    };
    let doomed = env.plane.namespace("doomed").await?;
    let maps = env.started(cluster.watch::<ConfigMap>()).await?;
    let services = env.started(cluster.watch::<Service>()).await?;
    let pods = env.started(cluster.watch::<Pod>()).await?;
    let namespaces = env.started(cluster.watch::<Namespace>()).await?;
    let _held = env.hold_events();

    cluster.delete(&cluster.create(&map("a", "")).await?).await?;
    cluster.delete(&cluster.create(&named::<Service>(&service(80))?).await?).await?;
    cluster.delete(&cluster.create(&pod("pending", "")?).await?).await?;
    cluster.delete(&cluster.create(&pod("running", "node")?).await?).await?;
    cluster.delete(&namespaces.get(&doomed).await?.context("not cached")?).await?;

    assert!(maps.list().await?.is_empty() && services.list().await?.is_empty());
    assert_eq!(names(pods.list().await?), ["running"]);
    assert_eq!(names(env.other.list::<Pod>().await?), ["running"]);
    let namespace = namespaces.get(&doomed).await?.context("hidden")?;
    assert!(namespace.metadata.deletion_timestamp.is_some());
    Ok(())
}

#[tokio::test]
async fn a_write_outside_the_selector_is_not_waited_for() -> Result<()> {
    let env = Env::new().await?;
    let watch = env.cluster.watch::<ConfigMap>().labels(Expression::Exists("team".into()));
    let (maps, outside) = (env.started(watch).await?, map("a", "1"));
    let triggers = Triggers::of(&maps)?;

    env.cluster.create(&outside).await?;
    assert!(maps.get("a").await?.is_none());
    env.other.edit(&outside, |map| *map = labelled(map.clone(), "red")).await?;

    triggers.wait_for("+a").await?;
    assert_eq!(names(maps.list().await?), ["a"]);
    Ok(())
}

#[tokio::test]
async fn an_object_that_leaves_the_selector_is_not_taken_for_deleted() -> Result<()> {
    let env = Env::new().await?;
    let wanted = labelled(map("a", "1"), "red");
    env.other.create(&wanted).await?;
    let watch = env.cluster.watch::<ConfigMap>().labels(Expression::Exists("team".into()));
    let maps = env.started(watch).await?;
    let triggers = Triggers::of(&maps)?;

    env.other.edit(&wanted, |map| map.labels_mut().clear()).await?;
    triggers.wait_for("-a").await?;

    assert!(maps.get("a").await?.is_none());
    assert_eq!(whereabouts(&maps, &"a".into()).await?, Whereabouts::Outside);
    assert!(env.cluster.get::<ConfigMap>("a").await?.is_some());
    let ensured = env.cluster.ensure(&wanted, |map| *map = labelled(map.clone(), "red")).await?;
    assert_eq!((ensured.effect(), env.count("create")), (Effect::Updated, 0));
    Ok(())
}

#[tokio::test]
async fn a_field_dropped_inside_an_atomic_list_is_removed() -> Result<()> {
    let env = Env::new().await?;
    let range: NetworkPolicy = named(&policy(json!({"port": 80, "endPort": 90})))?;
    env.cluster.apply(&range).await?;

    let single: NetworkPolicy = named(&policy(json!({"port": 80})))?;
    assert!(env.restart().await?.apply(&single).await?.changed());

    let stored = env.raw(Kind::of::<NetworkPolicy>(), "a").await?;
    assert_eq!(stored["spec"]["ingress"][0]["ports"], json!([{"port": 80, "protocol": "TCP"}]));
    Ok(())
}

#[tokio::test]
async fn a_dropped_string_data_key_is_removed() -> Result<()> {
    let env = Env::new().await?;
    env.cluster.apply(&named::<Secret>(&json!({"stringData": {"a": "1", "b": "2"}}))?).await?;

    let fewer: Secret = named(&json!({"stringData": {"a": "1"}}))?;
    env.restart().await?.apply(&fewer).await?;

    assert_eq!(env.raw(Kind::of::<Secret>(), "a").await?["data"], json!({"a": "MQ=="}));
    Ok(())
}

#[tokio::test]
async fn equal_values_bump_the_version_of_a_strangers_object_once() -> Result<()> {
    let env = Env::new().await?;
    let theirs = env.other.create(&map("a", "1")).await?;

    let ours = env.cluster.apply(&map("a", "1")).await?;
    assert_ne!(ours.resource_version(), theirs.resource_version());
    assert!(!env.restart().await?.apply(&map("a", "1")).await?.changed());

    assert_eq!(env.writes(), 1);
    Ok(())
}

#[tokio::test]
async fn a_changed_port_over_a_strangers_says_how_to_take_over() -> Result<()> {
    let env = Env::new().await?;
    env.other.create(&named::<Service>(&service(80))?).await?;

    let error = failure(env.cluster.apply(&named::<Service>(&service(81))?).await)?;

    assert_eq!((error.kind(), error.code()), (ErrorKind::Invalid, Some(422)));
    assert_says(&error, &["ClusterConfig::succeeds"]);
    Ok(())
}

#[tokio::test]
async fn two_applies_erase_each_other_but_spare_an_edit() -> Result<()> {
    let env = Env::new().await?;
    let part = |key: &str| named::<ConfigMap>(&json!({"data": {key: "1"}}));
    env.cluster.apply(&part("first")?).await?;
    env.cluster.edit(&map("a", ""), |map| set(map, "edited")).await?;

    env.cluster.apply(&part("second")?).await?;

    let stored = env.raw(Kind::of::<ConfigMap>(), "a").await?;
    assert_eq!(stored["data"], json!({"key": "edited", "second": "1"}));
    Ok(())
}

#[tokio::test]
async fn a_status_never_lands_on_a_recreated_object() -> Result<()> {
    let env = Env::new().await?;
    let mut old = env.cluster.create(&widget("a", 1)).await?;
    old.status = Some(WidgetStatus { seen: 1, conditions: Vec::new() });
    let _widgets = env.started(env.cluster.watch::<Widget>()).await?;
    let _held = env.hold_events();
    // Having applied once, the next change is sent without a dry run.
    env.cluster.apply_status(&old).await?;
    env.other.delete(&old).await?;
    env.other.create(&widget("a", 1)).await?;

    old.status.get_or_insert_default().seen = 2;
    let error = failure(env.cluster.apply_status(&old).await)?;
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    old.metadata.uid = None;
    assert_eq!(failure(env.cluster.apply_status(&old).await)?.kind(), ErrorKind::Config);

    assert!(env.api::<Widget>().get("a").await?.status.is_none());
    Ok(())
}

#[tokio::test]
async fn a_new_leader_lists_a_quiet_kind_afresh_and_names_no_version() -> Result<()> {
    let env = Env::new().await?;
    let widgets = env.started(env.cluster.watch::<Widget>()).await?;
    let _held = env.hold_events();
    env.other.create(&widget("by-the-last-leader", 1)).await?;
    env.cluster.create(&map("newer-than-any-widget", "")).await?;
    assert!(widgets.list().await?.is_empty());

    let (_, leader) = leading()?;
    assert_eq!(names(leader.enter(widgets.list()).await?), ["by-the-last-leader"]);

    let lists = env.proxy.requests().into_iter().filter(|it| it.verb == "list");
    assert_eq!(lists.map(|it| it.parameter("resourceVersion")).collect::<Vec<_>>(), [None, None]);
    Ok(())
}
