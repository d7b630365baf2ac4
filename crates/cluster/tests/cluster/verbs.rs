//! Patches, subresources, ways of deleting, pages and desired fields.

use anyhow::Result;
use futures::{TryStreamExt, future::try_join_all};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod, Secret},
    policy::v1::PodDisruptionBudget,
};
use kube::{ResourceExt, core::Expression};
use kube_manager_cluster::{Desired, Effect, ErrorKind, IgnoreNotFound, Patch, Propagation};
use serde_json::{Value, json};

use crate::support::{Env, Widget, failure, labelled, map, object, value, widget};

#[tokio::test]
async fn patches_and_scaling_show_at_once_though_the_watch_lags() -> Result<()> {
    let env = Env::new().await?;
    let cluster = &env.cluster;
    let _watches = (
        env.started(cluster.watch::<Widget>()).await?,
        env.started(cluster.watch::<Deployment>()).await?,
    );
    let _lag = env.hold_events();
    cluster.create(&widget("a", 1)).await?;
    let containers = json!([{"name": "a", "image": "a"}, {"name": "b", "image": "b"}]);
    let template =
        json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": template});
    cluster
        .create(&object::<Deployment>(json!({"metadata": {"name": "a"}, "spec": spec}))?)
        .await?;

    let merged: Widget = cluster.patch("a", Patch::Merge(json!({"spec": {"size": 2}}))).await?;
    let raise = json!({"op": "replace", "path": "/spec/size", "value": 3});
    cluster.patch::<Widget>("a", Patch::Json(vec![raise])).await?;
    cluster.patch_status::<Widget>("a", Patch::Merge(json!({"status": {"seen": 4}}))).await?;
    let image =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "b", "image": "c"}]}}}});
    cluster.patch::<Deployment>("a", Patch::Strategic(image)).await?;
    cluster.scale::<Deployment>("a", 5).await?;

    let widget = json!(cluster.get::<Widget>("a").await?);
    assert_eq!(
        json!([merged.spec.size, widget["spec"]["size"], widget["status"]["seen"]]),
        json!([2, 3, 4])
    );
    let spec = json!(cluster.get::<Deployment>("a").await?)["spec"].take();
    let containers = &spec["template"]["spec"]["containers"];
    assert_eq!(
        json!([spec["replicas"], containers[0]["image"], containers[1]["image"]]),
        json!([5, "a", "c"])
    );
    assert_eq!(cluster.scale::<Deployment>("absent", 1).await.ignore_not_found()?, None);
    Ok(())
}

#[tokio::test]
async fn an_eviction_heeds_the_budget_and_the_uid() -> Result<()> {
    let env = Env::new().await?;
    let (cluster, metadata) = (&env.cluster, json!({"name": "a", "labels": {"app": "a"}}));
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    let pod: Pod = cluster.create(&object(json!({"metadata": metadata, "spec": spec}))?).await?;
    let running = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    cluster.patch_status::<Pod>("a", Patch::Merge(json!({"status": running}))).await?;
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}});
    cluster
        .create(&object::<PodDisruptionBudget>(json!({"metadata": metadata, "spec": spec}))?)
        .await?;
    let observed = json!({"status": {"observedGeneration": 1}});
    cluster.patch_status::<PodDisruptionBudget>("a", Patch::Merge(observed)).await?;

    assert!(!cluster.evict(&pod).await?);
    assert!(cluster.delete_key::<PodDisruptionBudget>("a").await?);
    let mut predecessor = pod.clone();
    predecessor.metadata.uid = Some("other".into());
    assert_eq!(failure(cluster.evict(&predecessor).await)?.kind(), ErrorKind::Conflict);
    assert!(cluster.evict(&pod).await?);

    assert_eq!(cluster.get::<Pod>("a").await?, None);
    assert!(cluster.evict(&pod).await? && !cluster.delete_key::<PodDisruptionBudget>("a").await?);
    Ok(())
}

#[tokio::test]
async fn a_deletion_says_what_becomes_of_the_dependents() -> Result<()> {
    let env = Env::new().await?;
    // No garbage collector runs, so the server's finalizer stays.
    for (name, propagation, finalizer) in
        [("a", Propagation::Orphan, "orphan"), ("b", Propagation::Foreground, "foregroundDeletion")]
    {
        let owner = env.cluster.create(&map(name, "")).await?;
        assert!(env.cluster.delete_with(&owner, propagation).await?);
        assert_eq!(env.cluster.get::<ConfigMap>(name).await?.unwrap().finalizers(), [finalizer]);
    }
    Ok(())
}

#[tokio::test]
async fn pages_come_from_the_server_and_start_no_watch() -> Result<()> {
    let env = Env::new().await?;
    let maps: Vec<_> = (0..502)
        .map(|n| labelled(map(&format!("m{n}"), ""), if n == 0 { "b" } else { "a" }))
        .collect();
    for some in maps.chunks(20) {
        try_join_all(some.iter().map(|map| env.other.create(map))).await?;
    }

    let team =
        env.cluster.watch::<ConfigMap>().labels(Expression::Equal("team".into(), "a".into()));
    let sizes: Vec<usize> = team.pages().map_ok(|page| page.len()).try_collect().await?;

    assert_eq!((sizes, env.count("list"), env.count("watch")), (vec![500, 1], 2, 0));
    Ok(())
}

#[tokio::test]
async fn an_error_has_the_servers_status_without_a_secrets_values() -> Result<()> {
    let env = Env::new().await?;
    let error = failure(env.cluster.create(&map("Bad Name", "")).await)?;
    let status = json!(error.status());
    assert_eq!(
        [&status["reason"], &status["details"]["causes"][0]["field"]],
        ["Invalid", "metadata.name"]
    );

    let secret = json!({"metadata": {"name": "a"}, "stringData": {"open sesame": ""}});
    let status = json!(failure(env.cluster.create(&object::<Secret>(secret)?).await)?.status());
    assert_eq!(status["details"]["causes"][0]["reason"], "FieldValueInvalid");
    assert_eq!(status["details"]["causes"][0]["message"].as_str().unwrap_or(""), "");
    Ok(())
}

#[tokio::test]
async fn desired_fields_are_kept_among_those_of_others() -> Result<()> {
    let env = Env::new().await?;
    let desired = |value: &str| {
        Desired::of::<ConfigMap>("a", json!({"data": {"key": value}})).labels([("app", "a")])
    };
    assert!(env.cluster.keep_existing(&desired("1")).await.ignore_not_found()?.is_none());
    assert_eq!(env.cluster.keep_once(&desired("1")).await?.effect(), Effect::Created);
    assert_eq!(env.cluster.keep_once(&desired("2")).await?.effect(), Effect::Unchanged);
    assert_eq!(value(env.other.get("a").await?).as_deref(), Some("1"));
    env.other.patch::<ConfigMap>("a", Patch::Merge(json!({"data": {"theirs": "x"}}))).await?;

    let kept = env.cluster.keep(&desired("2")).await?;
    assert_eq!(
        (&kept.data["data"], &*kept.labels()["app"]),
        (&json!({"key": "2", "theirs": "x"}), "a")
    );
    assert!(!env.cluster.keep(&desired("2")).await?.changed());
    let exact = env.cluster.keep_existing(&desired("2").exact(&["/data"])).await?;
    assert_eq!(exact.data["data"]["theirs"], Value::Null);
    Ok(())
}
