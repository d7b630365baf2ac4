//! `apply`, and taking over from an earlier field manager.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret, Service},
    networking::v1::NetworkPolicy,
};
use kube::{ResourceExt, api::DynamicObject};
use kube_manager_cluster::{Cluster, Effect, Kind};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn service(port: u16) -> Value {
    json!({"spec": {"selector": {"app": "a"}, "ports": [{"name": "web", "port": port}]}})
}

pub(crate) fn policy(port: Value) -> Value {
    json!({"spec": {"podSelector": {}, "ingress": [{"ports": [port]}]}})
}

fn deployment(image: &str) -> Value {
    let container = json!({
        "name": "a",
        "image": image,
        "ports": [{"containerPort": 80}],
        "resources": {"limits": {"cpu": "0.5"}},
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
    });
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    json!({"spec": {"selector": {"matchLabels": labels}, "template": template}, "status": {}})
}

/// For each kind, an object and a change to it.
fn samples() -> [(Kind, Value, Value); 7] {
    let text = |field: &str, value| json!({field: {"key": value}});
    let sized = |size| json!({"spec": {"size": size, "parts": [{"name": "a"}]}});
    let gadget = |seen| json!({"spec": {"size": 1}, "status": {"seen": seen}});
    [
        (Kind::of::<ConfigMap>(), text("data", "1"), text("data", "2")),
        (Kind::of::<Secret>(), text("stringData", "1"), text("stringData", "2")),
        (Kind::of::<Service>(), service(80), service(81)),
        (Kind::of::<Deployment>(), deployment("a:1"), deployment("a:2")),
        (Kind::of::<NetworkPolicy>(), policy(json!({"port": 80})), policy(json!({"port": 81}))),
        (Kind::of::<Widget>(), sized(1), sized(2)),
        (Kind::new("example.com/v1", "Gadget", "gadgets"), gadget(1), gadget(2)),
    ]
}

/// The object named `a`.
pub(crate) fn named<K: serde::de::DeserializeOwned>(body: &Value) -> Result<K> {
    let mut body = body.clone();
    body["metadata"]["name"] = "a".into();
    object(body)
}

async fn apply(cluster: &Cluster, body: &Value) -> Result<Effect> {
    Ok(cluster.apply(&named::<DynamicObject>(body)?).await?.effect())
}

#[tokio::test]
async fn a_settled_apply_sends_no_write_and_remembers_its_dry_run() -> Result<()> {
    let env = Env::new().await?;
    for (kind, first, second) in samples() {
        for (body, effect) in [(first, Effect::Created), (second, Effect::Updated)] {
            let cluster = env.cluster.of_kind(kind.clone());
            assert_eq!(apply(&cluster, &body).await?, effect, "{kind}");
            let (writes, dry_runs) = (env.writes(), env.dry_runs());
            assert_eq!(apply(&cluster, &body).await?, Effect::Unchanged, "{kind}");
            assert_eq!(env.dry_runs(), dry_runs, "{kind}");

            let restarted = env.restart().await?.of_kind(kind.clone());
            let watch = restarted.watch::<DynamicObject>();
            watch.list().await?;
            for _ in 0..3 {
                assert_eq!(apply(&restarted, &body).await?, Effect::Unchanged, "{kind}");
            }
            assert_eq!(env.writes(), writes, "{kind}");
            let unsure = ["Deployment", "NetworkPolicy"].contains(&kind.name());
            assert_eq!(env.dry_runs() - dry_runs, usize::from(unsure), "{kind}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn apply_undoes_drift_and_leaves_the_fields_of_others() -> Result<()> {
    let env = Env::new().await?;
    let wanted = labelled(map("a", "ours"), "red");
    env.cluster.apply(&wanted).await?;
    let drift = env.other.edit(&wanted, |map| {
        set(map, "drifted");
        map.labels_mut().insert("theirs".into(), "1".into());
    });
    drift.await?;

    let restored = env.cluster.apply(&wanted).await?;
    assert_eq!(value(Some(restored.into_inner())).as_deref(), Some("ours"));
    let unlabelled = env.cluster.apply(&map("a", "ours")).await?;
    assert_eq!(unlabelled.labels().keys().collect::<Vec<_>>(), ["theirs"]);
    Ok(())
}

#[tokio::test]
async fn a_settled_status_is_not_applied_again() -> Result<()> {
    let env = Env::new().await?;
    let mut wanted = env.cluster.apply(&widget("a", 1)).await?.into_inner();
    wanted.status = Some(WidgetStatus { seen: 1, conditions: Vec::new() });
    assert!(env.cluster.apply_status(&wanted).await?.changed());

    for cluster in [env.cluster.clone(), env.restart().await?] {
        assert!(!cluster.apply_status(&wanted).await?.changed());
        assert!(!cluster.apply(&wanted).await?.changed());
    }

    assert_eq!(env.writes(), 2);
    assert_eq!(env.raw(Kind::of::<Widget>(), "a").await?["status"]["seen"], 1);
    Ok(())
}

#[tokio::test]
async fn ownership_moves_from_an_earlier_manager_with_the_first_real_change() -> Result<()> {
    for earlier_applied in [true, false] {
        let env = Env::new().await?;
        for (kind, first, second) in samples() {
            let (theirs, object) = (env.other.of_kind(kind.clone()), named(&first)?);
            if earlier_applied {
                theirs.apply::<DynamicObject>(&object).await?;
            } else {
                theirs.create(&object).await?;
            }
            let ours = env.connect(env.config().succeeds("other")).await?.of_kind(kind.clone());
            let (case, writes) = (format!("{kind}, applied: {earlier_applied}"), env.writes());

            assert_eq!(apply(&ours, &first).await?, Effect::Unchanged, "{case}");
            let dry_runs = env.dry_runs();
            assert_eq!(apply(&ours, &first).await?, Effect::Unchanged, "{case}");
            assert_eq!((env.writes(), env.dry_runs()), (writes, dry_runs), "{case}");

            assert_eq!(apply(&ours, &second).await?, Effect::Updated, "{case}");
            let writes = env.writes();
            let restarted = env.connect(env.config().succeeds("other")).await?.of_kind(kind);
            assert_eq!(apply(&restarted, &second).await?, Effect::Unchanged, "{case}");
            assert_eq!(env.writes(), writes, "{case}");
        }
        let service = env.api::<Service>().get("a").await?;
        let managers = service.managed_fields().iter().filter_map(|it| it.manager.as_deref());
        assert_eq!(managers.collect::<Vec<_>>(), ["operator"]);
        let ports = service.spec.and_then(|spec| spec.ports).unwrap_or_default();
        assert_eq!(ports.iter().map(|port| port.port).collect::<Vec<_>>(), [81]);
    }
    Ok(())
}

#[tokio::test]
async fn a_field_of_an_earlier_manager_goes_when_we_do_not_send_it() -> Result<()> {
    let env = Env::new().await?;
    let created = env.other.create(&labelled(map("a", "1"), "red")).await?;
    let third = env.connect(env.config().field_manager("third")).await?;
    let annotated = third.edit(&created, |map| {
        map.annotations_mut().insert("note".into(), "kept".into());
    });
    annotated.await?;
    let ours = env.connect(env.config().succeeds("other")).await?;

    let applied = ours.apply(&map("a", "1")).await?;

    assert!(applied.changed() && applied.labels().is_empty());
    assert_eq!(applied.annotations()["note"], "kept");
    Ok(())
}

#[tokio::test]
async fn a_status_is_taken_over_from_an_earlier_manager() -> Result<()> {
    let env = Env::new().await?;
    let (kind, status) = (Kind::of::<Widget>(), json!({"seen": 1, "old": true}));
    let theirs = named::<DynamicObject>(&json!({"spec": {"size": 1}, "status": status}))?;
    let mut wanted = env.other.of_kind(kind.clone()).ensure(&theirs, |_| ()).await?.into_inner();
    let ours = env.connect(env.config().succeeds("other")).await?.of_kind(kind.clone());

    assert!(!ours.apply_status(&wanted).await?.changed());
    assert_eq!(env.writes(), 0);
    wanted.data["status"] = json!({"seen": 1});
    assert!(ours.apply_status(&wanted).await?.changed());

    let stored = env.raw(kind, "a").await?;
    assert_eq!((&stored["spec"]["size"], &stored["status"]), (&json!(1), &json!({"seen": 1})));
    Ok(())
}
