//! `create`, `edit`, `ensure`, `delete`, and what is built on them.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, Service};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager_cluster::{Assessment, Effect, ErrorKind, Kind, Owned};
use kube_manager_testkit::ControlPlane;
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn create_never_overwrites() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    env.other.create(&map("a", "theirs")).await?;

    let error = failure(env.cluster.create(&map("a", "ours")).await)?;

    assert_eq!(error.kind(), ErrorKind::AlreadyExists);
    assert_says(&error, &["cannot create ConfigMap", &format!("{}/a", env.namespace)]);
    assert_eq!(value(maps.get("a").await?).as_deref(), Some("theirs"));
    Ok(())
}

#[tokio::test]
async fn settled_edits_and_deletes_send_nothing_after_a_restart() -> Result<()> {
    let env = Env::new().await?;
    let secret: Secret = object(json!({"metadata": {"name": "a"}}))?;
    let mut expected = Effect::Created;
    for cached in [true, true, false] {
        let cluster = env.restart().await?;
        let (widgets, secrets) = (cluster.watch::<Widget>(), cluster.watch::<Secret>());
        if cached {
            widgets.list().await?;
            secrets.list().await?;
        }
        let ensured = cluster.ensure(&widget("a", 0), |widget| widget.spec.size = 3).await?;
        assert_eq!(ensured.effect(), expected);
        let held = cluster.add_finalizer(&*ensured, "example.com/hold").await?;
        let ready = Assessment::new("Ready", true, "Done").observed(&held);
        let reported = cluster.edit(&held, |widget| {
            ready.set_in(&mut widget.status.get_or_insert_default().conditions);
        });
        assert_eq!(reported.await?.changed(), expected == Effect::Created);
        let texts = Some([("password".to_owned(), "hunter2".to_owned())].into());
        let stored = cluster.ensure(&secret, |secret| secret.string_data = texts.clone()).await?;
        assert_eq!(stored.effect(), expected);
        assert!(!cluster.delete(&widget("absent", 0)).await?);
        assert!(!cluster.remove_finalizer(&held, "example.com/absent").await?);

        assert_eq!(env.writes(), 4);
        expected = Effect::Unchanged;
    }
    let stored = env.raw(Kind::of::<Widget>(), "a").await?;
    assert_eq!(stored["status"]["conditions"][0]["observedGeneration"], 1);
    Ok(())
}

#[tokio::test]
async fn a_repeated_condition_keeps_its_transition_time_and_sends_nothing() -> Result<()> {
    let env = Env::new().await?;
    let (mut old, long_ago) = (widget("a", 1), "2020-01-01T00:00:00Z");
    let conditions = json!([{
        "type": "Ready", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": long_ago,
    }]);
    old.status = Some(object(json!({"conditions": conditions}))?);
    env.other.ensure(&old, |_| ()).await?;

    for (reason, writes) in [("Done", 0), ("StillDone", 1), ("StillDone", 1)] {
        let ready = Assessment::new("Ready", true, reason);
        let reported = env.cluster.edit(&old, |widget| {
            ready.set_in(&mut widget.status.get_or_insert_default().conditions);
        });
        reported.await?;
        assert_eq!(env.writes(), writes);
    }

    let stored = env.raw(Kind::of::<Widget>(), "a").await?;
    assert_eq!(stored["status"]["conditions"][0]["lastTransitionTime"], long_ago);
    Ok(())
}

#[tokio::test]
async fn an_edit_that_the_server_undoes_is_sent_once() -> Result<()> {
    let env = Env::new().await?;
    let spec = json!({"ports": [{"port": 80}]});
    let service: Service = object(json!({"metadata": {"name": "a"}, "spec": spec}))?;
    env.other.create(&service).await?;

    for _ in 0..3 {
        let edit = |service: &mut Service| service.spec.get_or_insert_default().type_ = None;
        assert!(!env.cluster.edit(&service, edit).await?.changed());
    }

    assert_eq!(env.writes(), 1);
    Ok(())
}

#[tokio::test]
async fn an_edit_through_a_partial_type_keeps_unknown_fields() -> Result<()> {
    let env = Env::new().await?;
    let part = |name, count, newer| json!({"name": name, "count": count, "newer": newer});
    let parts = [part("a", 1, "A"), part("b", 1, "B"), part("c", 1, "C")];
    env.put_widget("w", json!({"size": 1, "newer": {"x": 1}, "parts": parts})).await?;

    let which = widget("w", 0);
    let edited = env.cluster.edit(&which, |widget| {
        widget.spec.size = 2;
        widget.spec.parts[0] = Part { name: "d".into(), count: 1 };
        widget.spec.parts[2].count = 5;
        widget.spec.parts.swap(1, 2);
    });
    edited.await?;

    let parts = [json!({"name": "d", "count": 1}), part("c", 5, "C"), part("b", 1, "B")];
    assert_eq!(
        env.raw(Kind::of::<Widget>(), "w").await?["spec"],
        json!({"size": 2, "colour": "blue", "newer": {"x": 1}, "parts": parts})
    );
    Ok(())
}

#[tokio::test]
async fn an_edit_of_metadata_alone_keeps_the_rest() -> Result<()> {
    let env = Env::new().await?;
    env.other.create(&map("a", "kept")).await?;
    let watch = env.started(env.cluster.watch::<PartialObjectMeta<ConfigMap>>()).await?;
    let meta = watch.get("a").await?.context("not cached")?;

    for changed in [true, false] {
        let edited = env.cluster.edit(&meta, |meta| {
            meta.labels_mut().insert("team".into(), "red".into());
        });
        assert_eq!(edited.await?.changed(), changed);
    }

    assert_eq!((env.writes(), env.count("get")), (1, 0));
    let whole = env.cluster.get::<ConfigMap>("a").await?.context("gone")?;
    assert_eq!(whole.labels()["team"], "red");
    assert_eq!(value(Some(whole)).as_deref(), Some("kept"));
    let accepts = |it: &kube_manager_testkit::ProxiedRequest| format!("{:?}", it.headers["accept"]);
    assert!(accepts(&env.proxy.open_watches()[0]).contains("as=PartialObjectMetadata"));
    Ok(())
}

#[tokio::test]
async fn concurrent_edits_lose_nothing() -> Result<()> {
    let env = Env::new().await?;
    let _widgets = env.started(env.cluster.watch::<Widget>()).await?;
    let counter = &widget("a", 0);

    // Each adds to both parts, so a part that was sent twice would show.
    try_join_all([&env.cluster, &env.other].repeat(2).into_iter().map(async |cluster| {
        for _ in 0..3 {
            let counted = cluster.ensure(counter, |widget| {
                widget.spec.size += 1;
                widget.status.get_or_insert_default().seen += 1;
            });
            counted.await?;
        }
        anyhow::Ok(())
    }))
    .await?;

    let stored = env.raw(Kind::of::<Widget>(), "a").await?;
    assert_eq!((&stored["spec"]["size"], &stored["status"]["seen"]), (&json!(12), &json!(12)));
    Ok(())
}

#[tokio::test]
async fn one_edit_changes_spec_and_status_with_or_without_a_subresource() -> Result<()> {
    let env = Env::new().await?;
    for (kind, requests) in [("Widget", 2), ("Gadget", 1)] {
        let kind = env.cluster.discover("example.com/v1", kind).await?;
        let cluster = env.cluster.of_kind(kind.clone());
        let created = cluster.create(&widget("a", 1)).await?;
        let before = env.writes();

        let edited = cluster.edit(&created, |widget| {
            widget.spec.size = 2;
            widget.status.get_or_insert_default().seen = 7;
        });

        assert_eq!(edited.await?.status.as_ref().map(|status| status.seen), Some(7));
        assert_eq!(env.writes() - before, requests);
        let stored = env.raw(kind, "a").await?;
        assert_eq!((&stored["spec"]["size"], &stored["status"]["seen"]), (&json!(2), &json!(7)));
    }
    Ok(())
}

#[tokio::test]
async fn a_closure_that_refuses_sends_nothing() -> Result<()> {
    let env = Env::new().await?;
    let refuse = |_: &mut ConfigMap| -> Result<()> { bail!("it is not ours") };

    let error = failure(env.cluster.ensure(&map("a", ""), refuse).await)?;

    assert_eq!((error.kind(), env.writes()), (ErrorKind::Refused, 0));
    assert!(format!("{error:?}").contains("it is not ours"));
    Ok(())
}

#[tokio::test]
async fn no_write_lands_on_a_namesake_that_the_cache_has_not_seen() -> Result<()> {
    let env = Env::new().await?;
    let mut old = Vec::new();
    for name in ["edit", "delete", "apply", "finalizer"] {
        old.push(env.cluster.apply(&map(name, "old")).await?.into_inner());
    }
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    for old in &old {
        env.other.delete(old).await?;
        env.other.create(&map(&old.name_any(), "new")).await?;
    }

    let error = failure(env.cluster.edit(&old[0], |map| set(map, "ours")).await)?;
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(!env.cluster.delete(&old[1]).await?);
    env.cluster.apply(&old[2]).await?;
    set(&mut old[2], "ours");
    let error = failure(env.cluster.apply(&old[2]).await)?;
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    let error = failure(env.cluster.add_finalizer(&old[3], "example.com/hold").await)?;
    assert_eq!(error.kind(), ErrorKind::NotFound);

    for new in env.other.list::<ConfigMap>().await?.all()? {
        assert!(new.finalizers().is_empty());
        assert_eq!(value(Some(new)).as_deref(), Some("new"));
    }
    Ok(())
}

#[tokio::test]
async fn ensure_and_apply_recover_from_a_stale_cache() -> Result<()> {
    let env = Env::new().await?;
    let all = ["gone", "replaced", "applied-gone", "applied-replaced"];
    for name in all {
        env.cluster.apply(&map(name, "old")).await?;
    }
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    for name in all {
        env.other.delete(&map(name, "")).await?;
    }
    for name in ["replaced", "applied-replaced", "unseen"] {
        env.other.create(&map(name, "theirs")).await?;
    }

    for name in ["gone", "replaced", "unseen"] {
        env.cluster.ensure(&map(name, ""), |map| set(map, "ours")).await?;
    }
    for name in ["applied-gone", "applied-replaced"] {
        env.cluster.apply(&map(name, "ours")).await?;
    }

    let stored = env.other.list::<ConfigMap>().await?.all()?;
    let values: Vec<_> = stored.into_iter().filter_map(|map| value(Some(map))).collect();
    assert_eq!(values, ["ours"; 5]);
    Ok(())
}

#[tokio::test]
async fn half_an_ensure_does_not_land_on_a_namesake() -> Result<()> {
    let env = Env::new().await?;
    let (initial, slow) =
        (widget("a", 1), env.proxy.when().verb("patch").delay(Duration::from_secs(600)));
    let ensured = env.cluster.ensure(&initial, |widget| {
        widget.spec.size = 2;
        widget.status.get_or_insert_default().seen = 2;
    });

    let (ensured, replaced) = tokio::join!(ensured, async {
        slow.wait_for_hits(1).await?;
        env.other.delete(&initial).await?;
        env.other.create(&initial).await?;
        slow.lift();
        anyhow::Ok(())
    });

    replaced?;
    assert_eq!(failure(ensured)?.kind(), ErrorKind::NotFound);
    assert!(env.api::<Widget>().get("a").await?.status.is_none());
    Ok(())
}

#[tokio::test]
async fn delete_if_judges_the_object_that_the_server_has() -> Result<()> {
    let env = Env::new().await?;
    let unused = env.cluster.create(&map("a", "unused")).await?;
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let _held = env.hold_events();
    env.other.edit(&unused, |map| set(map, "in use")).await?;
    let is =
        |text: &'static str| move |map: &ConfigMap| value(Some(map.clone())) == Some(text.into());

    assert!(!env.cluster.delete_if(&unused, is("unused")).await?);
    assert!(env.other.get::<ConfigMap>("a").await?.is_some());
    assert!(env.cluster.delete_if(&unused, is("in use")).await?);
    assert!(env.other.get::<ConfigMap>("a").await?.is_none());
    Ok(())
}

#[tokio::test]
async fn a_terminating_object_takes_a_last_status_but_no_new_finalizer() -> Result<()> {
    let env = Env::new().await?;
    let created = env.cluster.create(&widget("a", 1)).await?;
    env.cluster.add_finalizer(&created, "example.com/hold").await?;
    env.cluster.delete(&created).await?;

    let error = failure(env.cluster.add_finalizer(&created, "example.com/late").await)?;
    assert_eq!(error.kind(), ErrorKind::Invalid);
    let last = env.cluster.edit(&created, |widget| {
        widget.status.get_or_insert_default().seen = 1;
        widget.finalizers_mut().clear();
    });
    assert_eq!(last.await?.status.as_ref().map(|status| status.seen), Some(1));

    assert!(env.other.get::<Widget>("a").await?.is_none());
    assert!(!env.cluster.remove_finalizer(&created, "example.com/hold").await?);
    Ok(())
}

#[tokio::test]
async fn the_garbage_collector_takes_children_with_their_owner() -> Result<()> {
    let env = Env::on(ControlPlane::builder().garbage_collector().start().await?).await?;
    let owner = env.cluster.create(&map("owner", "")).await?;
    let adopt = |child: &mut ConfigMap| anyhow::Ok(child.set_controller(&owner)?);
    assert!(env.cluster.ensure(&map("child", ""), adopt).await?.is_controlled_by(&owner));
    assert!(!env.cluster.ensure(&map("child", ""), adopt).await?.changed());

    env.cluster.delete(&owner).await?;

    env.plane.wait_gone::<ConfigMap>(&env.namespace, "child").await
}
